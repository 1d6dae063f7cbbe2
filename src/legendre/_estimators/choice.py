"""The estimator that a formula calls for when there is no penalty."""

from legendre._estimators.estimator import Estimator
from legendre._estimators.ols import LeastSquares
from legendre._formula.terms import Formula


def unpenalized(formula: Formula | None) -> Estimator:
    return LeastSquares()
