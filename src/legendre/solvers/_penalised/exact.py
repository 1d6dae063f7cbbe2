"""A penalised solution to the last digit. Once the signs are known, its equations are linear:

(XᵀX + diag l₂)·v = Xᵀy − l₁·sign(v), on the coefficients that are not zero.
"""

from __future__ import annotations

import numpy as np

from legendre._kernels.double_double import DoubleDouble, Floats, Integers
from legendre._kernels.gram import GRAM_ERROR
from legendre._kernels.ldl import RANK_TOLERANCE, inverse_ldl
from legendre._problem.estimate import ROW_ERROR, Factor
from legendre._problem.penalty import Restraint
from legendre._problem.problem import Problem
from legendre.solvers._default import in_data_units
from legendre.solvers._minimum_norm import least_norm
from legendre.solvers._penalised.lasso import optimal_signs
from legendre.solvers._penalised.quadratic import Quadratic, residual_squares
from legendre.solvers._solution import FEW_DIGITS, ROUNDING, Solution, correct_digits

_MOST_PASSES = 4


class _Equations:
    """Those of the free coefficients. Vectors have an entry for every column of the design."""

    def __init__(self, quadratic: Quadratic, restraint: Restraint, alpha: Floats) -> None:
        l1, l2 = (part[0] for part in quadratic.strengths(restraint, alpha))
        columns, width = quadratic.columns, len(quadratic.gram.matrix) - 2
        signs = np.zeros(len(columns))
        if restraint.nonnegative or l1.high.any():
            signs = optimal_signs(quadratic, l1, l2, restraint.nonnegative)
            free = columns[signs != 0]
        else:
            free = columns
        self.free: Integers = np.append(np.arange(int(quadratic.intercept)), free)

        def spread(values: DoubleDouble | Floats) -> DoubleDouble:
            whole = DoubleDouble.zeros(width)
            whole[columns] = values
            return whole

        self.signs, self.drag, self.l2 = spread(signs).high, spread(l1 * signs), spread(l2)
        self.units, self.unit_errors = spread(quadratic.units), spread(quadratic.unit_errors()).high

        places = np.append(self.free, [-2, -1])
        matrix = quadratic.gram.matrix[np.ix_(places, places)] + 0.0
        own = np.diag_indices(len(self.free))
        matrix[own] = matrix[own] + self.l2[self.free]
        sizes = quadratic.all_sizes[places]
        self.factor = Factor(
            *inverse_ldl(matrix, len(self.free), RANK_TOLERANCE, sizes), sizes, sizes
        )
        self.whitener = DoubleDouble.zeros(int(self.factor.kept.sum()), width)
        self.whitener[:, self.free] = self.factor.estimate().whitener

    def step(self, products: DoubleDouble, start: DoubleDouble) -> DoubleDouble:
        """The move from `start` to the solution, given Xᵀ(y − X·start)."""
        return (self.whitener @ (products - self.l2 * start - self.drag)) @ self.whitener

    def shortest(self, coef: DoubleDouble) -> DoubleDouble:
        """Where the penalty is too faint to part dependent columns, the limit as it fades."""
        if self.factor.kept.all():
            return coef
        coef = coef + 0.0
        coef[self.free] = least_norm(coef[self.free], self.factor, self.units[self.free])
        return coef


def exact_solution(problem: Problem, quadratic: Quadratic, restraint: Restraint) -> Solution:
    """Solve, and correct by further passes while the bound on the error reaches the last digit."""
    assert restraint.alphas is not None
    equations, gram = _Equations(quadratic, restraint, restraint.alphas), quadratic.gram
    sizes, response = quadratic.all_sizes[:-2], float(quadratic.all_sizes[-1])
    magnitudes = np.abs(equations.whitener.high)
    reach = magnitudes @ sizes

    matrix, start, before = gram.matrix, DoubleDouble.zeros(len(sizes)), np.inf
    for passes in range(1, _MOST_PASSES + 1):
        move = equations.step(matrix[-1, :-2], start)
        coef, squares = start + move, residual_squares(matrix, move[None])[0]
        size = np.abs(coef.high)
        summed = float(np.sqrt(matrix.high[-1, -1]) + np.abs(move.high) @ sizes)
        row_noise = ROW_ERROR * float(response + size @ sizes)
        error = (GRAM_ERROR * summed * reach + row_noise * np.minimum(reach, 1)) @ magnitudes
        squares_error = GRAM_ERROR * summed**2 + row_noise**2
        sure = (error <= ROUNDING * size).all() and squares_error <= ROUNDING * float(squares)
        if sure or not problem.replayable or summed > before / 100 or passes == _MOST_PASSES:
            break
        # From float64 values, a fit that is exact leaves residuals that are exactly zero.
        start, before = DoubleDouble(coef.high), summed
        again = problem.gram_of_residuals(in_data_units(problem, start))
        matrix = again.rescaled(gram.exponents).matrix

    pressure = 2 * equations.l2.high * size + np.abs(equations.drag.high)
    error = error + (magnitudes @ (equations.unit_errors * pressure)) @ magnitudes
    crossed = equations.signs * coef.high < 0
    error = np.where(crossed, np.maximum(error, size), error)
    coef[crossed] = 0.0
    digits = correct_digits(problem, coef.high, error, size <= error)
    doubt = f"a coefficient may have only {digits:g} correct digits; centre the columns"
    residual = squares.sqrt() * float(float(squares) > squares_error)
    spread = quadratic.whole[-1, -1].sqrt()
    if not coef.high[quadratic.columns].any():  # R² is then 0, not a rounding on either side of it.
        residual = spread
    return Solution.without_errors(
        coef=in_data_units(problem, equations.shortest(coef)),
        norms=DoubleDouble(np.sqrt(gram.matrix.high.diagonal())).ldexp(gram.exponents).high[:-2],
        residual_norm=residual.ldexp(gram.exponents[-1]),
        total_norm=spread.ldexp(gram.exponents[-1]),
        centred=quadratic.intercept,
        digits=digits,
        warnings=(doubt,) * (digits < FEW_DIGITS),
        restraint=restraint,
    )
