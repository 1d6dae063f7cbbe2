"""How a source is read, column by column."""

from collections.abc import Sequence
from dataclasses import dataclass

import pyarrow.compute as pc

from legendre._data.buffers import mask, wrap
from legendre._data.columns import labels
from legendre._data.source import ColumnType, Source
from legendre.errors import DataError

_MOST_VALUES = 5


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


def describe(source: Source) -> Description:
    """Read all of a source. A column that fails gets its message, and the others still count."""
    try:
        return _survey(source, source.names)
    except DataError:
        rows = _survey(source, ()).rows  # Raises again if the fault is not a column's.
        return Description(rows, _bisect(source, source.names))


def _bisect(source: Source, names: Sequence[str]) -> tuple[ColumnDescription, ...]:
    """Find the columns that fail by halves, so that the others are still read many at a time."""
    try:
        return _survey(source, names).columns
    except DataError as error:
        if len(names) == 1:
            return (ColumnDescription(names[0], None, error=str(error)),)
    half = len(names) // 2
    return _bisect(source, names[:half]) + _bisect(source, names[half:])


def _survey(source: Source, names: Sequence[str]) -> Description:
    selection = source.select(dict.fromkeys(names, "any"))
    rows, missing = 0, dict.fromkeys(names, 0)
    values: dict[str, dict[str, None]] = {name: {} for name in names}
    for partition in selection.partitions():
        batch = partition.load()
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
    columns = (
        ColumnDescription(
            name, selection.types[name], missing[name], (*values[name],)[:_MOST_VALUES]
        )
        for name in names
    )
    return Description(rows, tuple(columns))
