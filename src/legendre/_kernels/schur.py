"""The product with the Schur complement of absorbed factors, by a sweep over their cells.

D₁ has the columns of the largest factor, made orthogonal within each level, and D₂ those of all the
others. The sweep never forms S = D₂ᵀWD₂ − D₂ᵀWD₁(D₁ᵀWD₁)⁻¹D₁ᵀWD₂. It works on `LANES` columns at
once, and the cells come in the order of the largest factor's levels.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from legendre._kernels.compiler import fragment, kernel
from legendre._kernels.double_double import Floats, Integers
from legendre._kernels.lanes import get, in_all_lanes, multiply_add, put, rounded_multiply_add

Pair = tuple[Floats, Floats]
"""High and low parts. Both are empty where every value would be 1."""


class SortedCells(NamedTuple):
    ends: Integers
    """Where the cells of each of the largest factor's levels end."""
    columns: NDArray[np.uint32]
    """For each cell, the columns in which D₂ has entries."""
    values: Pair
    """Those entries."""
    basis: Pair
    """D₁'s entries, by term and then by cell."""
    weighted_basis: Pair
    weights: Pair
    inverse_pivots: Pair
    """The diagonal of (D₁ᵀWD₁)⁻¹."""


@fragment
def _add(exact: bool, given: bool, multiples: Pair, k: int, value: Any, total: Any) -> Any:
    """total + multiples[k]·value, where the multiple is 1 unless it is `given`."""
    if not given:
        return total + value if exact else rounded_multiply_add(1.0, value, total)
    multiple = in_all_lanes(value, multiples[0][np.uint64(k)], multiples[1][np.uint64(k)])
    if exact:
        return multiply_add(multiple, value, total)
    return rounded_multiply_add(multiple, value, total)


@fragment
def _sweep(
    exact: bool,
    slopes: bool,
    entries: int,
    cells: SortedCells,
    levels: tuple[int, int],
    lanes: tuple[Floats, Floats, Floats, Floats],
) -> None:
    ends, columns, values, basis, weighted_basis, weights, inverse_pivots = cells
    effects, first, scratch, product = lanes
    count, width = len(columns), len(inverse_pivots[0]) // len(ends) if slopes else 1
    zero, weighted = in_all_lanes(get(effects, 0), 0.0, 0.0), len(weights[0]) > 0
    for level in range(levels[0], levels[1]):
        begin, end = ends[level - 1] if level else 0, ends[level]
        for j in range(width):
            total = zero
            for c in range(begin, end):
                fitted = zero
                for e in range(entries):
                    effect = get(effects, columns[np.uint64(c), np.uint64(e)])
                    fitted = _add(exact, slopes, values, c * entries + e, effect, fitted)
                put(scratch, width + c - begin, fitted)
                k = j * count + c
                total = _add(exact, slopes or weighted, weighted_basis, k, fitted, total)
            place = j * len(ends) + level
            left = get(first, place) - total if exact else -total
            put(scratch, j, _add(exact, True, inverse_pivots, place, left, zero))
            if exact:
                put(first, place, get(scratch, j))
        for c in range(begin, end):
            fitted = get(scratch, width + c - begin)
            for j in range(width):
                fitted = _add(exact, slopes, basis, j * count + c, get(scratch, j), fitted)
            fitted = _add(exact, True, weights, c, fitted, zero) if weighted else fitted
            for e in range(entries):
                column = columns[np.uint64(c), np.uint64(e)]
                total = _add(exact, slopes, values, c * entries + e, fitted, get(product, column))
                put(product, column, total)


@kernel
def schur_sweep(
    exact: bool,
    cells: SortedCells,
    levels: tuple[int, int],
    effects: Floats,
    first: Floats,
    scratch: Floats,
    product: Floats,
) -> None:
    """Add S·effects to `product`, over a range of the largest factor's `levels`.

    `scratch` has room for a level's terms and cells. If `exact`, the sweep is in double-double, and
    `first` turns from the sums D₁ᵀWy into the effects that go with them; the product then has those
    too. The commonest cases pass constants, which take the inner loops out of their code.
    """
    slopes, entries = len(cells.basis[0]) > 0, cells.columns.shape[1]
    lanes = effects, first, scratch, product
    if exact and entries == 2 and not slopes:
        _sweep(True, False, 2, cells, levels, lanes)
    elif exact:
        _sweep(True, slopes, entries, cells, levels, lanes)
    elif entries == 1 and not slopes:
        _sweep(False, False, 1, cells, levels, lanes)
    elif entries == 2 and not slopes:
        _sweep(False, False, 2, cells, levels, lanes)
    else:
        _sweep(False, slopes, entries, cells, levels, lanes)
