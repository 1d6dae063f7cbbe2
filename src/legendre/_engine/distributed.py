"""The fold on a cluster. Each worker folds its own partitions, and no row leaves it."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, ClassVar, Generic, TypeVar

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
    """Of the passes so far, shared by all the streams that are mapped from one."""

    @staticmethod
    def of(selection: RemoteSelection, most_rows: int | None = None) -> DistributedStream[Batch]:
        selection = replace(selection, reader=replace(selection.reader, most_rows=most_rows))
        return DistributedStream(refuse_gathering, selection=selection, function=same)

    def map(self, function: Callable[[T], U]) -> Stream[U]:
        both: Any = partial(_then, self.function, function)
        mapped: Any = replace(self, function=both)
        stream: Stream[U] = mapped
        return stream

    def fold(self, merge: Callable[[T, T], T]) -> T | None:
        selection = self.selection
        summarise = partial(_fold_shard, selection.reader, self.function, merge)
        join = partial(_join, merge)
        outcome: _Outcome[T] | None = selection.cluster.reduce(selection.positions, summarise, join)
        if outcome is None:
            return None
        for doubt in () if self.fingerprints else outcome.doubts or ():
            if isinstance(doubt, DataError):
                raise doubt
            remark(doubt)
        if outcome.fault:
            raise outcome.fault
        self.fingerprints.append(outcome.fingerprint)
        if outcome.fingerprint != self.fingerprints[0]:
            raise DataError(
                "the data changed between two passes over them; if the frame's rows come out "
                "differently each time, as with random numbers, persist it first"
            )
        return outcome.value

    def require_local(self, work: str, remedy: str = "") -> None:
        refuse_gathering(work, remedy)

    def as_columns(self: DistributedStream[Floats], names: Sequence[str]) -> Any:
        """The values, whose last axis runs over the rows, as a lazy frame on the cluster."""
        selection = self.selection
        compute = partial(_columns, selection.reader, self.function, len(names))
        return selection.cluster.extend(selection.positions, compute, names)

    def __reduce__(self) -> tuple[Any, ...]:
        # Work that is sent to the cluster may hold its whole problem, and with that this stream.
        return Stream, (refuse_gathering,)


@dataclass(frozen=True)
class _Outcome(Generic[T]):
    """Of consecutive partitions. Faults travel as values, so the first in order is the one told."""

    value: T | None
    fingerprint: int
    fault: LegendreError | None
    doubts: Sequence[str | DataError] | None
    """What the first rows suggest about the text columns; None if there are no rows."""


def _then(first: Callable[[Batch], T], second: Callable[[T], U], batch: Batch) -> U:
    return second(first(batch))


def _fold_shard(
    reader: ShardReader, function: Callable[[Batch], T], merge: Callable[[T, T], T], shard: Shard
) -> _Outcome[T]:
    textual = frozenset(n for n, reading in reader.readings.items() if reading.type.kind == "text")
    total, doubts = 0, None

    def tasks() -> Iterator[Task[T]]:
        nonlocal total, doubts
        for batch in reader.read(shard):
            total = (total + fingerprint(batch, textual)) % MODULUS
            doubts = list(_doubts(batch, reader.unchecked)) if doubts is None else doubts
            yield partial(function, batch), None

    try:
        value = Stream(tasks, threads=1).fold(merge)  # The cluster runs a task on each core.
    except LegendreError as fault:
        return _Outcome(None, total, fault, doubts)
    return _Outcome(value, total, None, doubts)


def _doubts(batch: Batch, names: Sequence[str]) -> Iterator[str | DataError]:
    for name in names:
        try:
            doubt = typed.check_words(name, batch.columns[name].slice(0, _SAMPLE_ROWS), batch.place)
        except DataError as error:
            yield error
        else:
            yield from filter(None, [doubt])


def _join(merge: Callable[[T, T], T], ours: _Outcome[T], theirs: _Outcome[T]) -> _Outcome[T]:
    fault, value = ours.fault or theirs.fault, theirs.value if ours.value is None else ours.value
    if not fault and ours.value is not None and theirs.value is not None:
        try:
            value = merge(ours.value, theirs.value)
        except LegendreError as error:
            fault = error
    total = (ours.fingerprint + theirs.fingerprint) % MODULUS
    doubts = theirs.doubts if ours.doubts is None else ours.doubts
    return _Outcome(None if fault else value, total, fault, doubts)


def _columns(
    reader: ShardReader, function: Callable[[Batch], Floats], count: int, shard: Shard
) -> Floats:
    parts = (function(batch).reshape(count, batch.rows) for batch in reader.read(shard))
    return np.concatenate([np.empty((count, 0)), *parts], axis=1)
