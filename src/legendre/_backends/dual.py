"""The dual backend, which works on the n × n matrix XXᵀ. It suits very wide, dense data.

Ridge and the least norm keep β in the span of the rows. An orthonormal basis Q of that span comes
from XXᵀ in double-double. With β = Qᵀc, what is left is a problem on the n columns of XQᵀ with the
same residuals and the same penalty, which the Gram backend solves.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from legendre._backends.backend import Needs, ValidationErrors
from legendre._backends.gram import GramBackend
from legendre._backends.matrix_free.backend import MatrixFreeBackend, open_matrix_free
from legendre._backends.matrix_free.normal_equations import NEGLIGIBLE, Approximation
from legendre._backends.matrix_free.operator import DesignOperator, length
from legendre._backends.matrix_free.regression import Regression
from legendre._design.array_encoder import ArrayEncoder
from legendre._design.block import Block, Origin, ones
from legendre._engine.stream import Stream
from legendre._frames.arrays import ArrayFrame
from legendre._frames.frame import Equation
from legendre._kernels.double_double import DoubleDouble, Floats
from legendre._kernels.gram import GRAM_ERROR, gram
from legendre._kernels.ldl import inverse_ldl
from legendre._locks import cached_property
from legendre._problem.gram import Gram
from legendre._problem.problem import Problem
from legendre._problem.regularization import Regularization, Ridge
from legendre.solvers import Default, Solver
from legendre.solvers._solution import Solution

_PANEL = 2048  # columns of X to a task


@dataclass(frozen=True, eq=False)
class RowSpace:
    """The span of the rows of Z, which is X in the units that the penalty is on."""

    operator: DesignOperator
    units: DoubleDouble
    standardize: bool

    def _panels(self) -> Stream[DoubleDouble]:
        operator, firsts = self.operator, range(0, self.operator.width, _PANEL)

        def panel(columns: slice) -> DoubleDouble:
            values, usable = operator.values[:, columns], operator.squares[columns] > 0
            part = DoubleDouble(values if usable.all() else values * usable)
            return part / self.units[columns] if self.standardize else part

        tasks = [(partial(panel, slice(first, first + _PANEL)), None) for first in firsts]
        return Stream(lambda: tasks, operator.threads)

    @cached_property
    def _factors(self) -> tuple[DoubleDouble, DoubleDouble, float]:
        """F such that Q = FZ, the columns of ZQᵀ, and a bound on how far QQᵀ is from I."""
        products = self._panels().map(lambda panel: gram([panel])).fold(DoubleDouble.__add__)
        assert products is not None
        combinations, squares, kept = inverse_ldl(products, len(products))
        whitener = combinations[kept] / squares[kept].sqrt()[:, None]
        error_scale = length(np.abs(whitener.high) @ np.sqrt(products.high.diagonal()))
        return whitener, whitener @ products, GRAM_ERROR * error_scale**2

    @property
    def error(self) -> float:
        """A bound on the error, relative to the length of the coefficients of Z."""
        whitener, _, error = self._factors
        squares = (self.operator.squares / self.units.high**2)[self.operator.squares > 0]
        unbalanced = len(squares) and squares.min() < NEGLIGIBLE**2 * squares.max()
        return np.inf if unbalanced and len(whitener) < whitener.shape[1] else error

    def reduced(self, y: Floats, weights: Floats | None, frequency: Floats | None) -> GramBackend:
        """The backend of the reduced problem, on the rows whose weight is not zero."""
        rows, columns = len(y), self._factors[1]
        dense = (ones(rows), columns) if len(columns) else (ones(rows),)
        origin = Origin(rows, lambda row: f"the row at index {row:,}")
        block = Block(dense, DoubleDouble(y), origin, weights=weights, frequency=frequency)
        block = block.take(np.flatnonzero(self.operator.weights.high))
        encoder = ArrayEncoder(len(columns), self.operator.intercept)
        problem = Problem.read(encoder, Stream(lambda: [(lambda: block, None)]))
        return GramBackend(Equation(encoder, problem.design, problem.tally), problem, Default())

    def slopes(self, reduced: DoubleDouble) -> list[DoubleDouble]:
        """β for each row of coefficients of the reduced problem."""
        duals = reduced[:, int(self.operator.intercept) :] @ self._factors[0]
        parts = self._panels().map(lambda panel: (duals @ panel).T)
        slopes = DoubleDouble.concatenate(list(parts)).T / self.units
        return [slopes[k] for k in range(len(slopes))]


def open_dual(frame: ArrayFrame, needs: Needs, solver: Solver) -> Iterator[DualBackend]:
    row_space = None
    for backend in open_matrix_free(frame, needs, solver):
        regression = backend.regression
        row_space = row_space or RowSpace(regression.operator, regression.units, needs.standardize)
        yield DualBackend(**vars(backend), row_space=row_space)


@dataclass(frozen=True, eq=False, kw_only=True)
class DualBackend(MatrixFreeBackend):
    """The `Backend` for wide data. What is not linear in the response is left to its base."""

    row_space: RowSpace

    @cached_property
    def reduced(self) -> GramBackend:
        weights, frequency = map(self.rows.vector, ("weights", "frequency"))
        return self.row_space.reduced(self.regression.y, weights, frequency)

    def alpha_grid(self, regularization: Regularization) -> Floats:
        if not regularization.linear:
            return super().alpha_grid(regularization)
        return self.reduced.alpha_grid(regularization)

    def leave_one_out_errors(self, regularization: Regularization, alphas: Floats) -> Floats:
        errors = np.full((self.rows.frame.shape.rows, len(alphas)), np.nan)
        errors[self.rows.kept] = self.reduced.leave_one_out_errors(regularization, alphas)
        return errors

    def path(self, regularization: Regularization, alphas: Floats) -> Floats:
        if not regularization.linear:
            return super().path(regularization, alphas)
        slopes = self.row_space.slopes(DoubleDouble(self.reduced.path(regularization, alphas)))
        return np.array([self.regression.coefficients(row).high for row in slopes])

    def cross_validate(self, regularization: Regularization, alphas: Floats) -> ValidationErrors:
        if not regularization.linear:
            return super().cross_validate(regularization, alphas)
        if regularization.validation == "loo":
            return self.reduced.cross_validate(regularization, alphas)

        def slopes(others: Regression) -> list[DoubleDouble]:
            row_space = RowSpace(others.operator, others.units, standardize=True)
            reduced = row_space.reduced(others.y, others.operator.weights.high, None)
            return row_space.slopes(DoubleDouble(reduced.path(regularization, alphas)))

        if self.regression.standardize:  # Each fold has its own units, and so its own span.
            return self.regression.cross_validate(self.splits, slopes)
        problem, frequency = self.reduced.problem, self.rows.vector("frequency")

        def gram_of(counts: Floats) -> Gram:
            repeats = counts if frequency is None else counts * frequency
            rows = np.flatnonzero(counts)
            blocks = problem.blocks.map(lambda b: replace(b, frequency=repeats).take(rows))
            return Problem.read(problem.moments.plan, blocks).gram

        def splits() -> Iterator[tuple[Gram, Gram]]:
            return ((gram_of(others), gram_of(own)) for others, own in self.splits())

        by_fold = replace(self.reduced, problem=replace(problem, splits=splits))
        return by_fold.cross_validate(regularization, alphas)

    def solve(self, *, min_norm: bool = False) -> Solution:
        return self._ridge(Regularization(Ridge(0.0)), dependent=True)

    def solve_penalized(self, regularization: Regularization) -> Solution:
        if not regularization.linear:
            return super().solve_penalized(regularization)
        return self.with_path_notice(self._ridge(regularization, dependent=False))

    def _ridge(self, regularization: Regularization, *, dependent: bool) -> Solution:
        regression = self.regression
        reduced = self.reduced.solve_penalized(regularization)
        slopes = self.row_space.slopes(reduced.coef[None])[0]
        size = length((slopes * regression.units).high)
        # Where the reduced problem lost no digit, its coefficients are as good as its columns.
        share = 4 * self.row_space.error + (10.0**-reduced.digits if reduced.digits < 15 else 0.0)
        error = min(share, 1.0) * size / regression.units.high * (regression.operator.squares > 0)
        return regression.solution(
            Approximation(slopes, error),
            "the rows' products",
            converged=share < 1e-6,
            remedy="the columns are too far apart in size, so rescale or standardize them",
            dependent=dependent,
        )
