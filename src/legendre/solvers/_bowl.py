"""The objective about its minimum, E(w) = E* + (w − w*)ᵀG(w − w*), in which nothing cancels."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from legendre._kernels.double_double import DoubleDouble, Floats, Integers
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
        return self._squared_distance(points).sqrt().ldexp(self.response_exponent)

    def residual_norm(self, points: Floats) -> DoubleDouble:
        """√E(w)."""
        least = self.best.residual_norm.ldexp(-self.response_exponent)
        return (least * least + self._squared_distance(points)).sqrt().ldexp(self.response_exponent)

    def gradient(self, points: Floats) -> Floats:
        product = (self.gram @ self._offsets(points)).T
        return product.ldexp(self.exponents + self.response_exponent + 1).high

    def hessian(self) -> Floats:
        return self.gram.ldexp(self.exponents[:, None] + self.exponents + 1).high

    def _offsets(self, points: Floats) -> DoubleDouble:
        return (points - self.best.coef).ldexp(self.exponents - self.response_exponent).T

    def _squared_distance(self, points: Floats) -> DoubleDouble:
        offsets = self._offsets(points)
        # Along a dependency the sum is zero but for rounding, which may have either sign.
        return abs(DoubleDouble(np.ones(len(offsets))) @ (offsets * (self.gram @ offsets)))
