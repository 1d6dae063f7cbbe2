"""One response on a matrix of many columns, and what the routes for it share."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from legendre._kernels.double_double import DoubleDouble, Floats
from legendre._problem.matrix import Matrix, dot, length, total
from legendre._problem.penalty import Restraint
from legendre.solvers._large.linear import Answer
from legendre.solvers._penalised.route import Scores
from legendre.solvers._solution import FEW_DIGITS, ROUNDING, Solution

Splits = Callable[[], Iterable[tuple[Floats, Floats]]]
"""Gives, for each fold, how often each row is fitted and how often it is predicted."""

_NO_ERRORS = "there are too many columns to form their covariance"
_LEAST_NORM = (
    "the data do not determine all the coefficients, so the solution of least norm is given"
)


@dataclass(frozen=True, eq=False)
class Regression:
    matrix: Matrix
    y: Floats
    origin: Floats
    """What was taken from each column of the `matrix`, as by `Matrix.moved`."""
    standardize: bool

    @cached_property
    def units(self) -> DoubleDouble:
        return self.matrix.units(self.standardize)

    @cached_property
    def level(self) -> DoubleDouble:
        return self.matrix.level(self.y)

    def repeated(self, counts: Floats) -> Regression:
        return replace(self, matrix=replace(self.matrix, weights=self.matrix.weights * counts))

    def constant(self, slopes: DoubleDouble) -> DoubleDouble:
        """The intercept that goes with these, for the columns as they were moved."""
        return self.level - total(self.matrix.means * slopes)

    def coefficients(self, slopes: DoubleDouble) -> DoubleDouble:
        """All those of the design."""
        intercept = self.constant(slopes) - total(slopes * self.origin)
        return DoubleDouble.concatenate([intercept[None]] * self.matrix.intercept + [slopes])

    def squares(self, slopes: DoubleDouble, constant: DoubleDouble) -> DoubleDouble:
        return self.matrix.residual_squares(self.y, slopes, constant)

    def squares_about(self, level: DoubleDouble) -> DoubleDouble:
        return self.squares(DoubleDouble.zeros(self.matrix.width), level)

    def strengths(self, restraint: Restraint, alpha: float) -> tuple[DoubleDouble, DoubleDouble]:
        """For each column, l₁ and l₂ in RSS/2 + Σ l₁|β| + Σ l₂β²/2."""
        # Far less than this leaves nothing of any coefficient.
        alpha = min(alpha, 1e120 if self.standardize else 1e220)
        first, second = restraint.strengths(np.array([alpha]), self.matrix.total_weight)
        return first * self.units, second * self.units * self.units

    def strongest(self, restraint: Restraint) -> float:
        matrix = self.matrix
        products, rest, _ = matrix.products(self.y, DoubleDouble.zeros(matrix.width), self.level)
        pulls = ((products - matrix.means * rest) / self.units).high[matrix.squares > 0]
        pull = (pulls if restraint.nonnegative else np.abs(pulls)).max(initial=0)
        # Rounded up, lest a coefficient of 1e-17 be left.
        return float(pull / float(matrix.total_weight) / restraint.l1_share * (1 + 2.0**-50))

    def scores(
        self, splits: Splits, path: Callable[[Regression], Iterable[DoubleDouble]]
    ) -> Scores:
        """Of the slopes that `path` gives for each fold's training rows."""
        errors, weights, variances = [], [], []
        for fitted, predicted in splits():
            others, own = self.repeated(fitted), self.repeated(predicted)
            weight = own.matrix.total_weight
            errors.append([float(own.squares(s, others.constant(s))) for s in path(others)])
            weights.append(float(weight))
            variances.append(float(own.squares_about(total(own.matrix.weights * self.y) / weight)))
        sizes = np.array(weights)
        return Scores.of_folds(np.array(errors) / sizes[:, None], sizes, variances / sizes)

    def settled(self, answer: Answer, tolerance: float = 10.0**-FEW_DIGITS) -> bool:
        """Whether the coefficients are that accurate as a whole, for columns of one length."""
        usable = self.matrix.squares > 0
        roots = np.sqrt(self.matrix.squares[usable])
        size = max(length(answer.coef.high[usable] * roots), 1e-12 * float(self._total_norm))
        return float((answer.error[usable] * roots).max(initial=0)) <= tolerance * size or not size

    @cached_property
    def _total_norm(self) -> DoubleDouble:
        return self.squares_about(self.level).sqrt()

    def solution(
        self,
        answer: Answer,
        restraint: Restraint | None,
        route: str,
        *,
        converged: bool,
        remedy: str,
        dependent: bool = False,
    ) -> Solution:
        matrix, weight = self.matrix, float(self.matrix.total_weight)
        spread = float(self._total_norm)
        slopes, error = answer.coef + 0.0, np.minimum(answer.error, 1e200)
        means = np.abs(matrix.means.high + self.origin)
        norms = np.hypot(np.sqrt(matrix.squares), means * weight**0.5)
        # What lies within its own error, and is far too small to show, is rounding noise.
        slopes[(np.abs(slopes.high) <= error) & (error * norms < 1e-18 * spread)] = 0.0
        coef = self.coefficients(slopes)
        if matrix.intercept:
            error, norms = np.append(dot(means, error), error), np.append(weight**0.5, norms)
        # As in `correct_digits`, a zero is set against a coefficient that would match the response.
        response = math.hypot(spread, float(self.level) * weight**0.5)
        with np.errstate(all="ignore"):
            sizes = np.maximum(np.abs(coef.high) - error, 0)
            relative = error / np.where(coef.high == 0, response / norms, sizes)
        worst = float(np.nan_to_num(relative[error > 0], nan=1).max(initial=0))
        digits = max(0.0, math.floor(-10 * math.log10(min(worst, 1) + ROUNDING)) / 10)

        doubt = f"{route} did not converge, and leaves {digits:g} sure digits; {remedy}"
        dependent = restraint is None and (dependent or not matrix.squares.all())
        return Solution.without_errors(
            coef=coef,
            restraint=restraint,
            no_errors=_NO_ERRORS,
            norms=norms,
            residual_norm=self.squares(slopes, self.constant(slopes)).sqrt(),
            total_norm=self._total_norm,
            centred=matrix.intercept,
            digits=digits,
            warnings=(_LEAST_NORM,) * dependent + (doubt,) * (not converged),
            converged=converged,
            route=route,
        )
