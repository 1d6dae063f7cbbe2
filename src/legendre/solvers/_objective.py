"""The objective about its minimum, E(w) = E* + (w − w*)ᵀG(w − w*), in which nothing cancels."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from legendre._kernels.double_double import DoubleDouble, Floats, Integers
from legendre._kernels.norms import lengths
from legendre._problem.gram import COLUMNS, Gram
from legendre._problem.problem import Problem
from legendre.solvers._default import Default
from legendre.solvers._solution import Solution


@dataclass(frozen=True, eq=False)
class QuadraticObjective:
    """The residual sum of squares. Its methods take a row per point, in the data's own units."""

    optimum: Solution
    """The default solver's solution, against which the other solvers are graded."""
    gram: Gram

    @staticmethod
    def of(problem: Problem) -> QuadraticObjective:
        return QuadraticObjective(Default().solve(problem), problem.gram)

    @property
    def minimum(self) -> float:
        return float(self.optimum.residual_norm * self.optimum.residual_norm)

    def distance(self, points: Floats) -> DoubleDouble:
        """‖X(w − w*)‖, the root of the objective's excess over its minimum."""
        offsets, exponents = self._offsets(points)
        squares = DoubleDouble(np.ones(len(offsets))) @ (offsets * (self.gram.xx @ offsets))
        # Along a dependency the sum is zero but for rounding, which may have either sign.
        return abs(squares).sqrt().ldexp(exponents)

    def residual_norm(self, points: Floats) -> DoubleDouble:
        """√E(w)."""
        sides = DoubleDouble.zeros(len(points), 2)
        sides[:, 0], sides[:, 1] = self.optimum.residual_norm, self.distance(points)
        return lengths(sides)

    def gradient(self, points: Floats) -> Floats:
        offsets, exponents = self._offsets(points)
        powers = self.gram.exponents[COLUMNS] + exponents[:, None] + 1
        return (self.gram.xx @ offsets).T.ldexp(powers).high

    def hessian(self) -> Floats:
        exponents = self.gram.exponents[COLUMNS]
        return self.gram.xx.ldexp(exponents[:, None] + exponents + 1).high

    def _offsets(self, points: Floats) -> tuple[DoubleDouble, Integers]:
        """A column per point: w − w* in Gram units, divided by 2 to its exponent."""
        offsets, scales = points - self.optimum.coef, self.gram.exponents[COLUMNS]
        sizes = np.frexp(offsets.high)[1] + scales
        counts = (offsets.high != 0) & (self.gram.xx.high.diagonal() != 0)
        exponents = sizes.max(axis=1, where=counts, initial=-4096)
        shifts = np.where(counts, scales - exponents[:, None], 0)
        return offsets.ldexp(shifts).T, exponents
