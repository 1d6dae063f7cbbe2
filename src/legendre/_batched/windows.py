"""A fit for every row, of the window that ends at it."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise

import numpy as np

from legendre._batched.batched_qr import BatchedFits, WeightedRows, chunk_size
from legendre._batched.range_merging import merge_segments, merge_windows
from legendre._design.design import Design
from legendre._engine.stream import Stream
from legendre._kernels.double_double import DoubleDouble, Floats, Integers
from legendre._kernels.givens import COUNT, EXPONENT, triangle_size

_DECAY_FLOOR = 2.0**-400
"""A column that has faded below this counts as zero, since its products would soon underflow."""


@dataclass(frozen=True)
class Windows:
    """Rolling windows. The window of row i runs from `starts[i]`, which never falls, to i."""

    design: Design
    weighted: WeightedRows
    starts: Integers
    log2_weights: DoubleDouble | None = None
    """With a half-life, this is log₂ of each row's weight relative to the first of its group."""

    def fits(self, threads: int | None, progress: bool) -> Stream[tuple[slice, BatchedFits]]:
        """Stream the fits a chunk of rows at a time. Only the data decide where chunks are cut."""
        columns, rows = len(self.weighted.values), len(self.starts)
        step = chunk_size(columns)
        # Between them, the two ends of the windows cross no more than 2·step rows in a chunk.
        travel = self.starts + np.arange(rows)
        edges = np.unique([*np.searchsorted(travel, np.arange(0, travel[-1] + 1, 2 * step)), rows])
        # The rows that all of a chunk's windows hold are merged once, if they are many.
        lows, highs = self.starts[edges[1:] - 1], edges[:-1]
        lows = np.where(highs - lows >= step, lows, highs)
        shared = self._shared(lows, highs, step, threads)
        chunks = zip(highs, edges[1:], lows, shared, strict=True)
        tasks = [(partial(self._fits, *chunk), 1 / len(lows)) for chunk in chunks]
        return Stream(lambda: tasks, threads, progress)

    def _rows(self, rows: Integers | slice) -> Floats:
        weighted = self.weighted[rows]
        if self.log2_weights is None:
            return weighted.triangles(response=-1)
        whole, roots = self._root_weights(rows)
        triangles = replace(weighted, values=weighted.values * roots).triangles(response=-1)
        triangles[:, COUNT] *= roots * roots
        triangles[:, EXPONENT] = whole
        return triangles

    def _root_weights(self, rows: Integers | slice) -> tuple[Floats, Floats]:
        """Split the square root of each row's weight into a whole exponent of two and a mantissa.

        Ageing then multiplies by powers of two alone, so no rounding builds up in an old weight.
        """
        assert self.log2_weights is not None
        exponents = self.log2_weights[rows].ldexp(-1)
        whole = np.floor(exponents.high)
        return whole, np.exp2((exponents.high - whole) + exponents.remainder)

    def _shared(self, lows: Integers, highs: Integers, step: int, threads: int | None) -> Floats:
        """Find the triangles of a few long ranges, from those of the pieces between their ends."""
        columns = len(self.weighted.values)
        empty = np.zeros(triangle_size(columns))
        if (lows == highs).all():
            return np.broadcast_to(empty, (len(lows), len(empty)))
        grid = np.append(np.arange(0, highs[-1], 4 * step), highs[-1])
        cuts = np.unique(np.concatenate([lows, highs, grid]))

        def pieces(first: int, last: int) -> Floats:
            rows, ends = self._rows(slice(cuts[first], cuts[last])), cuts[first : last + 1]
            return merge_segments(columns, [rows], np.arange(len(rows)), np.diff(ends))

        tasks = [(partial(pieces, *ends), None) for ends in pairwise(np.searchsorted(cuts, grid))]
        parts = np.concatenate(list(Stream(lambda: tasks, threads)))
        starts, stops = np.searchsorted(cuts, lows), np.searchsorted(cuts, highs)
        return merge_windows(columns, parts, starts, stops, empty)

    def _fits(self, first: int, last: int, low: int, shared: Floats) -> tuple[slice, BatchedFits]:
        """Fit the rows `first` to `last`, given the `shared` triangle of `low` to `first`."""
        chunk, origin = slice(first, last), self.starts[first]
        rows = slice(origin, last) if low == first else np.r_[origin:low, chunk]
        stops = np.arange(1, last - first + 1) + (low - origin)
        columns, starts = len(self.weighted.values), self.starts[chunk] - origin
        triangles = merge_windows(columns, self._rows(rows), starts, stops, shared)
        if self.log2_weights is None:
            return chunk, BatchedFits.of(self.design, triangles, triangles[:, COUNT].copy())
        roots = self._root_weights(chunk)[1]
        nobs = triangles[:, COUNT] / (roots * roots)
        return chunk, BatchedFits.of(self.design, triangles, nobs, _DECAY_FLOOR)
