"""The encoder of a formula, which turns a batch of typed columns into a block."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, cast

import numpy as np

from legendre._data import columns, open_source
from legendre._data.source import Batch, ColumnType, require_names
from legendre._design.absorbed_factor import AbsorbedFactor
from legendre._design.bases import Fourier, Radial, Spline
from legendre._design.block import Block, Levels, Origin, ones
from legendre._design.categories import Category, column_uses, uses_in
from legendre._design.coding import Coding
from legendre._design.design import Design
from legendre._design.encoder import NewData
from legendre._design.expressions import Coded, Rows
from legendre._design.keys import Key
from legendre._design.layout import Layout
from legendre._design.polynomials import Polynomial, Standardise
from legendre._design.screening import Missing, without_missing, without_weightless
from legendre._design.staggered import ALWAYS_TREATED, Adoption, Cohorts
from legendre._design.transform import Learner, Summary, Transform
from legendre._engine.batches import batches
from legendre._formula.syntax import BasisColumn, Call, Name, Node, Targets, is_call
from legendre._formula.terms import Formula, restored
from legendre._kernels.double_double import DoubleDouble, Floats
from legendre._kernels.interrupt import stop_if_abandoned
from legendre._locks import cached_property
from legendre.errors import DataError, OptionError, SourceTypeError

_TRANSFORMS: Mapping[str, Callable[[Call], Transform]] = {
    "center": Standardise,
    "scale": Standardise,
    "poly": Polynomial,
    "bs": Spline,
    "ns": Spline,
    "rbf": Radial,
    "fourier": Fourier,
    "sunab": Adoption,
}


def transforms_in(formula: Formula) -> dict[str, tuple[Call, Transform]]:
    """The formula's calls of functions with options or something to learn, by their text."""
    found = {}
    for root in (formula.response, *formula.variables, *formula.offsets):
        picks = {n.operands[0]: n for n in root.walk() if isinstance(n, BasisColumn)}
        for node in root.walk():
            width = None
            if isinstance(node, Call) and node.function in _TRANSFORMS:
                transform = _TRANSFORMS[node.function](node)
                found[node.text], width = (node, transform), transform.width
            if node in picks and picks[node].index > (width or 0):
                node.span.refuse(f"{node.text} has no column {picks[node].index}")
            is_term = node is root and root in formula.variables
            if width and not (is_term or node in picks):
                assert isinstance(node, Call)
                node.span.refuse(f"{node.function}() gives several columns, so it must be a term")
    return found


@dataclass(frozen=True, eq=False)
class FormulaEncoder:
    """A formula bound to typed columns, with the roles of other columns and what it has learned."""

    formula: Formula
    types: Mapping[str, ColumnType]
    weights: str | None = None
    frequency: str | None = None
    missing: Missing = "drop"
    learned: Mapping[str, DoubleDouble] = field(default_factory=dict)
    """What each transform has learned, by the text of its call."""
    keys: tuple[str, ...] = ()
    """The columns that blocks carry as keys, besides the absorbed ones: clusters or groups."""
    time: str | None = None
    singletons: tuple[AbsorbedFactor, ...] = ()
    """Absorbed factors whose unused levels leave their rows out."""
    panel: str | None = None
    """The column of the units within which `time` runs. It is among the `keys`."""

    @cached_property
    def transforms(self) -> Mapping[str, tuple[Call, Transform]]:
        return transforms_in(self.formula)

    @cached_property
    def categories(self) -> Mapping[int, Category]:
        """The variables that are categories, by their place in the formula."""
        found = (
            Cohorts.called(cast(Call, node))
            if is_call(node, "sunab")
            else Category.of(node, self.types)
            for node in self.formula.variables
        )
        return {place: category for place, category in enumerate(found) if category}

    @cached_property
    def coding(self) -> Coding:
        widths = {
            place: self.transforms[node.text][1].width if node.text in self.transforms else None
            for place, node in enumerate(self.formula.variables)
            if place not in self.categories
        }
        return Coding.of(self.formula, widths, self.categories)

    @property
    def layout(self) -> Layout:
        return self.coding.layout

    def require_within_limit(self, counts: Sequence[int]) -> None:
        self.coding.require_within_limit(counts)

    def design(self, seen: Levels) -> Design:
        pairs = zip(self.categories.values(), seen, strict=True)
        levels = tuple(category.ordered(labels) for category, labels in pairs)
        float32 = {
            place
            for place, variable in enumerate(self.formula.variables)
            if place not in self.categories and any(t.float32 for t in self._types_in(variable))
        }
        return self.coding.design(levels, float32)

    @property
    def model_columns(self) -> tuple[str, ...]:
        """The columns of the formula and the weights, without those that only errors need."""
        roles = filter(None, (self.weights, self.frequency))
        absorbed = *self.formula.absorbed_columns, *self.formula.slope_columns
        return tuple(dict.fromkeys([*self._uses, *absorbed, *roles]))

    def with_response(self, target: Node) -> FormulaEncoder:
        """The encoder of one of the responses in a `cbind`."""
        right = self.formula.text.removeprefix(self.formula.response.text)
        return self.with_formula(restored(target.text + right, self.formula.dot))

    def with_formula(self, formula: Formula) -> FormulaEncoder:
        """The encoder of a formula that is made of parts of this one's."""
        roles = (
            self.weights,
            self.frequency,
            self.time,
            *self.keys,
            *formula.absorbed_columns,
            *formula.slope_columns,
        )
        used, calls = {*column_uses(formula, self.types), *roles}, transforms_in(formula)
        types = {name: column for name, column in self.types.items() if name in used}
        learned = {text: values for text, values in self.learned.items() if text in calls}
        return replace(self, formula=formula, types=types, learned=learned)

    def _types_in(self, node: Node) -> Iterable[ColumnType]:
        names = (inner.name for inner in node.walk() if isinstance(inner, Name))
        return (self.types[name] for name in names if name in self.types)

    def ready_to_learn(self) -> dict[str, Learner]:
        """The transforms that have yet to learn, and that no other such lies inside."""
        pending = {text for text, (_, t) in self.transforms.items() if t.size} - set(self.learned)
        pending = pending.intersection(self.adoptions) or pending  # Those decide the rows used.
        return {
            text: cast(Learner, transform)
            for text, (call, transform) in self.transforms.items()
            if text in pending and not any(n.text in pending for n in _learned_from(call).walk())
        }

    @cached_property
    def adoptions(self) -> Mapping[str, Adoption]:
        """The calls of sunab(), by their text."""
        return {text: t for text, (_, t) in self.transforms.items() if isinstance(t, Adoption)}

    @cached_property
    def _optional(self) -> set[str]:
        """The columns that serve only as cohorts, in which a missing value means never treated."""
        formula = self.formula
        others = (node for node in formula.variables if node.text not in self.adoptions)
        needed = {*uses_in([formula.response, *formula.offsets], others, self.types)}
        needed.update(self.keys, formula.absorbed_columns, formula.slope_columns)
        return {adoption.cohort for adoption in self.adoptions.values()} - needed

    def transform_summaries(self, batch: Batch) -> tuple[Origin, dict[str, Summary]]:
        """The rows kept of a batch, and their summary for each transform that is ready to learn."""
        rows = self.rows(batch)
        return rows.origin, {
            text: learner.summarise(
                rows.finite(_learned_from(self.transforms[text][0])), _column(rows, self.frequency)
            )
            for text, learner in self.ready_to_learn().items()
        }

    def with_transform_state(self, summaries: Mapping[str, Summary]) -> FormulaEncoder:
        """This encoder, after its transforms have learned from the `summaries` of all rows."""
        learners = self.ready_to_learn()
        new = {text: learners[text].learn(summary) for text, summary in summaries.items()}
        return replace(self, learned={**self.learned, **new})

    @cached_property
    def _uses(self) -> Mapping[str, set[str]]:
        return column_uses(self.formula, self.types)

    @cached_property
    def _only_keys(self) -> set[str]:
        """The columns of numbers that serve only as clusters, folds or absorbed factors."""
        formula = self.formula
        others = {*self._uses, *formula.slope_columns, self.weights, self.frequency, self.time}
        keyed = {*self.keys, *formula.absorbed_columns} - others
        numeric = (name for name, c in self.types.items() if c.kind == "number" and not c.float32)
        return keyed.intersection(numeric)

    def rows(self, batch: Batch) -> Rows:
        """The usable rows of a batch. Only the columns that it holds can make a row unusable."""
        numbers: dict[str, DoubleDouble] = {}
        labels: dict[str, Coded] = {}
        keys: dict[str, Key] = {}
        absent, infinite = {}, []
        for name, array in batch.columns.items():
            if name in self._only_keys and (integers := columns.small_integers(array)) is not None:
                keys[name] = Key(integers)
                continue
            uses = self._uses.get(name, set())
            keyed = name in self.keys or name in self.formula.absorbed_columns
            if self.types[name].kind == "text" or "category" in uses:
                codes, _ = labels[name] = columns.labels(array)
                if (mask := codes < 0).any():
                    absent[f"column {name!r}"] = mask
            if self.types[name].kind != "text":
                values = numbers[name] = DoubleDouble(*columns.numbers(array))
                if name not in self._optional and not np.isfinite(values.high).all():
                    infinite.append(name)
                    if (mask := np.isnan(values.high)).any():
                        absent[f"column {name!r}"] = mask
            if keyed:
                keys[name] = self._key(name, array, numbers.get(name), labels.get(name))

        origin = without_missing(Origin(batch.rows, batch.place), absent, self.missing)
        for role, column in ("weight", self.weights), ("frequency", self.frequency):
            if column in numbers:
                name, whole = f"the {role} column {column!r}", role == "frequency"
                origin = without_weightless(origin, name, numbers[column].high, whole=whole)
        for text, adoption in self.adoptions.items():
            if text in self.learned:
                treated = adoption.always_treated(self.learned[text], numbers[adoption.cohort])
                origin = origin.without(treated, ALWAYS_TREATED)
        for factor in self.singletons:
            places = factor.find(keys)
            origin = origin.without((places >= 0) & (factor.counts[places] == 0), "singleton")
        numbers = {name: origin.take(values) for name, values in numbers.items()}
        for name in infinite:
            origin.require_finite(f"column {name!r}", numbers[name].high)
        if origin.kept is not None:
            labels = {name: (codes[origin.kept], texts) for name, (codes, texts) in labels.items()}
            keys = {name: key[origin.kept] for name, key in keys.items()}
        functions = {
            text: partial(transform.apply, self.learned.get(text, DoubleDouble.zeros(0)))
            for text, (_, transform) in self.transforms.items()
        }
        return Rows(origin, numbers, labels, functions, keys, self.types)

    def _key(self, name: str, array: Any, numbers: DoubleDouble | None, coded: Coded | None) -> Key:
        """A column as a key, with some value or other where it is missing."""
        column = self.types[name]
        if numbers is not None and column.kind != "date" and not column.float32:
            high = numbers.high
            key = Key.whole(high) or Key.whole(np.where(np.isnan(high), 0.0, high))
            if key is not None:
                return key
        codes, labels = coded or columns.labels(array)
        return Key(np.maximum(codes, 0, dtype=np.int64), labels or ("",))

    def block(self, batch: Batch, *, response: bool = True) -> Block:
        """Evaluate the formula on the usable rows of a batch."""
        rows = self.rows(batch)
        formula = self.formula
        values = {v: rows.finite(formula.variables[v]) for v in self.coding.widths}
        dense = [ones(rows.origin.rows)]
        for product in list(self.coding.products)[1:]:
            stop_if_abandoned()
            factors = [values[v][k] if self.coding.widths[v] else values[v] for v, k in product]
            dense.append(math.prod(factors[1:], start=factors[0])[None])
            if len(factors) > 1:
                name = formula.term_label(tuple(v for v, _ in product))
                rows.origin.require_finite(repr(name), dense[-1].high)

        offsets = [rows.finite(offset) for offset in formula.offsets]
        offset = sum(offsets[1:], start=offsets[0]) if offsets else None
        target = _response(rows, formula.response) if response else None
        coded = [category.coded(rows) for category in self.categories.values()]
        return Block(
            dense=tuple(dense),
            response=target if target is None or offset is None else target - offset,
            origin=rows.origin,
            codes=tuple(codes for codes, _ in coded),
            levels=tuple(labels for _, labels in coded),
            offset=offset,
            weights=_column(rows, self.weights),
            frequency=_column(rows, self.frequency),
            keys=rows.keys,
            slopes={name: rows.numbers[name] for name in formula.slope_columns},
            time=rows.numbers.get(self.time) if self.time is not None else None,
        )

    def for_new_data(
        self,
        design: Design,
        names: Sequence[str],
        *,
        response: bool = False,
        weighted: bool = False,
        weights: str | None = None,
    ) -> tuple[FormulaEncoder, dict[str, ColumnType]]:
        """The encoder of new data with these column `names`, and the columns that it needs."""
        require_names(weights=weights)
        formula, types = self.formula, dict(self.types)
        for category, levels in zip(self.categories.values(), design.levels, strict=True):
            if category.column and category.type.kind == "text":
                # A level that is spelled like a missing value must stay a level.
                types[category.column] = replace(category.type, levels=levels)
        numbers = (*formula.offsets, *([formula.response] if response else []))
        used = [
            *uses_in(numbers, formula.variables, types),
            *formula.absorbed_columns,
            *formula.slope_columns,
        ]
        wanted = {name: types[name] for name in used}

        weights = (weights or self.weights) if weighted else None
        frequency = self.frequency if weighted and response else None
        if weights is not None and weights not in names:
            raise DataError(
                f"the noise of a row depends on its weight, but there is no column {weights!r}; "
                "add it, or name another with weights="
            )
        for name in filter(None, (weights, frequency)):
            wanted[name] = types.setdefault(name, ColumnType("number"))
        return FormulaEncoder(formula, types, weights, frequency, learned=self.learned), wanted

    def read(
        self,
        design: Design,
        data: Any,
        *,
        response: bool = False,
        singletons: tuple[AbsorbedFactor, ...] = (),
        y: Any = None,
        frequency: Any = None,
        **weighting: Any,
    ) -> NewData:
        if y is not None or frequency is not None:
            raise OptionError("this fit has a formula, so it takes all its columns from the data")
        if isinstance(data, np.ndarray):
            raise SourceTypeError("this fit has a formula, so it takes a table with named columns")
        source = open_source(data)
        encoder, wanted = self.for_new_data(design, source.names, response=response, **weighting)
        encode = partial(replace(encoder, singletons=singletons).block, response=response)
        selection = source.select(wanted, replay=bool(singletons))
        return NewData(batches(selection, width=self.layout.dense).map(encode), source.deliver)


def _learned_from(call: Call) -> Node:
    return call.arguments["period" if call.function == "sunab" else "x"]


def _response(rows: Rows, node: Node) -> DoubleDouble:
    """The values of the response, or a row of them for each response in a `cbind`."""
    if isinstance(node, Targets):
        return DoubleDouble.concatenate([rows.finite(target)[None] for target in node.operands])
    return rows.finite(node)


def _column(rows: Rows, name: str | None) -> Floats | None:
    return rows.numbers[name].high if name is not None and name in rows.numbers else None
