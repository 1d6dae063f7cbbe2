"""(XᵀWX + diag l₂)·β = XᵀWy − drag, by LSMR on gradients that are exact in double-double.

A gradient g bounds the error by ‖g‖/σ², where σ is the least singular value that is not zero. The
response may hardly touch that direction, so σ comes from a probe: a random vector, which is solved
back to zero. What is left of a probe is a dependency among the columns.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from math import inf

import numpy as np

from legendre._kernels.double_double import DoubleDouble, Floats
from legendre._problem.matrix import Matrix, dot, length, total
from legendre.solvers._large.lsmr import Run, lsmr
from legendre.solvers._solution import ROUNDING

STEPS = 20_000
"""The most that one solution takes, unless the solver says otherwise."""

SWAMPED = 1e-10
"""A column this much shorter than the longest may pass for a dependency, unless it is scaled."""

_ROUNDS = 12
_NOISE = 2.0**-104
_GONE = 1e-6  # A probe this short had no part in any dependency, but for a chance of this size.
_SINGULAR = 1e-14  # A combination of unit columns that is this short is a dependency.
_AMPLE = 1e-8  # A penalty of this share of every column's squares makes a probe needless.
_FEW_DEPENDENCIES = 48


@dataclass(frozen=True, eq=False)
class Answer:
    coef: DoubleDouble
    error: Floats
    """Bounds on the coefficients' errors."""


@dataclass(frozen=True, eq=False)
class Equations:
    matrix: Matrix
    l2: DoubleDouble
    steps: int = STEPS
    levelled: Floats | None = None
    """Scales to use in place of those that give every column a length of 1."""

    @cached_property
    def scales(self) -> Floats:
        """The preconditioner. It is zero for a column that has nothing to offer."""
        if self.levelled is not None:
            return self.levelled
        squares = self.matrix.squares
        return np.where(squares > 0, squares + self.l2.high, inf) ** -0.5

    def _scaled(self, coef: Floats) -> Floats:
        return coef / np.where(self.scales > 0, self.scales, inf)

    def pulls(self, y: Floats, level: DoubleDouble, coef: DoubleDouble) -> DoubleDouble:
        """XᵀWr − l₂β for the centred columns, where y has the mean `level`."""
        return self._pulls(y, level, coef)[0]

    def _pulls(
        self, y: Floats, level: DoubleDouble, coef: DoubleDouble
    ) -> tuple[DoubleDouble, float]:
        """Those, and the length of the residuals."""
        means = self.matrix.means
        products, rest, squares = self.matrix.products(y, coef, level - total(means * coef))
        return products - means * rest - self.l2 * coef, float(squares) ** 0.5

    def _run(self, gradient: Floats, reduction: float, most: int) -> Run:
        # To go on below the noise of centring would be to invert that noise.
        floor = 1e-12 * max(float((self.matrix.lengths * self.scales).max(initial=0)), 1.0)
        reduction = min(max(reduction, floor), 1e-2)
        return lsmr(self.matrix, self.l2.high, self.scales, gradient, reduction, most)

    def _probe(self, seed: int) -> tuple[DoubleDouble | None, float]:
        """A dependency if there is any, and σ, which is zero if the probe did not settle."""
        scales, nothing = self.scales, np.zeros(len(self.matrix.weights))
        point = DoubleDouble(np.random.default_rng(seed).normal(size=len(scales)) * scales)
        least, left, reduction = inf, self.steps, _GONE / 30 / len(scales) ** 0.5
        for rounds_done in range(_ROUNDS):
            size = length(self._scaled(point.high))
            if size <= _GONE:
                return None, least / 2
            if rounds_done:
                gradient = self.pulls(nothing, DoubleDouble.of(0.0), point).high * scales
            else:  # Nothing cancels at a random point, so float64 will do.
                back, _ = self.matrix.bidiagonalization_step(point.high, 0.0, nothing.copy())
                gradient = -(back + self.l2.high * point.high) * scales
            if length(gradient) <= _SINGULAR**2 * size:
                return point, least / 2
            if left <= 0:
                break
            run, reduction = self._run(gradient, reduction, left), 0.0
            point, left = point + run.move * scales, left - run.steps
            least = min(least, run.least_singular_value())
        return None, 0.0

    def _refined(
        self, y: Floats, drag: DoubleDouble, coef: DoubleDouble, least: float, tolerance: float
    ) -> Answer:
        """Correct `coef` until it is right to the last digit, or to `tolerance` as a whole."""
        matrix, scales, left, before = self.matrix, self.scales, self.steps, inf
        level, response = matrix.level(y), dot(matrix.weights.high * y, y) ** 0.5
        for rounds_left in range(_ROUNDS, -1, -1):
            pulls, residual = self._pulls(y, level, coef)
            gradient = (pulls - drag).high * scales
            # Roundings of the residuals act as a change of y, but those of their sums do not.
            summed = response + dot(np.abs(coef.high), matrix.lengths)
            noise = _NOISE * (summed * min(least, 1) + residual * length(matrix.lengths * scales))
            slope, sizes = length(gradient), np.abs(self._scaled(coef.high))
            error = (slope + noise) / least**2 if least > _SINGULAR else inf
            smallest = sizes.min(where=sizes > error, initial=sizes.max(initial=0))
            wanted = max(ROUNDING / 8 * smallest, tolerance * length(sizes))
            if error <= wanted or slope <= noise or slope > before / 2 or not left * rounds_left:
                break
            reduction = (wanted or tolerance * slope) / error / 4
            run, before = self._run(gradient, reduction, left), slope
            coef, left = coef + run.move * scales, left - run.steps
        return Answer(coef, np.where(scales > 0, error, 0.0) * scales)

    @cached_property
    def _survey(self) -> tuple[DoubleDouble | None, float]:
        penalised = (self.l2.high * self.scales**2).min(where=self.scales > 0, initial=1)
        return (None, float(penalised) ** 0.5) if penalised > _AMPLE else self._probe(0)

    @property
    def dependency(self) -> DoubleDouble | None:
        """A random combination of all the ways in which the columns cancel, if there are any."""
        return self._survey[0]

    def nearest(
        self, y: Floats, drag: DoubleDouble, start: DoubleDouble, tolerance: float = 0.0
    ) -> Answer:
        """A solution. Along dependencies, it stays where it starts."""
        return self._refined(y, drag, start, self._survey[1], tolerance)

    def shortest(
        self, y: Floats, units: DoubleDouble, start: DoubleDouble, tolerance: float = 0.0
    ) -> tuple[Answer, bool]:
        """The solution with the least ‖units·β‖, and whether there are others."""
        usable, zeros = self.scales > 0, DoubleDouble.zeros(len(units))
        if usable.sum() > self.matrix.rows + _FEW_DEPENDENCIES and not self.l2.high.any():
            return self._levelled(y, units, usable, tolerance), True
        dependency = self.dependency
        if dependency is None:
            return self.nearest(y, zeros, start, tolerance), False
        # The squared length of a probe's remains is about the number of dependencies.
        remains = np.abs(self._scaled(dependency.high))
        few = dot(remains, remains) < _FEW_DEPENDENCIES / 2
        basis = self._dependencies(dependency, units) if few else None
        if basis is None:
            return self._levelled(y, units, remains > 1e-17, tolerance), True
        answer = self.nearest(y, zeros, start, tolerance)
        coef = _without(answer.coef * units, basis) / units
        tilt = (_SINGULAR / max(self._survey[1], _SINGULAR)) ** 2
        spread = length(answer.error * units.high) + tilt * length((answer.coef * units).high)
        reach = np.sqrt(sum(vector.high**2 for vector in basis)) / units.high
        return Answer(coef, answer.error + spread * reach), True

    def _dependencies(self, first: DoubleDouble, units: DoubleDouble) -> list[DoubleDouble] | None:
        """An orthonormal basis of them all, times the `units`, unless they prove to be many."""
        basis: list[DoubleDouble] = []
        found: DoubleDouble | None = first
        while found is not None and len(basis) <= _FEW_DEPENDENCIES:
            # Rounding leaves traces of other columns, which their units could magnify.
            found = found * (np.abs(self._scaled(found.high)) > 1e-19).astype(np.float64) * units
            new = _without(_without(found, basis), basis)
            if length(self._scaled((new / units).high)) < 1e-9:
                return basis
            basis.append(new / total(new * new).sqrt())
            found = self._probe(len(basis))[0]
        return None

    def _levelled(
        self, y: Floats, units: DoubleDouble, involved: np.ndarray, tolerance: float
    ) -> Answer:
        """From zero, LSMR finds the least ‖β/scales‖, so the `involved` columns get one scale."""
        scales, zeros = self.scales.copy(), DoubleDouble.zeros(len(units))
        scales[involved] = (scales * units.high)[involved].min() / units.high[involved]
        levelled = replace(self, levelled=scales)
        least = levelled._survey[1]
        answer = levelled.nearest(y, zeros, zeros, tolerance)
        # No gradient shows what the first steps' roundings moved along the dependencies.
        largest = np.abs(levelled._scaled(answer.coef.high)).max()
        drift = 32 * ROUNDING * largest / min(max(least, _SINGULAR), 1) ** 2
        if (scales < SWAMPED * self.scales).any():
            return Answer(answer.coef, np.full(len(scales), inf))
        return Answer(answer.coef, answer.error + drift * scales * involved)


def _without(vector: DoubleDouble, basis: list[DoubleDouble]) -> DoubleDouble:
    for direction in basis:
        vector = vector - direction * total(direction * vector)
    return vector
