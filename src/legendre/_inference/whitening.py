"""Rows in the coordinates where the design is orthonormal, and their residuals.

Robust errors and diagnostics start from these, so they do not depend on units or offsets, and an
ill-conditioned design costs them no digits.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from legendre._design.block import Block
from legendre._design.design import Design
from legendre._inference.statistics import FitStatistics
from legendre._kernels.double_double import DoubleDouble, Floats

FULL_LEVERAGE = 1e-10
"""A row whose leverage is within this of 1 is fitted exactly, whatever its response."""

_HARMLESS_GROWTH = 1024  # Rounding errors that grow by less than this leave 13 digits.
_CHEAP = 2e7  # rows × columns², which takes a few milliseconds in double-double


@dataclass(frozen=True)
class WhitenedRows:
    """Some rows, each times the root of its weight. A repeated row stands for one observation."""

    block: Block
    rows: DoubleDouble
    """z = Fx, with a column per row."""
    residuals: DoubleDouble
    """The residuals in units of σ."""
    absorbed_leverage: DoubleDouble

    def leverage(self) -> Floats:
        leverage: Floats = np.einsum("ij,ij->j", self.rows.high, self.rows.high)
        return leverage + self.absorbed_leverage.high

    @property
    def repeats(self) -> Floats | float:
        return 1.0 if self.block.frequency is None else self.block.frequency


@dataclass(frozen=True)
class Whitening:
    """Turns blocks into `WhitenedRows`, in double-double if it is `exact` and else in float64."""

    design: Design
    whitener: DoubleDouble
    coef: DoubleDouble
    sigma: DoubleDouble
    exact: bool
    absorbed_leverage: Callable[[Block], DoubleDouble] | None = None
    """The part of each row's leverage that is due to absorbed effects."""

    @staticmethod
    def of(
        design: Design,
        statistics: FitStatistics,
        leverage: Callable[[Block], DoubleDouble] | None = None,
    ) -> Whitening:
        solution = statistics.solution
        growth = (np.abs(solution.whitener.high) @ solution.norms).max(initial=0)
        exact = growth > _HARMLESS_GROWTH or statistics.tally.rows * len(design) ** 2 < _CHEAP
        return Whitening(
            design, solution.whitener, solution.coef, statistics.sigma, exact, leverage
        )

    def pieces(self, block: Block, width: int = 0) -> Iterator[WhitenedRows]:
        """The block in parts that stay in the cache, even when made `width` columns wide."""
        for piece in self.design.recode(block).pieces(max(width, len(self.whitener))):
            rows = self.design.combine(piece, self.whitener, exact=self.exact)
            residuals = self.design.residuals(piece, self.coef) / self.sigma
            if piece.weights is not None:
                roots = DoubleDouble(piece.weights).sqrt()
                rows = rows * roots if self.exact else DoubleDouble(rows.high * roots.high)
                residuals = residuals * roots
            extra = (
                DoubleDouble.of(0.0)
                if self.absorbed_leverage is None
                else self.absorbed_leverage(piece)
            )
            yield WhitenedRows(piece, rows, residuals, extra)
