"""A fitted model applied to new rows: one result per row, and NaN where there can be none."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Literal

import numpy as np

from legendre._design.arrays import ArraySchema
from legendre._design.bases import quantiles
from legendre._design.block import Block, positions
from legendre._design.design import Design
from legendre._design.schema import Schema
from legendre._inference.covariance import Covariance
from legendre._inference.distributions import t_multiplier
from legendre._kernels.double_double import DoubleDouble, Floats
from legendre._messages import counted, did_you_mean, listing, require_choice, warn
from legendre._problem.effects import Effects
from legendre.errors import DataError, ModelError
from legendre.solvers._solution import Solution

Unseen = Literal["error", "nan"]
Interval = Literal["prediction", "confidence"]
INTERVAL_COLUMNS = ("prediction", "stderr", "lower", "upper")

_QUARTERS = np.linspace(0, 1, 5)


@dataclass(frozen=True)
class Results:
    """Results for the rows of one batch, which the last axis of `values` runs over."""

    values: Floats
    rows: int
    """How many of them had all that the model needs."""
    inestimable: int
    first_inestimable: str
    place: Callable[[int], str]
    """Where a row of this batch is: 'line 1,204'."""


@dataclass(frozen=True)
class Predictor:
    schema: Schema | ArraySchema
    design: Design
    solution: Solution
    covariance: Covariance
    effects: Effects | None
    unseen: Unseen = "error"

    def _with_effects(self, block: Block, values: DoubleDouble, sign: float) -> Floats:
        if self.effects is not None:
            for factor, effects in zip(self.effects.factors, self.effects.values, strict=True):
                values = values + effects[factor.find(block.keys)] * sign
        return values.high

    def means(self, block: Block) -> Floats:
        means = self.design.combine(block, self.solution.coef[None])[0]
        return self._with_effects(block, means if block.offset is None else means + block.offset, 1)

    def residuals(self, block: Block) -> Floats:
        return self._with_effects(block, self.design.residuals(block, self.solution.coef), -1)

    def intervals(self, kind: Interval, level: float) -> Callable[[Block], Floats]:
        """The function that gives a block's `INTERVAL_COLUMNS`."""
        require_choice("kind", kind, ("prediction", "confidence"))
        if self.solution.no_errors:
            raise ModelError(f"this fit has no intervals: {self.solution.no_errors}")
        if self.effects is not None:
            raise ModelError(
                "an interval needs the errors of the absorbed effects, which are not estimated; "
                "write the factors as C() terms for it"
            )
        reach = t_multiplier(level, self.covariance.df)

        def compute(block: Block) -> Floats:
            pieces = block.pieces(len(self.covariance.whitener))
            combinations = (partial(self.design.combine, piece) for piece in pieces)
            errors = np.concatenate([self.covariance.standard_errors(c) for c in combinations])
            if kind == "prediction":
                weights = 1.0 if block.weights is None else block.weights
                errors = np.hypot(errors, float(self.covariance.sigma) / np.sqrt(weights))
            means = self.means(block)
            return np.stack([means, errors, means - reach * errors, means + reach * errors])

        return compute

    def evaluate(
        self, compute: Callable[[Block], Floats], block: Block, *, bounded: bool = True
    ) -> Results:
        """What `compute` gives for each row that the model can speak of; if `bounded`, finite."""
        block, unseen = self.with_known_levels(block)
        values, origin = compute(block), block.origin
        if self.effects is None:
            inestimable = self.solution.null_space.violated(self.design, block) & ~unseen
        else:
            inestimable = self.effects.violated(self.design, block) & ~unseen
        if bounded:
            origin.require_finite("the result", np.where(np.isinf(values), values, 0.0))
        values = origin.spread(np.where(unseen | inestimable, np.nan, values))
        count = int(inestimable.sum())
        first = origin.place(int(inestimable.argmax())) if count else ""
        return Results(values, block.rows, count, first, origin.locate)

    def with_known_levels(self, block: Block) -> tuple[Block, np.ndarray]:
        """The block in the fit's levels, and the rows for which the baseline merely stands in."""
        unseen = np.zeros(block.rows, dtype=np.bool_)
        if isinstance(self.schema, ArraySchema):
            return block, unseen
        recoded = []
        categories = self.schema.categories.values()
        for category, codes, labels, levels in zip(
            categories, block.codes, block.levels, self.design.levels, strict=True
        ):
            places = positions(labels, levels)[codes]
            unseen |= places < 0
            if self.unseen == "error" and unseen.any():
                level = labels[codes[unseen.argmax()]]
                hint = did_you_mean(level, levels) or f"; it saw {listing(map(repr, levels))};"
                raise _never_saw(category.name, level, block, unseen, hint)
            recoded.append(np.maximum(places, 0))
        for factor in self.effects.factors if self.effects else ():
            unseen |= factor.find(block.keys) < 0
            if self.unseen == "error" and unseen.any():
                level = ":".join(block.keys[c].label(int(unseen.argmax())) for c in factor.columns)
                raise _never_saw(factor.name, level, block, unseen, ";")
        return replace(block, codes=tuple(recoded), levels=self.design.levels), unseen


def _never_saw(name: str, level: str, block: Block, rows: np.ndarray, hint: str) -> DataError:
    return DataError(
        f"{name} is {level!r} in {block.origin.place(int(rows.argmax()))}, a level that the fit "
        f'never saw{hint} pass unseen="nan" to predict NaN for such rows'
    )


def announced(parts: Iterable[Results]) -> Iterator[Results]:
    """Pass `parts` on, and at their end warn once of all the rows that could not be estimated."""
    count, first = 0, ""
    for part in parts:
        count, first = count + part.inestimable, first or part.first_inestimable
        yield part
    if count:
        warn(
            f"the fit cannot estimate {counted(count, 'row')}, starting at {first}, so the result "
            "there is NaN; they need an effect that the data did not determine, such as that of an "
            "empty cell, an aliased column or a singleton"
        )


def gathered(results: Iterable[Results], *leading: int) -> Floats:
    """All batches' values side by side. `leading` is their shape but for the rows."""
    values = [part.values for part in announced(results)]
    return np.concatenate([np.empty((*leading, 0)), *values], axis=-1)


def residual_quartiles(
    blocks: Iterable[Block], design: Design, coef: DoubleDouble
) -> tuple[float, ...]:
    """The least residual, the three quartiles and the greatest, each times its weight's root."""
    residuals, repeats = [], []
    for block in blocks:
        values = design.residuals(block, coef).high
        residuals.append(values if block.weights is None else values * np.sqrt(block.weights))
        repeats += [] if block.frequency is None else [block.frequency]
    values = np.concatenate(residuals)
    if repeats:
        order = np.argsort(values)
        return tuple(quantiles(values[order], np.concatenate(repeats)[order], _QUARTERS).tolist())
    values.sort()
    return tuple(np.interp(_QUARTERS * (len(values) - 1), np.arange(len(values)), values).tolist())
