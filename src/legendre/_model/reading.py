"""Data of any kind as a stream of blocks, for fitting a model or for applying one."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from legendre._data import open_source
from legendre._data.source import Batch, Selection
from legendre._design.arrays import Arrays, ArraySchema
from legendre._design.block import Block
from legendre._design.categories import uses_in
from legendre._design.schema import Schema
from legendre._engine.stream import Stream, Task
from legendre.errors import DataError, OptionError, SourceTypeError, counted


def batches(
    selection: Selection, threads: int | None = None, progress: bool = False
) -> Stream[Batch]:
    def tasks() -> Iterator[Task[Batch]]:
        return ((partition.load, partition.share) for partition in selection.partitions())

    return Stream(tasks, threads, progress)


@dataclass(frozen=True)
class NewData:
    """Rows for a fitted model. Those with a missing value are left out of the blocks."""

    blocks: Stream[Block]
    deliver: Callable[[Any], Any]
    """Turns an Arrow table with a row per row given into the kind of frame that was given."""


def read_new(
    schema: Schema | ArraySchema,
    data: Any,
    y: Any = None,
    *,
    response: bool = False,
    weighted: bool = False,
) -> NewData:
    """Read `data` as the fit read its own, with only the columns that the purpose needs."""
    if isinstance(schema, ArraySchema):
        return _read_arrays(schema, data, y, response)
    if y is not None:
        raise OptionError("this fit has a formula, so its response comes from the data, not from y")
    source = open_source(data)
    selection = source.select(wanted_by(schema, response=response, weighted=weighted))
    block = partial(replace(schema, missing="drop").block, response=response)
    return NewData(batches(selection).map(block), source.deliver)


def wanted_by(schema: Schema, *, response: bool = False, weighted: bool = False) -> dict[str, Any]:
    """The columns to select from new data, each with the type that it had in the fit."""
    formula = schema.formula
    numbers = (*formula.offsets, *([formula.response] if response else []))
    names = [*uses_in(numbers, formula.variables, schema.types)]
    names += [name for name in (schema.weights, schema.frequency) if name and weighted]
    return {name: schema.types[name] for name in names}


def _read_arrays(schema: ArraySchema, X: Any, y: Any, response: bool) -> NewData:
    if isinstance(X, str | dict):
        raise SourceTypeError("this fit was made from arrays, so it takes a matrix, not a table")
    if response and y is None:
        raise OptionError("this fit was made from arrays, so it needs both X and y")
    arrays = Arrays.of(X, y=y)
    if arrays.matrix.shape[1] != schema.columns:
        raise DataError(
            f"the fit has {counted(schema.columns, 'column')} of X, but this X has "
            f"{arrays.matrix.shape[1]:,}; give a single row as [[x1, x2, ...]]"
        )
    return NewData(Stream(partial(arrays.tasks, "drop")), lambda table: table)
