"""What Dask and Spark must offer, and the source that is made of either."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NoReturn, Protocol, TypeVar

import pyarrow as pa

from legendre._data import typed
from legendre._data.columns import Floats
from legendre._data.source import Batch, ColumnType, Reading, Selection, Want, locate
from legendre.errors import DataError, ModelError

S = TypeVar("S")


@dataclass(frozen=True)
class Shard:
    """Rows of one of the cluster's partitions, on the worker that has them."""

    number: int
    batches: Iterable[pa.RecordBatch]
    start: int = 0
    """How many of the partition's rows come before these."""


class Cluster(Protocol):
    """A distributed frame. Its columns are given by position."""

    @property
    def names(self) -> tuple[str, ...]: ...

    def specimens(self, positions: Sequence[int]) -> list[pa.Array]:
        """Each column without its rows. Levels that it declares are an ordered dictionary."""

    def reduce(
        self, positions: Sequence[int], summarise: Callable[[Shard], S], merge: Callable[[S, S], S]
    ) -> S | None:
        """Summarise every partition, and merge neighbours in a tree of fixed shape."""

    def extend(
        self, positions: Sequence[int], compute: Callable[[Shard], Floats], names: Sequence[str]
    ) -> Any:
        """A lazy result with a row for each row. `compute` gives a vector for each of `names`."""


@dataclass(frozen=True)
class Remote:
    cluster: Cluster

    @property
    def names(self) -> tuple[str, ...]:
        return self.cluster.names

    def select(self, wanted: Mapping[str, Want], *, replay: bool = False) -> Selection:
        positions = list(locate(self.names, wanted).values())
        readings, unchecked = {}, []
        for name, specimen in zip(wanted, self.cluster.specimens(positions), strict=True):
            levels = typed.declared_levels(specimen.type, [specimen])
            readings[name] = typed.settle(name, specimen, wanted[name], levels)
            if wanted[name] == "any" and typed.is_string(specimen.type):
                unchecked.append(name)
        return RemoteSelection(self.cluster, positions, ShardReader(readings, unchecked))

    def deliver(self, table: pa.Table) -> Any:
        return table


@dataclass(frozen=True)
class ShardReader:
    """The part of a selection that travels to the workers."""

    readings: Mapping[str, Reading]
    unchecked: Sequence[str]
    """The text columns that may yet turn out to hold numbers, as the driver saw none of them."""
    most_rows: int | None = None

    def read(self, shard: Shard) -> Iterator[Batch]:
        for partition in typed.partitions_of(self.readings, shard.batches, None, shard.start):
            try:
                batch = partition.load()
            except DataError as error:
                raise DataError(f"partition {shard.number:,}: {error}") from None
            placed = replace(batch, place=partial(_place, shard.number, batch.place))
            yield from placed.slices(self.most_rows)


def _place(number: int, within: Callable[[int], str], row: int) -> str:
    return f"{within(row)} of partition {number:,}"


@dataclass(frozen=True)
class RemoteSelection:
    cluster: Cluster
    positions: Sequence[int]
    reader: ShardReader
    replayable: bool = True

    @property
    def types(self) -> Mapping[str, ColumnType]:
        return {name: reading.type for name, reading in self.reader.readings.items()}

    def partitions(self) -> NoReturn:
        refuse_gathering()


def refuse_gathering(work: str = "this", remedy: str = "") -> NoReturn:
    collect = "collect the frame, or a sample of it"
    raise ModelError(
        f"{work} cannot be distributed, as it would bring rows from the cluster to this process; "
        + (f"{remedy}, or {collect}" if remedy else collect)
    )
