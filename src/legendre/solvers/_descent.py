"""The loop around a descent kernel. It works on ZᵀZ, so a step costs p² whatever the rows."""

from collections.abc import Callable

import numpy as np

from legendre._kernels.compiler import frozen
from legendre._kernels.double_double import Floats
from legendre.solvers._iterative import IterationState, Iterative
from legendre.solvers._solution import ROUNDING

TOLERANCE = 1e-13

_BURST = 10**7  # products between two looks at Ctrl-C
_PATIENCE = 2 * 10**9  # products before a solver gives up, unless it is told a number of steps

Advance = Callable[[Floats, Floats, Floats, int, float], int]


def most_steps(solver: Iterative, columns: int) -> int:
    return int(solver.steps or min(max(_PATIENCE // (columns**2 + 20), 1000), 10**6))


def descend(state: IterationState, advance: Advance, *, unstable: bool = False) -> bool:
    """Take the solver's steps, or stop where an `unstable` one diverges. Say if it converged."""
    solver, products = state.solver, state.standardization.products
    gram, target = frozen(state.standardization.gram), frozen(products[:-1, -1])
    tolerance = (solver.tolerance or TOLERANCE) * max(abs(products[-1, -1]) ** 0.5, ROUNDING)
    stop_at = tolerance if state.stops_early else -1.0

    cost, most = gram.size + 20, most_steps(solver, len(gram))
    point, step = state.first.copy(), 0
    with state.progress() as progress:
        while step < most:
            wanted = min(most - step, state.next_recorded - step, _BURST // cost + 1)
            taken = advance(gram, target, point, wanted, stop_at)
            step += taken
            progress.advance(None if state.stops_early else taken / most)
            if taken < wanted or (unstable and state.diverged(point)):
                break
            if step == state.next_recorded:
                state.record(step, point)
    state.record(step, point)
    return bool(np.isfinite(point).all()) and advance(gram, target, point, 1, tolerance) == 0
