"""Many files as one table. Only the few that are being read are open, however many there are."""

from __future__ import annotations

import logging
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import pyarrow as pa

from legendre._data.buffers import has_values, strings, whole, wrap
from legendre._data.columns import labels
from legendre._data.file import File
from legendre._data.formats import open_stored
from legendre._data.paths import Found, find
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
from legendre._data.text import cells
from legendre._data.text.context import Column, Context, UnsettledError
from legendre._data.unify_schemas import EarlierColumn, mapped, open_ended, type_checker
from legendre._messages import counted, listing, remark
from legendre._threads import map_ahead
from legendre.errors import DataError, LegendreError

T = TypeVar("T")
U = TypeVar("U")

_MOST_OPENING = 8
_MOST_LABELS = 1000
_TINY = 256  # Bytes, with room for the name in a gzip header.

_at_work: ContextVar[_Member | None] = ContextVar("file", default=None)


@dataclass(frozen=True)
class _Member:
    file: File
    keys: Mapping[str, str | None]
    stored: Stored
    said: dict[str, object] = field(repr=False)
    """The topics that any of the files has remarked on."""

    @contextmanager
    def named(self) -> Iterator[None]:
        """Put the file's name in what its reader raises or remarks."""
        token = _at_work.set(self)
        try:
            yield
        except LegendreError as error:
            error.args = (self.in_name(str(error)),)
            raise
        finally:
            _at_work.reset(token)

    def in_name(self, message: str) -> str:
        return message if self.stored.name in message else f"{self.stored.name}: {message}"

    def open(self) -> Source:
        text = [name for name in self.file._text_columns if name not in self.keys]
        with self.named():
            return open_stored(self.stored, replace(self.file, text=text))

    def select(self, wanted: Mapping[str, Want]) -> Selection:
        source = self.open()
        with self.named():
            return source.select(wanted)

    def partitions(self, parts: Iterator[Partition], share: float) -> Iterator[Partition]:
        """The file's own `parts`, as parts of a table of which it is this `share`."""

        def load(part: Partition) -> Batch:
            with self.named():
                batch = part.load()
            return replace(batch, place=lambda row: f"{batch.place(row)} of {self.stored.name}")

        while True:
            with self.named():
                part = next(parts, None)
            if part is None:
                return
            yield Partition(partial(load, part), part.share and part.share * share)


def _once_for_all_files(record: logging.LogRecord) -> bool:
    """A thousand files that are written alike should not make a thousand remarks."""
    member = _at_work.get()
    if member is None:
        return True
    message = member.in_name(record.getMessage())
    record.msg, record.args = "%s", (message,)
    topic = re.sub(r"\d[\d,.]*", "", message.replace(member.stored.name, ""))
    return member.said.setdefault(topic, record) is record


logging.getLogger("legendre").addFilter(_once_for_all_files)


class Files:
    """The rows of some files, one file after another. Columns are matched by name."""

    def __init__(self, files: Sequence[File]) -> None:
        self._members = _with_content(find(files))
        headers: dict[tuple[str, ...], tuple[str, ...]] = {}
        self._headers = [
            headers.setdefault(names, names)
            for names in _ahead(lambda member: member.open().names, self._members)
        ]
        self._stored = dict.fromkeys(name for names in headers for name in names)
        keys = dict.fromkeys(name for member in self._members for name in member.keys)
        self.names = tuple(self._stored | keys)

    def select(self, wanted: Mapping[str, Want], *, replay: bool = False) -> Selection:
        locate(self.names, wanted)
        # Some writers keep a key in the files as well as in their folders' names.
        stored = {name: want for name, want in wanted.items() if self._is_stored(name)}
        keys = {name: self._key(name, want) for name, want in wanted.items() if name not in stored}
        precedents, arrow_types = self._settle(stored)
        again = {name: precedent.want for name, precedent in precedents.items()}
        total = sum(member.stored.size for member in self._members)

        types = {n: keys[n][0] if n in keys else open_ended(precedents[n].type) for n in wanted}

        def prepare(index: int) -> tuple[Selection, Iterator[Partition]]:
            member = self._members[index]
            selection = member.select(again)
            conform = type_checker(precedents, selection.types)

            def complete(batch: Batch) -> Batch:
                columns = dict(conform(batch).columns)
                for name in (name for name, want in stored.items() if want == "verbatim"):
                    columns[name] = _as_first(name, columns[name], arrow_types.get(name))
                for name, (_, values) in keys.items():
                    columns[name] = values.slice(index, 1).take(wrap(np.zeros(batch.rows, np.int8)))
                return replace(batch, columns={name: columns[name] for name in wanted})

            share = member.stored.size / total
            return selection, member.partitions(mapped(selection, complete), share)

        def partitions() -> Iterator[Partition]:
            # What a model asks for comes back as it is, and each file is checked against that.
            spellings: dict[str, Spelling | None]
            spellings = {n: None for n, want in again.items() if not isinstance(want, ColumnType)}
            prepared = _ahead(prepare, range(len(self._members)))
            for member, (selection, parts) in zip(self._members, prepared, strict=True):
                with member.named():
                    for name, so_far in spellings.items():
                        its = selection.types[name].spelling
                        spellings[name] = merged(f"column {quoted(name)}", so_far, its)
                yield from parts
            types.update({n: replace(types[n], spelling=s) for n, s in spellings.items()})

        return Replayable(types, partitions)

    def deliver(self, table: pa.Table) -> Any:
        return table

    def _is_stored(self, name: str) -> bool:
        """Whether the column is in the files, if it is not in the folders' names."""
        pairs = zip(self._members, self._headers, strict=True)
        lacking = [member for member, names in pairs if name not in names]
        if not lacking or all(name in member.keys for member in self._members):
            return not lacking
        lacking = [member for member in lacking if name not in member.keys] or lacking
        raise DataError(
            f"there is no column {quoted(name)} in {listing((m.stored.name for m in lacking), 3)}, "
            "though other files have it; add it, or leave out such files"
        )

    def _settle(
        self, wanted: Mapping[str, Want]
    ) -> tuple[dict[str, EarlierColumn], dict[str, Any]]:
        """Each column by the first file that shows what it is, and its Arrow type there."""
        precedents: dict[str, EarlierColumn] = {}
        blank: dict[str, EarlierColumn] = {}
        arrow_types: dict[str, Any] = {}
        doubts: dict[str, UnsettledError] = {}

        def consult(member: _Member, names: Sequence[str]) -> None:
            try:
                selection = member.select({name: wanted[name] for name in names})
            except UnsettledError as doubt:  # A later file may show which part is the day.
                for name in names:
                    consult(member, [name]) if len(names) > 1 else doubts.setdefault(name, doubt)
                return
            for name in names:
                blank.setdefault(name, EarlierColumn(wanted[name], selection.types[name]))
            for part in member.partitions(selection.partitions(), 1.0):
                for name, array in part.load().columns.items():
                    if name not in precedents and has_values(array):
                        column = selection.types[name]
                        textual = column.kind == "text" and wanted[name] != "verbatim"
                        seen = _occurring(array)[:_MOST_LABELS] if textual else ()
                        precedents[name] = EarlierColumn(wanted[name], column, seen)
                        arrow_types[name] = array.type
                if precedents.keys() >= set(names):
                    return

        for member in self._members:
            if pending := [name for name in wanted if name not in precedents]:
                consult(member, pending)
        for name in doubts.keys() - precedents.keys():
            raise doubts[name]
        return {name: precedents.get(name) or blank[name] for name in wanted}, arrow_types

    def _key(self, name: str, want: Want) -> tuple[ColumnType, pa.Array]:
        """The type of a column that is in the folders' names, and its value for each file."""
        texts = [member.keys[name] for member in self._members]
        column = Column(name, Context(self._members[0].file, native=True))
        raw = strings([text or "" for text in texts]).cast(pa.binary())

        def place(index: int) -> str:
            return f"the path {self._members[index].stored.name}"

        reading = cells.settle(column, raw, place, want)
        settled = want if isinstance(want, ColumnType) else reading.type
        # Such names have their own mark for a missing value, so NA is a level.
        return settled, strings(texts) if settled.kind == "text" else reading.convert(raw, place)


def _with_content(found: Iterable[Found]) -> list[_Member]:
    said: dict[str, object] = {}
    members = [_Member(one.file, one.keys, Stored.at(one.file.path), said) for one in found]
    filled, empty = [], []
    for member in members:
        with member.named():
            if _is_empty(member.stored):
                empty.append(member.stored.name)
            else:
                filled.append(member)
    if not filled:
        raise DataError(f"there are no data in {listing(empty, 3) or 'an empty list of files'}")
    if empty:
        remark(f"left out {counted(len(empty), 'empty file')}: {listing(empty, 3)}")
    firsts: dict[Path, _Member] = {}
    for member in filled:
        if (first := firsts.setdefault(Path(member.stored.path).resolve(), member)) is not member:
            names = f"{first.stored.name} and {member.stored.name}"
            remark(f"{names} are the same file, so its rows count more than once")
            break
    return filled


def _is_empty(stored: Stored) -> bool:
    """Compression makes a few bytes of none."""
    return stored.size < _TINY and not any(block.strip() for block in stored.blocks(4096))


def _occurring(array: pa.Array) -> list[str]:
    """The labels that some row has. A dictionary also lists the marks that were read as missing."""
    codes, distinct = labels(array)
    return [distinct[code] for code in np.unique(codes[codes >= 0])]


def _as_first(name: str, array: pa.Array, dtype: pa.DataType | None) -> pa.Array:
    """A column that is copied to an output, which can have only one type."""
    try:
        return array if dtype in (None, array.type) else whole(array.cast(dtype))
    except pa.ArrowException:
        raise DataError(
            f"column {quoted(name)} holds {array.type}, but {dtype} in the earlier files"
        ) from None


def _ahead(function: Callable[[T], U], items: Iterable[T]) -> Iterator[U]:
    """`map`, a few items ahead: opening a small file takes longer than parsing it."""
    return map_ahead(function, items, min(pa.cpu_count(), _MOST_OPENING))
