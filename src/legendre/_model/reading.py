"""Data of any kind as a stream of blocks, for fitting a model or for applying one."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from legendre._data import open_source
from legendre._data.indexes import warn_if_reordered
from legendre._data.source import Batch, ColumnType, Selection, quoted, require_names
from legendre._design.arrays import Arrays, ArraySchema
from legendre._design.block import Block
from legendre._design.categories import uses_in
from legendre._design.design import Design
from legendre._design.schema import Schema
from legendre._engine.stream import Stream, Task
from legendre._kernels.double_double import Floats
from legendre._messages import counted
from legendre.errors import DataError, OptionError, SourceTypeError

_MOST_VALUES, _FEWEST_ROWS = 2**22, 4096  # in the block that a formula makes of a batch


def batches(
    selection: Selection, threads: int | None = None, progress: bool = False, width: int = 0
) -> Stream[Batch]:
    """Cut smaller than the source would cut them, if each row is to grow to `width` numbers."""
    from legendre._data.remote.source import RemoteSelection
    from legendre._engine.distributed import DistributedStream

    grows = width > max(64, 2 * len(selection.types))
    size = max(_FEWEST_ROWS, _MOST_VALUES // width) if grows else None
    if isinstance(selection, RemoteSelection):
        return DistributedStream.of(selection, size)

    def tasks() -> Iterator[Task[Batch]]:
        return ((partition.load, partition.share) for partition in selection.partitions())

    whole = Stream(tasks, threads, progress)
    return whole if size is None else whole.split(partial(Batch.slices, size=size))


@dataclass(frozen=True)
class NewData:
    """Rows for a fitted model. Those with a missing value are left out of the blocks."""

    blocks: Stream[Block]
    deliver: Callable[[Any], Any] = lambda table: table
    """Turns an Arrow table with a row per row given into the kind of frame that was given."""

    def table(self, names: Sequence[str], columns: Floats) -> Any:
        import pyarrow as pa

        from legendre._data.buffers import wrap

        return self.deliver(pa.table(list(map(wrap, columns)), names=list(names)))


@dataclass(frozen=True)
class Reader:
    """Reads new data as a fit read its own, with only the columns that a purpose needs."""

    schema: Schema
    wanted: dict[str, ColumnType]
    response: bool

    @staticmethod
    def of(
        schema: Schema,
        design: Design,
        columns: Sequence[str],
        *,
        response: bool = False,
        weighted: bool = False,
        weights: str | None = None,
    ) -> Reader:
        """For data with these `columns`. If `weighted`, `weights` may replace the fit's column."""
        require_names(weights=weights)
        formula = schema.formula
        numbers = (*formula.offsets, *([formula.response] if response else []))
        types = dict(schema.types)
        for category, levels in zip(schema.categories.values(), design.levels, strict=True):
            if category.column and category.type.kind == "text":
                # A level that is spelled like a missing value must stay a level.
                types[category.column] = replace(category.type, levels=levels)
        names = [*uses_in(numbers, formula.variables, types), *formula.absorbed_columns]
        wanted = {name: types[name] for name in names}

        weights = (weights or schema.weights) if weighted else None
        frequency = schema.frequency if weighted and response else None
        if weights is not None and weights not in columns:
            raise DataError(
                f"the noise of a row depends on its weight, but there is no column {weights!r}; "
                "add it, or name another with weights="
            )
        for name in filter(None, (weights, frequency)):
            wanted[name] = types.setdefault(name, ColumnType("number"))
        reading = replace(schema, types=types, weights=weights, frequency=frequency, missing="drop")
        return Reader(replace(reading, keys=(), time=None), wanted, response)

    def batches(
        self, selection: Selection, threads: int | None = None, progress: bool = False
    ) -> Stream[Batch]:
        return batches(selection, threads, progress, self.schema.layout.dense)

    def block(self, batch: Batch) -> Block:
        return self.schema.block(batch, response=self.response)


def read_new(
    schema: Schema | ArraySchema,
    design: Design,
    data: Any,
    y: Any = None,
    *,
    response: bool = False,
    weighted: bool = False,
    weights: Any = None,
    frequency: Any = None,
) -> NewData:
    """Read `data`, or for a fit of arrays the matrix `data` with the arrays that go with it."""
    if isinstance(schema, ArraySchema):
        if weighted and schema.weights and weights is None:
            raise OptionError("the noise of a row depends on its weight; pass them as weights=")
        weights = weights if weighted else None
        return _read_arrays(schema, data, response, y=y, weights=weights, frequency=frequency)
    if y is not None or frequency is not None:
        raise OptionError("this fit has a formula, so it takes all its columns from the data")
    if isinstance(data, np.ndarray):
        raise SourceTypeError("this fit has a formula, so it takes a table with named columns")
    source = open_source(data)
    reader = Reader.of(
        schema, design, source.names, response=response, weighted=weighted, weights=weights
    )
    selection = source.select(reader.wanted, replay=bool(schema.singletons))
    return NewData(reader.batches(selection).map(reader.block), source.deliver)


def _read_arrays(schema: ArraySchema, X: Any, response: bool, **vectors: Any) -> NewData:
    if isinstance(X, str | dict):
        raise SourceTypeError("this fit was made from arrays, so it takes a matrix, not a table")
    if response and vectors["y"] is None:
        raise OptionError("this fit was made from arrays, so it needs both X and y")
    warn_if_reordered({"X": X, **vectors})
    arrays = Arrays.of(X, **vectors)
    if arrays.matrix.shape[1] != schema.columns:
        raise DataError(
            f"the fit has {counted(schema.columns, 'column')} of X, but this X has "
            f"{arrays.matrix.shape[1]:,}; give a single row as [[x1, x2, ...]]"
        )
    for fitted, given in zip(schema.headings or (), arrays.headings or (), strict=False):
        if given != fitted:
            raise DataError(
                f"this X has the column {quoted(given)} where the fitted one had {quoted(fitted)}; "
                "give the same columns in the same order, or an array without names"
            )
    return NewData(Stream(partial(arrays.tasks, "drop")))
