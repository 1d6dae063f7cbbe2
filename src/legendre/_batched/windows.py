"""A fit for every row, of the window that ends at it."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise
from typing import TypeVar

import numpy as np

from legendre._batched.batched_qr import BatchedFits, WeightedRows, at_once
from legendre._batched.range_merging import of_runs, of_windows
from legendre._design.design import Design
from legendre._engine.stream import Stream
from legendre._kernels.double_double import DoubleDouble, Floats, Integers
from legendre._kernels.givens import COUNT, EPOCH, size

T = TypeVar("T")

_FORGOTTEN = 2.0**-400
"""A column that has faded below this counts as zero, since its products would soon underflow."""


@dataclass(frozen=True)
class Windows:
    """Rows in order. The window of row i runs from `starts[i]`, which never falls, to i itself."""

    design: Design
    stack: WeightedRows
    starts: Integers
    doublings: DoubleDouble | None = None
    """Where rows are forgotten: how often each row's weight has doubled since its group began."""

    def fits(self, threads: int | None, progress: bool) -> Stream[tuple[slice, BatchedFits]]:
        """The fits, a stretch of rows at a time. Only the data decide where stretches are cut."""
        columns, rows = len(self.stack.values), len(self.starts)
        step = at_once(columns)
        # Between them, the two ends of the windows cross no more than 2·step rows in a stretch.
        travel = self.starts + np.arange(rows)
        edges = np.unique([*np.searchsorted(travel, np.arange(0, travel[-1] + 1, 2 * step)), rows])
        # The rows that all of a stretch's windows hold are merged once, if they are many.
        lows, highs = self.starts[edges[1:] - 1], edges[:-1]
        lows = np.where(highs - lows >= step, lows, highs)
        cores = self._cores(lows, highs, step, threads)
        works = map(partial, [self._stretch] * len(lows), highs, edges[1:], lows, cores)
        return _stream(works, len(lows), threads, progress)

    def _rows(self, rows: Integers | slice) -> Floats:
        stack = self.stack[rows]
        if self.doublings is None:
            return stack.triangles(response=-1)
        epochs, roots = self._growth(rows)
        triangles = replace(stack, values=stack.values * roots).triangles(response=-1)
        triangles[:, COUNT] *= roots * roots
        triangles[:, EPOCH] = epochs
        return triangles

    def _growth(self, rows: Integers | slice) -> tuple[Floats, Floats]:
        """The roots of the rows' weights, as whole powers of two and what is left over.

        Ageing then multiplies by powers of two alone, so no rounding builds up in an old weight.
        """
        assert self.doublings is not None
        exponents = self.doublings[rows].ldexp(-1)
        epochs = np.floor(exponents.high)
        return epochs, np.exp2((exponents.high - epochs) + exponents.remainder)

    def _cores(self, lows: Integers, highs: Integers, step: int, threads: int | None) -> Floats:
        """The triangles of a few long ranges, from those of the pieces between their ends."""
        columns = len(self.stack.values)
        nothing = np.zeros(size(columns))
        if (lows == highs).all():
            return np.broadcast_to(nothing, (len(lows), len(nothing)))
        grid = np.append(np.arange(0, highs[-1], 4 * step), highs[-1])
        cuts = np.unique(np.concatenate([lows, highs, grid]))

        def pieces(first: int, last: int) -> Floats:
            parts = self._rows(slice(cuts[first], cuts[last]))
            return of_runs(columns, [parts], np.arange(len(parts)), np.diff(cuts[first : last + 1]))

        works = (partial(pieces, *ends) for ends in pairwise(np.searchsorted(cuts, grid)))
        parts = np.concatenate(list(_stream(works, len(grid) - 1, threads, False)))
        starts, stops = np.searchsorted(cuts, lows), np.searchsorted(cuts, highs)
        return of_windows(columns, parts, starts, stops, nothing)

    def _stretch(self, first: int, last: int, low: int, core: Floats) -> tuple[slice, BatchedFits]:
        """The fits of the rows `first` to `last`, given the triangle of those `low` to `first`."""
        own, origin = slice(first, last), self.starts[first]
        rows = slice(origin, last) if low == first else np.r_[origin:low, own]
        stops = np.arange(1, last - first + 1) + (low - origin)
        starts = self.starts[own] - origin
        triangles = of_windows(len(self.stack.values), self._rows(rows), starts, stops, core)
        if self.doublings is None:
            return own, BatchedFits.of(self.design, triangles, triangles[:, COUNT].copy())
        roots = self._growth(own)[1]
        nobs = triangles[:, COUNT] / (roots * roots)
        return own, BatchedFits.of(self.design, triangles, nobs, _FORGOTTEN)


def _stream(
    works: Iterable[Callable[[], T]], count: int, threads: int | None, progress: bool
) -> Stream[T]:
    tasks = [(work, 1 / count) for work in works]
    return Stream(lambda: tasks, threads, progress)
