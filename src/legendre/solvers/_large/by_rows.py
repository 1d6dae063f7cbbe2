"""The n × n route, for a dense matrix with far more columns than rows.

Ridge and the least norm keep β in the span of the rows. An orthonormal basis Q of that span comes
from XXᵀ in double-double. With β = Qᵀc, what is left is a problem on the n columns of XQᵀ with the
same residuals and the same penalty, and moments solve that.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from legendre._design.arrays import ArraySchema
from legendre._design.block import Block, Origin, ones
from legendre._engine.stream import Stream
from legendre._kernels.double_double import DoubleDouble, Floats
from legendre._kernels.gram import GRAM_ERROR, gram
from legendre._kernels.ldl import RANK_TOLERANCE, inverse_ldl
from legendre._problem.matrix import Matrix, length
from legendre._problem.moments import Gram
from legendre._problem.penalty import Restraint, Ridge
from legendre._problem.problem import Problem
from legendre.solvers._large.by_passes import ByPasses
from legendre.solvers._large.linear import SWAMPED, Answer
from legendre.solvers._large.regression import Regression
from legendre.solvers._penalised.by_moments import ByMoments
from legendre.solvers._penalised.route import Scores
from legendre.solvers._solution import Solution

_PANEL = 2048  # columns of X to a task


@dataclass(frozen=True, eq=False)
class Span:
    """That of the rows of Z, which is X in the units that the penalty is on."""

    matrix: Matrix
    units: DoubleDouble
    standardize: bool

    def _panels(self) -> Stream[DoubleDouble]:
        matrix, firsts = self.matrix, range(0, self.matrix.width, _PANEL)

        def panel(columns: slice) -> DoubleDouble:
            values, usable = matrix.values[:, columns], matrix.squares[columns] > 0
            part = DoubleDouble(values if usable.all() else values * usable)
            return part / self.units[columns] if self.standardize else part

        tasks = [(partial(panel, slice(first, first + _PANEL)), None) for first in firsts]
        return Stream(lambda: tasks, matrix.threads)

    @cached_property
    def _factors(self) -> tuple[DoubleDouble, DoubleDouble, float]:
        """F such that Q = FZ, the columns of ZQᵀ, and a bound on how far QQᵀ is from I."""
        products = self._panels().map(lambda panel: gram([panel])).fold(DoubleDouble.__add__)
        assert products is not None
        combinations, squares, kept = inverse_ldl(products, len(products), RANK_TOLERANCE)
        whitener = combinations[kept] / squares[kept].sqrt()[:, None]
        reach = length(np.abs(whitener.high) @ np.sqrt(products.high.diagonal()))
        return whitener, whitener @ products, GRAM_ERROR * reach**2

    @property
    def error(self) -> float:
        """Relative to the length of the coefficients, in the units of the penalty."""
        whitener, _, error = self._factors
        squares = (self.matrix.squares / self.units.high**2)[self.matrix.squares > 0]
        swamped = len(squares) and squares.min() < SWAMPED**2 * squares.max()
        return np.inf if swamped and len(whitener) < whitener.shape[1] else error

    def route(self, y: Floats, weights: Floats | None, frequency: Floats | None) -> ByMoments:
        """Of the reduced problem, on the rows whose weight is not zero."""
        rows, columns = len(y), self._factors[1]
        dense = (ones(rows), columns) if len(columns) else (ones(rows),)
        origin = Origin(rows, lambda row: f"the row at index {row:,}")
        block = Block(dense, DoubleDouble(y), origin, weights=weights, frequency=frequency)
        block = block.take(np.flatnonzero(self.matrix.weights.high))
        schema = ArraySchema(len(columns), self.matrix.intercept)
        problem = Problem.read(schema, Stream(lambda: [(lambda: block, None)]), lambda: True)
        return ByMoments(problem, standardize=False)

    def slopes(self, reduced: DoubleDouble) -> DoubleDouble:
        """β for each row of coefficients of the reduced problem."""
        duals = reduced[:, int(self.matrix.intercept) :] @ self._factors[0]
        parts = self._panels().map(lambda panel: (duals @ panel).T)
        return DoubleDouble.concatenate(list(parts)).T / self.units


@dataclass(frozen=True, eq=False)
class ByRows:
    """The `Route` for wide data. What is not linear in the response is left to `passes`."""

    passes: ByPasses
    span: Span
    weights: Floats | None
    frequency: Floats | None

    @cached_property
    def reduced(self) -> ByMoments:
        return self.span.route(self.passes.regression.y, self.weights, self.frequency)

    def strongest(self, restraint: Restraint) -> float:
        return self.passes.strongest(restraint)

    def grid(self, restraint: Restraint) -> Floats:
        return (self.reduced if restraint.linear else self.passes).grid(restraint)

    def path(self, restraint: Restraint, alphas: Floats) -> Floats:
        if not restraint.linear:
            return self.passes.path(restraint, alphas)
        slopes = self.span.slopes(DoubleDouble(self.reduced.path(restraint, alphas)))
        coefficients = self.passes.regression.coefficients
        return np.array([coefficients(slopes[k]).high for k in range(len(alphas))])

    def scores(self, restraint: Restraint, alphas: Floats) -> Scores:
        if not restraint.linear:
            return self.passes.scores(restraint, alphas)
        if restraint.validation == "loo":
            return self.reduced.scores(restraint, alphas)
        regression = self.passes.regression

        def slopes(others: Regression) -> Iterator[DoubleDouble]:
            span = Span(others.matrix, others.units, standardize=True)
            route = span.route(others.y, others.matrix.weights.high, None)
            found = span.slopes(DoubleDouble(route.path(restraint, alphas)))
            return (found[k] for k in range(len(alphas)))

        if regression.standardize:  # Each fold has units of its own, and so a span of its own.
            return regression.scores(self.passes.splits, slopes)
        problem = self.reduced.problem

        def gram_of(counts: Floats) -> Gram:
            repeats = counts if self.frequency is None else counts * self.frequency
            rows = np.flatnonzero(counts)
            blocks = problem.blocks.map(lambda b: replace(b, frequency=repeats).take(rows))
            return Problem.read(problem.moments.plan, blocks, lambda: True).gram

        def splits() -> Iterator[tuple[Gram, Gram]]:
            return ((gram_of(others), gram_of(own)) for others, own in self.passes.splits())

        return replace(self.reduced, splits=splits).scores(restraint, alphas)

    def solve(self, restraint: Restraint | None) -> Solution:
        """Without a restraint, least squares of least norm."""
        if restraint is not None and not restraint.linear:
            return self.passes.solve(restraint)
        regression = self.passes.regression
        reduced = self.reduced.solve(restraint or Restraint(Ridge(0.0)))
        slopes = self.span.slopes(reduced.coef[None])[0]
        size = length((slopes * regression.units).high)
        # Where the reduced problem lost no digit, its coefficients are as good as its columns.
        share = 4 * self.span.error + (10.0**-reduced.digits if reduced.digits < 15 else 0.0)
        error = min(share, 1.0) * size / regression.units.high * (regression.matrix.squares > 0)
        return regression.solution(
            Answer(slopes, error),
            restraint,
            "the rows' products",
            converged=share < 1e-6,
            remedy="the columns are too far apart in size, so rescale or standardize them",
            dependent=True,
        )
