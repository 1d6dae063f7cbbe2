"""The Gram matrix XᵀWX in double-double arithmetic, from columns wherever they lie in memory."""

from collections.abc import Sequence

import numpy as np

from legendre._kernels import vectors
from legendre._kernels.arithmetic import multiply
from legendre._kernels.compiler import kernel, subroutine
from legendre._kernels.double_double import DoubleDouble, Floats, Integers
from legendre._kernels.tracing import LANES
from legendre._kernels.vectors import BLOCK, PITCH, TILE

GRAM_ERROR = 2.0**-93
"""An entry of the Gram matrix errs by less than this times the lengths of its two columns.

Constant columns, whose roundings all agree, come nearest to it. Other data stay far below.
"""

_PANEL = 64  # columns that stay in the second-level cache while all others pass by
_SAFE_EXPONENT = 300  # Columns with lengths within 2^±300 multiply without leaving the range.
_ZERO = np.zeros(1)


def scaled_gram(
    parts: Sequence[DoubleDouble], root_weights: DoubleDouble | None = None
) -> tuple[DoubleDouble, Integers]:
    """The Gram matrix of the columns of `parts`, each divided by 2 to its exponent, and those.

    Each part has a row per column of X, with any strides. Exponents are 0 except for columns whose
    squares would leave float64's range. A column with a value that is not finite gets NaN.
    """
    matrix = gram(parts, root_weights)
    squares = matrix.high.diagonal()
    exponents = np.zeros(len(squares), dtype=np.int64)
    unsafe = ~((squares > 4.0**-_SAFE_EXPONENT) & (squares < 4.0**_SAFE_EXPONENT))
    if unsafe.any():
        columns = [part[index] for part in parts for index in range(len(part))]
        for index in np.flatnonzero(unsafe):
            exponents[index] = _exponent(columns[index].high, root_weights)
        if exponents.any():
            scaled = [column[None].ldexp(-e) for column, e in zip(columns, exponents, strict=True)]
            matrix = gram(scaled, root_weights)
    return matrix, exponents


def lengths(rows: DoubleDouble) -> DoubleDouble:
    """The Euclidean length of each row of a matrix, whatever its magnitude."""
    exponents = np.frexp(np.abs(rows.high).max(axis=1, initial=0))[1]
    scaled = rows.ldexp(-exponents[:, None])
    return ((scaled * scaled) @ DoubleDouble(np.ones(rows.shape[1]))).sqrt().ldexp(exponents)


def _exponent(values: Floats, root_weights: DoubleDouble | None) -> int:
    """The power of two that brings the largest weighted value near 1."""
    exponent = int(np.frexp(np.abs(values).max(initial=0))[1])
    if root_weights is None:
        return exponent
    with np.errstate(under="ignore", invalid="ignore"):
        weighted = np.ldexp(np.abs(values), -exponent) * root_weights.high
    return exponent + int(np.frexp(weighted.max(initial=0))[1])


def gram(parts: Sequence[DoubleDouble], root_weights: DoubleDouble | None = None) -> DoubleDouble:
    """The Gram matrix of the columns of `parts`, whose lengths must be moderate."""
    rows = parts[0].shape[1]
    width = sum(len(part) for part in parts)
    padded = -(-width // TILE) * TILE
    low_parts = root_weights is not None or any(part.low is not None for part in parts)

    # The block's columns: high parts, low parts, then the two parts of the weights' roots.
    sources: list[tuple[int, ...]] = []
    places = np.cumsum([0] + [len(part) for part in parts[:-1]]).tolist()
    for part, place in zip(parts, places, strict=True):
        sources.append(_source(part.high, rows, place))
        if part.low is not None:
            sources.append(_source(part.low, rows, padded + place))
        elif root_weights is not None:  # Weighting overwrites the block's zeros.
            sources.append((_ZERO.ctypes.data, 0, 0, len(part), padded + place))
    if root_weights is not None:
        root_low = root_weights.remainder
        sources.append(_source(root_weights.high[None], rows, 2 * padded))
        sources.append(_source(root_low[None], rows, 2 * padded + 1))

    block = _aligned_zeros(2 * padded + 2 if low_parts else padded, PITCH // 8)
    tiles = np.zeros((padded // TILE, padded // TILE, 2, TILE, TILE))
    column_lengths = np.empty(padded + LANES)
    high, low = np.empty((width, width)), np.empty((width, width))
    weighted = root_weights is not None
    _gram(np.array(sources), rows, low_parts, weighted, block, column_lengths, tiles, high, low)
    return DoubleDouble(high, low)


def _source(columns: Floats, rows: int, place: int) -> tuple[int, ...]:
    """Columns by address and strides, which gives every layout the same compiled signature."""
    assert columns.dtype == np.float64, "the kernel reads raw memory"
    assert columns.shape[1] == rows, "the kernel reads raw memory"
    return columns.ctypes.data, *columns.strides, len(columns), place


def _aligned_zeros(rows: int, columns: int) -> Floats:
    spare = np.zeros(rows * columns + LANES)
    start = -spare.ctypes.data // 8 % LANES
    return spare[start : start + rows * columns].reshape(rows, columns)


@kernel
def _gram(
    sources: Integers,
    rows: int,
    low_parts: bool,
    weighted: bool,
    block: Floats,
    column_lengths: Floats,
    tiles: Floats,
    high: Floats,
    low: Floats,
) -> None:
    padded = len(tiles) * TILE
    base, bounds = np.int64(block.ctypes.data), np.int64(column_lengths.ctypes.data)
    first_tile = np.int64(tiles.ctypes.data)
    for first in range(0, rows, BLOCK):
        count = min(BLOCK, rows - first)
        _fill(block, sources, first, count)
        if weighted:
            for j in range(len(high)):
                for i in range(count):
                    root = block[2 * padded, i], block[2 * padded + 1, i]
                    value = block[j, i], block[padded + j, i]
                    block[j, i], block[padded + j, i] = multiply(value, root)
        for j in range(0, padded, TILE):
            vectors.measure((base + j * PITCH, count, bounds + 8 * j))
        for panel in range(0, padded, _PANEL):
            for i in range(panel, padded, TILE):
                for j in range(panel, min(panel + _PANEL, i + 1), TILE):
                    arguments = (
                        base + i * PITCH,
                        base + j * PITCH,
                        bounds + 8 * i,
                        bounds + 8 * j,
                        padded * PITCH,
                        count,
                        first_tile + (i * tiles.strides[0] + j * tiles.strides[1]) // TILE,
                    )
                    if low_parts and i == j:
                        vectors.add_exact_diagonal_tile(arguments)
                    elif low_parts:
                        vectors.add_exact_tile(arguments)
                    elif i == j:
                        vectors.add_diagonal_tile(arguments)
                    else:
                        vectors.add_tile(arguments)
    for i in range(len(high)):
        for j in range(i + 1):
            high[i, j] = high[j, i] = tiles[i // TILE, j // TILE, 0, i % TILE, j % TILE]
            low[i, j] = low[j, i] = tiles[i // TILE, j // TILE, 1, i % TILE, j % TILE]


@subroutine
def _fill(block: Floats, sources: Integers, first: int, count: int) -> None:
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
