"""A Spark DataFrame, by way of Arrow batches and no RDD."""

from __future__ import annotations

import pickle
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial, reduce
from operator import itemgetter
from typing import Any, TypeVar

import numpy as np
import pyarrow as pa
from pyspark import TaskContext
from pyspark.sql import functions, types
from pyspark.sql.pandas.types import to_arrow_type

from legendre._data.buffers import wrap
from legendre._data.columns import Floats
from legendre._data.remote.source import Shard
from legendre._data.source import quoted
from legendre.errors import DataError, SourceTypeError

S = TypeVar("S")

_FAN_IN = 64
_SUMMARIES = "number long, summary binary"


@dataclass(frozen=True)
class SparkFrame:
    frame: Any

    def __post_init__(self) -> None:
        if self.frame.isStreaming:
            raise SourceTypeError(
                "a streaming frame has no end; give its batches to an Accumulator with foreachBatch"
            )

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(self.frame.columns)

    def empty_column(self, position: int) -> pa.Array:
        field = self.frame.schema.fields[position]
        if isinstance(field.dataType, types.UserDefinedType):
            raise DataError(
                f"column {quoted(field.name)} holds {field.dataType.simpleString()}, which a model "
                "cannot use; give each of its numbers a column"
            )
        return pa.nulls(0, to_arrow_type(field.dataType))

    def reduce(
        self, positions: Sequence[int], summarise: Callable[[Shard], S], merge: Callable[[S, S], S]
    ) -> S | None:
        """The workers merge runs of partitions, and the driver merges the runs."""
        columns = self._numbered().select([f"c{position}" for position in positions])
        summaries = columns.mapInArrow(partial(_summarise, summarise), _SUMMARIES)
        runs = summaries.withColumn("run", functions.floor(summaries["number"] / _FAN_IN))
        merged = runs.groupBy("run").applyInArrow(_merger(merge), _SUMMARIES).collect()
        return _in_order(merge, merged) if merged else None

    def extend(
        self, positions: Sequence[int], compute: Callable[[Shard], Floats], names: Sequence[str]
    ) -> Any:
        """Append the results to this frame as columns, since Spark has no index to join them by."""
        taken = {name.casefold() for name in self.names}
        for name in (name for name in names if name.casefold() in taken):
            raise DataError(f"the frame has a column {quoted(name)}, as the result will; rename it")
        frame, added = self._numbered(), [f"result{place}" for place in range(len(names))]
        fields = (types.StructField(name, types.DoubleType()) for name in added)
        schema = types.StructType([*frame.schema.fields, *fields])
        extended = frame.mapInArrow(partial(_extend, positions, compute, added), schema)
        return extended.toDF(*self.names, *names)

    def _numbered(self) -> Any:
        """The frame with plain names, since Spark ignores case and gives a meaning to dots."""
        return self.frame.toDF(*(f"c{position}" for position in range(len(self.names))))


def _partition() -> int:
    context = TaskContext.get()
    assert context is not None, "this runs in a task"
    return int(context.partitionId())


def _packed(number: int, summary: object) -> pa.Table:
    return pa.table({"number": [number], "summary": [pickle.dumps(summary)]})


def _in_order(merge: Callable[[S, S], S], packed: Sequence[Any]) -> S:
    rows = sorted(packed, key=itemgetter("number"))
    summary: S = reduce(merge, (pickle.loads(row["summary"]) for row in rows))
    return summary


def _summarise(
    summarise: Callable[[Shard], Any], batches: Iterator[pa.RecordBatch]
) -> Iterator[pa.RecordBatch]:
    summary = summarise(Shard(_partition(), batches))
    for _ in batches:  # After a fault. Spark discards a worker that leaves its input unread.
        pass
    yield from _packed(_partition(), summary).to_batches()


def _merger(merge: Callable[[Any, Any], Any]) -> Callable[[pa.Table], pa.Table]:
    def merge_run(run: pa.Table) -> pa.Table:
        rows = run.to_pylist()
        return _packed(rows[0]["run"], _in_order(merge, rows))

    return merge_run


def _extend(
    positions: Sequence[int],
    compute: Callable[[Shard], Floats],
    names: Sequence[str],
    batches: Iterator[pa.RecordBatch],
) -> Iterator[pa.RecordBatch]:
    start = 0
    for batch in batches:
        values = compute(Shard(_partition(), [batch.select(positions)], start))
        start += batch.num_rows
        columns = [*batch.columns, *(wrap(column, np.isnan(column)) for column in values)]
        yield pa.record_batch(columns, names=[*batch.schema.names, *names])
