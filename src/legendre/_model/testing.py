"""Tests of a fit's coefficients: by hypothesis, and by term."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import TYPE_CHECKING

import numpy as np

from legendre._design.schema import Schema
from legendre._formula.hypotheses import CONSTANT, Statement, parse_linear
from legendre._formula.terms import Term
from legendre._inference.anova import Analysis, marginal, sequential, sum_to_zero
from legendre._inference.distributions import f_p_value, t_multiplier, t_p_values
from legendre._inference.wald import Restrictions, UntestableError
from legendre._kernels.double_double import DoubleDouble
from legendre._messages import listing, require_choice, warn
from legendre._report.escaping import printable
from legendre._report.numbers import p_value, significant
from legendre._report.table import Table
from legendre.errors import ModelError

if TYPE_CHECKING:
    from legendre._model.fit import Fit


@dataclass(frozen=True, repr=False)
class FTest:
    """The result of an F test."""

    hypothesis: str
    f: float
    df: tuple[int, int]
    """Of the numerator, and of the denominator."""

    @property
    def p(self) -> float:
        return f_p_value(self.f, *self.df)

    def __repr__(self) -> str:
        freedom = f"{self.df[0]:,} and {self.df[1]:,} degrees of freedom"
        result = f"F {significant(self.f, 5)} on {freedom}, p {p_value(self.p)}"
        return f"{printable(self.hypothesis)}: {result}"


def analysis_of(fit: Fit) -> Analysis:
    return Analysis(fit._gram, fit._solution, fit._covariance, fit._tally.rows)


def require_noise(fit: Fit) -> None:
    fit._require_errors()
    if not fit._covariance.df:
        raise ModelError("this fit has no degrees of freedom to measure its errors by")


def f_test(fit: Fit, hypothesis: str, restrictions: Restrictions) -> FTest:
    try:
        f = restrictions.f(fit._covariance)
    except UntestableError as error:
        raise ModelError(f"{hypothesis[:200]!r} cannot be tested: {error}") from None
    return FTest(hypothesis, f, (restrictions.count, fit._covariance.df))


def overall_f(fit: Fit) -> tuple[float, str]:
    """The F statistic of all coefficients but a constant; or NaN, and why."""
    if fit._covariance.shape is None:
        return fit._statistics.f, ""
    try:
        return analysis_of(fit).overall(intercept=fit._design.intercept).f(fit._covariance), ""
    except UntestableError as error:
        return math.nan, str(error)


def _read(fit: Fit, text: str) -> tuple[Sequence[Statement], DoubleDouble, DoubleDouble]:
    """The statements, the multiples of the coefficients in them, and their estimated values."""
    require_noise(fit)
    statements = parse_linear(text, fit.names, fit._design.terms)
    rows = DoubleDouble.zeros(len(statements), len(fit.names) + 1)
    for place, statement in enumerate(statements):
        multiples = {CONSTANT: Fraction(0)} | statement.difference
        rows[place, list(multiples)] = DoubleDouble.nearest(list(multiples.values()))
    rows, constants = rows[:, :CONSTANT], rows[:, CONSTANT]
    unknown = np.flatnonzero(rows.high.any(axis=0) & fit._solution.unidentified)
    if len(unknown):
        raise ModelError(
            f"the data do not determine the coefficient of {listing(fit.names[j] for j in unknown)}"
            ", which depends on other columns; leave it out of the hypothesis"
        )
    return statements, rows, rows @ fit._solution.coef + constants


def test_hypotheses(fit: Fit, text: str) -> FTest:
    _, rows, departures = _read(fit, text)
    return f_test(fit, text.strip(), Restrictions.of(fit._covariance, rows, departures))


def combinations(fit: Fit, text: str, level: float) -> Table:
    statements, rows, values = _read(fit, text)
    errors = fit._covariance.standard_errors(lambda vectors: vectors @ rows.T)
    names = [statement.text for statement in statements]
    if np.isnan(errors).any():
        lost = listing(np.array(names)[np.isnan(errors)])
        warn(f"there is no {fit.cov_type} error for {lost}")
    reach, estimates = t_multiplier(level, fit._covariance.df) * errors, values.high
    with np.errstate(all="ignore"):
        t = estimates / errors
    results = {"coef": estimates, "stderr": errors, "t": t, "p": t_p_values(t, fit._covariance.df)}
    limits = {"lower": estimates - reach, "upper": estimates + reach}
    return Table({"term": names, **results, **limits}, digits={"stderr": 4, "t": 3})


def column_terms(fit: Fit) -> list[Term]:
    """The term of each column. In a fit of arrays, each column is a term of its own."""
    if isinstance(fit._schema, Schema):
        return [term for term, *_ in fit._schema.coding.columns(fit._design.levels)]
    return [(int(slot),) if slot else () for slot in fit._design.slots]


_TYPES = {
    1: "Type I: each term after those above it.",
    2: "Type II: each term after all others, except those that contain it.",
    3: "Type III: each term after all others, with categories coded to sum to zero.",
}


def anova(fit: Fit, kind: int) -> Table:
    require_choice("type", kind, tuple(_TYPES))
    require_noise(fit)
    analysis, terms, covariance = analysis_of(fit), column_terms(fit), fit._covariance
    if kind == 3 and fit._solution.unidentified.any():
        raise ModelError("type III needs every coefficient, but some are aliased; use type=2")
    if kind == 3 and isinstance(fit._schema, Schema):
        tests = sum_to_zero(analysis, fit._schema.coding, fit._design.levels)
    else:
        tests = (sequential if kind == 1 else marginal)(analysis, terms)

    labels = dict(zip(terms, fit._design.terms, strict=True))
    rows, notes = [], [_TYPES[kind]]
    for term, restrictions in tests:
        if term in labels:
            try:
                f = restrictions.f(covariance)
            except UntestableError as error:
                f = math.nan
                warn(f"{labels[term]} has no F test: {error}")
            squares = float(restrictions.length**2)
            rows.append(
                (labels[term], restrictions.count, squares, f, restrictions.p(covariance, f))
            )
    rows.append(("Residuals", fit.df_resid, fit.rss, math.nan, math.nan))
    if fit.absorbed:
        notes.append(f"Every term comes after the absorbed effects of {listing(fit.absorbed)}.")
    if covariance.shape is not None:
        notes.append(f"F is Wald's, with {fit.cov_type} errors, not a ratio of mean squares.")
    columns = zip(("term", "df", "sum_sq", "f", "p"), zip(*rows, strict=True), strict=True)
    return Table(dict(columns), digits={"f": 5}, notes=notes)
