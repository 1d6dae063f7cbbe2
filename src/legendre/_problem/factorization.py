"""The normal equations solved in double-double and in Gram units, with bounds on their errors."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from legendre._kernels.double_double import DoubleDouble, Floats
from legendre._kernels.gram import GRAM_ERROR
from legendre._kernels.ldl import inverse_ldl
from legendre._problem.gram import COLUMNS, CONSTANT, RESPONSE

ROW_ERROR = 2.0**-101
"""Bounds the error of a row's term, residual or whitened entry, relative to what was summed."""


@dataclass(frozen=True, eq=False)
class GramFactorization:
    """A `Gram` as LDLᵀ, which regresses each column on the independent columns of X before it."""

    combinations: DoubleDouble
    """L⁻¹, whose row j is the combination of the columns that leaves column j's residual."""
    squares: DoubleDouble
    """D, the squared length of each such residual."""
    independent: NDArray[np.bool_]
    norms: Floats
    reference_norms: Floats
    """The lengths that roundings are relative to: the `norms` before any effects were absorbed."""

    @staticmethod
    def of(
        gram: DoubleDouble, norm_ratio: Floats | None = None, responses: int = 1
    ) -> GramFactorization:
        norms = np.sqrt(gram.high.diagonal())
        reference = norms if norm_ratio is None else norms * norm_ratio
        factors = inverse_ldl(gram, len(gram) - 1 - responses, reference_norms=reference)
        return GramFactorization(*factors, norms, reference)

    def of_response(self, columns: int, response: int) -> GramFactorization:
        """The part that concerns one of several responses."""
        own = np.append(np.arange(columns + 1), columns + 1 + response)
        vectors = self.independent[own], self.norms[own], self.reference_norms[own]
        return GramFactorization(self.combinations.square(own), self.squares[own], *vectors)

    @property
    def kept(self) -> NDArray[np.bool_]:
        """Which columns of X are independent of the earlier ones. The others are aliased."""
        return self.independent[COLUMNS]

    @property
    def spans_constant(self) -> bool:
        return not self.independent[CONSTANT]

    @property
    def basis(self) -> DoubleDouble:
        """A row per kept column: the combination of X's columns orthogonal to the earlier."""
        return self.combinations[COLUMNS, COLUMNS][self.kept]

    @property
    def dependencies(self) -> DoubleDouble:
        """A row per aliased column: the combination of X's columns that vanishes."""
        return self.combinations[COLUMNS, COLUMNS][~self.kept]

    def solve(self) -> Iterate:
        """The solution from the first pass alone."""
        kept, combinations, norms = self.kept.nonzero()[0], self.combinations, self.reference_norms
        whitener = combinations[kept, COLUMNS] / self.squares[kept, None].sqrt()
        scales = np.abs(whitener.high) @ norms[COLUMNS]
        residual_scale = float(np.abs(combinations.high[RESPONSE]) @ norms)
        coef = 0.0 - combinations[RESPONSE, COLUMNS]
        return _with_bounds(coef, whitener, self.squares[RESPONSE], norms, scales, residual_scale)

    def refine(self, start: Floats, basis: DoubleDouble | None, gram: DoubleDouble) -> Iterate:
        """The solution after a second pass, from the Gram matrix of [X·basisᵀ, y − X·start].

        Without a `basis`, the first columns are X's kept ones.
        """
        combinations, squares, _ = inverse_ldl(gram, len(gram) - 1, 0.0)
        if basis is None:
            composed = DoubleDouble.zeros(len(gram), len(start))
            composed[:, self.kept] = combinations[:, :-1]
        else:
            composed = combinations[:, :-1] @ basis
        roots = squares[:-1].sqrt()
        scales = np.abs(combinations.high) @ np.sqrt(gram.high.diagonal())
        found = start - composed[-1], composed[:-1] / roots[:, None], squares[-1]
        return _with_bounds(*found, self.reference_norms, scales[:-1] / roots.high, scales[-1])


@dataclass(frozen=True, eq=False)
class Iterate:
    """One step of iterative refinement: a solution, and bounds on its errors."""

    coef: DoubleDouble
    whitener: DoubleDouble
    """F, with a row per kept column, such that XFᵀ is orthonormal and so FᵀF = (XᵀX)⁻¹."""
    rss: DoubleDouble
    coef_error: Floats
    rss_error: float
    variance_error: float
    """The largest relative error on the diagonal of (XᵀX)⁻¹."""
    maybe_zero: NDArray[np.bool_]
    """The coefficients that lie within their own error of zero."""


def _with_bounds(
    coef: DoubleDouble,
    whitener: DoubleDouble,
    rss: DoubleDouble,
    norms: Floats,
    error_scales: Floats,
    residual_scale: float,
) -> Iterate:
    """Attach first-order bounds, from δβ = FᵀF(δXᵀy − δXᵀX·β).

    A combination's error scale is Σ|coefficient|·length over the columns that it was formed from.
    `error_scales` are those of the rows of F, and `residual_scale` is that of the residual.
    """
    magnitudes = np.abs(whitener.high)
    from_gram = error_scales @ magnitudes
    from_rows = (magnitudes @ norms[COLUMNS]) @ magnitudes
    row_noise = ROW_ERROR * float(norms[RESPONSE] + np.abs(coef.high) @ norms[COLUMNS])
    residual = max(float(rss), 0.0) ** 0.5
    variances = (magnitudes**2).sum(axis=0)
    coef_error = GRAM_ERROR * residual_scale * from_gram + ROW_ERROR * residual * from_rows
    coef_error += row_noise * magnitudes.sum(axis=0)
    return Iterate(
        coef=coef,
        whitener=whitener,
        rss=rss if residual else DoubleDouble.of(0.0),
        coef_error=coef_error,
        rss_error=GRAM_ERROR * residual_scale**2 + row_noise * (2 * residual + row_noise),
        variance_error=GRAM_ERROR * float((from_gram**2 / np.maximum(variances, 1)).max(initial=0)),
        maybe_zero=np.abs(coef.high) <= coef_error,
    )
