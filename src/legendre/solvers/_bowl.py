"""The objective about its minimum, E(w) = E* + (w − w*)ᵀG(w − w*), in which nothing cancels."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from legendre._kernels.double_double import DoubleDouble, Floats, Integers
from legendre._kernels.norms import lengths
from legendre._problem.problem import Problem
from legendre.solvers._default import Default
from legendre.solvers._solution import Solution


@dataclass(frozen=True, eq=False)
class Bowl:
    """Its methods take a matrix with a row per point, in the data's own units."""

    best: Solution
    """The default solver's, against which the others are graded."""
    gram: DoubleDouble
    """G, with each column divided by 2 to its exponent."""
    exponents: Integers
    response_exponent: int

    @staticmethod
    def of(problem: Problem) -> Bowl:
        best, gram = Default().solve(problem), problem.gram
        return Bowl(best, gram.matrix[:-2, :-2], gram.exponents[:-2], int(gram.exponents[-1]))

    @property
    def minimum(self) -> float:
        return float(self.best.residual_norm * self.best.residual_norm)

    def distance(self, points: Floats) -> DoubleDouble:
        """‖X(w − w*)‖, the root of the objective's excess over its minimum."""
        offsets, exponents = self._offsets(points)
        squares = DoubleDouble(np.ones(len(offsets))) @ (offsets * (self.gram @ offsets))
        # Along a dependency the sum is zero but for rounding, which may have either sign.
        return abs(squares).sqrt().ldexp(exponents)

    def residual_norm(self, points: Floats) -> DoubleDouble:
        """√E(w)."""
        sides = DoubleDouble.zeros(len(points), 2)
        sides[:, 0], sides[:, 1] = self.best.residual_norm, self.distance(points)
        return lengths(sides)

    def gradient(self, points: Floats) -> Floats:
        offsets, exponents = self._offsets(points)
        return (self.gram @ offsets).T.ldexp(self.exponents + exponents[:, None] + 1).high

    def hessian(self) -> Floats:
        return self.gram.ldexp(self.exponents[:, None] + self.exponents + 1).high

    def _offsets(self, points: Floats) -> tuple[DoubleDouble, Integers]:
        """A column per point: w − w* in the units of `gram`, divided by 2 to its exponent."""
        offsets = points - self.best.coef
        sizes = np.frexp(offsets.high)[1] + self.exponents
        counts = (offsets.high != 0) & (self.gram.high.diagonal() != 0)
        exponents = sizes.max(axis=1, where=counts, initial=-4096)
        shifts = np.where(counts, self.exponents - exponents[:, None], 0)
        return offsets.ldexp(shifts).T, exponents
