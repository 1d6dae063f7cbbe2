"""The triangles of many ranges of rows. Rows are only ever merged, never taken out again.

A result therefore owes nothing to any row outside its range, however wild that row is.
"""

import numpy as np

from legendre._kernels.double_double import Floats, Integers
from legendre._kernels.triangles import LONGEST, merged


def of_runs(columns: int, parts: Floats, members: Integers, lengths: Integers) -> Floats:
    """The triangle of each run of `parts[members]`. The runs have these lengths, none of them 0."""
    pieces = -(-lengths // LONGEST)
    cut = bool((pieces > 1).any())
    if cut:
        last = lengths - (pieces - 1) * LONGEST
        lengths = np.full(pieces.sum(), LONGEST)
        lengths[np.cumsum(pieces) - 1] = last
    firsts = np.cumsum(lengths) - lengths
    totals = merged(columns, parts, members[firsts], parts, np.delete(members, firsts), lengths - 1)
    return of_runs(columns, totals, np.arange(len(totals)), pieces) if cut else totals


def of_windows(
    columns: int, parts: Floats, starts: Integers, stops: Integers, shared: Floats
) -> Floats:
    """The triangle of each range of `parts`, merged with a `shared` one. Ranges may overlap.

    A range is a range of pairs of parts, and perhaps a single part at either end. Where ranges
    advance steadily, neighbours have the same pairs, so each level of this recursion has half the
    work of the last, and a range costs about three merges whatever its length.
    """
    live = starts < stops
    if not live.any():
        return np.tile(shared, (len(starts), 1))
    evens = np.arange(0, len(parts) - 1, 2)
    pairs = merged(columns, parts, evens, parts, evens + 1, np.ones_like(evens))

    inner_starts, inner_stops = (starts + 1) >> 1, stops >> 1
    new = np.ones(len(starts), dtype=np.bool_)
    new[1:] = (inner_starts[1:] != inner_starts[:-1]) | (inner_stops[1:] != inner_stops[:-1])
    inner = of_windows(columns, pairs, inner_starts[new], inner_stops[new], shared)

    left, right = starts & live, stops & live
    singles = np.column_stack([starts, stops - 1])[np.column_stack([left, right]) > 0]
    return merged(columns, inner, np.cumsum(new) - 1, parts, singles, left + right)
