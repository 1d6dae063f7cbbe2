"""Combinations of a fit's coefficients, as the user writes them, and their estimates."""

from collections.abc import Collection, Sequence
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np

from legendre._estimators.fit_state import FitState
from legendre._formula.hypotheses import CONSTANT, Statement, parse_linear
from legendre._inference.covariance import Covariance
from legendre._kernels.double_double import DoubleDouble
from legendre._messages import listing, warn
from legendre._report.table import Table
from legendre.errors import ModelError


def require_noise(fit: FitState) -> Covariance:
    """The fit's covariance, which must have degrees of freedom."""
    covariance = fit.require_covariance()
    if not covariance.joint_df:
        raise ModelError("this fit has no degrees of freedom to measure its errors by")
    return covariance


class LinearStatements(NamedTuple):
    """Linear statements, the multiples of the coefficients in them, and their estimated values."""

    statements: Sequence[Statement]
    rows: DoubleDouble
    values: DoubleDouble


def read_contrasts(fit: FitState, text: str) -> LinearStatements:
    require_noise(fit)
    statements = parse_linear(text, fit.design.names, fit.design.terms)
    rows = DoubleDouble.zeros(len(statements), len(fit.design.names) + 1)
    for place, statement in enumerate(statements):
        multiples = {CONSTANT: Fraction(0)} | statement.difference
        rows[place, list(multiples)] = DoubleDouble.nearest(list(multiples.values()))
    rows, constants = rows[:, :CONSTANT], rows[:, CONSTANT]
    unknown = np.flatnonzero(rows.high.any(axis=0) & fit.solution.unidentified)
    if len(unknown):
        names = listing(fit.design.names[j] for j in unknown)
        raise ModelError(
            f"the data do not determine the coefficient of {names}, which depends on other "
            "columns; fit a model without that dependency, and test that"
        )
    return LinearStatements(statements, rows, rows @ fit.solution.coef + constants)


def joined(given: str | Sequence[str]) -> Any:
    """A list of statements as one text. The parser refuses whatever else is not text."""
    listed = isinstance(given, Collection) and not isinstance(given, str) and len(given)
    return ", ".join(given) if listed and all(isinstance(text, str) for text in given) else given


def combinations(fit: FitState, expressions: str | Sequence[str], level: float) -> Table:
    statements, rows, values = read_contrasts(fit, joined(expressions))
    covariance = fit.require_covariance()

    def contrasts(vectors: DoubleDouble) -> DoubleDouble:
        return vectors @ rows.T

    errors = covariance.standard_errors(contrasts)
    names = [statement.text for statement in statements]
    if np.isnan(errors).any():
        lost = listing(np.array(names)[np.isnan(errors)])
        warn(f"there is no {covariance.kind} error for {lost}")
    margin, estimates = covariance.critical_values(level, contrasts) * errors, values.high
    with np.errstate(all="ignore"):
        t = estimates / errors
    results = {"coef": estimates, "stderr": errors, "t": t, "p": covariance.p_values(t, contrasts)}
    limits = {"lower": estimates - margin, "upper": estimates + margin}
    return Table({"term": names, **results, **limits}, digits={"stderr": 4, "t": 3})
