"""The lasso and its kin on many columns: coordinate descent, and then an exact finish.

Once the signs are known the equations are linear, and the optimality conditions confirm the signs.
"""

from __future__ import annotations

from dataclasses import dataclass
from math import inf

import numpy as np

from legendre._kernels.compiler import frozen
from legendre._kernels.double_double import DoubleDouble, Floats, Integers
from legendre._kernels.matrix_free import column_sweep
from legendre._problem.matrix import Matrix, dot, length, total
from legendre.solvers._large.linear import STEPS, Answer, Equations

SWEEPS = 10_000
"""The most at one alpha, unless the solver says otherwise."""

_BURST = 2**26  # entries between two looks at Ctrl-C
_INNER = 50  # sweeps of the free columns between two of them all
_ATTEMPTS = 200
_FAILURES = 8


@dataclass(frozen=True, eq=False)
class Descent:
    """Coefficients with their residuals, which each call moves on from where they are."""

    matrix: Matrix
    y: Floats
    nonnegative: bool
    coef: Floats
    residuals: Floats
    size: float
    """The length of the centred response."""

    @staticmethod
    def of(matrix: Matrix, y: Floats, nonnegative: bool, coef: Floats | None = None) -> Descent:
        roots, level = np.sqrt(matrix.weights.high), matrix.level(y)
        centred = y - level.high - level.remainder
        residuals = roots * (centred if coef is None else centred - matrix.values @ coef)
        residuals = np.append(residuals, dot(roots, residuals))
        start = np.zeros(matrix.width) if coef is None else coef.copy()
        return Descent(matrix, y, nonnegative, start, residuals, length(roots * centred))

    def at(self, coef: Floats) -> Descent:
        return Descent.of(self.matrix, self.y, self.nonnegative, coef)

    def settle(self, l1: Floats, l2: Floats, tolerance: float, most: int) -> bool:
        """Sweep until no column's move is `tolerance` times the response. Says if that came."""
        matrix, lines = self.matrix, self.matrix.weighted_columns
        terms = frozen(np.column_stack([matrix.means.high, matrix.squares, l1, l2]))
        given = terms, float(matrix.total_weight), 0.0 if self.nonnegative else -inf
        burst = max(_BURST * matrix.width // (len(lines.values) + 1), 1)

        def calm(among: Integers) -> bool:
            parts = (among[first : first + burst] for first in range(0, len(among), burst))
            moves = [
                column_sweep(*lines.parts(), part, *given, self.coef, self.residuals)
                for part in parts
            ]
            return max(moves, default=0) <= tolerance * self.size

        usable = np.flatnonzero(matrix.squares)
        while most > 0:
            if calm(usable):
                return True
            free, most = np.flatnonzero(self.coef), most - 1
            for _ in range(min(most, _INNER)):
                most -= 1
                if calm(free):
                    break
        return False


def finished(descent: Descent, l1: DoubleDouble, l2: DoubleDouble) -> Answer:
    """The minimum to the last digit. If it is not found, the errors are infinite.

    It is the active-set method, in which descent does most of the work of changing the set.
    """
    matrix, y, width = descent.matrix, descent.y, descent.matrix.width
    joining, tolerance, failures = np.zeros(width), 1e-9, 0
    for attempt in range(_ATTEMPTS):
        if joining.any() or attempt % 8 == 7:
            descent.settle(l1.high, l2.high, tolerance, SWEEPS // 20)
            tolerance = max(tolerance / 100, 1e-15)
        start = descent.coef
        signs, joining = np.where(start == 0, joining, np.sign(start)), np.zeros(width)
        free, coef, error = np.flatnonzero(signs), DoubleDouble.zeros(width), np.zeros(width)
        if len(free):
            equations = Equations(matrix.of_columns(free), l2[free], min(200 * len(free), STEPS))
            drag, move = (l1 * signs)[free], np.zeros(width)
            if (dependency := equations.dependency) is not None:
                slope = float(total(dependency * drag))
                if abs(slope) > 1e-18 * dot(np.abs(dependency.high), np.abs(drag.high)):
                    move[free] = -np.sign(slope) * dependency.high  # Only the penalty changes.
                    descent = descent.at(_first_zero(start, move, move * signs < 0))
                    continue
            found = equations.nearest(y, drag, DoubleDouble(start[free]))
            coef[free], error[free] = found.coef, found.error
        roots = np.sqrt(matrix.squares)
        if not length(error * roots) <= 1e-6 * (descent.size + length(coef.high * roots)):
            failures += 1
            if failures == _FAILURES:
                break
            descent.settle(l1.high, l2.high, 1e-15, SWEEPS // _FAILURES)
        elif (crossed := (coef.high * signs < 0) & (np.abs(coef.high) > error)).any():
            descent = descent.at(_first_zero(start, coef.high - start, crossed))
        else:
            pulls = Equations(matrix, l2).pulls(y, matrix.level(y), coef)
            excess = ((pulls if descent.nonnegative else abs(pulls)) - l1).high
            slack = roots * (dot(error, roots) + 2.0**-90 * descent.size)
            joining = np.sign(pulls.high) * ((signs == 0) & (roots > 0) & (excess > slack))
            coef[coef.high * signs < 0] = 0.0
            if not joining.any():
                return Answer(coef, error)
            descent = descent.at(coef.high)
    return Answer(DoubleDouble(descent.coef), np.full(width, inf))


def _first_zero(start: Floats, move: Floats, falling: np.ndarray) -> Floats:
    """The point along `move` where the first of the `falling` coefficients reaches zero."""
    shares = -start[falling] / move[falling]
    point: Floats = start + shares.min() * move
    point[np.flatnonzero(falling)[shares == shares.min()]] = 0.0
    return point
