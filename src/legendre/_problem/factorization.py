"""The normal equations solved in double-double and in Gram units, with bounds on their errors."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from legendre._kernels.double_double import DoubleDouble, Floats
from legendre._kernels.gram import GRAM_ERROR
from legendre._kernels.ldl import inverse_ldl
from legendre._problem.gram import COLUMNS, RESPONSE

ROUNDING = 2.0**-53
"""The unit roundoff of float64."""

ROW_ERROR = 2.0**-101
"""Bounds the error of a row's term, residual or whitened entry, relative to what was summed."""


@dataclass(frozen=True, eq=False)
class GramFactorization:
    """A `Gram` as LDLᵀ, which regresses each column on the independent columns of X before it."""

    combinations: DoubleDouble
    """L⁻¹, whose row j is the combination of the columns that leaves column j's residual."""
    squares: DoubleDouble
    """D, the squared length of each such residual."""
    kept: NDArray[np.bool_]
    """Which columns of X are independent of the earlier ones. The others are aliased."""
    spans_constant: bool
    norms: Floats
    reference_norms: Floats
    """The lengths that roundings are relative to: the `norms` before any effects were absorbed."""

    @staticmethod
    def of(
        gram: DoubleDouble, reference: Floats | None = None, responses: int = 1
    ) -> GramFactorization:
        """Factor the products of X, the constant and the responses, in that order."""
        width, norms = len(gram) - 1 - responses, np.sqrt(gram.high.diagonal())
        reference = norms if reference is None else reference
        inverse, squares, independent = inverse_ldl(gram, width, reference_norms=reference)
        kept, spans_constant = independent[:width], not independent[width]
        return GramFactorization(inverse, squares, kept, spans_constant, norms, reference)

    def of_response(self, response: int) -> GramFactorization:
        """The part that concerns one of several responses."""
        own = np.append(np.arange(len(self.kept) + 1), len(self.kept) + 1 + response)
        factors = self.combinations.square(own), self.squares[own]
        norms = self.norms[own], self.reference_norms[own]
        return GramFactorization(*factors, self.kept, self.spans_constant, *norms)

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
    in_doubt: bool
    """Whether the error of a coefficient, or of the RSS, may reach its last digit."""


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
    magnitudes, sizes, square = np.abs(whitener.high), np.abs(coef.high), max(float(rss), 0.0)
    from_gram = error_scales @ magnitudes
    from_rows = (magnitudes @ norms[COLUMNS]) @ magnitudes
    row_noise = ROW_ERROR * float(norms[RESPONSE] + sizes @ norms[COLUMNS])
    residual = square**0.5
    variances = (magnitudes**2).sum(axis=0)
    coef_error = GRAM_ERROR * residual_scale * from_gram + ROW_ERROR * residual * from_rows
    coef_error += row_noise * magnitudes.sum(axis=0)
    rss_error = GRAM_ERROR * residual_scale**2 + row_noise * (2 * residual + row_noise)
    doubtful = np.count_nonzero(coef_error > ROUNDING * sizes)
    return Iterate(
        coef=coef,
        whitener=whitener,
        rss=rss if residual else DoubleDouble.of(0.0),
        coef_error=coef_error,
        rss_error=rss_error,
        variance_error=GRAM_ERROR * float((from_gram**2 / np.maximum(variances, 1)).max(initial=0)),
        maybe_zero=sizes <= coef_error,
        in_doubt=bool(doubtful or rss_error > ROUNDING * square),
    )
