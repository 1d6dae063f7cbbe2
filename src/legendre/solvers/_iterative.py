"""What the iterative solvers share: their options, their start, their path and their verdict."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from decimal import ROUND_DOWN, Context
from numbers import Integral, Real
from typing import Any, ClassVar

import numpy as np

from legendre._engine.progress import Progress
from legendre._kernels.double_double import Floats
from legendre._messages import counted, did_you_mean, listing, require_choice
from legendre._problem.problem import Problem
from legendre.errors import DivergenceError, OptionError
from legendre.solvers._bowl import Bowl
from legendre.solvers._coordinates import Coordinates
from legendre.solvers._grading import USE_DEFAULT, graded, with_accuracy_warning
from legendre.solvers._solution import FEW_DIGITS, Solution
from legendre.solvers._trace import MOST_STEPS, Trace, marks

_FARTHEST = 1e150  # times the length of the response
_EXPLOSION = 1e12  # times the size of the response, the start and the answer


@dataclass(frozen=True, kw_only=True)
class Iterative:
    """The options that the iterative solvers share. Each says what they mean for it."""

    name: ClassVar[str]

    start: Sequence[float] | Floats | Mapping[str, float] | None = None
    steps: int | None = None
    tolerance: float | None = None
    scale: bool = True

    def __post_init__(self) -> None:
        require_count("steps", self.steps)
        require_positive("tolerance", self.tolerance)
        require_choice("scale", self.scale, (True, False))
        if isinstance(self.start, Mapping):
            values = _numbers(list(self.start.values()))
            object.__setattr__(self, "start", _ByName(zip(self.start, values, strict=True)))
        elif self.start is not None:
            object.__setattr__(self, "start", _numbers(self.start))

    @property
    def _stops_on_arrival(self) -> bool:
        return self.steps is None or self.tolerance is not None


class _ByName(dict[str, float]):
    """A private copy of a start, so that the solver that holds it can be hashed."""

    def __hash__(self) -> int:  # type: ignore[override]
        return hash(frozenset(self.items()))


def _numbers(start: Any) -> tuple[float, ...]:
    values = np.asarray(start, dtype=object)
    if values.ndim != 1 or not all(isinstance(v, Real) and not math.isinf(v) for v in values):
        raise OptionError(
            f"start must be finite numbers, in a sequence or a dict by name, not {start!r:.60}"
        )
    return tuple(map(float, values))


def require_count(option: str, value: Any, least: int = 1, most: float = MOST_STEPS) -> None:
    whole = isinstance(value, Integral) and not isinstance(value, bool)
    if value is not None and not (whole and least <= value <= most):
        bounds = f"from {least} to {most:g}" if most < math.inf else f"of at least {least}"
        raise OptionError(f"{option} must be a whole number {bounds}, not {value!r:.60}")


def require_positive(option: str, value: Any) -> None:
    real = isinstance(value, Real) and not isinstance(value, bool)
    if value is not None and not (real and 0 < value < math.inf):
        raise OptionError(f"{option} must be a positive number, not {value!r:.60}")


def given_start(problem: Problem, solver: Iterative) -> Floats:
    names, given = problem.design.names, solver.start
    if isinstance(given, Mapping):
        for name in given:
            if name not in names:
                hint = did_you_mean(str(name), names) or f"; there are {listing(names)}"
                raise OptionError(f"start names {name!r}, which is no coefficient{hint}")
        given = [given.get(name, 0.0) for name in names]
    start = np.array(given, dtype=np.float64)
    if len(start) != len(names):
        raise OptionError(
            f"start has {counted(len(start), 'value')}, but the model has "
            f"{counted(len(names), 'coefficient')}: {listing(names)}"
        )
    start[np.isnan(start) & ~problem.factor.kept] = 0.0  # as in the `coef` of an earlier fit
    if np.isnan(start).any():
        raise OptionError(f"start is NaN for {names[int(np.argmax(np.isnan(start)))]}")
    return start


def _start(problem: Problem, solver: Iterative, bowl: Bowl) -> Floats:
    start, aliased = given_start(problem, solver), bowl.best.aliased
    if start[aliased].any():  # Hand their share to the columns that they depend on.
        vectors = bowl.best.null_space.vectors.high
        start = np.where(
            aliased, 0.0, start - start[aliased] / vectors[:, aliased].diagonal() @ vectors
        )
    if not bowl.distance(start[None]).ldexp(-bowl.response_exponent).high[0] < _FARTHEST:
        raise OptionError("start is so far from the data that the objective overflows")
    return start


class Walk:
    """One run of an iterative solver: the points that it has passed, and what they amount to."""

    def __init__(self, problem: Problem, solver: Iterative, bowl: Bowl) -> None:
        self.problem, self.solver, self.bowl = problem, solver, bowl
        self.coordinates = Coordinates.of(problem, ~bowl.best.aliased, scale=solver.scale)
        self._start = None if solver.start is None else _start(problem, solver, bowl)
        self.first = np.zeros(len(self.coordinates.columns))
        if self._start is not None:
            self.first = self.coordinates.inward(self._start)
        self._points = {0: self.first.copy()}
        answer = self.coordinates.inward(bowl.best.coef.high)
        *lengths, response = np.sqrt(np.abs(self.coordinates.products.diagonal()))
        self._lengths = np.array(lengths)
        self._bound = _EXPLOSION * (self._reach(self.first) + self._reach(answer) + response)
        self._next = 1

    @property
    def next_mark(self) -> int:
        """The next step that the trace holds."""
        return int(marks()[self._next])

    def progress(self) -> Progress:
        return Progress(self.problem.blocks.progress, f"{self.solver.name} solver")

    def record(self, step: int, point: Floats) -> None:
        self._points[step] = point.copy()
        self._next = int(np.searchsorted(marks(), step, side="right"))

    def exploded(self, point: Floats) -> bool:
        return not self._reach(point) <= self._bound

    def _reach(self, point: Floats) -> float:
        """A bound on the length of its fitted values."""
        with np.errstate(all="ignore"):
            return float(np.abs(point) @ self._lengths)

    def path(self) -> Floats:
        """The points recorded, in the data's own units."""
        coef = self.coordinates.outward(np.array(list(self._points.values())))
        if self._start is not None:
            coef[0] = self._start
        return coef

    def trace(self, path: Floats) -> Trace:
        distances = self.bowl.distance(path)
        steps = np.fromiter(self._points, dtype=np.int64)
        finite = distances.ldexp(-self.bowl.response_exponent).high < _FARTHEST
        with np.errstate(over="ignore"):
            excess = distances.high[finite] ** 2
        parts = steps[finite], np.where(self.bowl.best.aliased, 0.0, path[finite]), excess
        for part in parts:
            part.flags.writeable = False
        return Trace(*parts, self.bowl.minimum)

    def divergence(self, rate: float, limit: float, advice: str) -> DivergenceError:
        columns = "standardised" if self.solver.scale else "unscaled"
        # Rounded down, so that the rate can be used as it is printed.
        shown = float(Context(prec=3, rounding=ROUND_DOWN).create_decimal(limit))
        error = DivergenceError(
            f"the {self.solver.name} solver diverges at rate {rate:g}: on these {columns} columns, "
            f"{advice} {shown:.3g}; lower the rate, or leave it out"
        )
        error.limit, error.trace = limit, self.trace(self.path())
        return error

    def solution(
        self, *, arrived: bool, path: Floats | None = None, remedy: str = "allow more steps"
    ) -> Solution:
        """The solution at the last point, with a warning if that is short of the answer."""
        path = self.path() if path is None else path
        solution = graded(self.problem, self.bowl, self.solver.name, path[-1])
        enough = self.solver.tolerance is None and solution.digits >= FEW_DIGITS
        solution = replace(solution, converged=arrived or enough, trace=self.trace(path))
        if solution.converged:
            return solution
        remedy += "" if self.solver.scale else ", leave scale=True"
        message = (
            f"the {self.solver.name} solver stopped short of converging, after "
            f"{counted(max(self._points), 'step')} and with {solution.digits:g} correct digits; "
            f"{remedy}, or use the default solver"
        )
        return replace(solution, warnings=(*solution.warnings, message))

    def precise_solution(self, *, arrived: bool, path: Floats | None = None) -> Solution:
        """`solution`, for a solver of which a user expects many digits once it has converged."""
        solution = self.solution(arrived=arrived, path=path)
        if not solution.converged:
            return solution
        remedy = USE_DEFAULT if self.solver.tolerance is None else "lower the tolerance"
        return with_accuracy_warning(self.problem, self.bowl, solution, remedy)
