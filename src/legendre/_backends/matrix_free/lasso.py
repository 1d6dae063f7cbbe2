"""L1 penalties and bounds on many columns: coordinate descent, then the active-set method.

Once the signs are known the equations are linear, and the optimality conditions confirm the signs.
"""

from __future__ import annotations

from dataclasses import dataclass
from math import inf
from typing import Any

import numpy as np

from legendre._backends.matrix_free.normal_equations import STEPS, Approximation, NormalEquations
from legendre._backends.matrix_free.operator import DesignOperator, dot, length, pairwise_sum
from legendre._backends.matrix_free.regression import Regression
from legendre._backends.penalized.lasso import minimum_from
from legendre._backends.penalized.quadratic import Quadratic
from legendre._frames.arrays import ArrayFrame
from legendre._kernels.compiler import readonly
from legendre._kernels.double_double import DoubleDouble, Floats, Integers
from legendre._kernels.matrix_free import column_sweep
from legendre._problem.gram import RESPONSE
from legendre._problem.regularization import Regularization

SWEEPS = 10_000
"""The most at one alpha, unless the solver says otherwise."""

_BURST = 2**26  # entries between two looks at Ctrl-C
_INNER = 50  # sweeps of the free columns between two of them all
_ATTEMPTS = 200
_FAILURES = 8
_MOST_COLUMNS = 1500
_FEW_COLUMNS = 200  # which cost less to solve for than more sweeps do
_ROUNDS = 100


@dataclass(frozen=True, eq=False)
class CoordinateDescentState:
    """The coefficients of coordinate descent and their residuals, which `run` moves in place."""

    operator: DesignOperator
    y: Floats
    nonnegative: bool
    coef: Floats
    residuals: Floats
    size: float
    """The length of the centred response."""

    @staticmethod
    def of(
        operator: DesignOperator, y: Floats, nonnegative: bool, coef: Floats | None = None
    ) -> CoordinateDescentState:
        roots, mean = np.sqrt(operator.weights.high), operator.mean(y)
        centred = y - mean.high - mean.remainder
        residuals = roots * (centred if coef is None else centred - operator.values @ coef)
        residuals = np.append(residuals, dot(roots, residuals))
        start = np.zeros(operator.width) if coef is None else coef.copy()
        size = length(roots * centred)
        return CoordinateDescentState(operator, y, nonnegative, start, residuals, size)

    def at(self, coef: Floats) -> CoordinateDescentState:
        return CoordinateDescentState.of(self.operator, self.y, self.nonnegative, coef)

    def run(self, l1: Floats, l2: Floats, tolerance: float, most: int) -> bool:
        """Sweep until no column's move is `tolerance` times the response. Say if it converged."""
        operator, columns = self.operator, self.operator.weighted_columns
        terms = readonly(np.column_stack([operator.means.high, operator.squares, l1, l2]))
        bound = 0.0 if self.nonnegative else -inf
        given: Any = terms, float(operator.total_weight), bound, self.coef, self.residuals
        burst = max(_BURST * operator.width // (len(columns.values) + 1), 1)

        def swept(among: Integers) -> bool:
            parts = (among[first : first + burst] for first in range(0, len(among), burst))
            moves = [column_sweep(*columns.parts(), part, *given) for part in parts]
            return max(moves, default=0) <= tolerance * self.size

        usable = np.flatnonzero(operator.squares)
        while most > 0:
            if swept(usable):
                return True
            free, most = np.flatnonzero(self.coef), most - 1
            for _ in range(min(most, _INNER)):
                most -= 1
                if swept(free):
                    break
        return False


def active_set_solution(
    descent: CoordinateDescentState, l1: DoubleDouble, l2: DoubleDouble
) -> Approximation:
    """The minimum to the last digit. If it is not found, the errors are infinite.

    It is the active-set method, in which descent does most of the work of changing the set.
    """
    operator, y, width = descent.operator, descent.y, descent.operator.width
    entering, tolerance, failures = np.zeros(width), 1e-9, 0
    for attempt in range(_ATTEMPTS):
        if entering.any() or attempt % 8 == 7:
            descent.run(l1.high, l2.high, tolerance, SWEEPS // 20)
            tolerance = max(tolerance / 100, 1e-15)
        start = descent.coef
        signs, entering = np.where(start == 0, entering, np.sign(start)), np.zeros(width)
        free, coef, error = np.flatnonzero(signs), DoubleDouble.zeros(width), np.zeros(width)
        if len(free):
            steps = min(200 * len(free), STEPS)
            equations = NormalEquations(operator.of_columns(free), l2[free], steps)
            l1_subgradient, move = (l1 * signs)[free], np.zeros(width)
            if (dependency := equations.dependency) is not None:
                slope = float(pairwise_sum(dependency * l1_subgradient))
                if abs(slope) > 1e-18 * dot(np.abs(dependency.high), np.abs(l1_subgradient.high)):
                    move[free] = -np.sign(slope) * dependency.high  # Only the penalty changes.
                    descent = descent.at(_first_zero(start, move, move * signs < 0))
                    continue
            found = equations.solve(y, l1_subgradient, DoubleDouble(start[free]))
            coef[free], error[free] = found.coef, found.error
        roots = np.sqrt(operator.squares)
        if not length(error * roots) <= 1e-6 * (descent.size + length(coef.high * roots)):
            failures += 1
            if failures == _FAILURES:
                break
            descent.run(l1.high, l2.high, 1e-15, SWEEPS // _FAILURES)
        elif (crossed := (coef.high * signs < 0) & (np.abs(coef.high) > error)).any():
            descent = descent.at(_first_zero(start, coef.high - start, crossed))
        else:
            neg_gradient, _ = NormalEquations(operator, l2).neg_gradient(y, operator.mean(y), coef)
            excess = ((neg_gradient if descent.nonnegative else abs(neg_gradient)) - l1).high
            slack = roots * (dot(error, roots) + 2.0**-90 * descent.size)
            entering = np.sign(neg_gradient.high) * ((signs == 0) & (roots > 0) & (excess > slack))
            coef[coef.high * signs < 0] = 0.0
            if not entering.any():
                return Approximation(coef, error)
            descent = descent.at(coef.high)
    return Approximation(DoubleDouble(descent.coef), np.full(width, inf))


def _first_zero(start: Floats, move: Floats, falling: np.ndarray) -> Floats:
    """The point along `move` where the first of the `falling` coefficients reaches zero."""
    shares = -start[falling] / move[falling]
    point: Floats = start + shares.min() * move
    point[np.flatnonzero(falling)[shares == shares.min()]] = 0.0
    return point


def working_set_solution(
    regression: Regression,
    regularization: Regularization,
    descent: CoordinateDescentState,
    tolerance: float,
) -> tuple[CoordinateDescentState, bool]:
    """Seek a point at which no column can move by `tolerance` times the response. Say if it is one.

    Where descent crawls, this takes exact steps on the moments of a working set of columns.
    """
    operator, (l1, l2) = regression.operator, regression.strengths(regularization)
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
        coef[among] = _minimum(regression, regularization, among, coef[among])
        point = DoubleDouble(coef)
        neg_gradient = equations.neg_gradient(regression.y, regression.mean, point)[0].high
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
    regression: Regression, regularization: Regularization, among: Integers, start: Floats
) -> Floats:
    """The minimum over the columns `among`, with all other coefficients at zero."""
    operator = regression.operator.of_columns(among)
    options: Any = {"weights": operator.weights.high, "threads": operator.threads}
    frame = ArrayFrame.of(operator.values, regression.y, intercept=operator.intercept, **options)
    gram = next(frame.problems()).gram
    quadratic = Quadratic(gram, operator.intercept, regression.standardize)
    columns, first = quadratic.columns, int(operator.intercept)
    v = np.ldexp(start[columns - first], gram.exponents[columns] - gram.exponents[RESPONSE])
    minimum_from(quadratic, regularization, v)
    return quadratic.coefficients(v[None]).high[0, first:]
