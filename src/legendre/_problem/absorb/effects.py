"""Absorbed effects: the problem that is left without them, and their values afterwards.

By the theorem of Frisch, Waugh and Lovell, the coefficients and residuals are those of the same
regression on columns from which the effects have been taken out. That is a `Problem` like any
other, so every solver and every kind of standard error applies to it.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import reduce

import numpy as np
from numpy.typing import NDArray

from legendre._design.absorbed_factor import AbsorbedFactor
from legendre._design.block import Block, ones
from legendre._design.design import Design
from legendre._design.encoder import FixedPlan
from legendre._design.keys import Key
from legendre._kernels.double_double import DoubleDouble, Floats, Integers
from legendre._kernels.hashing import subtract_by_code, sums_by_code
from legendre._kernels.ldl import RANK_TOLERANCE
from legendre._locks import cached_property
from legendre._problem.absorb.demeaning import Demeaning, demean
from legendre._problem.absorb.levels import FactorLevels
from legendre._problem.gram import CONSTANT, CrossProducts
from legendre._problem.moments import Moments
from legendre._problem.problem import Problem
from legendre._problem.totals import Totals
from legendre.errors import DataError

_SLACK = 1e-6  # Random effects of size 1 that add up to more than this do not cancel.


@dataclass(frozen=True, eq=False)
class Effects:
    """What a fit keeps of its absorbed factors."""

    factors: tuple[AbsorbedFactor, ...]
    values: tuple[DoubleDouble, ...]
    """Each level's effect. In every factor after the first, the first level used has 0."""
    between_norm: DoubleDouble
    """The length, about its mean, of the part of the response that the factors alone explain."""
    probe: Floats
    """With `probes`, random coefficients and effects that add up to zero in every fitted row."""
    probes: tuple[Floats, ...]
    """For each factor, a value per level; none if the data determine all effects."""
    unconnected: bool
    """Whether some effects can be shifted against others without changing the fit."""

    @property
    def parameters(self) -> int:
        """The levels, less one for each factor after the first, as R's fixest counts them."""
        return 1 + sum(factor.used - 1 for factor in self.factors)

    def violated(self, design: Design, block: Block) -> NDArray[np.bool_]:
        """The rows about whose mean the fit says nothing."""
        codes = [factor.find(block.keys) for factor in self.factors]
        pairs = zip(self.factors, codes, strict=True)
        unknown: NDArray[np.bool_] = np.logical_or.reduce([f.counts[c] == 0 for f, c in pairs])
        if not self.probes:
            return unknown
        probe = DoubleDouble(self.probe[None])
        total = design.combine(block, probe).high[0]
        size = design.combine(block.magnitudes(), abs(probe)).high[0]
        total = total + sum(values[c] for values, c in zip(self.probes, codes, strict=True))
        unknown |= np.abs(total) > _SLACK + 1e-12 * size
        return unknown


@dataclass(frozen=True, eq=False)
class Within:
    """Takes the effects out of a block. The last column is the response."""

    design: Design
    factors: tuple[AbsorbedFactor, ...]
    effects: tuple[DoubleDouble, ...]
    """For each factor, a row per level and a column per column."""
    vanished: NDArray[np.bool_]
    """The columns that the effects account for entirely."""

    def __call__(self, block: Block) -> Block:
        columns = _columns(self.design, block)
        for factor, effects in zip(self.factors, self.effects, strict=True):
            columns = subtract_by_code(columns, effects, _levels(factor, block))
        columns[self.vanished] = 0.0
        dense = ones(block.rows), columns[:-1]
        return replace(block, dense=dense, response=columns[-1], codes=(), levels=(), explain=None)


def _columns(design: Design, block: Block) -> DoubleDouble:
    return DoubleDouble.concatenate([design.columns(block), block.target[None]])


def _levels(factor: AbsorbedFactor, block: Block) -> Integers:
    codes = factor.find(block.keys)
    if (codes < 0).any():
        raise DataError("the data changed between two passes over them")
    return codes


@dataclass(frozen=True, eq=False)
class LevelLeverage:
    """What a single absorbed factor adds to a row's leverage: its share of its level's weight."""

    factor: AbsorbedFactor
    weights: Floats

    def __call__(self, block: Block) -> Floats:
        own = 1.0 if block.weights is None else block.weights
        return own / self.weights[_levels(self.factor, block)]


def sums_by_level(
    design: Design, factors: Sequence[AbsorbedFactor], fold: Callable[..., list[Totals]]
) -> list[DoubleDouble]:
    """For each factor and level, Σw·x for the columns and the response, and then Σw."""

    def summarise(piece: Block) -> list[Totals]:
        columns = DoubleDouble.concatenate([_columns(design, piece), ones(piece.rows)])
        weights = piece.total_weights()
        columns = columns if weights is None else columns * weights
        return [Totals.of([Key(_levels(factor, piece))], columns) for factor in factors]

    def merge(ours: list[Totals], theirs: list[Totals]) -> list[Totals]:
        return list(map(Totals.merge, ours, theirs))

    found = fold(lambda b: reduce(merge, map(summarise, b.pieces(len(design)))), merge)
    runs = zip(factors, (totals.result() for totals in found), strict=True)
    sums = [sums_by_code(values.T, key.values, len(factor)) for factor, ((key,), values) in runs]
    if not all(np.isfinite(part.high).all() for part in sums):
        raise DataError("the values are too large to add up by level in float64; rescale them")
    return sums


@dataclass(frozen=True, eq=False)
class Absorption:
    """A problem with absorbed factors, on its way to a solution."""

    whole: Problem
    factors: tuple[AbsorbedFactor, ...]
    sums: Sequence[DoubleDouble]
    demeaning: Demeaning
    """Both in the units of `whole.gram`."""

    @staticmethod
    def of(whole: Problem, factor_levels: FactorLevels) -> Absorption:
        exponents = np.append(np.delete(whole.gram.exponents, CONSTANT), 0)
        found = sums_by_level(whole.design, factor_levels.factors, whole.fold)
        sums = [part.ldexp(-exponents) for part in found]
        columns = np.delete(np.arange(len(whole.design) + 2), CONSTANT)
        demeaning = demean(factor_levels, sums, whole.gram.matrix[np.ix_(columns, columns)])
        return Absorption(whole, factor_levels.factors, sums, demeaning)

    @cached_property
    def _effects(self) -> tuple[DoubleDouble, ...]:
        exponents = np.delete(self.whole.gram.exponents, CONSTANT)
        return tuple(part.ldexp(exponents) for part in self.demeaning.effects)

    @cached_property
    def problem(self) -> Problem:
        """The problem that is left."""
        whole, within = self.whole, self.demeaning.gram
        before = np.delete(whole.gram.matrix.high.diagonal(), CONSTANT)
        vanished = within.high.diagonal() <= RANK_TOLERANCE**2 * before
        kept = np.flatnonzero(~vanished)
        matrix = DoubleDouble.zeros(len(within) + 1, len(within) + 1)
        matrix[0, 0] = whole.gram.matrix[CONSTANT, CONSTANT]
        matrix[np.ix_(kept + 1, kept + 1)] = within[np.ix_(kept, kept)]
        exponents = np.append(
            whole.gram.exponents[CONSTANT], np.delete(whole.gram.exponents, CONSTANT)
        )

        norm_ratio = np.ones(len(within))
        norm_ratio[kept] = np.sqrt(before[kept] / within.high.diagonal()[kept])
        moments = Moments(
            FixedPlan(whole.design.as_dense()),
            whole.tally,
            (),
            CrossProducts(matrix, exponents),
            (),
        )
        blocks = whole.blocks.map(Within(whole.design, self.factors, self._effects, vanished))
        return Problem(moments, blocks, whole.replayable, np.insert(norm_ratio, -1, 1.0))

    @property
    def leverage(self) -> LevelLeverage | None:
        """None for several factors, whose leverage has no form that is quick to work out."""
        single = len(self.factors) == 1
        return LevelLeverage(self.factors[0], self.sums[0].high[:, -1]) if single else None

    def _between_norm(self) -> DoubleDouble:
        square = DoubleDouble.of(0.0)
        for effects, sums in zip(self.demeaning.effects, self.sums, strict=True):
            weights, response, own = sums[:, -1], sums[:, -2], effects[:, -1]
            everywhere = DoubleDouble(np.ones(len(weights)))
            total = weights @ everywhere
            centred = response - weights * ((response @ everywhere) / total)
            square = square + (own - (weights @ own) / total) @ centred
        if float(square) <= (RANK_TOLERANCE / 100) ** 2:  # It is rounding, as y is 1 long.
            return DoubleDouble.of(0.0)
        return self.whole.gram.in_units_of_y(square.sqrt())

    def effects(self, coef: DoubleDouble) -> Effects:
        """The effects that go with these coefficients."""
        signed = DoubleDouble.concatenate([-coef, DoubleDouble(np.ones(1))])
        values = self._normalised([part @ signed for part in self._effects])

        factorization = self.problem.factorization
        probe = DoubleDouble.zeros(len(coef) + 1)
        if not factorization.kept.all():
            # Scaled so that a departure as large as a column's spread comes to about 1.
            vectors = self.problem.gram.in_units_of_x(factorization.dependencies, -1)
            spreads = self.whole.gram.standard_deviations().high[:-1]
            sizes = np.abs(vectors.high) @ np.where(spreads > 0, spreads, 1.0)
            random = np.random.default_rng(0).uniform(1, 2, len(vectors))
            probe[:-1] = DoubleDouble(random / sizes) @ vectors
        probes = [-(part @ probe) for part in self._effects]
        slack = self._normalised(list(map(DoubleDouble, self.demeaning.slack)) or probes)
        unconnected = bool(self.demeaning.slack) and any(
            (np.abs(part.high[factor.counts > 0]) > _SLACK).any()
            for part, factor in zip(slack, self.factors, strict=True)
        )
        if unconnected:
            probes = [a + b for a, b in zip(probes, slack, strict=True)]
        return Effects(
            self.factors,
            tuple(values),
            self._between_norm(),
            probe.high[:-1],
            tuple(part.high for part in probes) if unconnected or probe.high.any() else (),
            unconnected,
        )

    def _normalised(self, values: list[DoubleDouble]) -> list[DoubleDouble]:
        """The same sums, with the first level used of each later factor moved to zero."""
        first, *later = values
        for place, factor in enumerate(self.factors[1:]):
            reference = later[place][int(np.argmax(factor.counts > 0))]
            first, later[place] = first + reference, later[place] - reference
        return [first, *later]
