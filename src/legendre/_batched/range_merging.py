"""The triangles of many ranges of rows. Rows are only ever merged, never taken out again.

A result therefore owes nothing to any row outside its range, however wild that row is.
"""

from collections.abc import Sequence

import numpy as np

from legendre._kernels.double_double import Floats, Integers
from legendre._kernels.givens import MAX_RUN, merge_triangles
from legendre._kernels.sorting import in_pairs


def merge_segments(
    columns: int, parts: Sequence[Floats], members: Integers, lengths: Integers
) -> Floats:
    """Merge each segment of `members`, which index the joined `parts`. No segment may be empty."""
    pieces = -(-lengths // MAX_RUN)
    cut = bool((pieces > 1).any())
    if cut:
        last = lengths - (pieces - 1) * MAX_RUN
        lengths = np.full(pieces.sum(), MAX_RUN)
        lengths[np.cumsum(pieces) - 1] = last
    firsts = np.cumsum(lengths) - lengths
    rest = np.delete(members, firsts)
    totals = merge_triangles(columns, parts, members[firsts], parts, rest, lengths - 1)
    return merge_segments(columns, [totals], np.arange(len(totals)), pieces) if cut else totals


def merge_windows(
    columns: int, parts: Floats, starts: Integers, stops: Integers, shared: Floats
) -> Floats:
    """Merge each range of `parts`, and a `shared` triangle, into a triangle. Ranges may overlap.

    A range is a range of pairs of parts, and perhaps a single part at either end. Where ranges
    advance steadily, neighbours have the same pairs, so each level of this recursion has half the
    work of the last, and a range costs about three merges whatever its length.
    """
    if not (starts < stops).any():
        return np.tile(shared, (len(starts), 1))
    evens = np.arange(0, len(parts) - 1, 2)
    pairs = merge_triangles(columns, [parts], evens, [parts], evens + 1, np.ones_like(evens))
    ranges = in_pairs(starts, stops)
    inner = merge_windows(columns, pairs, ranges.starts, ranges.stops, shared)
    return merge_triangles(columns, [inner], ranges.picks, [parts], ranges.singles, ranges.counts)
