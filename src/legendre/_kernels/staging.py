"""Copying a few hundred rows, however they lie in memory, into an aligned block of columns."""

from collections.abc import Sequence

import numpy as np

from legendre._kernels import vectors
from legendre._kernels.compiler import subroutine
from legendre._kernels.double_double import DoubleDouble, Floats, Integers
from legendre._kernels.tracing import LANES
from legendre._kernels.vectors import PITCH

_ZERO = np.zeros(1)


def source(columns: Floats, rows: int, place: int) -> tuple[int, ...]:
    """Columns by address and strides, which gives every layout the same compiled signature."""
    assert columns.dtype == np.float64, "the kernel reads raw memory"
    assert columns.shape[1] == rows, "the kernel reads raw memory"
    return columns.ctypes.data, *columns.strides, len(columns), place


def sources_of(
    parts: Sequence[DoubleDouble], low_place: int, *, zeros: bool = False
) -> list[tuple[int, ...]]:
    """The high parts, then from `low_place` on the low ones; with `zeros`, absent ones too."""
    rows, place, sources = parts[0].shape[1], 0, []
    for part in parts:
        sources.append(source(part.high, rows, place))
        if part.low is not None:
            sources.append(source(part.low, rows, low_place + place))
        elif zeros:
            sources.append((_ZERO.ctypes.data, 0, 0, len(part), low_place + place))
        place += len(part)
    return sources


def new_block(columns: int) -> Floats:
    size = columns * PITCH // 8
    spare = np.zeros(size + LANES)
    start = -spare.ctypes.data // 8 % LANES
    return spare[start : start + size].reshape(columns, PITCH // 8)


@subroutine
def fill(block: Floats, sources: Integers, first: int, count: int) -> None:
    """Copy `count` rows from `first` on into the block, with zeros up to a whole vector."""
    whole = count - count % LANES
    for s in range(len(sources)):
        column_step, row_step, width = sources[s, 1], sources[s, 2], sources[s, 3]
        source, place = sources[s, 0] + first * row_step, sources[s, 4]
        target = np.int64(block.ctypes.data) + place * PITCH
        done = whole
        if row_step == 8:
            for j in range(width):
                vectors.copy((source + j * column_step, whole, target + j * PITCH))
        elif row_step == 0:
            for j in range(width):
                value = vectors.read((source + j * column_step,))
                for i in range(whole):
                    block[place + j, i] = value
        elif column_step == 8 and width >= LANES:
            for i in range(0, whole, LANES):
                for step in range(0, width, LANES):
                    j = min(step, width - LANES)  # The last square overlaps the one before.
                    square = source + i * row_step + 8 * j
                    vectors.transpose((square, row_step, target + j * PITCH + 8 * i))
        else:
            done = 0
        for j in range(width):
            for i in range(done, count):
                block[place + j, i] = vectors.read((source + j * column_step + i * row_step,))
            for i in range(count, whole + LANES):
                block[place + j, i] = 0.0
