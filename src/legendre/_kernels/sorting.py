"""Putting rows in order of their groups, and finding and dividing their windows."""

from typing import NamedTuple

import numpy as np

from legendre._kernels.arithmetic import add
from legendre._kernels.compiler import kernel, readonly
from legendre._kernels.double_double import DoubleDouble, Floats, Integers


def counting_sort(codes: Integers, count: int = 0) -> tuple[Integers, Integers]:
    """Return the rows stably sorted by code, and the frequencies of at least `count` codes."""
    lengths, rows = np.bincount(codes, minlength=count), np.empty(len(codes), dtype=np.int64)
    _distribute(readonly(codes), np.cumsum(lengths) - lengths, rows)
    return rows, lengths


@kernel
def _distribute(codes: Integers, next_places: Integers, rows: Integers) -> None:
    for row in range(len(codes)):
        rows[next_places[codes[row]]] = row
        next_places[codes[row]] += 1


class PairedRanges(NamedTuple):
    """Ranges of items, each as a range of the pairs (0, 1), (2, 3), ... and up to two singles.

    Range i has the pairs `starts[picks[i]]` to `stops[picks[i]]`, which neighbours share where they
    can, and the next `counts[i]` of the `singles`.
    """

    starts: Integers
    stops: Integers
    picks: Integers
    singles: Integers
    counts: Integers


def in_pairs(starts: Integers, stops: Integers) -> PairedRanges:
    table, singles = np.empty((4, len(starts)), np.int64), np.empty(2 * len(starts), np.int64)
    distinct, used = _pair(readonly(starts), readonly(stops), table, singles)
    return PairedRanges(
        table[0, :distinct], table[1, :distinct], table[2], singles[:used], table[3]
    )


@kernel
def _pair(starts: Integers, stops: Integers, table: Integers, singles: Integers) -> tuple[int, int]:
    distinct = used = 0
    for i in range(len(starts)):
        start, stop, before = (starts[i] + 1) >> 1, stops[i] >> 1, used
        if start >= stop:
            start = stop = 0
        if not distinct or start != table[0, distinct - 1] or stop != table[1, distinct - 1]:
            table[0, distinct], table[1, distinct] = start, stop
            distinct += 1
        if starts[i] < stops[i]:
            singles[used] = starts[i]
            used += starts[i] & 1
            singles[used] = stops[i] - 1
            used += stops[i] & 1
        table[2, i], table[3, i] = distinct - 1, used - before
    return distinct, used


def window_starts(
    times: DoubleDouble, errors: Floats, firsts: Integers, span: DoubleDouble
) -> Integers:
    """Find for each row the earliest that is less than `span` older and not before its `firsts`.

    Times must ascend from each first row on. Rounding may have moved each by its `errors`, so an
    age that falls short of `span` by no more, and by under a thousandth, counts as equal to it.
    """
    starts = np.array(firsts)
    _advance(*times.parts(), readonly(errors), float(span), float(span.remainder), starts)
    return starts


@kernel
def _advance(
    high: Floats, low: Floats, errors: Floats, span: float, span_low: float, starts: Integers
) -> None:
    start = 0
    for row in range(len(starts)):
        start = max(start, starts[row])
        while start < row:
            age = add((high[row], low[row]), (-high[start], -low[start]))
            age = add(age, (min(errors[row] + errors[start], span / 1024), 0.0))
            if age[0] < span or (age[0] == span and age[1] < span_low):
                break
            start += 1
        starts[row] = start
