"""Results as arrays and tables, in the form that suits the data that they are for."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from typing import Any, TypeVar

from legendre._engine.stream import Stream
from legendre._kernels.double_double import Floats
from legendre._messages import warn
from legendre._model.prediction import Results, announced, gathered
from legendre._model.reading import NewData

R = TypeVar("R", bound=Results)


def as_vector(name: str, parts: Stream[Results]) -> Any:
    """An array; for Dask a lazy series; for Spark the frame with one more column."""
    if parts.local:
        return gathered(parts)
    frame = _lazily([name], parts)
    return frame[name] if hasattr(type(frame), "__dask_graph__") else frame


def as_table(
    new: NewData,
    names: Sequence[str],
    parts: Stream[R],
    watch: Callable[[Stream[R]], Iterable[Results]] = iter,
) -> Any:
    """The kind of frame that was given. Results that come to this process pass through `watch`."""
    if parts.local:
        return new.table(names, gathered(watch(parts), len(names)))
    return _lazily(names, parts)


def _lazily(names: Sequence[str], parts: Stream[R]) -> Any:
    values: Any = parts.map(_values)
    return values.as_columns(names)


def _values(part: Results) -> Floats:
    """Any warning is issued by the worker, since no caller is waiting for the result."""
    (part,) = announced([part])
    return part.values


def distinct_headings(keys: Sequence[str], results: Sequence[str]) -> list[str]:
    """For a table of the user's key columns and then our own, whose names the keys give way to."""
    headings = list(keys)
    for place, name in enumerate(keys):
        if name in results:
            while headings[place] in results or headings.count(headings[place]) > 1:
                headings[place] += "_key"
            warn(f"the table has its own column {name!r}, so that key is under {headings[place]!r}")
    return [*headings, *results]
