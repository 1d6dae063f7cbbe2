"""Stochastic gradient descent, over rows that may be streamed from a file."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from legendre._kernels.compiler import frozen
from legendre._kernels.descent import stochastic_updates
from legendre._kernels.double_double import Floats, Integers
from legendre._kernels.norms import lengths
from legendre._messages import require_choice
from legendre._problem.problem import Problem
from legendre.errors import DataError, OptionError
from legendre.solvers._bowl import Bowl
from legendre.solvers._iterative import Iterative, Walk, require_count, require_positive
from legendre.solvers._rows import cached_pieces, fold_rows
from legendre.solvers._solution import Solution

_TOLERANCE = 0.05
_NO_NOISE = 1e-8  # Residuals this much shorter than the response leave no errors to measure by.
_HELD_VALUES = 2**23  # Up to this many, the rows are read once and shuffled as a whole.
_BURST = 2**20  # rows between two looks at Ctrl-C
_PATIENCE = 10**9  # values visited before it gives up, unless it is told how long to run
_DECAY_POWER = 4  # Under a decaying rate, the error of the start falls as this power of time.


@dataclass(frozen=True, kw_only=True)
class SGD(Iterative):
    """Step against the gradient of a few rows at a time: w += 2·rate·Σ x·r over a batch.

    A step is one such update. An epoch visits every row once, in a new random order; a table too
    long to hold is read again for each epoch, and shuffled a thousand rows or more at a time.
    It gets near the answer in few passes, and gains further digits very slowly.

    Args:
        start: The first coefficients: a sequence in the order of `Fit.names`, or a dict by name.
        rate: By default the most at which no update overshoots the minimum of its own batch.
        steps: How many updates to make. With a `tolerance`, it is the most to make.
        epochs: The same as `steps`, counted in passes over the rows.
        tolerance: Stop once every coefficient is within this many standard errors of the exact
            solution; by default 0.05.
        scale: Whether to work on columns with mean 0 and variance 1, to which `rate` then refers.
        batch_size: The rows in each update.
        decay: Whether the rate falls as 1/t. By default it does, unless `rate` is given.
        average: Whether the result, and each point of the trace, is the mean of the latest half
            or more of the updates. By default it is, unless `rate` is given.
        seed: The same seed gives the same order of rows.
    """

    name: ClassVar[str] = "sgd"

    rate: float | None = None
    epochs: int | None = None
    batch_size: int = 1
    decay: bool | None = None
    average: bool | None = None
    seed: int = 0

    def __post_init__(self) -> None:
        super().__post_init__()
        require_positive("rate", self.rate)
        require_count("epochs", self.epochs)
        require_count("batch_size", self.batch_size or 0)
        require_count("seed", "None" if self.seed is None else self.seed, 0, math.inf)
        require_choice("decay", self.decay, (True, False, None))
        require_choice("average", self.average, (True, False, None))
        if self.steps and self.epochs:
            raise OptionError("give steps, which counts updates, or epochs, but not both")

    @property
    def _stops_on_arrival(self) -> bool:
        return not (self.steps or self.epochs) or self.tolerance is not None

    def solve(self, problem: Problem) -> Solution:
        problem.blocks.require_local("stochastic gradient descent", "use another solver")
        walk = Walk(problem, self, Bowl.of(problem))
        run, test = _Run(self, walk), _Arrival(walk, self.tolerance or _TOLERANCE)
        next_test = 1.0
        with walk.progress() as progress:
            for epoch, pieces in enumerate(_epochs(walk), start=1):
                if not run.through(pieces):
                    break
                progress.advance(None if self._stops_on_arrival else run.epoch_share)
                if self._stops_on_arrival and epoch >= next_test:
                    if test.passed(run.estimate):
                        break
                    next_test = epoch * 1.1
        walk.record(run.step, run.estimate)

        if self.rate and test.worse_than_ever(run.estimate):
            limit = _safe_rate(walk, run.batch_size)
            if self.rate > limit:
                raise walk.divergence(self.rate, limit, "the largest rate stable in any order is")
        remedy = "allow more steps" + ("" if run.settles else " with decay=True")
        remedy += "" if _can_hold(walk) else ", shuffle the rows if they are sorted"
        return walk.solution(arrived=test.passed(run.estimate), remedy=remedy)


def _pieces(walk: Walk) -> Iterator[Floats]:
    design, seen = walk.problem.design, 0
    for block in walk.problem.blocks:
        seen += block.rows
        for piece in cached_pieces(design, block):
            yield walk.coordinates.rows(piece)
    if seen != walk.problem.tally.rows:
        raise DataError("the data changed between two passes over them")


def _can_hold(walk: Walk) -> bool:
    return walk.problem.tally.rows * len(walk.coordinates.products) <= _HELD_VALUES


def _epochs(walk: Walk) -> Iterator[Iterable[Floats]]:
    """The rows in pieces, again and again."""
    held = [np.concatenate(list(_pieces(walk)))] if _can_hold(walk) else None
    while True:
        yield held or _pieces(walk)


def _longest_square(rows: Floats) -> float:
    return float(np.vecdot(rows[:, :-1], rows[:, :-1]).max(initial=0))


def _safe_rate(walk: Walk, batch_size: int) -> float:
    """1/λ, for a λ that the greatest eigenvalue of no batch's ZᵀZ can exceed."""
    longest = fold_rows(walk.problem, walk.coordinates.rows, _longest_square, max)
    return 1 / min(batch_size * longest, walk.coordinates.curvatures()[1])


class _Run:
    """The updates so far. The kernel makes them, and pauses wherever something must be noted."""

    def __init__(self, solver: SGD, walk: Walk) -> None:
        rows, self._walk = walk.problem.tally.rows, walk
        self.batch_size = int(min(solver.batch_size, rows))
        self._rows = rows
        self._per_epoch = -(-rows // self.batch_size)
        patience = min(max(_PATIENCE // (rows * (len(walk.first) + 10)), 200), 10**5)
        self._most = int(solver.steps or self._per_epoch * int(solver.epochs or patience))
        self.epoch_share = self._per_epoch / self._most
        self._random = np.random.default_rng(solver.seed)

        automatic = solver.rate is None
        least, greatest = walk.coordinates.curvatures()
        self.settles = automatic if solver.decay is None else solver.decay
        # An update adds Σ z·r / (inertia + growth·rows seen). Without a given rate, the inertia
        # rises in the first epoch to the most curvature that a batch can have.
        self._growth = least / rows / _DECAY_POWER if self.settles else 0.0
        self._inertia = 0.5 / float(solver.rate) if solver.rate else greatest / rows
        self._most_curvature = greatest if automatic else 0.0

        self.step = self._seen = 0
        self._state = np.zeros((3, len(walk.first)))
        self._state[0] = walk.first
        # The mean runs over two windows, each twice as long as the one before. After the first
        # epoch they hold whole epochs, over which the rows' noise cancels.
        self._averages = automatic if solver.average is None else solver.average
        self._earlier, self._since, self._window = np.zeros(len(walk.first)), 0, 0
        self._window_end = 1

    @property
    def estimate(self) -> Floats:
        if self._averages and self.step:
            mean: Floats = (self._earlier + self._state[1]) / (self.step - self._since)
            return mean
        return np.array(self._state[0])

    def through(self, pieces: Iterable[Floats]) -> bool:
        """Make an epoch's updates. Says whether to go on."""
        for rows in pieces:
            if self._seen < self._rows and self._inertia < self._most_curvature:
                curvature = min(self.batch_size * _longest_square(rows), self._most_curvature)
                self._inertia = max(self._inertia, curvature)
            order = self._random.permutation(len(rows))
            while len(order):
                pause = min(self._most, self._walk.next_mark, self._window_end)
                count = min(self._rows_until(pause) - self._seen, _BURST)
                self._visit(frozen(rows), order[:count])
                order = order[count:]
                if self.step == pause and not self._paused():
                    return False
        return True

    def _rows_until(self, step: int) -> int:
        epochs, updates = divmod(step, self._per_epoch)
        return epochs * self._rows + updates * self.batch_size

    def _visit(self, rows: Floats, order: Integers) -> None:
        sizes = self._seen, self.batch_size, self._rows
        stochastic_updates(rows, order, *sizes, self._inertia, self._growth, self._state)
        self._seen += len(order)
        epochs, place = divmod(self._seen, self._rows)
        self.step = epochs * self._per_epoch + place // self.batch_size

    def _paused(self) -> bool:
        if self._walk.exploded(self._state[0]):
            self._averages = False
            return False
        if self.step == self._window_end:
            self._earlier, self._state[1] = self._state[1].copy(), 0.0
            self._since, self._window = self._window, self.step
            first_epoch = self.step < self._per_epoch
            self._window_end = min(2 * self.step, self._per_epoch) if first_epoch else 2 * self.step
        if self.step == self._walk.next_mark:
            self._walk.record(self.step, self.estimate)
        return self.step < self._most


class _Arrival:
    """Judges points by their distance from the exact solution, in standard errors."""

    def __init__(self, walk: Walk, tolerance: float) -> None:
        self._walk, best = walk, walk.bowl.best
        freedom = max(walk.problem.tally.nobs - best.rank, 1)
        sigma = float(best.residual_norm) / math.sqrt(freedom)
        response = math.ldexp(1.0, walk.bowl.response_exponent - 1)
        noise = max(sigma, _NO_NOISE * (float(best.total_norm) or response))
        self._errors = tolerance * noise * lengths(best.whitener.T).high
        self._distance = tolerance * noise * math.sqrt(best.rank)

    def passed(self, point: Floats) -> bool:
        """Whether each coefficient is near, and the fitted values too, which need not follow."""
        coef, bowl = self._walk.coordinates.outward(point[None]), self._walk.bowl
        near = (np.abs((coef - bowl.best.coef).high) <= self._errors).all()
        return bool(near and bowl.distance(coef).high[0] <= self._distance)

    def worse_than_ever(self, point: Floats) -> bool:
        """Whether its residuals are far longer than those of the start, and of a flat fit."""
        walk = self._walk
        coef = walk.coordinates.outward(np.array([point, walk.first, np.zeros(len(point))]))
        now, *before = walk.bowl.residual_norm(coef).high
        return not now <= 10 * max(before)
