"""From what the user gave to a `Problem`, by way of the first passes over the rows."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from numbers import Integral
from typing import Any

from legendre._data import open_source
from legendre._data.source import Batch, Selection, Source, Want, require_names
from legendre._data.text import marks
from legendre._design.bases import Spline
from legendre._design.categories import column_uses
from legendre._design.schema import Schema, transforms_in
from legendre._design.screening import Missing
from legendre._design.transform import Summary
from legendre._engine.stream import Stream
from legendre._formula.parser import parse
from legendre._formula.syntax import Targets
from legendre._formula.terms import expand
from legendre._messages import require_choice
from legendre._model.reading import batches
from legendre._problem.census import Census
from legendre._problem.effects import Absorption
from legendre._problem.folds import Folding
from legendre._problem.problem import Problem, no_rows
from legendre._problem.targets import read_each
from legendre.errors import OptionError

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

    def posed(
        self, folding: Folding | None = None
    ) -> Iterator[tuple[Schema, Problem, Absorption | None]]:
        """For each response: the schema that its fit keeps, and the problem for its solver."""
        if not self.schema.formula.absorbed:
            for schema, problem in self._problems(self.learned().schema, folding):
                yield schema, problem, None
            return
        census = Census.take(self.schema, self.batches)
        singletons = tuple(factor for factor in census.factors if factor.used < len(factor))
        joint = replace(self, schema=replace(self.schema, singletons=singletons)).learned().schema
        for schema, problem in self._problems(joint, folding):
            absorption = Absorption.of(problem, census)
            yield _remembering(schema, census), absorption.problem, absorption

    def _problems(self, joint: Schema, folding: Folding | None) -> Iterable[tuple[Schema, Problem]]:
        reading = self.batches.map(joint.block), lambda: self.selection.replayable, folding
        if not isinstance(response := joint.formula.response, Targets):
            return [(joint, Problem.read(joint, *reading))]
        schemas = [joint.with_response(target) for target in response.operands]
        return zip(schemas, read_each(schemas, *reading), strict=True)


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
    several: bool = False,
) -> Bound:
    """With `replay`, the batches can be read again whatever the source; `several` allows cbind."""
    check_options(missing, threads)
    require_names(weights=weights, frequency=frequency, time=time)
    sides = parse(formula, several=several)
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
    stream = batches(selection, threads, progress, schema.layout.dense)
    return Bound(schema, source, selection, stream)


def formula_problem(formula: str, data: Any, **options: Any) -> tuple[Schema, Problem]:
    return next(bound(formula, data, **options).posed())[:2]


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
