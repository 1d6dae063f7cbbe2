"""JSON Lines and arrays of objects. Values are read as cells, so 1.5 may stand beside "n/a"."""

import json
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from typing import Any

import pyarrow as pa
from pyarrow.json import ParseOptions, ReadOptions, read_json

from legendre._data.buffers import strings, whole
from legendre._data.file import File
from legendre._data.source import Batch, Place
from legendre._data.text.context import ReadContext
from legendre._data.text.decoding import TextFile
from legendre._data.text.records import Chunk, split_chunks
from legendre._data.text.source import ParseRequest, RawPartition, TextSource
from legendre.errors import DataError

# Numbers stay as they were written until it is known whether they are quantities or labels.
_DECODER = json.JSONDecoder(parse_float=str, parse_int=str, parse_constant=str)
_ARRAY_ROWS = 2**16


def open_jsonl(text: TextFile, file: File) -> TextSource:
    skip = file.skip or 0

    def chunks() -> Iterator[Chunk]:
        return split_chunks(text.blocks(skip), skip + 1, None)

    def raw_partitions() -> Iterator[RawPartition]:
        return (
            RawPartition(partial(_read, chunk), text.share(len(chunk.data))) for chunk in chunks()
        )

    first = next(chunks(), Chunk(b"", 1, last=True))
    names = dict.fromkeys(name for row in _objects(first) for name in row)
    return TextSource(tuple(names), raw_partitions, ReadContext(file, native=True))


def open_json_array(text: TextFile, file: File) -> TextSource:
    name, skip = text.stored.name, file.skip or 0
    try:
        rows = _DECODER.decode(b"".join(text.blocks(skip)).decode())
    except UnicodeError:
        raise DataError(f"{name} is not UTF-8; pass --encoding") from None
    except json.JSONDecodeError as error:
        raise DataError(
            f"line {skip + error.lineno:,} of {name} is not JSON: {error.msg}"
        ) from None
    except RecursionError:
        raise DataError(f"{name} is nested too deeply to be a table") from None
    for number, row in enumerate(rows, 1):
        if not isinstance(row, dict):
            raise DataError(f"item {number:,} of {name} is not an object, as each row must be")

    def read(start: int, request: ParseRequest) -> Batch:
        some = rows[start : start + _ARRAY_ROWS]
        return _batch(some, request, lambda row: f"item {start + row + 1:,}")

    def raw_partitions() -> Iterator[RawPartition]:
        for start in range(0, len(rows), _ARRAY_ROWS):
            yield RawPartition(
                partial(read, start), min(_ARRAY_ROWS, len(rows) - start) / len(rows)
            )

    names = dict.fromkeys(name for row in rows for name in row)
    return TextSource(tuple(names), raw_partitions, ReadContext(file, native=True))


def _read(chunk: Chunk, request: ParseRequest) -> Batch:
    def place(row: int) -> str:
        return f"line {_lines(chunk)[row][0]:,}"

    if request.names and len(request.numbers) + len(request.labels) == len(request.names):
        schema = pa.schema([(name, pa.float64()) for name in request.names])
        read = ReadOptions(use_threads=False, block_size=len(chunk.data) + 1)
        parse = ParseOptions(explicit_schema=schema, unexpected_field_behavior="ignore")
        with suppress(pa.ArrowInvalid):  # Python's parser copes with mixed types, or says where.
            table = read_json(pa.BufferReader(chunk.data), read, parse)
            if table.num_rows == chunk.data.count(b"\n"):
                columns = {name: whole(table[name]) for name in request.names}
                return Batch(columns, table.num_rows, place)
    return _batch(list(_objects(chunk)), request, place)


def _batch(rows: list[dict[str, Any]], request: ParseRequest, place: Place) -> Batch:
    columns = {name: strings([_cell(row.get(name)) for row in rows]) for name in request.names}
    return Batch(columns, len(rows), place)


def _lines(chunk: Chunk) -> list[tuple[int, bytes]]:
    numbered = enumerate(chunk.data.split(b"\n"), chunk.line)
    return [(number, line) for number, line in numbered if line.strip()]


def _objects(chunk: Chunk) -> Iterator[dict[str, Any]]:
    for number, line in _lines(chunk):
        try:
            row = _DECODER.decode(line.decode())
        except UnicodeError:
            raise DataError(f"line {number:,} is not UTF-8; pass --encoding") from None
        except (ValueError, RecursionError):
            row = None
        if not isinstance(row, dict):
            raise DataError(
                f"line {number:,} is not a JSON object; JSON Lines has one on each line"
            )
        yield row


def _cell(value: object) -> str:
    return "" if value is None else value if isinstance(value, str) else json.dumps(value)
