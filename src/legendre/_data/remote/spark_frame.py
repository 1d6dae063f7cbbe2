"""A Spark DataFrame, by way of Arrow batches and no RDD."""

from __future__ import annotations

import pickle
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial, reduce
from operator import itemgetter
from typing import Any, TypeVar

import numpy as np
import pyarrow as pa
from pyspark import TaskContext
from pyspark.errors import PySparkTypeError
from pyspark.sql import functions, types
from pyspark.sql.pandas.types import to_arrow_type

from legendre._data.buffers import wrap
from legendre._data.columns import Floats
from legendre._data.remote.source import Shard
from legendre._data.source import quoted
from legendre.errors import DataError, SourceTypeError

S = TypeVar("S")
_Pack = Callable[[int, object], pa.Table]

_FAN_IN = 64
_MONTHS = types.YearMonthIntervalType(types.YearMonthIntervalType.MONTH)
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
        kind = self.frame.schema.fields[position].dataType
        if isinstance(kind, types.TimestampType):
            zone = self._setting("session.timeZone")
            if offset := re.fullmatch(r"(?:GMT|UTC?)?([+-])(\d\d?):?(\d\d)?", zone):
                zone = f"{offset[1]}{offset[2]:0>2}:{offset[3] or '00'}"
            return pa.nulls(0, pa.timestamp("us", zone))
        if isinstance(kind, type(_MONTHS)):
            return pa.nulls(0, pa.int32())
        if isinstance(kind, types.AtomicType | types.NullType):
            with suppress(PySparkTypeError):
                return pa.nulls(0, to_arrow_type(kind))
        raise DataError(
            f"column {quoted(self.names[position])} holds {kind.simpleString()}, which a model "
            "cannot use; give each of its numbers a column"
        )

    def reduce(
        self, positions: Sequence[int], summarise: Callable[[Shard], S], merge: Callable[[S, S], S]
    ) -> S | None:
        """The workers merge runs of partitions, and the driver merges the runs."""
        columns = self._numbered().select([f"c{position}" for position in positions])
        large = self._setting("execution.arrow.useLargeVarTypes").lower() == "true"
        pack = partial(_packed, pa.large_binary() if large else pa.binary())
        summaries = columns.mapInArrow(partial(_summarise, summarise, pack), _SUMMARIES)
        runs = summaries.withColumn("run", functions.floor(summaries["number"] / _FAN_IN))
        merged = runs.groupBy("run").applyInArrow(_merger(merge, pack), _SUMMARIES).collect()
        return _in_order(merge, merged) if merged else None

    def extend(
        self, positions: Sequence[int], compute: Callable[[Shard], Floats], names: Sequence[str]
    ) -> Any:
        """Append the results to this frame as columns, since Spark has no index to join them by."""
        taken = {name.casefold() for name in self.names}
        for name in (name for name in names if name.casefold() in taken):
            raise DataError(f"the frame has a column {quoted(name)}, as the result will; rename it")
        for field in self.frame.schema.fields:
            if isinstance(field.dataType, types.CalendarIntervalType):
                raise DataError(
                    f"Spark cannot hand {quoted(field.name)} to Python; drop the column"
                )
        frame, added = self._numbered(), [f"result{place}" for place in range(len(names))]
        fields = (types.StructField(name, types.DoubleType()) for name in added)
        schema = types.StructType([*frame.schema.fields, *fields])
        extended = frame.mapInArrow(partial(_extend, positions, compute, added), schema)
        for column, original in self._intervals().items():
            extended = extended.withColumn(column, extended[column].cast(_MONTHS).cast(original))
        return extended.toDF(*self.names, *names)

    def _numbered(self) -> Any:
        """The frame with plain names, since Spark ignores case and gives a meaning to dots."""
        frame = self.frame.toDF(*(f"c{position}" for position in range(len(self.names))))
        for column in self._intervals():
            frame = frame.withColumn(column, frame[column].cast(_MONTHS).cast("int"))
        return frame

    def _intervals(self) -> dict[str, Any]:
        """The types of the year-month intervals, which reach Arrow as numbers of months."""
        kinds = enumerate(field.dataType for field in self.frame.schema.fields)
        return {f"c{i}": kind for i, kind in kinds if isinstance(kind, type(_MONTHS))}

    def _setting(self, name: str) -> str:
        return str(self.frame.sparkSession.conf.get(f"spark.sql.{name}"))


def _partition() -> int:
    context = TaskContext.get()
    assert context is not None, "this runs in a task"
    return int(context.partitionId())


def _packed(binary: pa.DataType, number: int, summary: object) -> pa.Table:
    return pa.table({"number": [number], "summary": pa.array([pickle.dumps(summary)], binary)})


def _in_order(merge: Callable[[S, S], S], packed: Sequence[Any]) -> S:
    rows = sorted(packed, key=itemgetter("number"))
    summary: S = reduce(merge, (pickle.loads(row["summary"]) for row in rows))
    return summary


def _summarise(
    summarise: Callable[[Shard], Any], pack: _Pack, batches: Iterator[pa.RecordBatch]
) -> Iterator[pa.RecordBatch]:
    summary = summarise(Shard(_partition(), batches))
    for _ in batches:  # After a fault. Spark discards a worker that leaves its input unread.
        pass
    yield from pack(_partition(), summary).to_batches()


def _merger(merge: Callable[[Any, Any], Any], pack: _Pack) -> Callable[[pa.Table], pa.Table]:
    def merge_run(run: pa.Table) -> pa.Table:
        rows = run.to_pylist()
        return pack(rows[0]["run"], _in_order(merge, rows))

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
