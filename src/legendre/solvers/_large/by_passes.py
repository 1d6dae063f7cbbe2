"""The route that only ever multiplies by the matrix: LSMR, or else coordinate descent."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field, replace

import numpy as np

from legendre._kernels.double_double import DoubleDouble, Floats
from legendre._problem.penalty import Restraint
from legendre.errors import OptionError
from legendre.solvers._coordinate import CoordinateDescent
from legendre.solvers._iterative import Iterative
from legendre.solvers._large.linear import STEPS, Answer, Equations
from legendre.solvers._large.regression import Regression, Splits
from legendre.solvers._large.shrinking import SWEEPS, Descent, finished
from legendre.solvers._large.working_set import approached
from legendre.solvers._lsmr import LSMR
from legendre.solvers._penalised.route import GRID, Scores, lasso_grid
from legendre.solvers._solution import Solution, Solver

_ON_PATH = 1e-9
_REMEDY = "the columns are nearly dependent or far apart in size, so add or raise a ridge penalty"


@dataclass(frozen=True, eq=False)
class ByPasses:
    """The `Route` for many columns."""

    regression: Regression
    splits: Splits
    solver: Solver | None = None
    """The default, `LSMR` or `CoordinateDescent`."""
    unsettled: set[float] = field(default_factory=set)
    """The alphas at which a path has stopped short so far."""

    def strongest(self, restraint: Restraint) -> float:
        return self.regression.strongest(restraint)

    def grid(self, restraint: Restraint) -> Floats:
        if restraint.l1_share:
            return lasso_grid(self.strongest(restraint))
        # The columns' squares stand in for the squared singular values.
        squares = self.regression.matrix.squares
        alphas = (squares / self.regression.strengths(restraint, 1.0)[1].high)[squares > 0]
        alphas = alphas if len(alphas) else np.ones(1)
        return np.geomspace(100 * float(alphas.max()), float(alphas.min()) / 1000, GRID)

    def _slopes(
        self, regression: Regression, restraint: Restraint, alphas: Floats
    ) -> Iterator[DoubleDouble]:
        """For each alpha, found from those of the one before."""
        matrix, y = regression.matrix, regression.y
        descent, slopes = Descent.of(matrix, y, restraint.nonnegative), np.zeros(matrix.width)
        for alpha in alphas.tolist():
            l1, l2 = regression.strengths(restraint, alpha)
            if restraint.linear:
                start = DoubleDouble(slopes)
                answer, _ = Equations(matrix, l2).shortest(y, regression.units, start, _ON_PATH)
            else:
                descent, near = approached(regression, restraint, alpha, descent, _ON_PATH)
                answer = Answer(DoubleDouble(descent.coef.copy()), np.zeros(matrix.width))
                if not near:
                    answer = finished(descent, l1, l2)
                    descent = descent.at(answer.coef.high)
            if not regression.settled(answer):
                self.unsettled.add(alpha)
            slopes = answer.coef.high
            yield answer.coef

    def path(self, restraint: Restraint, alphas: Floats) -> Floats:
        slopes = self._slopes(self.regression, restraint, alphas)
        return np.array([self.regression.coefficients(row).high for row in slopes])

    def scores(self, restraint: Restraint, alphas: Floats) -> Scores:
        if restraint.validation == "loo":
            raise no_leave_one_out()
        return self.regression.scores(self.splits, lambda r: self._slopes(r, restraint, alphas))

    def solve(self, restraint: Restraint | None) -> Solution:
        """Without a restraint, least squares of least norm."""
        regression, solver, given = self.regression, self.solver, restraint or Restraint()
        assert given.alphas is not None
        matrix, y, zeros = (
            regression.matrix,
            regression.y,
            DoubleDouble.zeros(len(regression.units)),
        )
        alpha = float(given.alphas[0])
        l1, l2 = regression.strengths(given, alpha)
        route, dependent, arrived = "coordinate descent", False, False
        if isinstance(solver, CoordinateDescent):
            descent = Descent.of(matrix, y, given.nonnegative)
            tolerance = (solver.tolerance or 1e-13) * solver._stops_on_arrival
            arrived = descent.settle(l1.high, l2.high, tolerance, solver.steps or SWEEPS)
            found = DoubleDouble(descent.coef.copy())
            if given.linear:
                best = Equations(matrix, l2).nearest(y, zeros, found)
            else:
                best = finished(descent, l1, l2)
            answer = Answer(found, np.abs((found - best.coef).high) + best.error)
        elif given.linear:
            options = solver if isinstance(solver, LSMR) else LSMR()
            equations, tolerance = (
                Equations(matrix, l2, options.steps or STEPS),
                options.tolerance or 0.0,
            )
            answer, dependent = equations.shortest(y, regression.units, zeros, tolerance)
            route, arrived = "LSMR", regression.settled(answer, tolerance)
        else:
            descent = Descent.of(matrix, y, given.nonnegative)
            answer = finished(approached(regression, given, alpha, descent, 1e-7)[0], l1, l2)
        limited = isinstance(solver, Iterative) and solver.steps is not None
        solution = regression.solution(
            answer,
            restraint,
            route,
            converged=arrived or regression.settled(answer),
            remedy="allow more steps" if limited else _REMEDY,
            dependent=dependent,
        )
        return solution if solver is None else replace(solution, solver=solver.name)


def no_leave_one_out() -> OptionError:
    return OptionError(
        "leave-one-out needs each row's leverage, which is not known for a matrix this large; "
        "give cv a number of folds"
    )
