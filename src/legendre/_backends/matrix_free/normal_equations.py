"""(XᵀWX + diag l₂)·β = XᵀWy − l₁·sign(β), solved by LSMR on double-double gradients.

A gradient g bounds the error by ‖g‖/σ², where σ is the least singular value that is not zero. The
response may hardly touch that direction, so σ comes from a probe: a random vector, which is solved
back to zero. What is left of a probe is a dependency among the columns.
"""

from dataclasses import dataclass, replace
from math import inf

import numpy as np

from legendre._backends.matrix_free.lsmr import LSMRRun, lsmr
from legendre._backends.matrix_free.operator import DesignOperator, dot, length, pairwise_sum
from legendre._kernels.double_double import DoubleDouble, Floats
from legendre._locks import cached_property
from legendre._problem.min_norm import MinNorm
from legendre.solvers._solution import ROUNDING

STEPS = 20_000
"""The most that one solution takes, unless the solver says otherwise."""

NEGLIGIBLE = 1e-10
"""A column this much shorter than the longest may pass for a dependency, unless it is scaled."""

_ROUNDS = 12
_NOISE = 2.0**-104
_VANISHED = 1e-6  # A probe this short had no part in any dependency, but for a chance of this size.
_SINGULAR = 1e-14  # A combination of unit columns that is this short is a dependency.
_AMPLE_PENALTY = 1e-8  # A penalty of this share of every column's squares makes a probe needless.
_FEW_DEPENDENCIES = 48


@dataclass(frozen=True, eq=False)
class Approximation:
    """Slopes that an iteration found."""

    coef: DoubleDouble
    error: Floats
    """Bounds on the coefficients' errors."""


@dataclass(frozen=True, eq=False)
class NormalEquations:
    """The ridge equations of the centred columns, which are never formed."""

    operator: DesignOperator
    l2: DoubleDouble
    steps: int = STEPS
    preconditioner: Floats | None = None
    """Scales to use in place of those that give every column a length of 1."""

    @cached_property
    def scales(self) -> Floats:
        """The preconditioner. It is zero for a constant column, which is left out."""
        if self.preconditioner is not None:
            return self.preconditioner
        squares = self.operator.squares
        return np.where(squares > 0, squares + self.l2.high, inf) ** -0.5

    def scaled(self, coef: Floats) -> Floats:
        return coef / np.where(self.scales > 0, self.scales, inf)

    def neg_gradient(
        self, y: Floats, mean: DoubleDouble, coef: DoubleDouble
    ) -> tuple[DoubleDouble, float]:
        """XᵀWr − l₂β for the centred columns, and ‖r‖, where y has the mean `mean`."""
        constant = mean - pairwise_sum(self.operator.means * coef)
        products, squares = self.operator.products(y, coef, constant)
        return products - self.l2 * coef, float(squares) ** 0.5

    def _run(self, gradient: Floats, reduction: float, most: int) -> LSMRRun:
        # To go on below the noise of centring would be to invert that noise.
        floor = 1e-12 * max(float((self.operator.lengths * self.scales).max(initial=0)), 1.0)
        reduction = min(max(reduction, floor), 1e-2)
        return lsmr(self.operator, self.l2.high, self.scales, gradient, reduction, most)

    def _probe(self, seed: int) -> tuple[DoubleDouble | None, float]:
        """Return a dependency, if there is any, and σ, which is 0 unless the probe converged."""
        scales, nothing = self.scales, np.zeros(len(self.operator.weights))
        point = DoubleDouble(np.random.default_rng(seed).normal(size=len(scales)) * scales)
        least, left, reduction = inf, self.steps, _VANISHED / 30 / len(scales) ** 0.5
        for rounds_done in range(_ROUNDS):
            size = length(self.scaled(point.high))
            if size <= _VANISHED:
                return None, least / 2
            if rounds_done:
                gradient = self.neg_gradient(nothing, DoubleDouble.of(0.0), point)[0].high * scales
            else:  # Nothing cancels at a random point, so float64 will do.
                back, _ = self.operator.bidiagonalization_step(point.high, 0.0, nothing.copy())
                gradient = -(back + self.l2.high * point.high) * scales
            if length(gradient) <= _SINGULAR**2 * size:
                return point, least / 2
            if left <= 0:
                break
            if rounds_done:  # To go much further would be to solve for a dependency's rounding.
                reduction = _SINGULAR**2 / 16 * size / length(gradient)
            run = self._run(gradient, reduction, left)
            point, left = point + run.move * scales, left - run.steps
            least = min(least, run.least_singular_value())
        return None, 0.0

    def solve(
        self,
        y: Floats,
        l1_subgradient: DoubleDouble,
        coef: DoubleDouble,
        tolerance: float = 0.0,
        null_space: Floats | tuple[()] = (),
    ) -> Approximation:
        """Refine `coef` to the last digit, or to `tolerance`. It stays put along dependencies.

        One that holds only to float64's rounding has a gradient all the same, which is deflated if
        it is in `null_space`, whose rows are orthonormal once scaled.
        """
        least = self.probed[1]
        operator, scales, left, before = self.operator, self.scales, self.steps, inf
        mean, response = operator.mean(y), dot(operator.weights.high * y, y) ** 0.5
        for rounds_left in range(_ROUNDS, -1, -1):
            neg_gradient, residual = self.neg_gradient(y, mean, coef)
            gradient = (neg_gradient - l1_subgradient).high * scales
            for direction in null_space:
                gradient -= dot(gradient, direction) * direction
            # Roundings of the residuals act as a change of y, but those of their sums do not.
            summed = response + dot(np.abs(coef.high), operator.lengths)
            noise = _NOISE * (summed * min(least, 1) + residual * length(operator.lengths * scales))
            norm, sizes = length(gradient), np.abs(self.scaled(coef.high))
            error = (norm + noise) / least**2 if least > _SINGULAR else inf
            smallest = sizes.min(where=sizes > error, initial=sizes.max(initial=0))
            wanted = max(ROUNDING / 8 * smallest, tolerance * length(sizes))
            if error <= wanted or norm <= noise or norm > before / 2 or not left * rounds_left:
                break
            reduction = (wanted or tolerance * norm) / error / 4
            run, before = self._run(gradient, reduction, left), norm
            coef, left = coef + run.move * scales, left - run.steps
        return Approximation(coef, np.where(scales > 0, error, 0.0) * scales)

    @cached_property
    def probed(self) -> tuple[DoubleDouble | None, float]:
        penalised = (self.l2.high * self.scales**2).min(where=self.scales > 0, initial=1)
        return (None, float(penalised) ** 0.5) if penalised > _AMPLE_PENALTY else self._probe(0)

    @property
    def dependency(self) -> DoubleDouble | None:
        """A random combination of all the ways in which the columns cancel, if there are any."""
        return self.probed[0]

    def min_norm(
        self, y: Floats, units: DoubleDouble, start: DoubleDouble, tolerance: float = 0.0
    ) -> tuple[Approximation, bool]:
        """The solution with the least ‖units·β‖, and whether there are others."""
        usable, zeros = self.scales > 0, DoubleDouble.zeros(len(units))
        if usable.sum() > self.operator.rows + _FEW_DEPENDENCIES and not self.l2.high.any():
            return self._with_equal_scales(y, units, usable, tolerance), True
        dependency = self.dependency
        if dependency is None:
            return self.solve(y, zeros, start, tolerance), False
        # The squared length of a probe's remains is about the number of dependencies.
        remains = np.abs(self.scaled(dependency.high))
        few = dot(remains, remains) < _FEW_DEPENDENCIES / 2
        basis = self._null_space(dependency, units) if few else None
        if basis is None:
            return self._with_equal_scales(y, units, remains > 1e-17, tolerance), True
        found = self.solve(y, zeros, start, tolerance, np.linalg.qr(self.scaled(basis.high).T).Q.T)
        coef = MinNorm.of(basis, units).project(found.coef)
        angle = (_SINGULAR / max(self.probed[1], _SINGULAR)) ** 2
        spread = length(found.error * units.high) + angle * length((found.coef * units).high)
        error_scale = np.linalg.norm(basis.high, axis=0)
        return Approximation(coef, found.error + spread * error_scale), True

    def _null_space(self, first: DoubleDouble, units: DoubleDouble) -> DoubleDouble | None:
        """A basis of the null space that is orthonormal in `units`, unless it is large."""
        basis = DoubleDouble.zeros(0, len(units))
        found: DoubleDouble | None = first
        while found is not None and len(basis) <= _FEW_DEPENDENCIES:
            # Rounding leaves traces of other columns, which their units could magnify.
            new = found * (np.abs(self.scaled(found.high)) > 1e-19).astype(np.float64)
            if len(basis):
                projection = MinNorm.of(basis, units)
                new = projection.project(projection.project(new))
            if length(self.scaled(new.high)) < 1e-9:
                return basis
            new = new / pairwise_sum((new * units) ** 2).sqrt()
            basis = DoubleDouble.concatenate([basis, new[None]])
            found = self._probe(len(basis))[0]
        return None

    def _with_equal_scales(
        self, y: Floats, units: DoubleDouble, involved: np.ndarray, tolerance: float
    ) -> Approximation:
        """Give the `involved` columns one scale, as LSMR from zero finds the least ‖β/scales‖."""
        scales, zeros = self.scales.copy(), DoubleDouble.zeros(len(units))
        scales[involved] = (scales * units.high)[involved].min() / units.high[involved]
        equations = replace(self, preconditioner=scales)
        least = equations.probed[1]
        found = equations.solve(y, zeros, zeros, tolerance)
        # No gradient shows what the first steps' roundings moved along the dependencies.
        largest = np.abs(equations.scaled(found.coef.high)).max()
        drift = 32 * ROUNDING * largest / min(max(least, _SINGULAR), 1) ** 2
        if (scales < NEGLIGIBLE * self.scales).any():
            return Approximation(found.coef, np.full(len(scales), inf))
        return Approximation(found.coef, found.error + drift * scales * involved)
