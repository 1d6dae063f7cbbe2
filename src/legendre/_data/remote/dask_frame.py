"""A Dask DataFrame, on whichever scheduler is the current one."""

from __future__ import annotations

import uuid
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import reduce
from typing import Any, TypeVar

import cloudpickle
import dask
import numpy as np
import pandas as pd
import pyarrow as pa
from dask.dataframe.utils import has_known_categories, make_meta

from legendre._data.buffers import whole
from legendre._data.columns import Floats
from legendre._data.remote.source import Shard
from legendre._data.source import quoted
from legendre._data.to_arrow import to_arrow
from legendre.errors import DataError

S = TypeVar("S")

_FAN_IN = 8


@dataclass(frozen=True)
class DaskFrame:
    frame: Any

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(map(str, self.frame.columns))

    def reduce(
        self, positions: Sequence[int], summarise: Callable[[Shard], S], merge: Callable[[S, S], S]
    ) -> S | None:
        summariser, merger, labels = _shared(summarise), _shared(merge), self._labels(positions)
        level = [
            dask.delayed(_summarise)(summariser, labels, number, part)
            for number, part in enumerate(self._columns(positions).to_delayed())
        ]
        while len(level) > 1:
            runs = (level[start : start + _FAN_IN] for start in range(0, len(level), _FAN_IN))
            level = [dask.delayed(_merge)(merger, *run) for run in runs]
        return level[0].compute() if level else None

    def extend(
        self, positions: Sequence[int], compute: Callable[[Shard], Floats], names: Sequence[str]
    ) -> Any:
        """Return a frame of the results alone, with the index and the partitions of this one."""
        columns = self._columns(positions)
        meta = pd.DataFrame(np.empty((0, len(names))), make_meta(columns).index, list(names))
        work = cloudpickle.dumps(compute), self._labels(positions), list(names)
        return columns.map_partitions(_results, *work, meta=meta)

    def _columns(self, positions: Sequence[int]) -> Any:
        """Select columns by label, which lets Dask leave the others unread."""
        # In any order but the frame's own, Dask's optimiser fails after categorize().
        return self.frame[self._labels(sorted(positions))]

    def _labels(self, positions: Sequence[int]) -> list[Any]:
        return [self.frame.columns[position] for position in positions]

    def empty_column(self, position: int) -> pa.Array:
        name, empty = self.names[position], make_meta(self.frame).iloc[:, position]
        if isinstance(empty.dtype, pd.CategoricalDtype) and not has_known_categories(empty):
            return pa.nulls(0, pa.dictionary(pa.int32(), pa.string()))
        if not pd.api.types.is_object_dtype(empty.dtype):
            return whole(to_arrow(name, empty))
        # Python objects may be anything, so a worker looks at the first that there are.
        types = (dask.delayed(_type)(part) for part in self._columns([position]).to_delayed())
        found = (dtype for dtype in (task.compute() for task in types) if dtype != pa.null())
        return pa.nulls(0, next(found, pa.null()))


def _shared(function: Callable[..., Any]) -> Any:
    """Serialise a function once for all tasks, since it may hold millions of absorbed effects."""
    return dask.delayed(cloudpickle.dumps(function), name=f"legendre-{uuid.uuid4().hex}")


def _shard(labels: list[Any], number: int, part: pd.DataFrame) -> Shard:
    """Convert a partition to Arrow. Dask never checks that it has the frame's columns."""
    for label in (label for label in labels if label not in part.columns):
        raise DataError(f"there is no column {quoted(str(label))} in partition {number:,}")
    columns = [to_arrow(str(label), part[label]) for label in labels]
    counted = pa.table([*columns, pa.nulls(len(part))], names=[*map(str, labels), ""])
    return Shard(number, counted.select(range(len(columns))).to_batches())


def _type(part: pd.DataFrame) -> pa.DataType:
    return to_arrow(str(part.columns[0]), part.iloc[:, 0]).type


def _summarise(summarise: bytes, labels: list[Any], number: int, part: pd.DataFrame) -> Any:
    return cloudpickle.loads(summarise)(_shard(labels, number, part))


def _merge(merge: bytes, *summaries: Any) -> Any:
    return reduce(cloudpickle.loads(merge), summaries)


def _results(
    part: pd.DataFrame,
    compute: bytes,
    labels: list[Any],
    names: list[str],
    partition_info: Any = None,
) -> pd.DataFrame:
    number = (partition_info or {}).get("number", 0)
    values = cloudpickle.loads(compute)(_shard(labels, number, part))
    return pd.DataFrame(values.T, part.index, names)
