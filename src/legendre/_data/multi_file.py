"""Many files as one table. Only the few that are being read are open, however many there are."""

from __future__ import annotations

import logging
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from legendre._data.buffers import has_values, strings, whole, wrap
from legendre._data.columns import labels
from legendre._data.file import File, text_columns
from legendre._data.formats import open_file
from legendre._data.paths import PartitionedFile, discover_files, require_plain_folders
from legendre._data.source import (
    Batch,
    ColumnType,
    Partition,
    Replayable,
    Selection,
    Source,
    Want,
    locate,
    quoted,
)
from legendre._data.spelling import Spelling, merged
from legendre._data.storage import Stored
from legendre._data.text.context import AmbiguityError, ReadContext, TextColumn
from legendre._data.text.type_inference import infer_converter
from legendre._data.unify_schemas import EarlierColumn, map_batches, open_ended, type_checker
from legendre._messages import counted, listing, remark
from legendre._threads import map_ahead, processors
from legendre.errors import DataError, LegendreError

_MOST_OPENING = 8
_MOST_LABELS = 1000
_TINY = 256  # Bytes, with room for the name in a gzip header.

_current_fragment: ContextVar[_Fragment | None] = ContextVar("file", default=None)


@dataclass(frozen=True)
class _Fragment(PartitionedFile):
    """One file of the table, with the values that its folders give the partition columns."""

    stored: Stored
    noted: dict[str, object] = field(repr=False)
    """The topics that any of the files has remarked on."""

    @contextmanager
    def error_context(self) -> Iterator[None]:
        """Put the file's name in what its reader raises or remarks."""
        token = _current_fragment.set(self)
        try:
            yield
        except LegendreError as error:
            error.args = (self.with_name(str(error)),)
            raise
        finally:
            _current_fragment.reset(token)

    def with_name(self, message: str) -> str:
        return message if self.stored.name in message else f"{self.stored.name}: {message}"

    def open(self) -> Source:
        text = [name for name in text_columns(self.file) if name not in self.keys]
        with self.error_context():
            return open_file(replace(self.file, text=text), self.stored)

    def select(self, wanted: Mapping[str, Want]) -> Selection:
        source = self.open()
        with self.error_context():
            return source.select(wanted)

    def partitions(self, parts: Iterator[Partition], share: float) -> Iterator[Partition]:
        """Rescale the file's `parts` to its `share` of the table, and name it in their places."""

        def load(part: Partition) -> Batch:
            with self.error_context():
                batch = part.load()
            return replace(batch, place=lambda row: f"{batch.place(row)} of {self.stored.name}")

        while True:
            with self.error_context():
                part = next(parts, None)
            if part is None:
                return
            yield Partition(partial(load, part), part.share and part.share * share)


def _once_for_all_files(record: logging.LogRecord) -> bool:
    """Filter the log, so that a thousand similar files do not repeat a note a thousand times."""
    fragment = _current_fragment.get()
    if fragment is None:
        return True
    message = fragment.with_name(record.getMessage())
    record.msg, record.args = "%s", (message,)
    topic = re.sub(r"\d[\d,.]*", "", message.replace(fragment.stored.name, ""))
    return fragment.noted.setdefault(topic, record) is record


logging.getLogger("legendre").addFilter(_once_for_all_files)


class MultiFileSource(Source):
    """The rows of some files, one file after another. Columns are matched by name."""

    def __init__(self, files: Sequence[File]) -> None:
        found_files = list(discover_files(files))
        require_plain_folders(one.file.path for one in found_files)
        self._fragments = _nonempty_fragments(found_files)
        headers: dict[tuple[str, ...], tuple[str, ...]] = {}
        # Files are opened ahead in threads, since opening a small one takes longer than parsing it.
        self._ahead = min(processors(), _MOST_OPENING)
        found = map_ahead(lambda fragment: fragment.open().names, self._fragments, self._ahead)
        self._headers = [headers.setdefault(names, names) for names in found]
        stored = dict.fromkeys(name for names in headers for name in names)
        keys = dict.fromkeys(name for fragment in self._fragments for name in fragment.keys)
        self.names = tuple(stored | keys)

    def select(self, wanted: Mapping[str, Want], *, replay: bool = False) -> Replayable:
        locate(self.names, wanted)
        # Some writers keep a key in the files as well as in their folders' names.
        stored = {name: want for name, want in wanted.items() if self._is_stored(name)}
        keys = {n: self._partition_column(n, want) for n, want in wanted.items() if n not in stored}
        earlier, arrow_types = self._infer_types(stored)
        again = {name: column.want for name, column in earlier.items()}
        total = sum(fragment.stored.size for fragment in self._fragments)

        types = {n: keys[n][0] if n in keys else open_ended(earlier[n].type) for n in wanted}

        def prepare(index: int) -> tuple[Selection, Iterator[Partition]]:
            fragment = self._fragments[index]
            selection = fragment.select(again)
            conform = type_checker(earlier, selection.types)

            def complete(batch: Batch) -> Batch:
                columns = dict(conform(batch).columns)
                for name in (name for name, want in stored.items() if want == "verbatim"):
                    columns[name] = _cast_to_first(name, columns[name], arrow_types.get(name))
                for name, (_, values) in keys.items():
                    columns[name] = values.slice(index, 1).take(wrap(np.zeros(batch.rows, np.int8)))
                return replace(batch, columns={name: columns[name] for name in wanted})

            share = fragment.stored.size / total
            return selection, fragment.partitions(map_batches(selection, complete), share)

        def partitions() -> Iterator[Partition]:
            # What a model asks for comes back as it is, and each file is checked against that.
            spellings: dict[str, Spelling | None]
            spellings = {n: None for n, want in again.items() if not isinstance(want, ColumnType)}
            prepared = map_ahead(prepare, range(len(self._fragments)), self._ahead)
            for fragment, (selection, parts) in zip(self._fragments, prepared, strict=True):
                with fragment.error_context():
                    for name, so_far in spellings.items():
                        its = selection.types[name].spelling
                        spellings[name] = merged(f"column {quoted(name)}", so_far, its)
                yield from parts
            types.update({n: replace(types[n], spelling=s) for n, s in spellings.items()})

        return Replayable(types, partitions)

    def _is_stored(self, name: str) -> bool:
        """Whether the column is in the files, if it is not in the folders' names."""
        pairs = zip(self._fragments, self._headers, strict=True)
        lacking = [fragment for fragment, names in pairs if name not in names]
        if not lacking or all(name in fragment.keys for fragment in self._fragments):
            return not lacking
        lacking = [fragment for fragment in lacking if name not in fragment.keys] or lacking
        raise DataError(
            f"there is no column {quoted(name)} in {listing((m.stored.name for m in lacking), 3)}, "
            "though other files have it; add it, or leave out such files"
        )

    def _infer_types(
        self, wanted: Mapping[str, Want]
    ) -> tuple[dict[str, EarlierColumn], dict[str, Any]]:
        """Infer each column's type and Arrow type from the first file that has values in it."""
        earlier: dict[str, EarlierColumn] = {}
        blank: dict[str, EarlierColumn] = {}
        arrow_types: dict[str, Any] = {}
        ambiguities: dict[str, AmbiguityError] = {}

        def inspect(fragment: _Fragment, names: Sequence[str]) -> None:
            try:
                selection = fragment.select({name: wanted[name] for name in names})
            except AmbiguityError as doubt:  # A later file may show which part is the day.
                if len(names) == 1:
                    ambiguities.setdefault(names[0], doubt)
                    return
                for name in names:
                    inspect(fragment, [name])
                return
            for name in names:
                blank.setdefault(name, EarlierColumn(wanted[name], selection.types[name]))
            for part in fragment.partitions(selection.partitions(), 1.0):
                for name, array in part.load().columns.items():
                    if name not in earlier and has_values(array):
                        column = selection.types[name]
                        textual = column.kind == "text" and wanted[name] != "verbatim"
                        seen = _occurring(array)[:_MOST_LABELS] if textual else ()
                        earlier[name] = EarlierColumn(wanted[name], column, seen)
                        arrow_types[name] = array.type
                if earlier.keys() >= set(names):
                    return

        for fragment in self._fragments:
            if pending := [name for name in wanted if name not in earlier]:
                inspect(fragment, pending)
        for name in ambiguities.keys() - earlier.keys():
            raise ambiguities[name]
        return {name: earlier.get(name) or blank[name] for name in wanted}, arrow_types

    def _partition_column(self, name: str, want: Want) -> tuple[ColumnType, pa.Array]:
        """The type of a column that is in the folders' names, and its value for each file."""
        texts = [fragment.keys[name] for fragment in self._fragments]
        column = TextColumn(name, ReadContext(self._fragments[0].file, native=True), want)
        raw = strings([text or "" for text in texts]).cast(pa.binary())

        def place(index: int) -> str:
            return f"the path {self._fragments[index].stored.name}"

        converter = infer_converter(column, raw, place)
        inferred = want if isinstance(want, ColumnType) else converter.type
        # Such names have their own mark for a missing value, so NA is a level.
        values = strings(texts) if inferred.kind == "text" else converter.convert(raw, place)
        return inferred, values


def _nonempty_fragments(found: Iterable[PartitionedFile]) -> list[_Fragment]:
    noted: dict[str, object] = {}
    fragments = [_Fragment(one.file, one.keys, Stored.at(one.file.path), noted) for one in found]
    filled, empty = [], []
    for fragment in fragments:
        with fragment.error_context():
            if _is_empty(fragment.stored):
                empty.append(fragment.stored.name)
            else:
                filled.append(fragment)
    if not filled:
        raise DataError(f"there are no data in {listing(empty, 3) or 'an empty list of files'}")
    if empty:
        remark(f"left out {counted(len(empty), 'empty file')}: {listing(empty, 3)}")
    firsts: dict[Path, _Fragment] = {}
    for fragment in filled:
        first = firsts.setdefault(Path(fragment.stored.path).resolve(), fragment)
        if first is not fragment:
            names = f"{first.stored.name} and {fragment.stored.name}"
            remark(f"{names} are the same file, so its rows count more than once")
            break
    return filled


def _is_empty(stored: Stored) -> bool:
    """Whether a file is blank, even if compression has given it a few bytes."""
    return stored.size < _TINY and not any(block.strip() for block in stored.blocks(4096))


def _occurring(array: pa.Array) -> list[str]:
    """The labels that some row has. A dictionary also lists the marks that were read as missing."""
    codes, distinct = labels(array)
    return [distinct[code] for code in np.unique(codes[codes >= 0])]


def _cast_to_first(name: str, array: pa.Array, dtype: pa.DataType | None) -> pa.Array:
    """Cast a column that is copied to an output to the type that it has in the first file."""
    try:
        return array if dtype in (None, array.type) else whole(array.cast(dtype))
    except pa.ArrowException:
        raise DataError(
            f"column {quoted(name)} holds {array.type}, but {dtype} in the earlier files"
        ) from None
