"""Compare every result of this tree with that of another commit, to the bit: make compare REV=...

It is for changes that should alter nothing. Both trees run on this machine, since the last bits of
the float64 solvers depend on the processor. It exits with 1 if anything differs, and says what.
"""

import json
import os
import subprocess
import sys
import tempfile
import warnings
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
_SHOWN = 6  # differences for each case

_COMMANDS = [
    ["fit", "example:marathon", "pace ~ year", "--anova", "2", "--test", "year = 0"],
    ["fit", "example:marathon", "pace ~ poly(year, 2)", "--cov", "HC3", "--json"],
    ["fit", "example:marathon", "pace ~ bs(year, df=6)", "--penalty", "ridge", "--cv", "loo"],
    ["fit", "example:sprint", "year ~ 1", "--solver", "svd"],
]


def _plain(value):
    """As JSON's types, with every bit of every number."""
    import numpy as np
    import pyarrow as pa

    if isinstance(value, pa.Table):
        return _plain(value.to_pydict())
    if isinstance(value, np.ndarray | np.generic):
        return _plain(value.tolist())
    if isinstance(value, dict):
        return {str(key): _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return list(map(_plain, value))
    if hasattr(value, "rows"):
        return {"rows": _plain(value.rows()), "text": str(value)}
    return value if isinstance(value, str | int | float | None) else repr(value)


def _observed(function, *arguments):
    """What a call returns or raises, and what it warns of."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        try:
            result = function(*arguments)
        except Exception as error:
            result = f"{type(error).__name__}: {error}"
    said = [f"{warning.category.__name__}: {warning.message}" for warning in caught]
    return {"result": result, "warnings": said}


def _saved(savable):
    with tempfile.TemporaryDirectory() as folder:
        savable.save(path := Path(folder) / "saved.json")
        text = path.read_text(encoding="utf-8")
    return {"bytes": len(text), **json.loads(text)}


def _of_fit(fit, data):
    import legendre as lg

    questions = {
        "dict": fit.to_dict,
        "summary": lambda: str(fit),
        "saved": lambda: _saved(fit),
        "predict": lambda: fit.predict(data[0]),
        "trace": lambda: fit.trace and [fit.trace.steps, fit.trace.coef, fit.trace.excess],
        "compare": lambda: lg.compare([fit]),
    }
    if len(fit.names) < 100:
        questions |= {
            "cov": lambda: fit.cov,
            "interval": lambda: fit.predict_interval(data[0], kind="confidence"),
            "diagnostics": lambda: fit.diagnostics(*data),
            "dfbetas": lambda: fit.dfbetas(*data),
            "checks": lambda: vars(fit.checks(*data)),
            "test": lambda: vars(fit.test(f"{fit.names[-1]} = 1")),
            "combine": lambda: fit.combine(f"2 * {fit.names[-1]}"),
            "effects": lambda: [fit.effects(name) for name in fit.absorbed],
            "vif": fit.vif,
            "standardized": fit.standardized,
            **{f"anova {kind}": lambda kind=kind: fit.anova(kind) for kind in (1, 2, 3)},
        }
    return {name: _observed(question) for name, question in questions.items()}


def _described(made, data):
    import legendre as lg

    if isinstance(made, lg.Fit):
        return _of_fit(made, data)
    if isinstance(made, dict):
        return {name: _described(fit, data) for name, fit in made.items()}
    if isinstance(made, lg.Accumulator):
        return {"saved": _saved(made), "fit": _observed(lambda: _of_fit(made.fit(), data))}
    if isinstance(made, str):
        return made
    names = [name for name in (*vars(made), "rank_", "singular_") if name.endswith("_")]
    attributes = {name: getattr(made, name, None) for name in names}
    return attributes | {"result_": _described(made.result_, data)}


def _others():
    from click.testing import CliRunner

    import legendre as lg
    from legendre._cli import main
    from tests.compatibility.cases import CASES, TABLE, X, Y

    objective, w = lg.Objective(X, Y, intercept=True), [1, 2, 3, 4]

    def report(name):
        with tempfile.TemporaryDirectory() as folder:
            lg.plot.report(CASES[name].make(), TABLE, path=(path := Path(folder) / "report.html"))
            lines = path.read_text(encoding="utf-8").splitlines()
        return [line for line in lines if "base64" not in line and "<svg" not in line]

    return {
        "groups": lambda: lg.fit_groups("y ~ x + h + I(2 * x)", TABLE, by="g", weights="w"),
        "rolling": lambda: lg.fit_rolling("y ~ x + h", TABLE, window=9, halflife=4, by="g"),
        "objective": lambda: [objective.value(w), objective.gradient(w), objective.hessian()],
        "solvers": lambda: lg.compare_solvers("y ~ x + z", TABLE)["digits"],
        "nested": lambda: vars(CASES["plain"].make().test(CASES["mean"].make())),
        **{f"report {n}": lambda n=n: report(n) for n in ("aliased", "lasso", "absorbed two")},
        **{" ".join(c): lambda c=c: CliRunner().invoke(main, c).stdout for c in _COMMANDS},
    }


def record(path):
    from tests.compatibility.cases import CASES

    found = {}
    for name, case in CASES.items():
        found[name] = _observed(case.make)
        found[name]["result"] = _described(found[name]["result"], case.data)
    found |= {name: _observed(function) for name, function in _others().items()}
    Path(path).write_text(json.dumps(_plain(found)), encoding="utf-8")


def differences(old, new, place=""):
    if isinstance(old, dict) and isinstance(new, dict) and list(old) == list(new):
        for key in old:
            yield from differences(old[key], new[key], f"{place}.{key}")
    elif isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        each = (differences(*pair, f"{place}[]") for pair in zip(old, new, strict=True))
        yield from dict(found for part in each for found in part).items()
    elif repr(old) != repr(new):
        yield place, f"{old!r:.150} became {new!r:.150}"


def _run(source, path):
    program = f"from tests.compatibility.snapshot import record; record({str(path)!r})"
    settings = os.environ | {"PYTHONPATH": os.pathsep.join([str(source), str(ROOT)])}
    subprocess.run([sys.executable, "-c", program], env=settings, check=True)
    return json.loads(path.read_text(encoding="utf-8"))


def main(revision):
    commit = subprocess.check_output(["git", "rev-parse", revision], cwd=ROOT, text=True).strip()
    folder = ROOT / "build" / "snapshots" / commit
    if not (folder / "src").exists():
        folder.mkdir(parents=True, exist_ok=True)
        archive = subprocess.check_output(["git", "archive", commit, "src"], cwd=ROOT)
        subprocess.run(["tar", "-x", "-C", folder], input=archive, check=True)
    old, new = _run(folder / "src", folder / "old.json"), _run(ROOT / "src", folder / "new.json")
    changed = {name: found for name in old if (found := list(differences(old[name], new[name])))}
    for name, found in changed.items():
        print(f"{name}: {len(found)} differences")
        print(*(f"  {place}: {change}" for place, change in found[:_SHOWN]), sep="\n")
    print(f"{len(old) - len(changed)} of {len(old)} cases are the same to the bit")
    return bool(changed)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1]))
