"""Tests of a fit's coefficients: by hypothesis, and by term."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from legendre._estimators.fit_state import FitState
from legendre._formula.terms import Term
from legendre._inference.anova import TermTests, marginal, sequential, sum_to_zero
from legendre._inference.distributions import f_p_value
from legendre._inference.wald import Restrictions, UntestableError
from legendre._messages import listing, require_choice, warn
from legendre._model.combinations import joined, read_contrasts, require_noise
from legendre._report.numbers import p_value, significant
from legendre._report.table import Table
from legendre._terminal import for_stdout
from legendre.errors import ModelError


@dataclass(frozen=True, repr=False)
class FTest:
    """The result of an F test."""

    hypothesis: str
    f: float
    df: tuple[int, int]
    """The degrees of freedom of the numerator and of the denominator."""

    @property
    def p(self) -> float:
        return f_p_value(self.f, *self.df)

    def __repr__(self) -> str:
        freedom = f"{self.df[0]:,} and {self.df[1]:,} degrees of freedom"
        result = f"F {significant(self.f, 5)} on {freedom}, p {p_value(self.p)}"
        return f"{for_stdout(self.hypothesis)}: {result}"


class OverallTest(NamedTuple):
    """The F test of all coefficients but a constant."""

    f: float
    p: float
    untestable: str = ""
    """Why a robust covariance cannot test it, if it cannot."""


def term_tests(fit: FitState) -> TermTests:
    return TermTests(fit.require_gram(), fit.solution, fit.require_covariance(), fit.tally.rows)


def f_test(fit: FitState, hypothesis: str, restrictions: Restrictions) -> FTest:
    covariance = fit.require_covariance()
    try:
        f = restrictions.f(covariance)
    except UntestableError as error:
        raise ModelError(f"{hypothesis[:200]!r} cannot be tested: {error}") from None
    return FTest(hypothesis, f, (restrictions.count, covariance.joint_df))


def overall_f(fit: FitState) -> OverallTest:
    if fit.unavailable:
        return OverallTest(math.nan, math.nan)
    covariance, f = fit.require_covariance(), fit.statistics.f
    if covariance.meat_root is not None:
        try:
            f = term_tests(fit).overall(intercept=fit.design.intercept).f(covariance)
        except UntestableError as error:
            return OverallTest(math.nan, math.nan, str(error))
    return OverallTest(f, f_p_value(f, fit.statistics.df_model, covariance.joint_df))


def test_hypotheses(fit: FitState, hypotheses: str | Sequence[str]) -> FTest:
    text = joined(hypotheses)
    _, rows, departures = read_contrasts(fit, text)
    return f_test(fit, text.strip(), Restrictions.of(fit.require_covariance(), rows, departures))


def column_terms(fit: FitState) -> list[Term]:
    """The term of each column. In a fit of arrays, each column is a term of its own."""
    if fit.encoder.coding:
        return [term for term, *_ in fit.encoder.coding.columns(fit.design.levels)]
    return [(int(slot),) if slot else () for slot in fit.design.slots]


_TYPES = {
    1: "Type I: each term after those above it.",
    2: "Type II: each term after all others, except those that contain it.",
    3: "Type III: each term after all others, with categories coded to sum to zero.",
}


def anova(fit: FitState, kind: int) -> Table:
    require_choice("type", kind, tuple(_TYPES))
    covariance = require_noise(fit)
    tests, terms = term_tests(fit), column_terms(fit)
    if kind == 3 and fit.solution.unidentified.any():
        raise ModelError("type III needs every coefficient, but some are aliased; use type=2")
    if kind == 3 and fit.encoder.coding:
        by_term = sum_to_zero(tests, fit.encoder.coding, fit.design.levels)
    else:
        by_term = (sequential if kind == 1 else marginal)(tests, terms)

    labels = dict(zip(terms, fit.design.terms, strict=True))
    rows, notes = [], [_TYPES[kind]]
    for term, restrictions in by_term:
        if term in labels:
            try:
                f = restrictions.f(covariance)
            except UntestableError as error:
                f = math.nan
                warn(f"{labels[term]} has no F test: {error}")
            squares, p = float(restrictions.length**2), restrictions.p(covariance, f)
            rows.append((labels[term], restrictions.count, squares, f, p))
    rows.append(("Residuals", fit.statistics.df_resid, fit.statistics.rss, math.nan, math.nan))
    if fit.absorbed:
        notes.append(f"Every term comes after the absorbed effects of {listing(fit.absorbed)}.")
    if covariance.meat_root is not None:
        notes.append(f"F is Wald's, with {covariance.kind} errors, not a ratio of mean squares.")
    columns = zip(("term", "df", "sum_sq", "f", "p"), zip(*rows, strict=True), strict=True)
    return Table(dict(columns), digits={"f": 5}, notes=notes)
