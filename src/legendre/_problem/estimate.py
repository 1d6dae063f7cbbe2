"""Solving the normal equations in double-double, with bounds on the errors that remain.

Everything here is in the units of `Problem.gram`, where each column is about one long.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from legendre._kernels.double_double import DoubleDouble, Floats
from legendre._kernels.gram import GRAM_ERROR
from legendre._kernels.ldl import RANK_TOLERANCE, inverse_ldl

ROW_ERROR = 2.0**-101
"""Bounds the error of a row's term, residual or whitened entry, relative to what was summed."""


@dataclass(frozen=True, eq=False)
class Factor:
    """Each column of [X 1 y] regressed on the independent columns of X before it."""

    combinations: DoubleDouble
    squares: DoubleDouble
    independent: NDArray[np.bool_]
    norms: Floats
    sizes: Floats
    """The columns' lengths before any effects were absorbed, which roundings are relative to."""

    @staticmethod
    def of(gram: DoubleDouble, shrinkage: Floats | None = None, responses: int = 1) -> Factor:
        norms = np.sqrt(gram.high.diagonal())
        sizes = norms if shrinkage is None else norms * shrinkage
        candidates = len(gram) - 1 - responses
        return Factor(*inverse_ldl(gram, candidates, RANK_TOLERANCE, sizes), norms, sizes)

    def of_response(self, columns: int, response: int) -> Factor:
        """The part that concerns one of several responses."""
        own = np.append(np.arange(columns + 1), columns + 1 + response)
        combinations = self.combinations[np.ix_(own, own)]
        return Factor(
            combinations, self.squares[own], self.independent[own], self.norms[own], self.sizes[own]
        )

    @property
    def kept(self) -> NDArray[np.bool_]:
        return self.independent[:-2]

    @property
    def spans_constant(self) -> bool:
        return not self.independent[-2]

    @property
    def basis(self) -> DoubleDouble:
        """A row per kept column: the combination of X's columns orthogonal to the earlier."""
        return self.combinations[:-2, :-2][self.kept]

    @property
    def dependencies(self) -> DoubleDouble:
        """A row per aliased column: the combination of X's columns that vanishes."""
        return self.combinations[:-2, :-2][~self.kept]

    def estimate(self) -> Estimate:
        kept, combinations = self.kept.nonzero()[0], self.combinations
        whitener = combinations[kept, :-2] / self.squares[kept, None].sqrt()
        reach = np.abs(whitener.high) @ self.sizes[:-2]
        residual_reach = float(np.abs(combinations.high[-1]) @ self.sizes)
        coef = 0.0 - combinations[-1, :-2]
        return _bounded(coef, whitener, self.squares[-1], self.sizes, reach, residual_reach)

    def corrected(self, start: Floats, basis: DoubleDouble | None, gram: DoubleDouble) -> Estimate:
        """The estimate after a second pass, from the Gram matrix of [X·basisᵀ, y − X·start].

        Without a `basis`, the first columns are X's kept ones.
        """
        combinations, squares, _ = inverse_ldl(gram, len(gram) - 1, 0.0)
        if basis is None:
            composed = DoubleDouble.zeros(len(gram), len(start))
            composed[:, self.kept] = combinations[:, :-1]
        else:
            composed = combinations[:, :-1] @ basis
        roots = squares[:-1].sqrt()
        reach = np.abs(combinations.high) @ np.sqrt(gram.high.diagonal())
        whitener = composed[:-1] / roots[:, None]
        coef = start - composed[-1]
        return _bounded(coef, whitener, squares[-1], self.sizes, reach[:-1] / roots.high, reach[-1])


@dataclass(frozen=True, eq=False)
class Estimate:
    coef: DoubleDouble
    whitener: DoubleDouble
    """F, with a row per kept column, such that XFᵀ is orthonormal and so FᵀF = (XᵀX)⁻¹."""
    rss: DoubleDouble
    coef_error: Floats
    rss_error: float
    variance_error: float
    """The largest relative error on the diagonal of (XᵀX)⁻¹."""


def _bounded(
    coef: DoubleDouble,
    whitener: DoubleDouble,
    rss: DoubleDouble,
    norms: Floats,
    reach: Floats,
    residual_reach: float,
) -> Estimate:
    """Attach first-order bounds, from δβ = FᵀF(δXᵀy − δXᵀX·β).

    A combination's reach is Σ|coefficient|·length over the columns of the Gram matrix that it was
    eliminated in. `reach` is that of each row of F, and `residual_reach` that of the residual.
    """
    magnitudes = np.abs(whitener.high)
    from_gram = reach @ magnitudes
    from_rows = (magnitudes @ norms[:-2]) @ magnitudes
    size = float(norms[-1] + np.abs(coef.high) @ norms[:-2])
    residual = max(float(rss), 0.0) ** 0.5
    row_noise = ROW_ERROR * size
    variances = (magnitudes**2).sum(axis=0)
    return Estimate(
        coef=coef,
        whitener=whitener,
        rss=rss if residual else DoubleDouble.of(0.0),
        coef_error=GRAM_ERROR * residual_reach * from_gram
        + ROW_ERROR * residual * from_rows
        + row_noise * magnitudes.sum(axis=0),
        rss_error=GRAM_ERROR * residual_reach**2 + row_noise * (2 * residual + row_noise),
        variance_error=GRAM_ERROR * float((from_gram**2 / np.maximum(variances, 1)).max(initial=0)),
    )
