"""From what the user gave to a `Problem`, by way of the first passes over the rows."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from legendre._data import columns, open_source
from legendre._data.source import Batch, Selection, Source, Want
from legendre._data.text import marks
from legendre._design.arrays import Arrays, ArraySchema
from legendre._design.bases import Spline
from legendre._design.categories import column_uses
from legendre._design.schema import Schema, transforms_in
from legendre._design.screening import Missing
from legendre._design.transform import Summary
from legendre._engine.stream import Stream
from legendre._formula.parser import parse
from legendre._formula.terms import expand
from legendre._model.reading import batches
from legendre._problem.census import Census
from legendre._problem.effects import Absorption
from legendre._problem.problem import Problem, no_rows
from legendre.errors import DataError, OptionError, require_choice

_PRECEDENCE: tuple[Want, ...] = ("number", "any", "category")


@dataclass(frozen=True)
class Bound:
    """A formula bound to a source, whose rows are yet to be read."""

    schema: Schema
    source: Source
    selection: Selection
    batches: Stream[Batch]

    def learned(self) -> Bound:
        """After the passes from which the transforms learn."""
        schema = self.schema
        for text, (_, transform) in schema.transforms.items():
            if isinstance(transform, Spline) and transform.quantiles:
                self.batches.require_local(f"placing the knots of {text}", "give knots=[...]")
        while schema.ready_to_learn():
            schema = schema.taught(_lessons(schema, self.batches))
        return replace(self, schema=schema)

    def posed(self) -> tuple[Schema, Problem, Absorption | None]:
        """The schema that a fit keeps, and the problem that its solver is given."""
        if not self.schema.formula.absorbed:
            schema = self.learned().schema
            return schema, self._problem(schema), None
        census = Census.take(self.schema, self.batches)
        singletons = tuple(factor for factor in census.factors if factor.used < len(factor))
        schema = replace(self, schema=replace(self.schema, singletons=singletons)).learned().schema
        absorption = Absorption.of(self._problem(schema), census)
        return _remembering(schema, census), absorption.problem, absorption

    def _problem(self, schema: Schema) -> Problem:
        blocks = self.batches.map(schema.block)
        return Problem.read(schema, blocks, lambda: self.selection.replayable)


def _remembering(schema: Schema, census: Census) -> Schema:
    """The schema for new data, where an absorbed level that is spelled like NA stays a level."""
    types = dict(schema.types)
    categories = {category.column for category in schema.categories.values()}
    for factor in census.factors:
        for name, key in zip(factor.columns, factor.levels, strict=True):
            if types[name].kind == "text" and name not in categories:
                spelled = marks.USUAL.intersection(key.labels or ())
                types[name] = replace(types[name], levels=tuple(sorted(spelled)))
    return replace(schema, types=types, singletons=())


def bound(
    formula: str,
    data: Any,
    *,
    weights: str | None = None,
    frequency: str | None = None,
    keys: Sequence[str] = (),
    time: str | None = None,
    missing: Missing = "drop",
    threads: int | None = None,
    progress: bool = False,
    replay: bool = False,
) -> Bound:
    """With `replay`, the batches can be read again whatever the source."""
    check_options(missing, threads)
    for role, name in ("weights", weights), ("frequency", frequency), ("time", time):
        if not isinstance(name, str | None):
            raise OptionError(f"{role} must name a column, so that it stays in line with the rows")
    sides = parse(formula)
    source = open_source(data)
    numbers = [name for name in (weights, frequency, time) if name is not None]
    expanded = expand(sides, source.names, [*numbers, *keys])

    uses = column_uses(expanded, set(source.names))
    uses = {name: {"category"} for name in (*keys, *expanded.absorbed_columns)} | uses
    uses |= {name: {"number"} for name in numbers}
    wanted = {name: next(w for w in _PRECEDENCE if w in ways) for name, ways in uses.items()}
    learns = any(transform.size for _, transform in transforms_in(expanded).values())
    selection = source.select(wanted, replay=replay or learns or bool(expanded.absorbed))

    types = dict(selection.types)
    schema = Schema(expanded, types, weights, frequency, missing, keys=tuple(keys), time=time)
    schema.require_narrow([1] * len(schema.categories))
    return Bound(schema, source, selection, batches(selection, threads, progress))


def formula_problem(formula: str, data: Any, **options: Any) -> tuple[Schema, Problem]:
    return bound(formula, data, **options).posed()[:2]


def array_problem(
    X: ArrayLike,
    y: ArrayLike,
    *,
    intercept: bool,
    missing: Missing = "error",
    threads: int | None = None,
    progress: bool = False,
    **vectors: ArrayLike | None,
) -> tuple[ArraySchema, Problem]:
    """`vectors` are as for `Arrays.of`."""
    check_options(missing, threads)
    require_choice("intercept", intercept, (True, False))
    if y is None:
        raise DataError("y must be an array with a value for each row of X, not None")
    arrays = Arrays.of(X, y=y, **vectors)
    schema = arrays.schema(intercept=bool(intercept))
    schema.require_narrow()
    blocks = Stream(partial(arrays.tasks, missing), threads, progress)
    return schema, Problem.read(schema, blocks, lambda: True)


def as_numbers(name: str, values: Any, *, labels: bool) -> ArrayLike:
    """A vector of dates or, with `labels`, of anything as numbers; NaN where it is missing."""
    if isinstance(values, str):
        raise OptionError(f"{name} must be an array with a value for each row of X, not a name")
    if isinstance(values, np.ndarray) and values.dtype.kind in "biu":
        exact = values.ndim > 1 or not labels or np.abs(values).max(initial=0) < 2**53
        return values if exact else np.unique(values, return_inverse=True)[1]
    selection = open_source({name: values}).select({name: "category" if labels else "number"})
    codes: dict[str, int] = {}
    parts = [np.empty(0)]
    for batch in batches(selection):
        if labels:
            places, texts = columns.labels(batch.columns[name])
            shared = [codes.setdefault(text, len(codes)) for text in texts]
            parts.append(np.array([*shared, np.nan])[places])
        else:
            parts.append(columns.numbers(batch.columns[name])[0])
    return np.concatenate(parts)


def check_options(missing: Missing, threads: int | None) -> None:
    require_choice("missing", missing, ("drop", "error"))
    if threads is not None and not (isinstance(threads, Integral) and threads >= 1):
        raise OptionError(f"threads must be a whole number of at least 1, not {threads!r}")


_Lessons = tuple[int, Counter[str], Mapping[str, Summary]]


def _lessons(schema: Schema, stream: Stream[Batch]) -> Mapping[str, Summary]:
    """One pass, for all the transforms that are ready to learn."""

    def summarise(batch: Batch) -> _Lessons:
        origin, summaries = schema.lessons(batch)
        return origin.rows, Counter(origin.dropped), summaries

    def merge(a: _Lessons, b: _Lessons) -> _Lessons:
        return a[0] + b[0], a[1] + b[1], {text: a[2][text].merge(b[2][text]) for text in a[2]}

    rows, dropped, summaries = stream.map(summarise).fold(merge) or (0, Counter(), {})
    if not rows:
        raise no_rows(dropped)
    return summaries
