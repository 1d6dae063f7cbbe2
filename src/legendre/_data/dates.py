"""Dates written as text."""

from contextlib import suppress
from datetime import UTC, datetime, timedelta

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from legendre._data.buffers import Mask, mask, present, wrap

_ISO = r"^\d{4}-\d\d-\d\d([T ]\d\d(:\d\d(:\d\d(\.\d+)?)?)?(Z|[+-]\d\d(:?\d\d)?)?)?$"
_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
_LOCAL = (
    r"^(\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.]\d{4}|\d\d?[-/]\d\d?[-/]\d\d"
    rf"|\d\d\.\d\d\.\d\d|\d\d?[- /]{_MONTH}[- /]\d\d(\d\d)?|{_MONTH} \d\d?,? \d{{4}})"
    r"([T ]\d\d?:\d\d.*)?$"
)
DATE = f"{_ISO}|{_LOCAL}"
"""What any date looks like, if case is ignored."""

_DAYS = (
    *(f"%Y{mark}%m{mark}%d" for mark in "-/."),
    *(f"%d{mark}%m{mark}{year}" for mark in "/-." for year in ("%Y", "%y")),
    *(f"%m{mark}%d{mark}{year}" for mark in "/-." for year in ("%Y", "%y")),
    "%y-%m-%d",
    *(f"%d{mark}{month}{mark}%Y" for mark in " -/" for month in ("%b", "%B")),
    *(f"%d{mark}%b{mark}%y" for mark in " -/"),
    *(f"{month} %d{comma} %Y" for month in ("%b", "%B") for comma in (",", "")),
)
_TIMES = ("", " %H:%M", " %H:%M:%S", " %H:%M:%S.%f", " %I:%M %p", " %I:%M:%S %p")
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_INSTANT = pa.timestamp("us")


def look_like_dates(cells: pa.Array) -> Mask:
    """Which cells have the shape of a date, possible or not."""
    return mask(pc.match_substring_regex(cells, DATE, ignore_case=True))


def read_dates(cells: pa.Array, pattern: str | None) -> pa.Array:
    """Parse cells in the `strptime` pattern or in ISO 8601 to instants in UTC, others to null."""
    if pattern is None:
        for dtype in (_INSTANT, pa.timestamp("us", "UTC"), pa.timestamp("ns")):
            with suppress(pa.ArrowInvalid):
                return cells.cast(dtype)
    # Arrow's strptime takes 31 February for 3 March, so Python's reads each distinct cell.
    encoded = cells.dictionary_encode()
    iso = mask(pc.match_substring_regex(encoded.dictionary, _ISO))
    instants = [
        _instant(cell, pattern, is_iso)
        for cell, is_iso in zip(encoded.dictionary.to_pylist(), iso, strict=True)
    ]
    ticks = np.array([instant or 0 for instant in instants], np.int64)
    missing = np.array([instant is None for instant in instants], np.bool_)
    return wrap(ticks, missing, _INSTANT).take(encoded.indices)


def infer_patterns(cells: pa.Array) -> list[str | None]:
    """The patterns that read the most cells, one for each distinct result. None is ISO 8601."""
    cells = pc.unique(cells)
    if mask(pc.match_substring_regex(cells, _ISO)).all():
        return [None]
    probes = cells.slice(0, 5).to_pylist()
    patterns = [day + time for day in _DAYS for time in _TIMES]
    readings = {
        pattern: read_dates(cells, pattern)
        for pattern in patterns
        if any(_instant(probe, pattern, False) is not None for probe in probes)
    }
    most = max((present(dates).sum() for dates in readings.values()), default=0)
    best: list[str] = []
    for pattern, dates in readings.items():
        if present(dates).sum() == most and not any(dates.equals(readings[b]) for b in best):
            best.append(pattern)
    return [*best] or [None]


def _instant(cell: str, pattern: str | None, is_iso: bool) -> int | None:
    """Parse a cell to microseconds since 1970, or to None if it is not a date."""
    try:
        moment = datetime.strptime(cell, pattern) if pattern else None
    except ValueError:
        moment = None
    with suppress(ValueError):
        moment = moment or (datetime.fromisoformat(cell) if is_iso else None)
    if moment is None:
        return None
    return (moment.replace(tzinfo=moment.tzinfo or UTC) - _EPOCH) // timedelta(microseconds=1)
