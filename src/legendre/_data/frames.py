"""Tables in memory: dicts, and pandas, Polars and Arrow frames."""

import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import pyarrow as pa

from legendre._data import typed
from legendre._data.buffers import whole
from legendre._data.indexes import warn_if_reordered
from legendre._data.source import Partition, Replayable, Source, Want, locate, quoted
from legendre._data.to_arrow import is_scalar, length, repeated, to_arrow
from legendre._messages import counted
from legendre.errors import DataError


@dataclass(frozen=True)
class FrameSource(Source):
    """A table in memory, whose columns are converted only when they are selected."""

    names: tuple[str, ...]
    fetch: Callable[[Sequence[int]], tuple[int, Sequence[Any]]]
    """Returns the number of rows, and the columns at some positions."""
    from_table: Callable[[pa.Table], Any] = lambda table: table
    index_names: tuple[str, ...] = ()

    def deliver(self, table: pa.Table) -> Any:
        return self.from_table(table)

    def select(self, wanted: Mapping[str, Want], *, replay: bool = False) -> Replayable:
        rows, stored = self.fetch(list(locate(self.names, wanted).values()))
        columns = [to_arrow(name, values) for name, values in zip(wanted, stored, strict=True)]
        size = typed.rows_at_once(len(columns))
        converters = {}
        for (name, want), column in zip(wanted.items(), columns, strict=True):
            chunks = column.chunks if isinstance(column, pa.ChunkedArray) else [column]
            levels = typed.declared_levels(column.type, chunks)
            converters[name] = typed.infer_converter(name, whole(column[:size]), want, levels)

        def cut(start: int) -> list[pa.Array]:
            return [column.slice(start, size) for column in columns]

        def partitions() -> Iterator[Partition]:
            for start in range(0, rows, size):
                span = range(start, min(start + size, rows))
                yield typed.partition(converters, partial(cut, start), span, rows)

        return Replayable({name: each.type for name, each in converters.items()}, partitions)


def from_mapping(mapping: Mapping[Any, Any]) -> FrameSource:
    """A dict of columns, in which a single value stands for that value in every row."""
    names, columns = tuple(map(str, mapping)), list(mapping.values())
    scalars = {i for i, column in enumerate(columns) if is_scalar(column)}

    def fetch(positions: Sequence[int]) -> tuple[int, list[Any]]:
        measured = positions or range(min(1, len(names)))
        lengths = {names[i]: length(names[i], columns[i]) for i in measured if i not in scalars}
        first, rows = next(iter(lengths.items()), ("", min(1, len(names))))
        for name, count in lengths.items():
            if count != rows:
                raise DataError(
                    f"column {quoted(name)} has {counted(count, 'value')}, "
                    f"but column {quoted(first)} has {rows:,}"
                )
        warn_if_reordered({f"column {quoted(names[i])}": columns[i] for i in positions})
        return rows, [repeated(columns[i], rows) if i in scalars else columns[i] for i in positions]

    return FrameSource(names, fetch)


def from_arrow(table: pa.Table | pa.RecordBatch) -> FrameSource:
    return FrameSource(
        tuple(table.schema.names),
        lambda positions: (table.num_rows, [table.column(i) for i in positions]),
    )


def from_pandas(frame: Any) -> FrameSource:
    """The columns of a pandas frame, and then the named levels of its index that none hides."""
    names, index = tuple(map(str, frame.columns)), frame.index
    levels = {str(n): i for i, n in enumerate(index.names) if n is not None and str(n) not in names}

    def column(position: int) -> Any:
        if position < len(names):
            return frame.iloc[:, position]
        return index.get_level_values([*levels.values()][position - len(names)])

    return FrameSource(
        (*names, *levels),
        lambda positions: (len(frame), list(map(column, positions))),
        lambda table: table.to_pandas().set_axis(index),
        tuple(levels),
    )


def from_polars(frame: Any) -> FrameSource:
    polars = sys.modules["polars"]
    lazy = isinstance(frame, polars.LazyFrame)

    def run(query: Callable[[], Any]) -> Any:
        try:
            return query()
        except polars.exceptions.PolarsError as error:
            raise DataError(f"the Polars query failed: {error}") from error

    def fetch(positions: Sequence[int]) -> tuple[int, list[Any]]:
        if not lazy:
            return frame.height, [frame.to_series(i) for i in positions]
        if not positions:
            return run(frame.select(polars.len()).collect).item(), []
        selected = run(frame.select(polars.nth(positions)).collect)
        return selected.height, selected.get_columns()

    def deliver(table: pa.Table) -> Any:
        result = polars.from_arrow(table)
        return result.lazy() if lazy else result

    return FrameSource(tuple(run(frame.collect_schema).names()), fetch, deliver)
