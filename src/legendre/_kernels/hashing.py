"""Numbering the distinct values among integers, and arithmetic on rows by such numbers."""

import numpy as np

from legendre._kernels.arithmetic import add
from legendre._kernels.compiler import kernel, readonly
from legendre._kernels.double_double import DoubleDouble, Floats, Integers

_GOLDEN = np.uint64(0x9E3779B97F4A7C15)  # 2⁶⁴/φ, which spreads consecutive integers evenly


class Numbering:
    """The distinct `values`, numbered in order of first appearance."""

    def __init__(self, values: Integers) -> None:
        self._least, most = (int(values.min()), int(values.max())) if len(values) else (0, 0)
        size = 2 << len(values).bit_length()
        # Integers that lie close together, as most identifiers do, need no hashing.
        self._shift = 0 if most - self._least < 4 * size else 65 - size.bit_length()
        self._table = np.zeros(size if self._shift else most - self._least + 1, dtype=np.int64)
        self._known = readonly(values)
        firsts = np.empty(len(values), dtype=np.int64)
        self.codes, count = self._probe(values, firsts, insert=True)
        """The number of each value."""
        self.firsts: Integers = firsts[:count].copy()
        """Where each distinct value first appears."""

    def __len__(self) -> int:
        return len(self.firsts)

    def find(self, values: Integers) -> Integers:
        """The number of each of `values`, or −1."""
        return self._probe(values, self.firsts, insert=False)[0]

    def _probe(self, values: Integers, firsts: Integers, *, insert: bool) -> tuple[Integers, int]:
        codes = np.empty(len(values), dtype=np.int64)
        placing = self._table, np.uint64(self._shift), self._least
        return codes, _probe(*placing, self._known, firsts, readonly(values), insert, codes)


@kernel
def _probe(
    table: Integers,
    shift: np.uint64,
    least: int,
    known: Integers,
    firsts: Integers,
    values: Integers,
    insert: bool,
    codes: Integers,
) -> int:
    """The table holds each number plus one. If it is hashed, it is never more than half full."""
    count, last = 0, np.uint64(len(table) - 1)
    for r in range(len(values)):
        slot = np.uint64(values[r]) - np.uint64(least)
        if shift:
            slot *= _GOLDEN
            slot = (slot ^ (slot >> np.uint64(32))) * _GOLDEN >> shift
            while table[slot] and known[firsts[table[slot] - 1]] != values[r]:
                slot = (slot + np.uint64(1)) & last
        if insert and not table[slot]:
            firsts[count] = r
            table[slot] = count = count + 1
        codes[r] = table[slot] - 1 if slot <= last else -1
    return count


def sums_by_code(columns: DoubleDouble, codes: Integers, count: int) -> DoubleDouble:
    """A row for each of `count` codes, with each column's sum over the rows that have the code."""
    assert codes.shape == columns.shape[1:], "the kernel does not check its indices"
    sums = DoubleDouble.zeros(count, len(columns))
    low = readonly(np.zeros((0, 0)) if columns.low is None else columns.low)
    _sum(readonly(columns.high), low, readonly(codes), sums.high, sums.remainder)
    return sums


@kernel
def _sum(columns: Floats, columns_low: Floats, codes: Integers, high: Floats, low: Floats) -> None:
    for r in range(len(codes)):
        i = np.uint64(codes[r])
        for j in range(len(columns)):
            value = columns[j, r], columns_low[j, r] if len(columns_low) else 0.0
            high[i, j], low[i, j] = add((high[i, j], low[i, j]), value)


def subtract_by_code(columns: DoubleDouble, table: DoubleDouble, codes: Integers) -> None:
    """Take from each row of the `columns`, in place, the row of `table` that its code picks."""
    assert columns.shape == (table.shape[1], len(codes)), "the kernel does not check its indices"
    assert columns.low is not None, "a difference needs room for its low part"
    _subtract(*table.parts(), readonly(codes), columns.high, columns.low)


@kernel
def _subtract(table: Floats, table_low: Floats, codes: Integers, high: Floats, low: Floats) -> None:
    for j in range(len(high)):
        for r in range(len(codes)):
            i = np.uint64(codes[r])
            high[j, r], low[j, r] = add((high[j, r], low[j, r]), (-table[i, j], -table_low[i, j]))
