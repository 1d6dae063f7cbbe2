"""The lasso and its kin on many columns: coordinate descent, and then an exact finish.

Once the signs are known the equations are linear, and the optimality conditions confirm the signs.
"""

from __future__ import annotations

from dataclasses import dataclass
from math import inf

import numpy as np

from legendre._backends.matrix_free.normal_equations import STEPS, Approximation, NormalEquations
from legendre._backends.matrix_free.operator import DesignOperator, dot, length, pairwise_sum
from legendre._kernels.compiler import frozen
from legendre._kernels.double_double import DoubleDouble, Floats, Integers
from legendre._kernels.matrix_free import column_sweep

SWEEPS = 10_000
"""The most at one alpha, unless the solver says otherwise."""

_BURST = 2**26  # entries between two looks at Ctrl-C
_INNER = 50  # sweeps of the free columns between two of them all
_ATTEMPTS = 200
_FAILURES = 8


@dataclass(frozen=True, eq=False)
class CoordinateDescentState:
    """Coefficients with their residuals, which each call moves on from where they are."""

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
        return CoordinateDescentState(
            operator, y, nonnegative, start, residuals, length(roots * centred)
        )

    def at(self, coef: Floats) -> CoordinateDescentState:
        return CoordinateDescentState.of(self.operator, self.y, self.nonnegative, coef)

    def run(self, l1: Floats, l2: Floats, tolerance: float, most: int) -> bool:
        """Sweep until no column's move is `tolerance` times the response. Say if that came."""
        operator, lines = self.operator, self.operator.weighted_columns
        terms = frozen(np.column_stack([operator.means.high, operator.squares, l1, l2]))
        given = terms, float(operator.total_weight), 0.0 if self.nonnegative else -inf
        burst = max(_BURST * operator.width // (len(lines.values) + 1), 1)

        def swept(among: Integers) -> bool:
            parts = (among[first : first + burst] for first in range(0, len(among), burst))
            moves = [
                column_sweep(*lines.parts(), part, *given, self.coef, self.residuals)
                for part in parts
            ]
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
    joining, tolerance, failures = np.zeros(width), 1e-9, 0
    for attempt in range(_ATTEMPTS):
        if joining.any() or attempt % 8 == 7:
            descent.run(l1.high, l2.high, tolerance, SWEEPS // 20)
            tolerance = max(tolerance / 100, 1e-15)
        start = descent.coef
        signs, joining = np.where(start == 0, joining, np.sign(start)), np.zeros(width)
        free, coef, error = np.flatnonzero(signs), DoubleDouble.zeros(width), np.zeros(width)
        if len(free):
            equations = NormalEquations(
                operator.of_columns(free), l2[free], min(200 * len(free), STEPS)
            )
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
            neg_gradient = NormalEquations(operator, l2).neg_gradient(y, operator.mean(y), coef)
            excess = ((neg_gradient if descent.nonnegative else abs(neg_gradient)) - l1).high
            slack = roots * (dot(error, roots) + 2.0**-90 * descent.size)
            joining = np.sign(neg_gradient.high) * ((signs == 0) & (roots > 0) & (excess > slack))
            coef[coef.high * signs < 0] = 0.0
            if not joining.any():
                return Approximation(coef, error)
            descent = descent.at(coef.high)
    return Approximation(DoubleDouble(descent.coef), np.full(width, inf))


def _first_zero(start: Floats, move: Floats, falling: np.ndarray) -> Floats:
    """The point along `move` where the first of the `falling` coefficients reaches zero."""
    shares = -start[falling] / move[falling]
    point: Floats = start + shares.min() * move
    point[np.flatnonzero(falling)[shares == shares.min()]] = 0.0
    return point
