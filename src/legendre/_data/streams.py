"""Arrow streams, which give their rows once."""

import mmap
import weakref
from collections.abc import Iterator, Mapping
from itertools import chain
from tempfile import SpooledTemporaryFile, TemporaryFile
from typing import Any

import pyarrow as pa

from legendre._data import typed
from legendre._data.source import Converter, Partition, Selection, Source, Want, locate
from legendre.errors import DataError, FileError, SourceTypeError

_MOST_BYTES_HELD = 64 * 2**20


class Stream(Source):
    """A source for any object with ``__arrow_c_stream__``. Only one selection can have its rows."""

    def __init__(self, data: Any) -> None:
        try:
            self._reader = pa.RecordBatchReader.from_stream(data)
        except (pa.ArrowException, TypeError) as error:
            raise SourceTypeError(
                f"this {type(data).__name__} is not a table with named columns"
            ) from error
        self.names = tuple(self._reader.schema.names)
        self._rest: Iterator[pa.RecordBatch] | None = self._read()
        self._first = next(self._rest, None)

    def select(self, wanted: Mapping[str, Want], *, replay: bool = False) -> Selection:
        positions = locate(self.names, wanted)
        converters = {}
        for name, position in positions.items():
            dtype = self._reader.schema.field(position).type
            sample = pa.nulls(0, dtype) if self._first is None else self._first.column(position)
            levels = typed.declared_levels(dtype, [sample])
            sample = sample.slice(0, typed.rows_at_once(len(wanted)))
            converters[name] = typed.infer_converter(name, sample, wanted[name], levels)
        return _SpooledSelection(converters, self._take(list(positions.values())), replay)

    def spooled(self) -> pa.Table:
        """All the rows, as a table that is mapped from a temporary file."""
        batches = self._take(list(range(len(self.names))))
        try:
            with TemporaryFile() as file:
                with pa.ipc.new_stream(file, self._reader.schema) as writer:
                    for batch in batches:
                        writer.write_batch(batch)
                file.flush()
                mapped = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
        except OSError as error:
            raise _spool_error(error) from error
        return pa.ipc.open_stream(pa.py_buffer(mapped)).read_all()

    def _read(self) -> Iterator[pa.RecordBatch]:
        try:
            yield from (batch for batch in self._reader if batch.num_rows)
        except (pa.ArrowException, OSError) as error:
            raise DataError(f"the Arrow stream failed: {error}") from error

    def _take(self, positions: list[int]) -> Iterator[pa.RecordBatch]:
        rest, self._rest = self._rest, None
        if rest is None:
            raise _consumed_error()
        for batch in chain([] if self._first is None else [self._first], rest):
            yield batch.select(positions)


class _SpooledSelection:
    """A selection that spools its batches for a second pass, for as long as there is room.

    They are copied because one column of an imported batch keeps all the others alive.
    """

    def __init__(
        self, converters: Mapping[str, Converter], batches: Iterator[pa.RecordBatch], replay: bool
    ) -> None:
        self.types = {name: converter.type for name, converter in converters.items()}
        self._converters, self._unlimited = converters, replay
        self._live: Iterator[pa.RecordBatch] | None = batches
        self._spool = SpooledTemporaryFile(_MOST_BYTES_HELD)  # noqa: SIM115
        weakref.finalize(self, self._spool.close)
        self._rows: int | None = None

    @property
    def replayable(self) -> bool:
        return self._unlimited or self._rows is not None

    def partitions(self) -> Iterator[Partition]:
        live, self._live = self._live, None
        if live is not None:
            return typed.partitions_of(self._converters, self._record(live), None)
        if self._rows is None:
            raise _consumed_error()
        self._spool.seek(0)
        batches = pa.ipc.open_stream(self._spool) if self._rows else []
        return typed.partitions_of(self._converters, batches, self._rows)

    def _record(self, batches: Iterator[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        writer, rows = None, 0
        for batch in batches:
            if not self._unlimited and self._spool.tell() + batch.nbytes > _MOST_BYTES_HELD:
                self._spool.truncate(0)
                yield from chain([batch], batches)
                return
            try:
                writer = writer or pa.ipc.new_stream(self._spool, batch.schema)
                writer.write_batch(batch)
            except OSError as error:
                raise _spool_error(error) from error
            rows += batch.num_rows
            yield batch
        if writer is not None:
            writer.close()
        self._rows = rows


def _consumed_error() -> DataError:
    return DataError("the Arrow stream has been read already; pass a new one, or a table")


def _spool_error(error: OSError) -> FileError:
    return FileError(f"cannot keep the stream in a temporary file: {error}")
