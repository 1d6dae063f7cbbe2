"""Putting rows in order of their groups, and finding where their windows start."""

import numpy as np

from legendre._kernels.arithmetic import add
from legendre._kernels.compiler import frozen, kernel
from legendre._kernels.double_double import DoubleDouble, Floats, Integers


def by_code(codes: Integers) -> tuple[Integers, Integers]:
    """The rows in a stable order of their codes, and how many have each code."""
    lengths, rows = np.bincount(codes), np.empty(len(codes), dtype=np.int64)
    _distribute(frozen(codes), np.cumsum(lengths) - lengths, rows)
    return rows, lengths


@kernel
def _distribute(codes: Integers, next_places: Integers, rows: Integers) -> None:
    for row in range(len(codes)):
        rows[next_places[codes[row]]] = row
        next_places[codes[row]] += 1


def window_starts(times: DoubleDouble, firsts: Integers, span: DoubleDouble) -> Integers:
    """For each row, the earliest that is less than `span` older and not before its `firsts`.

    Times must ascend from each first row on.
    """
    starts = np.array(firsts)
    _advance(*times.parts(), float(span), float(span.remainder), starts)
    return starts


@kernel
def _advance(high: Floats, low: Floats, span: float, span_low: float, starts: Integers) -> None:
    start = 0
    for row in range(len(starts)):
        start = max(start, starts[row])
        while start < row:
            age = add((high[row], low[row]), (-high[start], -low[start]))
            if age[0] < span or (age[0] == span and age[1] < span_low):
                break
            start += 1
        starts[row] = start
