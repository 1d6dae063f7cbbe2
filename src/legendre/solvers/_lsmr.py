"""Fong and Saunders's LSMR, as SciPy implements it."""

from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np

from legendre._kernels.double_double import DoubleDouble, Floats
from legendre._problem.problem import Problem
from legendre._problem.rank import NullSpace
from legendre.solvers._iterative import Iterative, Walk
from legendre.solvers._minimum_norm import shortened, shortest_bowl
from legendre.solvers._rows import triangular_factor
from legendre.solvers._solution import Solution

_TOLERANCE = 1e-14
_OUT_OF_STEPS = 7  # one of SciPy's reasons for stopping
_TOO_ILL_CONDITIONED = 6
_EVERY_STEP_UNTIL = 16
_PATIENCE = 2 * 10**9  # products before it gives up, unless it is told a number of steps


@dataclass(frozen=True, kw_only=True)
class LSMR(Iterative):
    """A Krylov method: step k minimises ‖Xᵀr‖ over all that k gradients can reach.

    It needs no rate, and in exact arithmetic ends within as many steps as there are columns. Like
    `SVD`, it gives the solution of least norm.

    Args:
        start: The first coefficients: a sequence in the order of `Fit.names`, or a dict by name.
        steps: How many steps to take, unless it reaches float64's precision sooner. With a
            `tolerance`, it is the most to take.
        tolerance: SciPy's `atol` and `btol`; by default 1e-14.
        scale: Whether to work on columns with mean 0 and variance 1.
    """

    name: ClassVar[str] = "lsmr"

    def solve(self, problem: Problem) -> Solution:
        from scipy.sparse.linalg import lsmr

        bowl = shortest_bowl(problem)
        walk = Walk(problem, self, bowl)
        # The steps depend on the rows only through their cross products, which the triangle shares.
        system = triangular_factor(problem, walk.coordinates.rows)
        matrix = np.ascontiguousarray(system[:, :-1])
        residuals = system[:, -1] - matrix @ walk.first
        # SciPy's tests of precision take the matrix and the response to be of moderate size.
        unit = np.abs(matrix).max(initial=0) or 1.0
        matrix /= unit
        tolerance = (self.tolerance or _TOLERANCE) if self._stops_on_arrival else 0.0

        def run(steps: int) -> tuple[Floats, int, int]:
            move, reason, taken, *_ = lsmr(
                matrix, residuals, atol=tolerance, btol=tolerance, conlim=0, maxiter=steps
            )
            return walk.first + move / unit, reason, taken

        end, reason, taken = run(
            int(self.steps or 100 + min(100 * min(matrix.shape), _PATIENCE // (matrix.size + 1)))
        )
        step = 1
        while step < taken:  # SciPy shows no point but the last, so each other takes a new run.
            walk.record(step, run(step)[0])
            step += 1 if step < _EVERY_STEP_UNTIL else step
        walk.record(taken, end)

        null_vectors = NullSpace.of(problem).vectors.high * bowl.best.unidentified
        path = walk.path()
        path[-1:] = shortened(path[-1:], null_vectors)
        arrived = reason not in (_OUT_OF_STEPS, _TOO_ILL_CONDITIONED)
        solution = walk.precise_solution(arrived=arrived, path=path)
        if not len(null_vectors):
            return solution
        whitener = DoubleDouble(shortened(solution.whitener.high, null_vectors))
        return replace(solution, whitener=whitener)
