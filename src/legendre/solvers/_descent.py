"""Driving a compiled descent on ZᵀZ, which gives the steps that the rows would, at p² each."""

from collections.abc import Callable

import numpy as np

from legendre._kernels.compiler import frozen
from legendre._kernels.double_double import Floats
from legendre.solvers._iterative import Iterative, Walk
from legendre.solvers._solution import ROUNDING

TOLERANCE = 1e-13

_BURST = 10**7  # products between two looks at Ctrl-C
_PATIENCE = 2 * 10**9  # products before a solver gives up, unless it is told a number of steps

Advance = Callable[[Floats, Floats, Floats, int, float], int]


def most_steps(solver: Iterative, columns: int) -> int:
    return int(solver.steps or min(max(_PATIENCE // (columns**2 + 20), 1000), 10**6))


def descend(walk: Walk, advance: Advance, *, unstable: bool = False) -> bool:
    """Take the solver's steps, or stop where an `unstable` one explodes. Says if it arrived."""
    solver, products = walk.solver, walk.coordinates.products
    gram, target = frozen(walk.coordinates.gram), frozen(products[:-1, -1])
    flat = (solver.tolerance or TOLERANCE) * max(abs(products[-1, -1]) ** 0.5, ROUNDING)
    stop_at = flat if solver._stops_on_arrival else -1.0

    cost, most = gram.size + 20, most_steps(solver, len(gram))
    point, step = walk.first.copy(), 0
    with walk.progress() as progress:
        while step < most:
            wanted = min(most - step, walk.next_mark - step, _BURST // cost + 1)
            taken = advance(gram, target, point, wanted, stop_at)
            step += taken
            progress.advance(None if solver._stops_on_arrival else taken / most)
            if taken < wanted or (unstable and walk.exploded(point)):
                break
            if step == walk.next_mark:
                walk.record(step, point)
    walk.record(step, point)
    return bool(np.isfinite(point).all()) and advance(gram, target, point, 1, flat) == 0
