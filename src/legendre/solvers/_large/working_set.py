"""Where descent crawls among correlated columns: exact steps on the moments of a few."""

from __future__ import annotations

from functools import partial

import numpy as np

from legendre._design.arrays import Arrays
from legendre._engine.stream import Stream
from legendre._kernels.double_double import DoubleDouble, Floats, Integers
from legendre._problem.penalty import Restraint
from legendre._problem.problem import Problem
from legendre.solvers._large.linear import Equations
from legendre.solvers._large.regression import Regression
from legendre.solvers._large.shrinking import SWEEPS, Descent
from legendre.solvers._penalised.lasso import minimum_from
from legendre.solvers._penalised.quadratic import Quadratic

_MOST_COLUMNS = 1500
_FEW_COLUMNS = 200  # which cost less to solve for than more sweeps do
_ROUNDS = 100


def approached(
    regression: Regression, restraint: Restraint, alpha: float, descent: Descent, tolerance: float
) -> tuple[Descent, bool]:
    """A point at which no column can move by `tolerance` times the response, if that is found."""
    matrix, (l1, l2) = regression.matrix, regression.strengths(restraint, alpha)
    before, roots = descent.coef.copy(), np.sqrt(matrix.squares)
    for sweeps in 100, SWEEPS // 10:
        if descent.settle(l1.high, l2.high, tolerance, sweeps):
            return descent, True
        free = np.count_nonzero(descent.coef)
        # The lasso needs no more columns than rows, and descent is slow to shed the others.
        crowded = free > matrix.rows and not l2.high.any()
        if free < _FEW_COLUMNS or crowded:
            break
    coef = before if crowded else descent.coef.copy()
    among, equations = np.flatnonzero(coef), Equations(matrix, l2)
    for _ in range(_ROUNDS):
        if len(among) > _MOST_COLUMNS:
            break
        coef[among] = _minimum(regression, restraint, alpha, among, coef[among])
        pulls = equations.pulls(regression.y, regression.level, DoubleDouble(coef)).high
        excess = (pulls if restraint.nonnegative else np.abs(pulls)) - l1.high
        excess /= np.where(roots > 0, roots, np.inf)
        excess[among] = 0.0
        others = np.flatnonzero(excess > 1e-14 * descent.size)
        if not len(others):
            return descent.at(coef), True
        among = np.flatnonzero(coef)
        among = np.union1d(among, others[np.argsort(-excess[others])[: 10 + len(among) // 2]])
    return descent, False


def _minimum(
    regression: Regression, restraint: Restraint, alpha: float, among: Integers, start: Floats
) -> Floats:
    """With all other coefficients at zero."""
    matrix = regression.matrix.of_columns(among)
    arrays = Arrays.of(matrix.values, y=regression.y, weights=matrix.weights.high)
    blocks = Stream(partial(arrays.tasks, "error"), matrix.threads)
    gram = Problem.read(arrays.schema(intercept=matrix.intercept), blocks, lambda: True).gram
    quadratic = Quadratic(gram, matrix.intercept, regression.standardize)
    columns, first = quadratic.columns, int(matrix.intercept)
    v = np.ldexp(start[columns - first], gram.exponents[columns] - gram.exponents[-1])
    minimum_from(quadratic, restraint, alpha, v)
    return quadratic.coefficients(v[None]).high[0, first:]
