"""The working-set method: exact steps on the moments of a few columns, where descent crawls."""

from functools import partial

import numpy as np

from legendre._backends.matrix_free.lasso import SWEEPS, CoordinateDescentState
from legendre._backends.matrix_free.normal_equations import NormalEquations
from legendre._backends.matrix_free.regression import Regression
from legendre._backends.penalized.lasso import minimum_from
from legendre._backends.penalized.quadratic import Quadratic
from legendre._design.array_encoder import Arrays
from legendre._engine.stream import Stream
from legendre._kernels.double_double import DoubleDouble, Floats, Integers
from legendre._problem.gram import RESPONSE
from legendre._problem.problem import Problem
from legendre._problem.regularization import Regularization

_MOST_COLUMNS = 1500
_FEW_COLUMNS = 200  # which cost less to solve for than more sweeps do
_ROUNDS = 100


def approximate_solution(
    regression: Regression,
    regularization: Regularization,
    alpha: float,
    descent: CoordinateDescentState,
    tolerance: float,
) -> tuple[CoordinateDescentState, bool]:
    """A point at which no column can move by `tolerance` times the response, if that is found."""
    operator, (l1, l2) = regression.operator, regression.strengths(regularization, alpha)
    before, roots = descent.coef.copy(), np.sqrt(operator.squares)
    for sweeps in 100, SWEEPS // 10:
        if descent.run(l1.high, l2.high, tolerance, sweeps):
            return descent, True
        free = np.count_nonzero(descent.coef)
        # The lasso needs no more columns than rows, and descent is slow to shed the others.
        crowded = free > operator.rows and not l2.high.any()
        if free < _FEW_COLUMNS or crowded:
            break
    coef = before if crowded else descent.coef.copy()
    among, equations = np.flatnonzero(coef), NormalEquations(operator, l2)
    for _ in range(_ROUNDS):
        if len(among) > _MOST_COLUMNS:
            break
        coef[among] = _minimum(regression, regularization, alpha, among, coef[among])
        neg_gradient = equations.neg_gradient(
            regression.y, regression.mean, DoubleDouble(coef)
        ).high
        excess = (neg_gradient if regularization.nonnegative else np.abs(neg_gradient)) - l1.high
        excess /= np.where(roots > 0, roots, np.inf)
        excess[among] = 0.0
        others = np.flatnonzero(excess > 1e-14 * descent.size)
        if not len(others):
            return descent.at(coef), True
        among = np.flatnonzero(coef)
        among = np.union1d(among, others[np.argsort(-excess[others])[: 10 + len(among) // 2]])
    return descent, False


def _minimum(
    regression: Regression,
    regularization: Regularization,
    alpha: float,
    among: Integers,
    start: Floats,
) -> Floats:
    """The minimum over the columns `among`, with all other coefficients at zero."""
    operator = regression.operator.of_columns(among)
    arrays = Arrays.of(operator.values, y=regression.y, weights=operator.weights.high)
    blocks = Stream(partial(arrays.tasks, "error"), operator.threads)
    gram = Problem.read(arrays.encoder(intercept=operator.intercept), blocks, lambda: True).gram
    quadratic = Quadratic(gram, operator.intercept, regression.standardize)
    columns, first = quadratic.columns, int(operator.intercept)
    v = np.ldexp(start[columns - first], gram.exponents[columns] - gram.exponents[RESPONSE])
    minimum_from(quadratic, regularization, alpha, v)
    return quadratic.coefficients(v[None]).high[0, first:]
