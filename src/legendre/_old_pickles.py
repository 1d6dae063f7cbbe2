"""Opens the pickles of the first release, which name private classes that have since changed.

Where such a class's module is gone, a stand-in module gives an empty class, which pickle fills
with the old attributes. Those are then spelled as version 1 of the saved format, whose reader and
migrations do the rest. A class that is still in its module must stay there, as the tests check.
"""

import sys
from functools import partial
from pkgutil import resolve_name
from types import ModuleType
from typing import Any


class _Record:
    def __init__(self, *arguments: Any) -> None:
        self.arguments = arguments


def _plain(value: Any) -> Any:
    """Objects as dicts of their attributes, which mostly have the names of the saved format."""
    if hasattr(value, "high"):
        return {"high": value.high, "low": value.low}
    if isinstance(value, tuple):
        return list(map(_plain, value))
    members = value if isinstance(value, dict) else getattr(value, "__dict__", None)
    return value if members is None else {name: _plain(item) for name, item in members.items()}


def _encoder(schema: Any) -> Any:
    if not hasattr(schema, "formula"):
        return _plain(schema) | {"formula": None}
    names = "types", "weights", "frequency", "time", "keys", "missing", "learned"
    members = {name: _plain(getattr(schema, name)) for name in names}
    for column in members["types"].values():
        if column["spelling"] is None:
            del column["spelling"]
    return members | {"formula": schema.formula.response.span.source, "dot": schema.formula.dot}


def _effects(effects: Any) -> Any:
    def values(key: Any) -> Any:
        return key.values if key.labels is None else [key.labels[k] for k in key.values.tolist()]

    factors = (factor.arguments for factor in effects.factors)
    spelled = [{"levels": list(map(values, keys)), "counts": n} for _, keys, n in factors]
    return _plain({**vars(effects), "factors": None}) | {"factors": spelled}


def _fit(schema: Any, design: Any, solution: Any, *others: Any) -> Any:
    names = "tally", "covariance", "gram", "warnings", "quartiles"
    members = dict(zip(names, map(_plain, others), strict=False))
    members["solution"] = found = _plain(solution)
    found["null_space"], found["slack"] = found["null_space"].values()
    for mask in "aliased", "unidentified":
        (found[mask],) = found[mask].nonzero()
    if solution.restraint and solution.restraint.penalty:
        found["restraint"]["penalty"]["name"] = solution.restraint.penalty.name
    members["design"] = {"names": design.names, "levels": design.levels}
    members |= {"schema": _encoder(schema), "effects": others[-1] and _effects(others[-1])}
    fit = object.__new__(resolve_name("legendre:Fit"))
    fit.__setstate__(members | {"version": 1})
    return fit


def accumulator(state: Any) -> dict[str, Any]:
    """The members of version 1 for an accumulator's old state."""
    members, moments = {"version": 1, **vars(state.recipe)}, state.moments
    if moments is None:
        return members | {"tally": {"rows": 0, "dropped": state.dropped}, "moments": None}
    sums = _plain({**vars(moments), "plan": None})
    return members | {"tally": sums["tally"], "schema": _encoder(moments.plan), "moments": sums}


_GONE: dict[str, dict[str, Any]] = {
    "_design.absorbed": {"Absorbed": _Record},
    "_design.arrays": {"ArraySchema": _Record},
    "_design.schema": {"Schema": _Record},
    "_model.accumulated": {"Accumulated": _Record, "Recipe": _Record},
    "_model.checking": {"Checks": "legendre._model.residual_checks"},
    "_model.fit": {"Fit": _fit},
    "_model.testing": {"FTest": "legendre._model.hypotheses"},
    "_problem.effects": {"Effects": _Record},
    "_problem.penalty": {"Restraint": _Record}
    | dict.fromkeys(("Ridge", "Lasso", "ElasticNet"), "legendre"),
    "solvers._bowl": {"Bowl": _Record},
}


def _find(classes: dict[str, Any], name: str) -> Any:
    if name not in classes:
        raise AttributeError(name)
    found = classes[name]
    return resolve_name(f"{found}:{name}") if isinstance(found, str) else found


for _name, _classes in _GONE.items():
    sys.modules[f"legendre.{_name}"] = _module = ModuleType(f"legendre.{_name}")
    vars(_module)["__getattr__"] = partial(_find, _classes)
