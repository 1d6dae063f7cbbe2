"""Numbering the distinct values among integers, and arithmetic on rows by such numbers."""

import numpy as np

from legendre._kernels.arithmetic import add
from legendre._kernels.compiler import frozen, kernel
from legendre._kernels.double_double import DoubleDouble, Floats, Integers

_GOLDEN = np.uint64(0x9E3779B97F4A7C15)  # 2⁶⁴/φ, which spreads consecutive integers evenly


class Numbering:
    """The distinct `values`, numbered in order of first appearance."""

    def __init__(self, values: Integers) -> None:
        self._values = frozen(values)
        self._table = np.full(2 << len(values).bit_length(), -1)
        firsts = self._probe(self._values, insert=True)
        new = firsts == np.arange(len(values))
        self._numbers = np.append(np.cumsum(new) - 1, -1)
        self.codes: Integers = self._numbers[firsts]
        """The number of each value."""
        self.firsts: Integers = np.flatnonzero(new)
        """Where each distinct value first appears."""

    def __len__(self) -> int:
        return len(self.firsts)

    def find(self, values: Integers) -> Integers:
        """The number of each of `values`, or −1."""
        return self._numbers[self._probe(frozen(values), insert=False)]

    def _probe(self, values: Integers, *, insert: bool) -> Integers:
        found = np.empty(len(values), dtype=np.int64)
        shift = np.uint64(65 - len(self._table).bit_length())
        _probe(self._table, shift, self._values, values, insert, found)
        return found


@kernel
def _probe(
    table: Integers,
    shift: np.uint64,
    known: Integers,
    values: Integers,
    insert: bool,
    found: Integers,
) -> None:
    """The table holds places in `known`, and is never more than half full."""
    for r in range(len(values)):
        mixed = np.uint64(values[r]) * _GOLDEN
        slot = np.int64((mixed ^ (mixed >> np.uint64(32))) * _GOLDEN >> shift)
        while table[slot] >= 0 and known[table[slot]] != values[r]:
            slot = (slot + 1) & (len(table) - 1)
        if insert and table[slot] < 0:
            table[slot] = r
        found[r] = table[slot]


def sums_by_code(columns: DoubleDouble, codes: Integers, count: int) -> DoubleDouble:
    """A row for each of `count` codes, with each column's sum over the rows that have the code."""
    assert codes.shape == columns.shape[1:], "the kernel does not check its indices"
    sums = DoubleDouble.zeros(count, len(columns))
    low = frozen(np.zeros((0, 0)) if columns.low is None else columns.low)
    _sum(frozen(columns.high), low, frozen(codes), sums.high, sums.remainder)
    return sums


@kernel
def _sum(columns: Floats, columns_low: Floats, codes: Integers, high: Floats, low: Floats) -> None:
    for r in range(len(codes)):
        i = np.uint64(codes[r])
        for j in range(len(columns)):
            value = columns[j, r], columns_low[j, r] if len(columns_low) else 0.0
            high[i, j], low[i, j] = add((high[i, j], low[i, j]), value)


def less_by_code(columns: DoubleDouble, table: DoubleDouble, codes: Integers) -> DoubleDouble:
    """The columns, with the row of `table` that each row's code picks taken away from that row."""
    assert columns.shape == (table.shape[1], len(codes)), "the kernel does not check its indices"
    high, low = np.array(columns.high, order="C"), np.array(columns.remainder, order="C")
    _subtract(*table.parts(), frozen(codes), high, low)
    return DoubleDouble(high, low)


@kernel
def _subtract(table: Floats, table_low: Floats, codes: Integers, high: Floats, low: Floats) -> None:
    for r in range(len(codes)):
        i = np.uint64(codes[r])
        for j in range(len(high)):
            high[j, r], low[j, r] = add((high[j, r], low[j, r]), (-table[i, j], -table_low[i, j]))
