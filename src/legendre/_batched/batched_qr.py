"""Many small fits by QR: weighted rows as triangles (see `givens`), and the fits of triangles."""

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
from legendre._kernels.givens import COUNT, ENTRIES, INVERSE_MIN_Y, triangle_size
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
    "excluded",
)
"""A fit gets the last status that applies. From "out of range" on, there are no estimates."""

_MAX_COLUMNS = 256
_DOUBLES_AT_ONCE = 2**18


def slot_count(layout: Layout, levels: Levels) -> int:
    """Count the columns of a triangle, which has one for each slot, and refuse too many."""
    count = layout.starts(levels)[-1]
    if count > _MAX_COLUMNS:
        raise ModelError(
            f"the formula makes over {_MAX_COLUMNS} columns, too many to fit in every group or "
            "window; if a category has many levels, leave it out or name it in by="
        )
    return count


def union(levels: Iterable[Levels]) -> Levels:
    """Merge the levels that several blocks have of each category, in sorted order."""
    return tuple(tuple(sorted(set().union(*labels))) for labels in zip(*levels, strict=True))


def chunk_size(columns: int) -> int:
    """How many triangles to work on at a time, so that they stay in the cache."""
    return max(64, _DOUBLES_AT_ONCE // triangle_size(columns))


def column_order(design: Design) -> Integers:
    """List the slots of the design's columns, then of the constant if it has none, then of y."""
    if not len(design):
        raise ModelError("the formula has no terms, so there is nothing to estimate")
    constant = [] if design.intercept else [0]
    return np.array([*design.slots, *constant, design.layout.dense], dtype=np.int64)


@dataclass(frozen=True)
class WeightedRows:
    """√w·[X y], as columns × rows, for all the rows given. A row that is not used is zero."""

    values: DoubleDouble
    counts: Floats
    """Each row stands for this many observations."""

    @staticmethod
    def of(layout: Layout, block: Block) -> WeightedRows:
        """Expand a block's categories into a column for each slot, and weight its rows."""
        values = DoubleDouble.concatenate([*block.dense, block.target[None]])
        roots = block.root_weights()
        values = values if roots is None else values * roots
        if layout.groupings:
            dense, values = values, _zeros(values, slot_count(layout, block.levels), block.rows)
            slots, sources = layout.entries(block)
            _assign(values, np.s_[: len(dense)], dense)
            _assign(values, (slots, np.arange(block.rows)), dense[sources])
        counts = np.ones(block.rows) if block.frequency is None else block.frequency
        given, kept = block.origin.given, block.origin.kept
        if kept is None:
            return WeightedRows(values, counts)
        padded = _zeros(values, len(values), given)
        _assign(padded, np.s_[:, kept], values)
        return WeightedRows(padded, np.bincount(kept, counts, given).astype(np.float64))

    @staticmethod
    def concatenate(parts: Sequence[WeightedRows]) -> WeightedRows:
        values = DoubleDouble.concatenate([weighted.values.T for weighted in parts]).T
        return WeightedRows(values, np.concatenate([weighted.counts for weighted in parts]))

    def __getitem__(self, rows: Integers | slice) -> WeightedRows:
        return WeightedRows(self.values[:, rows], self.counts[rows])

    def triangles(self, response: int) -> Floats:
        """Return each row as a triangle. `response` is the position of y among the columns."""
        stop = ENTRIES + 2 * len(self.values)
        triangles = np.zeros((len(self.counts), triangle_size(len(self.values), whole=False)))
        triangles[:, COUNT] = self.counts
        sizes = np.abs(self.values.high[response])
        triangles[:, INVERSE_MIN_Y] = (sizes > 0) / np.maximum(sizes, 1e-300)
        triangles[:, ENTRIES:stop:2] = self.values.high.T
        if self.values.low is not None:
            triangles[:, ENTRIES + 1 : stop : 2] = self.values.low.T
        return triangles


def _zeros(like: DoubleDouble, *shape: int) -> DoubleDouble:
    return DoubleDouble(np.zeros(shape), None if like.low is None else np.zeros(shape))


def _assign(target: DoubleDouble, index: object, values: DoubleDouble) -> None:
    for whole, part in (target.high, values.high), (target.low, values.low):
        if whole is not None:
            whole[index] = part  # type: ignore[call-overload]


@dataclass(frozen=True)
class BatchedFits:
    """The results of many small fits, which the last axis of each array indexes."""

    coef: Floats
    stderr: Floats
    nobs: Floats
    rank: Floats
    r2: Floats
    status: NDArray[np.int8]
    """Each status is an index into `STATUSES`."""

    @staticmethod
    def of(design: Design, triangles: Floats, nobs: Floats, floor: float = 0.0) -> BatchedFits:
        """Solve triangles whose columns are in the design's `column_order`."""
        solved = solve(len(column_order(design)), len(design), triangles, nobs, floor)
        status = np.zeros(len(nobs), dtype=np.int8)
        fits = BatchedFits(solved.coef, solved.stderr, nobs, solved.rank, solved.r2, status)
        fits.mark(solved.zeros > 0, "zero column")
        fits.mark(solved.rank + solved.zeros < len(design), "aliased")
        fits.mark(solved.inexact != 0, "inexact")
        fits.mark(nobs <= solved.rank, "too few rows")
        fits.mark(solved.out_of_range != 0, "out of range")
        fits.mark(nobs == 0, "empty")
        return fits

    def mark(self, mask: NDArray[np.bool_], status: str) -> None:
        if mask.any():
            self.status[mask] = code = STATUSES.index(status)
            if code >= STATUSES.index("out of range"):
                for estimates in self.coef, self.stderr, self.r2:
                    estimates[..., mask] = np.nan
