"""A Gram matrix as the penalised solvers see it: about the means, with the intercept gone.

Its coefficients v are in the units of the Gram matrix, where each column is about one long.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from legendre._kernels.double_double import DoubleDouble, Floats, Integers
from legendre._kernels.gram import GRAM_ERROR
from legendre._problem.moments import Gram
from legendre._problem.penalty import Restraint
from legendre.errors import DataError

_HEAVIEST = 2.0**900


@dataclass(frozen=True, eq=False)
class Quadratic:
    gram: Gram
    intercept: bool
    """Whether the first column is the constant, which is never penalised."""
    standardize: bool
    shrinkage: Floats | None = None
    """As in `Problem`."""

    @cached_property
    def _about_means(self) -> DoubleDouble:
        return self.gram.centred()

    @cached_property
    def whole(self) -> DoubleDouble:
        """Like `gram.matrix`, once the intercept has done its part."""
        return self._about_means if self.intercept else self.gram.matrix

    @cached_property
    def columns(self) -> Integers:
        """Those that can have a coefficient. What does not vary has nothing to offer."""
        return np.flatnonzero(self.whole.high.diagonal()[:-2] > 0)

    @cached_property
    def matrix(self) -> DoubleDouble:
        """C, of the `columns`."""
        return self.whole[np.ix_(self.columns, self.columns)]

    @cached_property
    def products(self) -> DoubleDouble:
        """b: their products with the response."""
        return self.whole[-1, self.columns]

    @cached_property
    def all_sizes(self) -> Floats:
        """For each column of `gram`, the length that its roundings are relative to."""
        lengths: Floats = np.sqrt(self.gram.matrix.high.diagonal())
        return lengths if self.shrinkage is None else lengths * self.shrinkage

    @property
    def sizes(self) -> Floats:
        """Those of the `columns`, then of the response."""
        return np.append(self.all_sizes[self.columns], self.all_sizes[-1])

    @cached_property
    def total_weight(self) -> DoubleDouble:
        return self.gram.matrix[-2, -2].ldexp(2 * self.gram.exponents[-2])

    @cached_property
    def units(self) -> DoubleDouble:
        """u, such that the penalty is on u·v, times the response's power of two."""
        if not self.standardize:
            return DoubleDouble(np.ones(len(self.columns))).ldexp(
                -self.gram.exponents[self.columns]
            )
        squares = self._about_means.diagonal()[self.columns]
        constant = squares.high <= 0  # Without an intercept, its size must do for its deviation.
        squares[constant] = self.gram.matrix.diagonal()[self.columns[constant]]
        return (squares / self.total_weight).sqrt()

    def unit_errors(self) -> Floats:
        """Bounds on the relative errors of the `units`."""
        if not self.standardize:
            return np.zeros(len(self.columns))
        errors: Floats = GRAM_ERROR * (self.sizes[:-1] / self.units.high) ** 2
        return errors / float(self.total_weight)

    def strengths(self, restraint: Restraint, alphas: Floats) -> tuple[DoubleDouble, DoubleDouble]:
        """For each alpha and column, l₁ and l₂ in ½vᵀ(C + diag l₂)v − bᵀv + Σ l₁|v|."""
        first, second = restraint.strengths(alphas, self.total_weight)
        l1 = (first[:, None] * self.units).ldexp(-self.gram.exponents[-1])
        l1[~(l1.high < _HEAVIEST)] = _HEAVIEST  # Far less than this keeps a coefficient at zero.
        l2 = second[:, None] * self.units * self.units
        if not (l2.high < _HEAVIEST).all():
            raise DataError(
                "alpha is so large beside some column that its coefficient is out of range; "
                "lower alpha, or standardize the penalty"
            )
        return l1, l2

    def strongest(self, restraint: Restraint) -> float:
        """The least alpha at which the L1 penalty keeps every coefficient at zero."""
        pulls = (self.products / self.units).ldexp(self.gram.exponents[-1]).high
        pull = (pulls if restraint.nonnegative else np.abs(pulls)).max(initial=0)
        # Rounded up, lest a coefficient of 1e-17 be left.
        return float(pull / float(self.total_weight) / restraint.l1_share * (1 + 2.0**-50))

    def coefficients(self, points: Floats) -> DoubleDouble:
        """Rows of v as coefficients of the design, with their intercepts, in the data's units."""
        matrix, exponents = self.gram.matrix, self.gram.exponents
        coef = DoubleDouble.zeros(len(points), len(matrix) - 2)
        coef[:, self.columns] = points
        if self.intercept:
            coef[:, 0] = (matrix[0, -1] - coef @ matrix[0, :-2]) / matrix[0, 0]
        return coef.ldexp(exponents[-1] - exponents[:-2])


def residual_squares(matrix: DoubleDouble, coef: DoubleDouble) -> DoubleDouble:
    """‖y − Xw‖² for each row w of `coef`, from the Gram matrix of [X 1 y] and in its units."""
    signed = DoubleDouble.zeros(len(coef), len(matrix))
    signed[:, :-2], signed[:, -1] = -coef, 1.0
    squares = (signed * (signed @ matrix)) @ DoubleDouble(np.ones(len(matrix)))
    squares[squares.high < 0] = 0.0
    return squares


def mean_squared_errors(gram: Gram, coef: DoubleDouble) -> Floats:
    """The same over the rows' total weight, for coefficients and errors in the data's units."""
    exponents = gram.exponents
    squares = residual_squares(gram.matrix, coef.ldexp(exponents[:-2] - exponents[-1]))
    return (squares / gram.matrix[-2, -2]).ldexp(2 * (exponents[-1] - exponents[-2])).high
