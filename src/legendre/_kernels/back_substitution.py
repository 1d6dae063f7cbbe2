"""Coefficients and standard errors from many small triangles, under the rank rule."""

from typing import NamedTuple

import numpy as np

from legendre._kernels.codegen import LANES
from legendre._kernels.compiler import frozen, kernel, subroutine
from legendre._kernels.double_double import Floats, Integers
from legendre._kernels.givens import FINENESS, address, rotate, row_start, size
from legendre._kernels.lanes import (
    anywhere,
    cells,
    gather,
    get,
    larger,
    product_sum,
    put,
    root,
    rough_sum,
    scaled,
    unit,
    where,
)
from legendre._kernels.ldl import RANK_TOLERANCE, is_independent

_NOISE = 2.0**-96
"""Bounds what rounding has changed in a column of a triangle, relative to its length."""
_SWAMPED = 1e-18  # What is this small beside the terms of a sum keeps about 13 digits.
_RANGE = 2.0**830  # Columns with lengths further from 1 than this may have lost low parts.

# The cells of results, which the coefficients and then their standard errors follow.
_NOBS, _R2, _RANK, _ZEROS, _WILD, _INEXACT, _COEF = range(7)


class Solved(NamedTuple):
    """The last axis of each array runs over the triangles."""

    coef: Floats
    """NaN for an aliased column."""
    stderr: Floats
    r2: Floats
    rank: Floats
    zeros: Floats
    """How many of the aliased columns are zero throughout."""
    wild: Floats
    """Other than zero where float64's range did not suffice."""
    inexact: Floats
    """Other than zero where rounding may have left fewer than about 13 digits."""


def solve(columns: int, candidates: int, triangles: Floats, nobs: Floats, floor: float) -> Solved:
    """Regress the last column on the first `candidates`, in each of some whole triangles.

    The constant is the column between those if there is one, and else the first. A column with no
    entry above `floor` counts as zero.
    """
    assert triangles.shape[1] == size(columns), "the kernel checks no bounds"
    results = np.empty((_COEF + 2 * candidates, len(triangles)))
    factor = cells(size(columns) // 2 + columns)  # with a spare row
    work = factor, cells(columns), cells(columns), cells(columns * columns), cells(len(results))
    inputs, addresses = (frozen(triangles), frozen(nobs), floor), np.empty(LANES, dtype=np.int64)
    _solve(columns, candidates, *inputs, results, *work, addresses)
    coef, stderr = results[_COEF:].reshape(2, candidates, len(triangles))
    return Solved(coef, stderr, *results[_R2:_COEF])


@subroutine
def _normalise(
    columns: int, floor: float, factor: Floats, units: Floats, norms: Floats, found: Floats
) -> None:
    """Scale each column by a power of two to about unit length."""
    put(found, _WILD, 0.0)
    for j in range(columns):
        largest = get(factor, row_start(columns, 0) + j)
        for i in range(j + 1):
            largest = larger(largest, get(factor, row_start(columns, i) + j))
        present = largest > (floor if j < columns - 1 else 0.0)
        scale = where(present, unit(largest), 0.0)
        put(norms, j, 0.0)
        for i in range(j + 1):
            entry = scaled(get(factor, row_start(columns, i) + j), scale)
            put(factor, row_start(columns, i) + j, entry)
            put(norms, j, rough_sum(entry, entry, get(norms, j)))
        put(norms, j, root(get(norms, j)))
        put(units, j, where(present, scale, 1.0))
        # A column that overflowed holds NaN, which fails every comparison.
        tame = where(larger(largest, scale) > _RANGE, 0.0, get(norms, j) > -1.0)
        put(found, _WILD, where(tame, get(found, _WILD), 1.0))


@subroutine
def _invert(columns: int, candidates: int, factor: Floats, norms: Floats, inverse: Floats) -> None:
    """Find F = R⁻ᵀ over the kept columns, whose row is zero for any other.

    The row of R of a column that is not kept is rotated into the rows below it, which leaves the
    triangle that the other columns have without it. The constant, if apart, is never kept, but its
    row of F is zero only if the kept columns span it.
    """
    for j in range(columns - 1):
        own = row_start(columns, j)
        error_scale = get(norms, j)
        for i in range(j):
            put(inverse, j * columns + i, 0.0)
            weight = get(inverse, j * columns + i)
            for k in range(i, j):
                entry = get(factor, row_start(columns, k) + j)
                weight = product_sum(-entry, get(inverse, k * columns + i), weight)
            put(inverse, j * columns + i, weight)
            error_scale = rough_sum(weight, get(norms, i), error_scale)
        pivot = get(factor, own + j)
        independent = is_independent(larger(pivot, pivot), error_scale, RANK_TOLERANCE)
        reciprocal = where(independent, 1.0 / pivot, 0.0)
        for i in range(j):
            put(inverse, j * columns + i, get(inverse, j * columns + i) * reciprocal)
        put(inverse, j * columns + j, reciprocal)

        kept = where(independent, 1.0 if j < candidates else 0.0, 0.0)
        if anywhere(1.0 - kept):
            spare = len(factor) // 2 - columns
            for k in range(j + 1, columns):
                put(factor, spare + k, where(kept, 0.0, get(factor, own + k)))
                put(factor, own + k, where(kept, get(factor, own + k), 0.0))
            for k in range(j + 1, columns):
                rotate(factor, row_start(columns, k), spare, k, columns)


@subroutine
def _estimate(
    columns: int,
    candidates: int,
    factor: Floats,
    units: Floats,
    norms: Floats,
    inverse: Floats,
    found: Floats,
) -> None:
    """β = FᵀRy, where Ry is the last column of R, and its standard errors σ·√diag(FᵀF)."""
    y = columns - 1
    put(found, _RANK, 0.0)
    put(found, _ZEROS, 0.0)
    summed = get(norms, y)
    for i in range(candidates):
        put(found, _COEF + i, 0.0)
        coef = square = get(found, _COEF + i)
        for k in range(i, candidates):
            entry = get(inverse, k * columns + i)
            coef = product_sum(entry, get(factor, row_start(columns, k) + y), coef)
            square = product_sum(entry, entry, square)
        put(found, _COEF + i, coef)
        put(found, _COEF + candidates + i, square)
        put(found, _RANK, get(found, _RANK) + (square > 0.0))
        put(found, _ZEROS, get(found, _ZEROS) + where(get(norms, i), 0.0, 1.0))
        summed = rough_sum(coef, get(norms, i), summed)

    # A fit that is perfect but for rounding is perfect, and what rounding left of a zero is zero.
    noise = _NOISE * summed
    residual = get(factor, row_start(columns, y) + y)
    residual = where(larger(residual, residual) > noise, residual, 0.0)
    put(factor, row_start(columns, y) + y, residual)
    # One vast row can swamp the residuals, and even pass the others off as a perfect fit.
    least = where(residual, larger(residual, residual), get(units, y) / get(factor, FINENESS // 2))
    put(found, _INEXACT, least < _SWAMPED * summed)
    df = get(found, _NOBS) - get(found, _RANK)
    variance = where(df > 0.0, residual * residual / df, np.nan)
    for i in range(candidates):
        coef, square = get(found, _COEF + i), get(found, _COEF + candidates + i)
        real = where(residual, 1.0, coef * coef > noise * noise * square)
        scale = get(units, i) / get(units, y)
        put(found, _COEF + i, where(square, scaled(where(real, coef, 0.0), scale), np.nan))
        stderr = scaled(root(variance * square), scale)
        put(found, _COEF + candidates + i, where(square, stderr, np.nan))
        put(found, _WILD, where(larger(scale, 1.0 / scale) > _RANGE, 1.0, get(found, _WILD)))


@subroutine
def _explain(
    columns: int, candidates: int, factor: Floats, norms: Floats, inverse: Floats, found: Floats
) -> None:
    """R² = ESS / (ESS + RSS), with the explained part summed from its pieces, so none cancels."""
    y = columns - 1
    constant = candidates if candidates < y else 0
    put(found, _R2, 0.0)
    along = square = explained = get(found, _R2)
    rows = min(constant + 1, candidates)
    for k in range(rows):
        entry = get(factor, row_start(columns, k) + constant)
        along = product_sum(entry, get(factor, row_start(columns, k) + y), along)
        square = product_sum(entry, entry, square)
    mean = along / square
    if constant == candidates:
        mean = where(get(inverse, constant * columns + constant), 0.0, mean)
    for k in range(candidates):
        piece = get(factor, row_start(columns, k) + y)
        if k < rows:
            piece = product_sum(-mean, get(factor, row_start(columns, k) + constant), piece)
        explained = product_sum(piece, piece, explained)
    noise, residual = _NOISE * get(norms, y), get(factor, row_start(columns, y) + y)
    explained = where(explained > noise * noise, explained, 0.0)
    put(found, _R2, explained / product_sum(residual, residual, explained))


@kernel
def _solve(
    columns: int,
    candidates: int,
    triangles: Floats,
    nobs: Floats,
    floor: float,
    results: Floats,
    factor: Floats,
    units: Floats,
    norms: Floats,
    inverse: Floats,
    found: Floats,
    addresses: Integers,
) -> None:
    for first in range(0, len(triangles), LANES):
        for lane in range(LANES):
            index = min(first + lane, len(triangles) - 1)
            addresses[lane] = address(triangles, index)
            found[2 * _NOBS, lane] = nobs[index]
        gather(factor, 0, addresses, triangles.shape[1])
        _normalise(columns, floor, factor, units, norms, found)
        _invert(columns, candidates, factor, norms, inverse)
        _estimate(columns, candidates, factor, units, norms, inverse, found)
        _explain(columns, candidates, factor, norms, inverse, found)
        for k in range(len(results)):
            for lane in range(min(LANES, len(triangles) - first)):
                results[k, first + lane] = found[2 * k, lane]
