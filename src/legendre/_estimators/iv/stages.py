"""The first stages, and the problems that are made from their predictions and residuals."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from legendre._estimators.estimator import Estimate
from legendre._estimators.iv.system import System
from legendre._kernels.double_double import DoubleDouble, Integers
from legendre._locks import cached_property
from legendre._problem.derived import regression, with_combinations
from legendre._problem.problem import Problem
from legendre.solvers import Default
from legendre.solvers._solution import Solution


@dataclass(frozen=True, eq=False)
class FirstStage:
    column: int
    """The place of its response, an endogenous column, in the joint equation."""
    estimate: Estimate
    places: Integers
    """The place of each of its own columns there."""


@dataclass(frozen=True, eq=False)
class Stages:
    """A solved system, with a first stage for each endogenous column that is not aliased."""

    system: System
    solution: Solution
    first: tuple[FirstStage, ...]

    @staticmethod
    def of(system: System, solution: Solution) -> Stages:
        stages = []
        for column in system.endogenous[~solution.aliased[system.endogenous]].tolist():
            equation, places = system.first_stage(column)
            assert equation.problem is not None
            estimate = Estimate(equation, Default().solve(equation.problem), equation.problem)
            stages.append(FirstStage(column, estimate, places))
        return Stages(system, solution, tuple(stages))

    @property
    def columns(self) -> Integers:
        return np.array([stage.column for stage in self.first], dtype=np.int64)

    @property
    def names(self) -> list[str]:
        return [self.system.problem.design.names[j] for j in self.columns]

    @property
    def _size(self) -> int:
        return len(self.system.problem.design)

    @cached_property
    def _predictions(self) -> DoubleDouble:
        """Each first stage's fitted values, as a combination of the joint columns and of y."""
        rows = DoubleDouble.zeros(len(self.first), self._size + 1)
        for row, stage in enumerate(self.first):
            rows[row, stage.places] = stage.estimate.solution.coef
        return rows

    @cached_property
    def _residuals(self) -> DoubleDouble:
        return np.eye(self._size + 1)[self.columns] - self._predictions

    @cached_property
    def scores(self) -> Problem:
        """The problem whose rows are X̂, and whose residuals at the solution are y − Xβ."""
        coef = self.solution.coef[self.columns][None]
        response = np.eye(1, self._size + 1, self._size) - coef @ self._residuals
        rows = DoubleDouble.concatenate([self._predictions, response])
        wider = with_combinations(self.system.problem, rows, [*self.names, "response"])
        columns = self.system.regressors
        columns[self.columns] = self._size + np.arange(len(self.first))
        return regression(wider, columns, self._size + len(self.first))

    def control_function(self) -> Problem:
        """The regression of y on the regressors, and then on the first stages' residuals."""
        wider = with_combinations(self.system.problem, self._residuals, self.names)
        added = self._size + np.arange(len(self.first))
        return regression(wider, np.append(self.system.regressors, added))

    def conditional(self, column: int) -> Problem:
        """The first stage of a column's residuals from its own 2SLS fit on the other regressors."""
        whitener, left = self.solution.whitener, DoubleDouble.zeros(1, self._size + 1)
        left[0, self.system.regressors] = whitener[:, column] @ whitener
        wider = with_combinations(self.system.problem, left / left[0, column], ["response"])
        return regression(wider, self.system.predetermined, self._size)
