"""Products with columns that are zero outside one level of a category, which are never built."""

import numpy as np

from legendre._kernels.arithmetic import multiply_add
from legendre._kernels.compiler import kernel, readonly
from legendre._kernels.double_double import DoubleDouble, Floats, Integers

_RUN = 4096  # rows summed before starting afresh, since roundings grow with the length of a sum


def products_by_level(
    dense: DoubleDouble, slots: Integers, values: Integers, per_level: int, start: int, stop: int
) -> DoubleDouble:
    """The dot products of the sparse columns `start` to `stop` with all columns up to them.

    `dense` has a row per dense column, and these are numbered first. Every row of the data also has
    some sparse entries: entry e of row r puts `dense[values[e], r]` in column `slots[e, r]`. The
    last `per_level` entries are those that fall between `start` and `stop`, side by side.

    The result has a row per sparse column: its products with each column before `start`, then with
    the `per_level` columns of its level, since it is orthogonal to those of other levels.
    """
    total = DoubleDouble.zeros(stop - start, start + per_level)
    inputs = *dense.parts(), readonly(slots), readonly(values)
    run = max(_RUN, total.high.size)
    for first in range(0, dense.shape[1], run):
        table = DoubleDouble.zeros(*total.shape) if first else total
        _accumulate(*inputs, per_level, start, first, first + run, table.high, table.remainder)
        total = total + table if first else table
    return total


@kernel
def _accumulate(
    dense: Floats,
    dense_low: Floats,
    slots: Integers,
    values: Integers,
    per_level: int,
    start: int,
    first: int,
    last: int,
    high: Floats,
    low: Floats,
) -> None:
    earlier = len(values) - per_level
    for r in range(first, min(last, dense.shape[1])):
        for e in range(earlier, len(values)):
            i = np.uint64(slots[e, r] - start)  # Unsigned, which spares Numba's test for wrapping.
            a = dense[values[e], r], dense_low[values[e], r]
            for j in range(len(dense)):
                b = dense[j, r], dense_low[j, r]
                high[i, j], low[i, j] = multiply_add(a, b, (high[i, j], low[i, j]))
            for f in range(len(values)):
                k = slots[f, r] if f < earlier else start + f - earlier
                b = dense[values[f], r], dense_low[values[f], r]
                high[i, k], low[i, k] = multiply_add(a, b, (high[i, k], low[i, k]))
