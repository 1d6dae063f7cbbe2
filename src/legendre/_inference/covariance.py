"""The covariance of the coefficients, held as a square root so that it keeps its digits."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from legendre._inference.statistics import Statistics
from legendre._kernels.double_double import DoubleDouble, Floats
from legendre._kernels.gram import lengths, scaled_gram

Combine = Callable[[DoubleDouble], DoubleDouble]
"""Maps V to VCᵀ, where C has a row for each combination of the coefficients."""


@dataclass(frozen=True, eq=False)
class Covariance:
    """SᵀS, where S is `root`. The standard error of cᵀβ is the length of Sc."""

    kind: str
    root: DoubleDouble
    df: int
    """The degrees of freedom of its t and F tests."""

    @staticmethod
    def classical(statistics: Statistics) -> Covariance:
        root = statistics.solution.whitener * statistics.sigma
        return Covariance("classical", root, statistics.df_resid)

    def standard_errors(self, combine: Combine = lambda vectors: vectors) -> Floats:
        """Of the coefficients, or of the combinations of them that `combine` forms."""
        return lengths(combine(self.root).T).high

    def matrix(self) -> Floats:
        if not self.root.shape[1]:
            return np.zeros((0, 0))
        matrix, exponents = scaled_gram([self.root.T])
        return matrix.ldexp(exponents[:, None] + exponents).high
