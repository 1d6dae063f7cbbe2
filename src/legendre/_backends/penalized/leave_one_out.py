"""Ridge's leave-one-out errors for every alpha at once, from one further pass."""

from __future__ import annotations

from dataclasses import dataclass
from functools import reduce

import numpy as np

from legendre._backends.backend import ValidationErrors
from legendre._backends.penalized.quadratic import Quadratic
from legendre._backends.penalized.ridge import Spectrum
from legendre._design.block import Block
from legendre._design.design import Design
from legendre._kernels.double_double import DoubleDouble, Floats
from legendre._problem.problem import Problem
from legendre._problem.regularization import Regularization
from legendre.solvers._float64_rows import dense_rows

_FULL_LEVERAGE = 1e-12
_ONE_THREAD = 2**18  # OpenBLAS starts no threads for up to this many products.


@dataclass(frozen=True, eq=False)
class LeaveOneOut:
    """Each row's error under the ridge fit of all the others, which is r/(1 − h)."""

    design: Design
    quadratic: Quadratic
    centres: Floats
    scales: Floats
    transform: Floats
    """Takes a row of [X y], centred and scaled, to its r for each alpha and then its row u of U."""
    shares: Floats
    """For each alpha, the multiples of u² that add up to h; or if `saturated`, to 1 − h."""
    saturated: bool
    """Whether the columns span all the rows, so that only the penalty keeps r and 1 − h from 0."""

    @staticmethod
    def of(
        problem: Problem, spectrum: Spectrum, regularization: Regularization, alphas: Floats
    ) -> LeaveOneOut:
        quadratic, count = spectrum.quadratic, len(alphas)
        gram = quadratic.gram
        means, exponents = gram.means() * float(quadratic.intercept), gram.exponents[gram.variables]
        centres, scales = means.high.copy(), np.ldexp(1.0, -exponents)

        saturated = len(spectrum.singular) + quadratic.intercept >= problem.tally.nobs
        factors = spectrum.filter_complements if saturated else spectrum.filter_factors
        shares = factors(regularization, alphas)
        transform = np.zeros((len(scales), count + len(spectrum.singular)))
        transform[quadratic.columns, count:] = spectrum.whitener.T
        transform[:, :count] = transform[:, count:] @ (shares * spectrum.targets).T
        if not saturated:
            transform[:, :count] *= -1
            transform[-1, :count] = 1
        if quadratic.intercept:  # The constant column carries the low parts of the means.
            transform[0], centres[0], scales[0] = -(means.remainder * scales) @ transform, 0, 1
        return LeaveOneOut(problem.design, quadratic, centres, scales, transform, shares, saturated)

    def errors(self, piece: Block) -> Floats:
        """A row for each row and a column for each alpha, in Gram units."""
        quadratic, count = self.quadratic, len(self.shares)
        rows = dense_rows(self.design, piece, self.centres, self.scales, by_row=True)
        residuals = _product(rows, self.transform[:, :count])
        whitened = _product(rows, self.transform[:, count:])
        sums = _product(np.square(whitened, out=whitened), self.shares.T)
        if not self.saturated:
            sums += quadratic.intercept / float(quadratic.gram.total_weight)
        if piece.weights is not None:
            sums *= piece.weights[:, None]
        complement, least = (sums, 0.0) if self.saturated else (1 - sums, _FULL_LEVERAGE)
        errors: Floats = residuals / np.where(complement > least, complement, np.nan)
        return errors

    def _sums(self, block: Block) -> Floats:
        """Σw·e², Σw²·e⁴, Σw²·e² and Σw², with each row counted as often as it occurred."""

        def of_piece(piece: Block) -> Floats:
            squares = np.square(self.errors(piece))
            weights = np.ones(piece.rows) if piece.weights is None else piece.weights
            first = weights if piece.frequency is None else weights * piece.frequency
            second = first * weights
            sums = first @ squares, second @ np.square(squares), second @ squares
            return np.stack([*sums, np.full(len(self.shares), second.sum())])

        return reduce(np.add, map(of_piece, block.pieces(2 * len(self.design) + len(self.shares))))

    def cross_validate(self, problem: Problem) -> ValidationErrors:
        quadratic, count = self.quadratic, problem.tally.nobs
        total, fourth, mixed, weights = problem.fold(self._sums, lambda a, b: a + b)
        weight = float(quadratic.gram.total_weight)
        mean = total / weight
        scatter = np.maximum(fourth - 2 * mean * mixed + mean**2 * weights, 0)
        results = np.stack([mean, np.sqrt(scatter * count / max(count - 1, 1)) / weight])
        error, stderr = quadratic.gram.in_units_of_y(DoubleDouble(results), 2).high
        return ValidationErrors("leave-one-out", error, stderr)


def _product(rows: Floats, matrix: Floats) -> Floats:
    """rows @ matrix, in slices so thin that BLAS's threads do not compete with those of a pass."""
    height, matrix = _ONE_THREAD // (matrix.size + 1) // 8 * 8, np.ascontiguousarray(matrix)
    if not 0 < height < len(rows):
        return rows @ matrix
    result, slices = np.empty((len(rows), matrix.shape[1])), len(rows) // height
    whole = slices * height
    stacked = [part[:whole].reshape(slices, height, part.shape[1]) for part in (rows, result)]
    np.matmul(stacked[0], matrix, out=stacked[1])
    result[whole:] = rows[whole:] @ matrix
    return result
