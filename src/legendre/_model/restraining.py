"""What a summary says of a penalty and of how its alpha was chosen."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import numpy as np

from legendre._messages import counted
from legendre._problem.penalty import ElasticNet, Penalty
from legendre._report.numbers import significant

if TYPE_CHECKING:
    from legendre._model.fit import Fit


def named(penalty: Penalty) -> str:
    """'lasso, alpha 0.1', with all else that defines it."""
    assert isinstance(penalty.alpha, float), "a fit's penalty has the alpha that was used"
    ratio = f", l1_ratio {penalty.l1_ratio:g}" if isinstance(penalty, ElasticNet) else ""
    columns = ", on standardised columns" * penalty.standardize
    return f"{penalty.name}, alpha {penalty.alpha:.6g}{ratio}{columns}"


def restraint_rows(fit: Fit) -> Iterator[list[str]]:
    restraint, path = fit._solution.restraint, fit.path
    if restraint is None:
        return
    if restraint.penalty is not None:
        yield ["penalty", named(restraint.penalty)]
    if not restraint.linear:
        slopes = fit.coef[int(fit._design.intercept) :]
        bound = "; none may be negative" * restraint.nonnegative
        yield ["held at zero", f"{(slopes == 0).sum():,} of {len(slopes):,}{bound}"]
    if path is not None:
        best = chosen(fit)
        error = f"{significant(path.error[best])} ± {significant(path.stderr[best], 2)}"
        rank = "chosen from" if (path.error < path.error[best]).any() else "the least of"
        least = f", {rank} {counted(len(path), 'alpha')}" * (len(path) > 1)
        yield ["held-out error", f"mean square {error}, {path.method}{least}"]


def chosen(fit: Fit) -> int:
    """The place in its path of the alpha that a fit has."""
    assert fit.path is not None
    assert fit.penalty is not None
    return int(np.argmax(fit.path.alphas == fit.penalty.alpha))


def restraint_notes(fit: Fit) -> Iterator[str]:
    if fit.path is not None and len(fit.path) > 1 and chosen(fit) == len(fit.path) - 1:
        yield "The weakest penalty that was tried did best, so a weaker one may do better."


def restraint_values(fit: Fit) -> dict[str, Any]:
    """For JSON: nothing, for a fit without a penalty or a bound."""
    restraint, path = fit._solution.restraint, fit.path
    if restraint is None:
        return {}

    def listed(values: Any) -> Any:
        return np.where(np.isfinite(values), values, np.array(None)).tolist()

    curves = {k: listed(getattr(path, k)) for k in ("alphas", "error", "stderr", "coef") if path}
    return {**restraint.plain(), "path": {"method": path.method, **curves} if path else None}
