"""Steepest descent at a constant rate."""

from dataclasses import dataclass
from functools import partial
from typing import ClassVar

from legendre._kernels.descent import gradient_steps
from legendre._problem.problem import Problem
from legendre.solvers._descent import descend
from legendre.solvers._iterative import IterationState, Iterative, require_positive
from legendre.solvers._objective import QuadraticObjective
from legendre.solvers._solution import Solution


@dataclass(frozen=True, kw_only=True)
class GradientDescent(Iterative):
    """Step against the gradient of E(w) = Σ(y − xᵀw)²: w += 2·rate·Xᵀr, where r is the residual.

    It is stable at rates below 1/λ, where λ is the greatest eigenvalue of XᵀX. At any other it
    raises `DivergenceError`, which holds that limit and the path.

    Args:
        start: The first coefficients: a sequence in the order of `Fit.names`, or a dict by name.
        rate: By default half the stable limit, the most at which no step overshoots.
        steps: How many steps to take. With a `tolerance`, it is the most to take.
        tolerance: Stop once every |xⱼᵀr| is below this times ‖xⱼ‖‖y‖; by default 1e-13.
        scale: Whether to work on columns with mean 0 and variance 1, to which `rate` then refers.
    """

    name: ClassVar[str] = "gradient"

    rate: float | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        require_positive("rate", self.rate)

    def solve(self, problem: Problem) -> Solution:
        state = IterationState(problem, self, QuadraticObjective.of(problem))
        limit = 1 / state.standardization.curvatures()[1]
        rate = float(self.rate or limit / 2)
        converged = descend(state, partial(gradient_steps, rate), unstable=rate >= limit)
        if rate >= limit and not converged:
            raise state.divergence(rate, limit, "the largest stable rate is")
        return state.precise_solution(converged=converged)
