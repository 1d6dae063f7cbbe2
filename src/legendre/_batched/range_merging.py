"""The triangles of many ranges of rows. Rows are only ever merged, never taken out again.

A result therefore owes nothing to any row outside its range, however wild that row is.
"""

from collections.abc import Sequence

import numpy as np

from legendre._kernels.double_double import Floats, Integers
from legendre._kernels.givens import LONGEST, merged
from legendre._kernels.sorting import in_pairs


def of_runs(columns: int, parts: Sequence[Floats], members: Integers, lengths: Integers) -> Floats:
    """The triangle of each run of the `members` of the joined `parts`. No run may be empty."""
    pieces = -(-lengths // LONGEST)
    cut = bool((pieces > 1).any())
    if cut:
        last = lengths - (pieces - 1) * LONGEST
        lengths = np.full(pieces.sum(), LONGEST)
        lengths[np.cumsum(pieces) - 1] = last
    firsts = np.cumsum(lengths) - lengths
    totals = merged(columns, parts, members[firsts], parts, np.delete(members, firsts), lengths - 1)
    return of_runs(columns, [totals], np.arange(len(totals)), pieces) if cut else totals


def of_windows(
    columns: int, parts: Floats, starts: Integers, stops: Integers, shared: Floats
) -> Floats:
    """The triangle of each range of `parts`, merged with a `shared` one. Ranges may overlap.

    A range is a range of pairs of parts, and perhaps a single part at either end. Where ranges
    advance steadily, neighbours have the same pairs, so each level of this recursion has half the
    work of the last, and a range costs about three merges whatever its length.
    """
    if not (starts < stops).any():
        return np.tile(shared, (len(starts), 1))
    evens = np.arange(0, len(parts) - 1, 2)
    pairs = merged(columns, [parts], evens, [parts], evens + 1, np.ones_like(evens))
    inner_starts, inner_stops, picks, singles, counts = in_pairs(starts, stops)
    inner = of_windows(columns, pairs, inner_starts, inner_stops, shared)
    return merged(columns, [inner], picks, [parts], singles, counts)
