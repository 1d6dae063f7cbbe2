"""A penalty and the path that its alpha was chosen from, to JSON and back."""

from typing import Any

from legendre._model.saving.fields import Field, write_floats
from legendre._problem.penalty import ElasticNet, Lasso, Penalty, Restraint, Ridge
from legendre.solvers import Path

_PENALTIES = {kind.name: kind for kind in (Ridge, Lasso, ElasticNet)}


def read_restraint(field: Field) -> Restraint:
    return Restraint(field["penalty"].optional(_read_penalty), field["nonnegative"].flag())


def _read_penalty(field: Field) -> Penalty:
    kind = _PENALTIES[field["name"].choice(list(_PENALTIES))]
    ratio = {"l1_ratio": field["l1_ratio"].number()} if kind is ElasticNet else {}
    return kind(field["alpha"].number(least=0), standardize=field["standardize"].flag(), **ratio)


def write_path(path: Path) -> dict[str, Any]:
    return {k: write_floats(v) if k != "method" else v for k, v in vars(path).items()}


def read_path(field: Field, restraint: Restraint | None, columns: int) -> Path:
    alphas, penalty = field["alphas"].floats(None, least=0), restraint and restraint.penalty
    field["alphas"].require(penalty and penalty.alpha in alphas, "lack the penalty's own")
    error, stderr = (field[name].floats(len(alphas), finite=False) for name in ("error", "stderr"))
    coef = field["coef"].floats(len(alphas), columns, finite=False)
    return Path(alphas, coef, error, stderr, field["method"].text())
