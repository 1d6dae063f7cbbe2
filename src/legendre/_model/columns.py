"""What a fit can say of its columns without seeing the rows again."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any

import numpy as np

from legendre._kernels.double_double import Floats
from legendre._kernels.gram import gram
from legendre._kernels.ldl import inverse_ldl
from legendre._messages import require_level
from legendre._report.table import Table
from legendre.errors import ModelError

if TYPE_CHECKING:
    from legendre._model.fit import Fit

_FEW = 500  # With more columns, only the greatest singular values are worth finding.


def condition_number(fit: Fit) -> float:
    solution = fit._solution
    inverse = solution.whitener.high * solution.norms
    if not solution.rank:
        return math.nan
    if solution.rank <= _FEW or (solution.unidentified != solution.aliased).any():
        singular = np.linalg.svd(inverse, compute_uv=False)
        return float(singular[0] / singular[-1])
    from scipy.sparse.linalg import svds

    def norm(matrix: Floats) -> float:
        start = np.random.default_rng(0).normal(size=min(matrix.shape))
        return float(svds(matrix, 1, tol=1e-6, v0=start, return_singular_vectors=False)[0])

    kept = np.flatnonzero(~solution.aliased)
    products = fit._gram.matrix.high[np.ix_(kept, kept)]
    sizes = np.sqrt(products.diagonal())
    return norm(inverse) * math.sqrt(norm(products / sizes / sizes[:, None]))


def inflation_factors(fit: Fit) -> Table:
    """Fox and Monette's det(Cₜₜ)·det((C⁻¹)ₜₜ) for each term t, with C the centred Gram."""
    fit._require_errors()
    design, solution = fit._design, fit._solution
    if solution.unidentified.any():
        raise ModelError("some columns are aliased, so their inflation is infinite; leave them out")
    matrix = fit._gram.centred() if design.intercept else fit._gram.matrix
    whitener = solution.whitener.ldexp(fit._gram.exponents[:-2])
    terms = np.array(design.terms[design.intercept :])
    rows = []
    for term in dict.fromkeys(terms.tolist()):
        own = np.flatnonzero(terms == term) + design.intercept
        blocks = matrix[np.ix_(own, own)], gram([whitener[:, own].T])
        pivots = [inverse_ldl(block, len(own), 0.0)[1] for block in blocks]
        rows.append((term, len(own), float(np.prod((pivots[0] * pivots[1]).high))))
    notes = ["For a term of several columns, compare vif^(1/df) with the usual limits."]
    notes *= any(df > 1 for _, df, _ in rows)
    if not (design.intercept or fit.absorbed):
        notes.append("Without an intercept, the columns are taken about zero.")
    columns = {name: [row[k] for row in rows] for k, name in enumerate(("term", "df", "vif"))}
    return Table(columns, digits={"vif": 4}, notes=notes)


def errors_or_nan(fit: Fit, level: float = 0.95) -> dict[str, Floats]:
    """Each coefficient's `stderr`, `t`, `p`, `lower` and `upper`; NaN if the fit has none."""
    keys = "stderr", "t", "p", "lower", "upper"
    require_level(level)
    if fit._solution.no_errors:
        return dict.fromkeys(keys, np.full(len(fit.names), np.nan))
    return dict(zip(keys, (fit.stderr, fit.t, fit.p, *fit.conf_int(level).T), strict=True))


def standardised(fit: Fit) -> Table:
    spreads, first = fit._gram.spreads(), int(fit._design.intercept)
    ratios = (spreads[:-1] / spreads[-1]).high
    coef, errors = (fit.coef * ratios)[first:], (errors_or_nan(fit)["stderr"] * ratios)[first:]
    within = ", once the absorbed effects are taken out" * bool(fit.absorbed)
    note = f"Standard deviations of the response for each one of the column{within}."
    columns: dict[str, Any] = {"term": fit.names[first:], "coef": coef, "stderr": errors}
    return Table(columns, digits={"coef": 4, "stderr": 3}, notes=[note])
