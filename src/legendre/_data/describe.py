"""How a source is read, column by column."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

import pyarrow.compute as pc

from legendre._data.buffers import mask, wrap
from legendre._data.columns import labels
from legendre._data.source import Batch, ColumnType, Selection, Source
from legendre.errors import DataError

_MOST_VALUES = 5

Read = Callable[[Selection], Iterable[Batch]]


@dataclass(frozen=True)
class ColumnDescription:
    name: str
    type: ColumnType | None
    """None if the column cannot be read."""
    missing: int = 0
    values: tuple[str, ...] = ()
    """The first few distinct values, as they were understood."""
    error: str | None = None


@dataclass(frozen=True)
class Description:
    rows: int
    columns: tuple[ColumnDescription, ...]


def _in_turn(selection: Selection) -> Iterable[Batch]:
    return (partition.load() for partition in selection.partitions())


def describe(source: Source, read: Read = _in_turn) -> Description:
    """Read all of a source. A column that fails gets its message, and the others still count."""
    try:
        return _scan(source, read, source.names)
    except DataError:
        rows = _scan(source, read, ()).rows  # Raises again if the fault is not a column's.
        return Description(rows, _bisect(source, read, source.names))


def _bisect(source: Source, read: Read, names: Sequence[str]) -> tuple[ColumnDescription, ...]:
    """Find the columns that fail by halves, so that the others are still read many at a time."""
    try:
        return _scan(source, read, names).columns
    except DataError as error:
        if len(names) == 1:
            return (ColumnDescription(names[0], None, error=str(error)),)
    half = len(names) // 2
    return _bisect(source, read, names[:half]) + _bisect(source, read, names[half:])


def _scan(source: Source, read: Read, names: Sequence[str]) -> Description:
    selection = source.select(dict.fromkeys(names, "any"))
    rows, missing = 0, dict.fromkeys(names, 0)
    values: dict[str, dict[str, None]] = {name: {} for name in names}
    for batch in read(selection):
        rows += batch.rows
        for name, array in batch.columns.items():
            if selection.types[name].kind == "text":
                absent = labels(array)[0] < 0
            else:
                absent = mask(pc.is_null(array, nan_is_null=True))
            missing[name] += int(absent.sum())
            if len(values[name]) < _MOST_VALUES:
                codes, distinct = labels(array.take(wrap((~absent).nonzero()[0][:100])))
                values[name].update(dict.fromkeys(distinct[code] for code in codes))
    first = {name: (*values[name],)[:_MOST_VALUES] for name in names}
    columns = (ColumnDescription(n, selection.types[n], missing[n], first[n]) for n in names)
    return Description(rows, tuple(columns))
