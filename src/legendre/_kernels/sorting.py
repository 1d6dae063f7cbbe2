"""Putting rows in order of their groups, and finding and dividing their windows."""

import numpy as np

from legendre._kernels.arithmetic import add
from legendre._kernels.compiler import frozen, kernel
from legendre._kernels.double_double import DoubleDouble, Floats, Integers


def counting_sort(codes: Integers, count: int = 0) -> tuple[Integers, Integers]:
    """The rows in a stable order of their codes, and how many have each code, up to `count`."""
    lengths, rows = np.bincount(codes, minlength=count), np.empty(len(codes), dtype=np.int64)
    _distribute(frozen(codes), np.cumsum(lengths) - lengths, rows)
    return rows, lengths


@kernel
def _distribute(codes: Integers, next_places: Integers, rows: Integers) -> None:
    for row in range(len(codes)):
        rows[next_places[codes[row]]] = row
        next_places[codes[row]] += 1


def in_pairs(starts: Integers, stops: Integers) -> tuple[Integers, ...]:
    """Ranges of items, each as a range of the pairs (0, 1), (2, 3), ... and up to two single items.

    Returns the starts and the stops of the ranges of pairs, given once where neighbours have the
    same; which of these each range has; the single items; and how many each range has.
    """
    found, singles = np.empty((4, len(starts)), np.int64), np.empty(2 * len(starts), np.int64)
    distinct, used = _pair(frozen(starts), frozen(stops), found, singles)
    return found[0, :distinct], found[1, :distinct], found[2], singles[:used], found[3]


@kernel
def _pair(starts: Integers, stops: Integers, found: Integers, singles: Integers) -> tuple[int, int]:
    distinct = used = 0
    for i in range(len(starts)):
        start, stop, before = (starts[i] + 1) >> 1, stops[i] >> 1, used
        if start >= stop:
            start = stop = 0
        if not distinct or start != found[0, distinct - 1] or stop != found[1, distinct - 1]:
            found[0, distinct], found[1, distinct] = start, stop
            distinct += 1
        if starts[i] < stops[i]:
            singles[used] = starts[i]
            used += starts[i] & 1
            singles[used] = stops[i] - 1
            used += stops[i] & 1
        found[2, i], found[3, i] = distinct - 1, used - before
    return distinct, used


def window_starts(
    times: DoubleDouble, doubts: Floats, firsts: Integers, span: DoubleDouble
) -> Integers:
    """For each row, the earliest that is less than `span` older and not before its `firsts`.

    Times must ascend from each first row on. Rounding may have moved each by its `doubts`, so an
    age that falls short of `span` by no more, and by under a thousandth, counts as equal to it.
    """
    starts = np.array(firsts)
    _advance(*times.parts(), frozen(doubts), float(span), float(span.remainder), starts)
    return starts


@kernel
def _advance(
    high: Floats, low: Floats, doubts: Floats, span: float, span_low: float, starts: Integers
) -> None:
    start = 0
    for row in range(len(starts)):
        start = max(start, starts[row])
        while start < row:
            age = add((high[row], low[row]), (-high[start], -low[start]))
            age = add(age, (min(doubts[row] + doubts[start], span / 1024), 0.0))
            if age[0] < span or (age[0] == span and age[1] < span_low):
                break
            start += 1
        starts[row] = start
