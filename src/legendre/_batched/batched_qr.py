"""Rows as the triangles that many small fits are merged from, and those fits."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from legendre._design.block import Block, Levels
from legendre._design.design import Design
from legendre._design.layout import Layout
from legendre._kernels.back_substitution import solve
from legendre._kernels.double_double import DoubleDouble, Floats, Integers
from legendre._kernels.givens import COUNT, ENTRIES, FINENESS, size
from legendre.errors import ModelError

STATUSES = (
    "ok",
    "zero column",
    "aliased",
    "inexact",
    "too few rows",
    "out of range",
    "empty",
    "incomplete",
    "missing",
)
"""Where several hold, the latest is given. From "out of range" on, there are no estimates."""

_MOST_COLUMNS = 256
_DOUBLES_AT_ONCE = 2**18


def slot_count(layout: Layout, levels: Levels) -> int:
    """The number of slots, of which every small fit keeps a whole triangle."""
    count = layout.starts(levels)[-1]
    if count > _MOST_COLUMNS:
        raise ModelError(
            f"the formula makes over {_MOST_COLUMNS} columns, too many to fit in every group or "
            "window; if a category has many levels, leave it out or name it in by="
        )
    return count


def union(levels: Iterable[Levels]) -> Levels:
    """Each category's levels in any of several blocks, sorted."""
    return tuple(tuple(sorted(set().union(*labels))) for labels in zip(*levels, strict=True))


def at_once(columns: int) -> int:
    """How many triangles to work on at a time, so that they stay in the cache."""
    return max(64, _DOUBLES_AT_ONCE // size(columns))


def arrangement(design: Design) -> Integers:
    """The slots of the design's columns, of the constant unless it is the first, and of y."""
    if not len(design):
        raise ModelError("the formula has no terms, so there is nothing to estimate")
    return np.concatenate(
        [design.slots, [0] * (not design.intercept), [design.layout.dense]]
    ).astype(np.int64)


@dataclass(frozen=True)
class WeightedRows:
    """Weighted columns over all the rows given. A row that is not used is zero."""

    values: DoubleDouble
    counts: Floats
    """How many observations each row is."""

    @staticmethod
    def of(layout: Layout, block: Block) -> WeightedRows:
        """A column for each slot."""
        values = DoubleDouble.concatenate([*block.dense, block.target[None]])
        roots = block.root_weights()
        values = values if roots is None else values * roots
        if layout.groupings:
            dense, values = values, _zeros(values, slot_count(layout, block.levels), block.rows)
            slots, sources = layout.entries(block)
            _place(values, np.s_[: len(dense)], dense)
            _place(values, (slots, np.arange(block.rows)), dense[sources])
        counts = np.ones(block.rows) if block.frequency is None else block.frequency
        given, kept = block.origin.given, block.origin.kept
        if kept is None:
            return WeightedRows(values, counts)
        spread = _zeros(values, len(values), given)
        _place(spread, np.s_[:, kept], values)
        return WeightedRows(spread, np.bincount(kept, counts, given).astype(np.float64))

    @staticmethod
    def concatenate(stacks: Sequence[WeightedRows]) -> WeightedRows:
        values = DoubleDouble.concatenate([stack.values.T for stack in stacks]).T
        return WeightedRows(values, np.concatenate([stack.counts for stack in stacks]))

    def __getitem__(self, rows: Integers | slice) -> WeightedRows:
        return WeightedRows(self.values[:, rows], self.counts[rows])

    def triangles(self, response: int) -> Floats:
        """Each row as a triangle, given which column is the response."""
        stop = ENTRIES + 2 * len(self.values)
        triangles = np.zeros((len(self.counts), size(len(self.values), whole=False)))
        triangles[:, COUNT] = self.counts
        sizes = np.abs(self.values.high[response])
        triangles[:, FINENESS] = (sizes > 0) / np.maximum(sizes, 1e-300)
        triangles[:, ENTRIES:stop:2] = self.values.high.T
        if self.values.low is not None:
            triangles[:, ENTRIES + 1 : stop : 2] = self.values.low.T
        return triangles


def _zeros(like: DoubleDouble, *shape: int) -> DoubleDouble:
    return DoubleDouble(np.zeros(shape), None if like.low is None else np.zeros(shape))


def _place(target: DoubleDouble, index: object, values: DoubleDouble) -> None:
    for whole, part in (target.high, values.high), (target.low, values.low):
        if whole is not None:
            whole[index] = part  # type: ignore[call-overload]


@dataclass(frozen=True)
class BatchedFits:
    """The last axis of each array runs over the fits."""

    coef: Floats
    stderr: Floats
    nobs: Floats
    rank: Floats
    r2: Floats
    status: NDArray[np.int8]
    """A place in `STATUSES`."""

    @staticmethod
    def of(design: Design, triangles: Floats, nobs: Floats, floor: float = 0.0) -> BatchedFits:
        """From triangles whose columns are the design's `arrangement`."""
        solved = solve(len(arrangement(design)), len(design), triangles, nobs, floor)
        status = np.zeros(len(nobs), dtype=np.int8)
        fits = BatchedFits(solved.coef, solved.stderr, nobs, solved.rank, solved.r2, status)
        fits.mark(solved.zeros > 0, "zero column")
        fits.mark(solved.rank + solved.zeros < len(design), "aliased")
        fits.mark(solved.inexact != 0, "inexact")
        fits.mark(nobs <= solved.rank, "too few rows")
        fits.mark(solved.wild != 0, "out of range")
        fits.mark(nobs == 0, "empty")
        return fits

    def mark(self, chosen: NDArray[np.bool_], status: str) -> None:
        if chosen.any():
            self.status[chosen] = code = STATUSES.index(status)
            if code >= STATUSES.index("out of range"):
                for estimates in self.coef, self.stderr, self.r2:
                    estimates[..., chosen] = np.nan
