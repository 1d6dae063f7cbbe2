"""The sums behind the statistics of Durbin and Watson, and of Breusch and Godfrey.

Breusch and Godfrey regress the residuals on their own lags and on the model's columns, and take
n·R². As in R's lmtest, a lag that has no row counts as zero. The residuals are orthogonal to the
columns and to any absorbed effects, so it is enough to take those out of the lags' Gram matrix.
"""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import reduce
from operator import add
from typing import NamedTuple

import numpy as np

from legendre._design.absorbed_factor import AbsorbedFactor, absorbed_terms
from legendre._design.block import Block
from legendre._design.keys import Key
from legendre._engine.stream import Stream
from legendre._inference.meat import outer
from legendre._inference.panels import Panel
from legendre._inference.time_order import TimeSpan, order_in_time
from legendre._inference.whitening import Whitening
from legendre._kernels.double_double import DoubleDouble, Floats, Integers
from legendre._kernels.ldl import inverse_ldl
from legendre._problem.absorb.demeaning import Demeaner
from legendre._problem.totals import Totals

_VALUES_AT_ONCE = 2**20
_DEPENDENT = 1e-6  # The sums are in float64, so a lag with less left of it follows from the others.


class SerialCorrelation(NamedTuple):
    """The statistics of some residuals, which are NaN where no row has a neighbour."""

    durbin_watson: float
    breusch_godfrey: float
    df: int
    """The number of lags that add to the model's columns."""
    bias: float
    """About how much the fit itself adds to `breusch_godfrey`, as an effect for each unit does."""


@dataclass(frozen=True)
class _Sums:
    """Sums over rows, of their residuals u, the lags U of those, and their whitened columns z."""

    matrix: DoubleDouble
    """The Gram matrix of [U u]."""
    explained: Floats
    """zᵀU."""
    by_level: list[Totals]
    """For each absorbed term, the sums of U by level."""
    neighbours: Floats
    """The rows; and over those that follow another, 1, (uᵢ − uᵢ₋₁)² and the hat matrix's entry."""

    def merge(self, other: _Sums) -> _Sums:
        return _Sums(
            self.matrix + other.matrix,
            self.explained + other.explained,
            list(map(Totals.merge, self.by_level, other.by_level)),
            self.neighbours + other.neighbours,
        )


class _Segment(NamedTuple):
    """Consecutive rows of a series. Those of the `head` are not in the sums, as they lack lags."""

    sums: _Sums
    head: Floats
    tail: Floats
    span: TimeSpan


@dataclass(frozen=True)
class LaggedResiduals:
    """Sums the products of a fit's residuals with their lags, from 1 to `order`."""

    whitening: Whitening
    order: int
    squares: float
    """The sum of all observations' squared residuals, in units of σ."""
    demeaner: Demeaner | None = None
    """If there is one, the blocks must be those of the within problem."""

    def in_series(self, blocks: Stream[Block]) -> SerialCorrelation | None:
        """The statistics of rows in order of any times, or None if a time is repeated."""
        sums = _SumsOfLags.of(self)
        whole = blocks.map(sums.segment).fold(sums.join)
        assert whole is not None, "a fit has at least one row"
        if whole.span.increasing:
            return self._statistics(sums.in_row_order(whole.head).merge(whole.sums))
        blocks.require_local(
            "putting the residuals in order of time", "sort the frame, with one row for each time"
        )
        parts = blocks.map(lambda b: [(p.time, v) for p, v in sums.pieces(b)]).fold(add) or []
        order, starts = order_in_time([time for time, _ in parts if time is not None])
        if len(starts) < len(order):
            return None
        return self._statistics(sums.in_row_order(np.hstack([v for _, v in parts])[:, order]))

    def in_panel(self, blocks: Stream[Block], panel: Panel) -> SerialCorrelation:
        sums = _SumsOfLags.of(self)
        return self._statistics(panel.fold(blocks, sums.pieces, self.order, sums, _Sums.merge))

    def _statistics(self, sums: _Sums) -> SerialCorrelation:
        rows, pairs, steps, hat = sums.neighbours.tolist()
        order, matrix = self.order, sums.matrix + 0.0
        norms = np.sqrt(matrix.high.diagonal())
        lags = matrix[:order, :order]
        if self.demeaner:
            schur, scales = self.demeaner.schur, np.where(norms, norms, 1.0)[:-1]
            sizes = np.diff(schur.elimination.starts)
            parts = [each.by_code(size) for each, size in zip(sums.by_level, sizes, strict=True)]
            by_level = (DoubleDouble.concatenate(parts) / scales).ldexp(-schur.exponent)
            square = np.outer(scales, scales)
            lags = self.demeaner.solve(by_level, lags / square).gram * square
        matrix[:order, :order] = lags - outer(sums.explained.T)
        _, left, kept = inverse_ldl(matrix, order, _DEPENDENT, norms)
        df = int(kept[:order].sum())
        statistic = rows * float(1 - left[-1] / matrix[-1, -1]) if df else math.nan
        # Each unit and each gap costs a difference. A series has one fewer than it has rows.
        durbin_watson = steps / self.squares * ((rows - 1) / pairs) if pairs else math.nan
        return SerialCorrelation(durbin_watson, statistic, df, hat**2 / max(pairs, 1))


@dataclass(frozen=True)
class _SumsOfLags:
    """The part of the work that runs on each partition.

    A row's values are its residual, its whitened columns, and for each absorbed term its level and
    its entry in that level's column.
    """

    whitening: Whitening
    order: int
    factors: tuple[AbsorbedFactor, ...]
    squares: list[Floats]
    """For each absorbed term, the squared length of each level's column."""

    @staticmethod
    def of(lagged: LaggedResiduals) -> _SumsOfLags:
        if lagged.demeaner is None:
            return _SumsOfLags(lagged.whitening, lagged.order, (), [])
        schur = lagged.demeaner.schur
        squares = np.ldexp(np.where(schur.diagonal, schur.diagonal, np.inf), 2 * schur.exponent)
        by_term = np.split(squares, schur.elimination.starts[1:-1])
        return _SumsOfLags(lagged.whitening, lagged.order, schur.cells.factors, by_term)

    def pieces(self, block: Block) -> Iterator[tuple[Block, Floats]]:
        for part in self.whitening.pieces(block):
            piece, values = part.block, [part.residuals.high, part.rows.high]
            roots = np.ones(piece.rows) if piece.weights is None else np.sqrt(piece.weights)
            for codes, slope in absorbed_terms(self.factors, piece.keys, piece.slopes):
                values += [codes.astype(np.float64), roots if slope is None else roots * slope.high]
            yield piece, np.vstack(values)

    def __call__(self, values: Floats, positions: Integers, first: int = 0) -> _Sums:
        """The sums over the rows from the `first` on. The earlier ones serve only as lags."""
        size, count = max(_VALUES_AT_ONCE // self.order, 256), len(positions)
        starts = range(min(first, count), max(count, min(first, count) + 1), size)
        parts = (np.arange(start, min(start + size, count)) for start in starts)
        return reduce(_Sums.merge, (self._sums(values, positions, rows) for rows in parts))

    def _sums(self, values: Floats, positions: Integers, rows: Integers) -> _Sums:
        residuals, columns, terms = np.split(values, [1, 1 + len(self.whitening.whitener)])
        wanted = positions[rows] - np.arange(1, self.order + 1)[:, None]
        earlier = np.searchsorted(positions, wanted)
        present = positions[earlier] == wanted
        lags = np.where(present, residuals[0, earlier], 0.0)
        later, before = rows[present[0]], earlier[0, present[0]]
        hat = float((columns[:, later] * columns[:, before]).sum())
        by_level = []
        for levels, entries, squares in zip(terms[::2], terms[1::2], self.squares, strict=True):
            codes = levels[rows].astype(np.int64)
            by_level.append(Totals.of([Key(codes)], DoubleDouble(lags * entries[rows])))
            shares = entries[later] * entries[before] / squares[codes[present[0]]]
            hat += float(shares[levels[later] == levels[before]].sum())
        steps = ((residuals[0, later] - residuals[0, before]) ** 2).sum()
        return _Sums(
            outer(np.vstack([lags, residuals[:, rows]])),
            np.einsum("ij,kj->ik", columns[:, rows], lags),
            by_level,
            np.array([len(rows), len(later), steps, hat]),
        )

    def in_row_order(self, values: Floats, first: int = 0) -> _Sums:
        return self(values, np.arange(values.shape[1]), first)

    def segment(self, block: Block) -> _Segment:
        def of_piece(piece: Block, values: Floats) -> _Segment:
            ends = values[:, : self.order].copy(), values[:, -self.order :].copy()
            sums = self.in_row_order(values, self.order)
            return _Segment(sums, *ends, TimeSpan.of(piece.time))

        return reduce(self.join, (of_piece(*piece) for piece in self.pieces(block)))

    def join(self, ours: _Segment, theirs: _Segment) -> _Segment:
        across = self.in_row_order(np.hstack([ours.tail, theirs.head]), self.order)
        return _Segment(
            ours.sums.merge(across).merge(theirs.sums),
            np.hstack([ours.head, theirs.head])[:, : self.order],
            np.hstack([ours.tail, theirs.tail])[:, -self.order :],
            ours.span.merge(theirs.span),
        )
