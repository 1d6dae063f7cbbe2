"""The loop around a descent kernel. It works on ZᵀZ, so a step costs p² whatever the rows."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from legendre._kernels.compiler import readonly
from legendre._kernels.double_double import Floats
from legendre.solvers._iterative import IterationState, Iterative
from legendre.solvers._solution import ROUNDING
from legendre.solvers._trace import next_recorded

TOLERANCE = 1e-13

_BURST = 10**7  # products between two looks at Ctrl-C
_MOST_PRODUCTS = 2 * 10**9  # products before a solver gives up, unless it is told a number of steps


class Run(NamedTuple):
    """The points that a trace holds, by step; the steps taken; and whether they ended early."""

    points: dict[int, Floats]
    steps: int
    stopped: bool


def run_kernel(
    solver: Iterative,
    advance: Callable[[int], int],
    point: Floats,
    burst: int,
    on_burst: Callable[[float], bool] | None = None,
) -> Run:
    """Call `advance`, which moves `point` by up to that many steps and returns how many it took.

    A call takes about `burst` products. `on_burst` gets its share of the steps, and may stop them.
    """
    cost, step, points = len(point) ** 2 + 20, 0, {0: point.copy()}
    most = int(solver.steps or min(max(_MOST_PRODUCTS // cost, 1000), 10**6))
    while step < most:
        mark = min(next_recorded(step), most)
        taken = advance(wanted := min(mark - step, burst // cost + 1))
        step += taken
        if (on_burst and on_burst(taken / most)) or taken < wanted:
            return Run(points, step, stopped=True)
        if step == mark:
            points[step] = point.copy()
    return Run(points, step, stopped=False)


def descend(state: IterationState, kernel: Callable[..., int], *, unstable: bool = False) -> bool:
    """Take the solver's steps, or stop where an `unstable` one diverges. Say if it converged."""
    solver, products, point = state.solver, state.standardization.products, state.first.copy()
    advance = partial(
        kernel, readonly(state.standardization.gram), readonly(products[:-1, -1]), point
    )
    tolerance = (solver.tolerance or TOLERANCE) * max(abs(products[-1, -1]) ** 0.5, ROUNDING)
    stop_at = tolerance if state.stops_early else -1.0

    def on_burst(share: float) -> bool:
        progress.advance(None if state.stops_early else share)
        return unstable and state.diverged(point)

    with state.progress() as progress:
        run = run_kernel(solver, lambda count: advance(count, stop_at), point, _BURST, on_burst)
    state.points = run.points | {run.steps: point.copy()}
    return bool(np.isfinite(point).all()) and advance(1, tolerance) == 0
