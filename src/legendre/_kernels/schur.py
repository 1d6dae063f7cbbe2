"""The product with the Schur complement of absorbed factors, by a sweep over their cells.

D₁ has the columns of the largest factor, made orthogonal within each level, and D₂ those of all the
others. The sweep never forms S = D₂ᵀWD₂ − D₂ᵀWD₁(D₁ᵀWD₁)⁻¹D₁ᵀWD₂. It works on `LANES` columns at
once, and the cells come in the order of the largest factor's levels.

Each pair of arrays `high` and `low` is empty where all of its values would be 1.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from legendre._kernels.compiler import fragment, kernel
from legendre._kernels.double_double import Floats, Integers
from legendre._kernels.lanes import get, in_all_lanes, multiply_add, put, rounded_multiply_add

Pair = tuple[Floats, Floats]


@fragment
def _add(exact: bool, multiples: Pair, k: int, value: Any, total: Any) -> Any:
    """total + multiples[k]·value."""
    high, low = multiples
    if not len(high):
        return total + value if exact else rounded_multiply_add(1.0, value, total)
    multiple = in_all_lanes(value, high[np.uint64(k)], low[np.uint64(k)])
    if exact:
        return multiply_add(multiple, value, total)
    return rounded_multiply_add(multiple, value, total)


@fragment
def _sweep(
    exact: bool,
    ends: Integers,
    columns: NDArray[np.uint32],
    values: Pair,
    basis: Pair,
    weighted_basis: Pair,
    weights: Pair,
    inverse_pivots: Pair,
    start: int,
    stop: int,
    effects: Floats,
    first: Floats,
    scratch: Floats,
    product: Floats,
) -> None:
    (cells, entries), levels = columns.shape, len(ends)
    width = len(inverse_pivots[0]) // levels
    zero = in_all_lanes(get(effects, 0), 0.0, 0.0)
    for level in range(start, stop):
        begin, end = ends[level - 1] if level else 0, ends[level]
        for j in range(width):
            total = zero
            for c in range(begin, end):
                fitted = zero
                for e in range(entries):
                    effect = get(effects, columns[np.uint64(c), np.uint64(e)])
                    fitted = _add(exact, values, c * entries + e, effect, fitted)
                put(scratch, width + c - begin, fitted)
                total = _add(exact, weighted_basis, j * cells + c, fitted, total)
            place = j * levels + level
            left = get(first, place) - total if exact else -total
            put(scratch, j, _add(exact, inverse_pivots, place, left, zero))
            if exact:
                put(first, place, get(scratch, j))
        for c in range(begin, end):
            fitted = get(scratch, width + c - begin)
            for j in range(width):
                fitted = _add(exact, basis, j * cells + c, get(scratch, j), fitted)
            fitted = _add(exact, weights, c, fitted, zero) if len(weights[0]) else fitted
            for e in range(entries):
                column = columns[np.uint64(c), np.uint64(e)]
                total = _add(exact, values, c * entries + e, fitted, get(product, column))
                put(product, column, total)


@kernel
def schur_sweep(
    exact: bool,
    ends: Integers,
    columns: NDArray[np.uint32],
    values: Pair,
    basis: Pair,
    weighted_basis: Pair,
    weights: Pair,
    inverse_pivots: Pair,
    start: int,
    stop: int,
    effects: Floats,
    first: Floats,
    scratch: Floats,
    product: Floats,
) -> None:
    """Add S·effects to `product`, over the largest factor's levels from `start` to `stop`.

    D₂ has `values` in `columns`, with a row for each cell, and `basis` holds D₁'s values. `scratch`
    has room for a level's columns and cells. If `exact`, the sweep is in double-double, and `first`
    turns from the sums D₁ᵀWy into the effects that go with them; the product then has those too.
    """
    given = ends, columns, values, basis, weighted_basis, weights, inverse_pivots, start, stop
    if exact:
        _sweep(True, *given, effects, first, scratch, product)
    else:
        _sweep(False, *given, effects, first, scratch, product)
