"""The estimator that a formula calls for."""

from legendre._estimators.estimator import Estimator
from legendre._estimators.iv.estimator import TwoStageLeastSquares
from legendre._estimators.ols import LeastSquares
from legendre._formula.terms import Formula
from legendre.errors import ModelError


def unpenalized(formula: Formula | None) -> Estimator:
    return TwoStageLeastSquares() if formula and formula.endogenous else LeastSquares()


def for_formula(chosen: Estimator, formula: Formula | None) -> Estimator:
    """The estimator that the options have `chosen`, unless the formula has instruments."""
    if not (formula and formula.endogenous):
        return chosen
    if not isinstance(chosen, LeastSquares):
        raise ModelError("a fit with instruments takes no penalty or bound")
    return unpenalized(formula)
