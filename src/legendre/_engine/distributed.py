"""The fold on a cluster. Each worker folds its own partitions, and no row leaves it."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, ClassVar, Generic, TypeVar, cast

import numpy as np

from legendre._data import typed
from legendre._data.columns import Floats
from legendre._data.remote.source import RemoteSelection, Shard, ShardReader, refuse_gathering
from legendre._data.source import Batch
from legendre._engine.fingerprint import MODULUS, fingerprint
from legendre._engine.stream import Stream, Task, same
from legendre._messages import remark
from legendre.errors import DataError, LegendreError

T = TypeVar("T")
U = TypeVar("U")

_SAMPLE_ROWS = 1000


@dataclass(frozen=True, kw_only=True)
class DistributedStream(Stream[T]):
    """A stream that can be mapped and folded, but never iterated."""

    local: ClassVar[bool] = False

    selection: RemoteSelection
    function: Callable[[Batch], T]
    fingerprints: list[int] = field(default_factory=list)
    """Each pass so far has left one here. Streams that are mapped from one share the list."""

    @staticmethod
    def of(selection: RemoteSelection, most_rows: int | None = None) -> DistributedStream[Batch]:
        selection = replace(selection, reader=replace(selection.reader, most_rows=most_rows))
        return DistributedStream(refuse_gathering, selection=selection, function=same)

    def map(self, function: Callable[[T], U]) -> Stream[U]:
        composed: Any = partial(_compose, self.function, function)
        return cast(Stream[U], replace(self, function=composed))

    def fold(self, merge: Callable[[T, T], T]) -> T | None:
        selection = self.selection
        summarise = partial(_fold_shard, selection.reader, self.function, merge)
        join = partial(_join, merge)
        result: _Partial[T] | None = selection.cluster.reduce(selection.positions, summarise, join)
        if result is None:
            return None
        for note in () if self.fingerprints else result.notes or ():
            if isinstance(note, DataError):
                raise note
            remark(note)
        if result.error:
            raise result.error
        self.fingerprints.append(result.fingerprint)
        if result.fingerprint != self.fingerprints[0]:
            raise DataError(
                "the data changed between two passes over them; if the frame's rows come out "
                "differently each time, as with random numbers, persist it first"
            )
        return result.value

    def require_local(self, work: str, remedy: str = "") -> None:
        refuse_gathering(work, remedy)

    def as_columns(self: DistributedStream[Floats], names: Sequence[str]) -> Any:
        """Return the values, whose last axis runs over the rows, as a lazy frame on the cluster."""
        selection = self.selection
        compute = partial(_columns, selection.reader, self.function, len(names))
        return selection.cluster.extend(selection.positions, compute, names)

    def __reduce__(self) -> tuple[Any, ...]:
        # Work that is sent to the cluster may hold its whole problem, and with that this stream.
        return Stream, (refuse_gathering,)


@dataclass(frozen=True)
class _Partial(Generic[T]):
    """The fold of consecutive partitions. Errors travel as values, so the first in order wins."""

    value: T | None
    fingerprint: int
    error: LegendreError | None
    notes: Sequence[str | DataError] | None
    """These are notes and errors about text in the first rows, or None if there are no rows."""


def _compose(first: Callable[[Batch], T], second: Callable[[T], U], batch: Batch) -> U:
    return second(first(batch))


def _fold_shard(
    reader: ShardReader, function: Callable[[Batch], T], merge: Callable[[T, T], T], shard: Shard
) -> _Partial[T]:
    textual = frozenset(n for n, reading in reader.readings.items() if reading.type.kind == "text")
    total, notes = 0, None

    def tasks() -> Iterator[Task[T]]:
        nonlocal total, notes
        for batch in reader.read(shard):
            total = (total + fingerprint(batch, textual)) % MODULUS
            notes = list(_check_text(batch, reader.unchecked)) if notes is None else notes
            yield partial(function, batch), None

    try:
        value = Stream(tasks, threads=1).fold(merge)  # The cluster runs a task on each core.
    except LegendreError as error:
        return _Partial(None, total, error, notes)
    return _Partial(value, total, None, notes)


def _check_text(batch: Batch, names: Sequence[str]) -> Iterator[str | DataError]:
    for name in names:
        sample = batch.columns[name].slice(0, _SAMPLE_ROWS)
        try:
            yield from filter(None, [typed.check_words(name, sample, batch.place)])
        except DataError as error:
            yield error


def _join(merge: Callable[[T, T], T], left: _Partial[T], right: _Partial[T]) -> _Partial[T]:
    error, value = left.error or right.error, right.value if left.value is None else left.value
    if not error and left.value is not None and right.value is not None:
        try:
            value = merge(left.value, right.value)
        except LegendreError as raised:
            error = raised
    total = (left.fingerprint + right.fingerprint) % MODULUS
    notes = right.notes if left.notes is None else left.notes
    return _Partial(None if error else value, total, error, notes)


def _columns(
    reader: ShardReader, function: Callable[[Batch], Floats], count: int, shard: Shard
) -> Floats:
    parts = (function(batch).reshape(count, batch.rows) for batch in reader.read(shard))
    return np.concatenate([np.empty((count, 0)), *parts], axis=1)
