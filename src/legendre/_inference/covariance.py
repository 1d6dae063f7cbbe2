"""The covariance of the coefficients, held as a square root so that it keeps its digits."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

import numpy as np

from legendre._inference.statistics import Statistics
from legendre._kernels.double_double import DoubleDouble, Floats
from legendre._kernels.gram import scaled_gram
from legendre._kernels.norms import lengths

Combine = Callable[[DoubleDouble], DoubleDouble]
"""Maps V to VCᵀ, where C has a row for each combination of the coefficients."""

OVERLAP = 1e-7
"""A unit vector with a larger component along an undefined direction has no variance."""

VANISHING = 1e-9
"""A robust error under this share of the classical one is rounding noise, not an estimate."""


@dataclass(frozen=True, eq=False)
class Covariance:
    """σ²·FᵀSᵀSF, where F is the whitener and S the `shape`.

    Between F and Fᵀ all is well conditioned, whatever the columns' units and offsets.
    """

    kind: str
    whitener: DoubleDouble
    sigma: DoubleDouble
    df: int
    """The degrees of freedom of its t and F tests."""
    shape: DoubleDouble | None = None
    """None for the identity, which gives the classical covariance."""
    undefined: Floats | None = None
    """A row for each whitened direction whose variance the data say nothing of."""
    clusters: Mapping[str, int] = field(default_factory=dict)
    """The number of clusters, by column."""
    lags: int | None = None

    @staticmethod
    def classical(statistics: Statistics) -> Covariance:
        whitener = statistics.solution.whitener
        return Covariance("classical", whitener, statistics.sigma, statistics.df_resid)

    def standard_errors(self, combine: Combine = lambda vectors: vectors) -> Floats:
        """Of the coefficients, or of the combinations of them that `combine` forms."""
        whitened = combine(self.whitener)
        classical = lengths(whitened.T)
        if self.shape is None:
            return (classical * self.sigma).high
        robust = lengths((self.shape @ whitened).T)
        unknown = robust.high < VANISHING * classical.high
        if self.undefined is not None:
            overlaps = np.abs(self.undefined @ whitened.high)
            unknown |= (overlaps > OVERLAP * classical.high).any(axis=0)
        return np.where(unknown, np.nan, (robust * self.sigma).high)

    def matrix(self) -> Floats:
        root = (self.whitener if self.shape is None else self.shape @ self.whitener) * self.sigma
        if not root.high.size:
            return np.zeros((root.shape[1], root.shape[1]))
        matrix, exponents = scaled_gram([root.T])
        return matrix.ldexp(exponents[:, None] + exponents).high
