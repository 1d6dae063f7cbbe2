"""Penalised fits from the moments, so that paths and folds need no pass of their own."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from legendre._design.block import Block
from legendre._kernels.double_double import DoubleDouble, Floats
from legendre._problem.moments import Gram
from legendre._problem.penalty import Restraint
from legendre._problem.problem import Problem
from legendre.solvers._default import Default
from legendre.solvers._penalised.exact import exact_solution
from legendre.solvers._penalised.lasso import lasso_path
from legendre.solvers._penalised.leave_one_out import LeaveOneOut
from legendre.solvers._penalised.other_solvers import solved_by
from legendre.solvers._penalised.quadratic import Quadratic, mean_squared_errors
from legendre.solvers._penalised.ridge import Spectrum
from legendre.solvers._penalised.route import Scores, lasso_grid
from legendre.solvers._solution import Solution, Solver

Splits = Callable[[], Iterable[tuple[Gram, Gram]]]
"""Gives the Gram matrices of the rows to fit and of the rows to predict, for each fold."""


@dataclass(frozen=True, eq=False)
class ByMoments:
    """The `Route` for a modest number of columns."""

    problem: Problem
    standardize: bool
    solver: Solver | None = None
    splits: Splits | None = None
    """In place of the problem's own folds."""

    @cached_property
    def _quadratic(self) -> Quadratic:
        return self._of(self.problem.gram)

    @cached_property
    def _spectrum(self) -> Spectrum:
        return Spectrum.of(self._quadratic)

    def _of(self, gram: Gram) -> Quadratic:
        problem = self.problem
        return Quadratic(gram, problem.design.intercept, self.standardize, problem.shrinkage)

    def _path(self, quadratic: Quadratic, restraint: Restraint, alphas: Floats) -> DoubleDouble:
        if not restraint.linear:
            return quadratic.coefficients(lasso_path(quadratic, restraint, alphas))
        spectrum = self._spectrum if quadratic is self._quadratic else Spectrum.of(quadratic)
        return quadratic.coefficients(spectrum.path(restraint, alphas))

    def strongest(self, restraint: Restraint) -> float:
        return self._quadratic.strongest(restraint)

    def grid(self, restraint: Restraint) -> Floats:
        if restraint.l1_share:
            return lasso_grid(self.strongest(restraint))
        return self._spectrum.grid(restraint)

    def path(self, restraint: Restraint, alphas: Floats) -> Floats:
        return self._path(self._quadratic, restraint, alphas).high

    def leave_one_out(self, restraint: Restraint, alphas: Floats) -> LeaveOneOut:
        return LeaveOneOut.of(self.problem, self._spectrum, restraint, alphas)

    def left_out(self, restraint: Restraint, alphas: Floats) -> Floats:
        """Each row's leave-one-out error, with a column per alpha; NaN if it was not fitted."""
        problem, formula = self.problem, self.leave_one_out(restraint, alphas)

        def errors(block: Block) -> Floats:
            pieces = block.pieces(2 * len(problem.design) + len(alphas))
            return block.origin.spread(np.concatenate([*map(formula.errors, pieces)]).T).T

        scaled = DoubleDouble(np.concatenate([*problem.blocks.map(errors)]))
        return scaled.ldexp(problem.gram.exponents[-1]).high

    def scores(self, restraint: Restraint, alphas: Floats) -> Scores:
        problem = self.problem
        if restraint.validation == "loo":
            return self.leave_one_out(restraint, alphas).scores(problem)
        splits = self.splits or (problem.folds and partial(problem.folds.splits, problem.design))
        assert splits, "the problem was read without folds"
        errors, weights, variances = [], [], []
        for others, own in splits():
            errors.append(mean_squared_errors(own, self._path(self._of(others), restraint, alphas)))
            weights.append(float(self._of(own).total_weight))
            variances.append(float(own.deviations()[-1] ** 2))
        return Scores.of_folds(np.array(errors), np.array(weights), np.array(variances))

    def solve(self, restraint: Restraint) -> Solution:
        best = exact_solution(self.problem, self._quadratic, restraint)
        if self.solver is None or isinstance(self.solver, Default):
            return best
        return solved_by(self.solver, self.problem, self._quadratic, best)
