"""Matrices in compressed sparse row (CSR) form, with their Gram matrix and their products."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from legendre._kernels.arithmetic import multiply, multiply_add
from legendre._kernels.compiler import kernel, readonly
from legendre._kernels.double_double import DoubleDouble, Floats, Integers

Indices = NDArray[np.uint32]

_RUN = 4096  # rows summed before starting afresh, since roundings grow with the length of a sum


@dataclass(frozen=True, eq=False)
class CSR:
    """Row r holds `values[starts[r]:starts[r + 1]]`, in those `columns`, which ascend.

    A dense matrix lists no `columns`. Only the kernels in `matrix_free` take one.
    """

    starts: Integers
    columns: Indices
    values: Floats
    width: int

    @staticmethod
    def of(matrix: Any, first: int = 0, last: int | None = None) -> CSR:
        """Wrap a float64 array, or the rows `first` to `last` of a canonical SciPy CSR matrix."""
        rows, width = matrix.shape
        if isinstance(matrix, np.ndarray):
            return CSR(np.arange(rows + 1) * width, np.empty(0, np.uint32), matrix.ravel(), width)
        starts = matrix.indptr[first : (rows if last is None else last) + 1].astype(np.int64)
        entries = slice(starts[0], starts[-1])
        columns = matrix.indices[entries].astype(np.int32, copy=False).view(np.uint32)
        values = np.asarray(matrix.data[entries], dtype=np.float64)
        return CSR(starts - starts[0], columns, values, width)

    def __len__(self) -> int:
        return len(self.starts) - 1

    def __getitem__(self, rows: slice | Integers) -> CSR:
        firsts, counts = self.starts[:-1][rows], self.starts[1:][rows] - self.starts[:-1][rows]
        starts = np.concatenate([[0], np.cumsum(counts)])
        entries = np.repeat(firsts - starts[:-1], counts) + np.arange(starts[-1])
        return CSR(starts, self.columns[entries], self.values[entries], self.width)

    def __abs__(self) -> CSR:
        return CSR(self.starts, self.columns, np.abs(self.values), self.width)

    def rows_of_entries(self) -> Integers:
        return np.repeat(np.arange(len(self)), np.diff(self.starts))

    def to_dense(self) -> Floats:
        """The transposed dense matrix, since blocks hold a row for each column."""
        dense = np.zeros((self.width, len(self)))
        dense[self.columns, self.rows_of_entries()] = self.values
        return dense

    def parts(self) -> tuple[Integers, Indices, Floats]:
        """Return `starts`, `columns` and `values` as kernels take them."""
        return readonly(self.starts), readonly(self.columns), readonly(self.values)

    def gram(self, dense: DoubleDouble, root_weights: DoubleDouble | None) -> DoubleDouble:
        """The Gram matrix of these columns and then the `dense` ones, all of moderate size."""
        size = self.width + len(dense)
        roots = DoubleDouble(np.ones(len(self))) if root_weights is None else root_weights
        given = *self.parts(), *dense.parts(), *roots.parts()
        total, run = DoubleDouble.zeros(size, size), max(_RUN, size * size // 4)
        for first in range(0, len(self), run):
            table = np.zeros((size, size, 2))
            _add_products(*given, first, min(first + run, len(self)), table)
            part = DoubleDouble(table[..., 0], table[..., 1])
            total = total + part if first else part
        high, low = (half + np.tril(half, -1).T for half in (total.high, total.remainder))
        return DoubleDouble(high, low)

    def combine(self, coefficients: DoubleDouble, start: DoubleDouble) -> DoubleDouble:
        """`start` plus C·Xᵀ, for rows C of coefficients. It is exact if `start` has a low part."""
        assert coefficients.shape[1] == self.width, "the kernel does not check its indices"
        assert start.shape == (len(coefficients), len(self)), "the kernel does not check them"
        high, low = np.array(start.high, order="C"), np.array(start.remainder, order="C")
        exact = start.low is not None
        _add_combinations(*self.parts(), *coefficients.parts(), exact, high, low)
        return DoubleDouble(high, low if exact else None)


@kernel
def _add_products(
    starts: Integers,
    columns: Indices,
    values: Floats,
    dense: Floats,
    dense_low: Floats,
    roots: Floats,
    roots_low: Floats,
    first: int,
    last: int,
    table: Floats,
) -> None:
    """Add to the lower triangle. An entry's two parts lie side by side, to share a cache line."""
    width = len(table) - len(dense)
    places, row = np.empty(len(table), np.uint64), np.empty((len(table), 2))
    for r in range(first, last):
        count, root = starts[r + 1] - starts[r], (roots[r], roots_low[r])
        for e in range(count):
            places[e] = columns[starts[r] + e]
            row[e, 0], row[e, 1] = multiply((values[starts[r] + e], 0.0), root)
        for j in range(len(dense)):
            places[count + j] = width + j
            row[count + j, 0], row[count + j, 1] = multiply((dense[j, r], dense_low[j, r]), root)
        for e in range(count + len(dense)):
            i, a = places[e], (row[e, 0], row[e, 1])
            for f in range(e + 1):
                k = places[f]
                total = table[i, k, 0], table[i, k, 1]
                table[i, k, 0], table[i, k, 1] = multiply_add(a, (row[f, 0], row[f, 1]), total)


@kernel
def _add_combinations(
    starts: Integers,
    columns: Indices,
    values: Floats,
    c: Floats,
    c_low: Floats,
    exact: bool,
    high: Floats,
    low: Floats,
) -> None:
    for k in range(len(c)):
        for r in range(len(starts) - 1):
            total = high[k, r], low[k, r]
            for e in range(starts[r], starts[r + 1]):
                j = np.uint64(columns[e])
                if exact:
                    total = multiply_add((c[k, j], c_low[k, j]), (values[e], 0.0), total)
                else:
                    total = total[0] + c[k, j] * values[e], 0.0
            high[k, r], low[k, r] = total
