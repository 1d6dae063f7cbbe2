"""The default solver: normal equations in double-double, refined where one pass is not enough."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import reduce
from typing import ClassVar

import numpy as np
from numpy.typing import NDArray

from legendre._design.block import Block
from legendre._kernels.double_double import DoubleDouble, Floats, all_finite
from legendre._kernels.gram import gram
from legendre._problem.estimate import Estimate
from legendre._problem.problem import Problem
from legendre._problem.rank import NullSpace, describe_dependencies, float32_warnings
from legendre.errors import DataError
from legendre.solvers._solution import FEW_DIGITS, ROUNDING, Solution, correct_digits
from legendre.solvers._total import total_norm

_CHEAP_WHITENING = 1e8  # rows × columns², which takes a tenth of a second
_MISS = 1e-14  # A row's residual, relative to its terms, that is more than the data's rounding.

_SWAMPED = (
    "a few rows are so much larger than the rest that those are lost in their rounding, so the "
    "coefficients and standard errors may have no correct digits; look for a code for a missing "
    "value, such as 1e30"
)


@dataclass(frozen=True)
class Default:
    """Right to the last digit, and the fastest for a modest number of columns. Choose it to fit.

    Forming XᵀX squares the condition number κ, which does no harm with 31 digits: one pass leaves
    an error near κ²·1e-30. Where a bound on that error reaches the last digit, a second pass
    removes it.
    """

    name: ClassVar[str] = "default"

    def solve(self, problem: Problem) -> Solution:
        estimate = problem.factor.estimate()
        if problem.replayable:
            estimate = _refined(problem, estimate)
        solution = _solution(problem, estimate)
        nearly_perfect = float(estimate.rss) < 10**FEW_DIGITS * estimate.rss_error
        if nearly_perfect and problem.replayable and _misfits(problem, solution.coef):
            return replace(solution, digits=0.0, warnings=(*rank_warnings(problem), _SWAMPED))
        return solution


def _refined(problem: Problem, first: Estimate) -> Estimate:
    """The estimate after a second pass, if the first is in doubt."""
    # Whitened rows cost far more than moments. Where that tells, a bound of 12 digits will do.
    cheap = problem.tally.rows * len(problem.design) ** 2 < _CHEAP_WHITENING
    whiten = first.variance_error > (8 * ROUNDING if cheap else 1e-12)
    if not (whiten or _in_doubt(first)):
        return first
    second = _corrected(problem, first, whiten=whiten)
    # A coefficient wrongly taken for zero made that pass's residuals, and so its errors, too large.
    mistaken = (_maybe_zero(first) & ~_maybe_zero(second)).any()
    return _corrected(problem, second, whiten=whiten) if mistaken and _in_doubt(second) else second


def _in_doubt(estimate: Estimate) -> bool:
    doubtful = np.count_nonzero(estimate.coef_error > ROUNDING * np.abs(estimate.coef.high))
    return bool(doubtful or estimate.rss_error > ROUNDING * float(estimate.rss))


def _maybe_zero(estimate: Estimate) -> NDArray[np.bool_]:
    return np.abs(estimate.coef.high) <= estimate.coef_error


def _corrected(problem: Problem, first: Estimate, *, whiten: bool) -> Estimate:
    # From float64 values, a fit that is exact leaves residuals that are exactly zero.
    coef = first.coef.high
    start = np.where(_maybe_zero(first), 0.0, coef)
    if whiten:
        basis = problem.factor.basis
        second = problem.factor.corrected(start, basis, _whitened_gram(problem, start, basis))
    else:
        second = problem.factor.corrected(start, None, _residual_gram(problem, start))

    # What lies within its own error, and was found anew by this pass, is rounding noise.
    size = np.abs(second.coef.high)
    noise = _maybe_zero(second) & (np.abs(second.coef.high - coef) > 1e-6 * size)
    second.coef[noise] = 0.0
    perfect = float(second.rss) <= second.rss_error
    return replace(second, rss=DoubleDouble.of(0.0)) if perfect else second


def _misfits(problem: Problem, coef: DoubleDouble) -> bool:
    """Whether a fit that seems perfect misses most rows, each judged by its own size."""
    if problem.shrinkage is not None:  # Absorbing has taken the rows' own sizes away.
        return False
    design = problem.design

    def count(piece: Block) -> int:
        with np.errstate(all="ignore"):  # As a decorator, it could not be sent to a cluster.
            sizes = design.combine(piece.magnitudes(), abs(coef)[None], exact=False).high[0]
            return int((np.abs(design.residuals(piece, coef).high) > _MISS * sizes).sum())

    missed = problem.fold(lambda block: sum(map(count, block.pieces(len(design)))), int.__add__)
    return 2 * missed > problem.tally.rows


def _residual_gram(problem: Problem, start: Floats) -> DoubleDouble:
    """The Gram matrix of the kept columns and of y − X·start."""
    exponents = problem.gram.exponents
    again = problem.gram_of_residuals(in_data_units(problem, DoubleDouble(start)))
    wanted = np.concatenate([problem.factor.kept, [False, True]])
    return again.rescaled(exponents).matrix[np.ix_(wanted, wanted)]


def _whitened_gram(problem: Problem, start: Floats, basis: DoubleDouble) -> DoubleDouble:
    """The Gram matrix of X·basisᵀ, which is nearly diagonal, and of y − X·start."""
    design = problem.design
    exponents = np.delete(problem.gram.exponents, -2)[:, None]
    transform = DoubleDouble.zeros(len(basis) + 1, len(design) + 1)
    transform[:-1, :-1], transform[-1] = basis, np.append(-start, 1.0)

    def summarise_piece(piece: Block) -> DoubleDouble:
        columns = DoubleDouble.concatenate([design.columns(piece), piece.target[None]])
        columns, roots = columns.ldexp(-exponents), piece.root_weights()
        return gram([transform @ columns], roots)

    def summarise(block: Block) -> DoubleDouble:
        return reduce(DoubleDouble.__add__, map(summarise_piece, block.pieces(len(design))))

    return problem.fold(summarise, DoubleDouble.__add__)


def in_data_units(problem: Problem, coef: DoubleDouble) -> DoubleDouble:
    exponents = problem.gram.exponents
    unscaled = coef.ldexp(exponents[-1] - exponents[:-2])
    size = np.abs(unscaled.high)
    lost = np.isinf(size) | ((size < np.finfo(np.float64).tiny) & (coef.high != 0))
    if np.count_nonzero(lost):
        name = problem.design.names[int(np.argmax(lost))]
        raise DataError(f"the coefficient of {name} lies outside float64's range; rescale the data")
    return unscaled


def _solution(problem: Problem, estimate: Estimate) -> Solution:
    factor, exponents = problem.factor, problem.gram.exponents
    coef = estimate.coef.high
    digits = correct_digits(problem, coef, estimate.coef_error, _maybe_zero(estimate))
    solution = Solution(
        solver=Default.name,
        coef=in_data_units(problem, estimate.coef),
        aliased=~factor.kept,
        unidentified=~factor.kept,
        whitener=estimate.whitener.ldexp(-exponents[:-2]),
        null_space=NullSpace.of(problem),
        norms=DoubleDouble(factor.norms[:-2]).ldexp(exponents[:-2]).high,
        residual_norm=estimate.rss.sqrt().ldexp(exponents[-1]),
        total_norm=total_norm(problem, estimate).ldexp(exponents[-1]),
        centred=factor.spans_constant,
        digits=digits,
        warnings=(*rank_warnings(problem), *_accuracy_warnings(problem, estimate, digits)),
    )
    parts = solution.whitener.high, solution.norms, solution.total_norm.high
    if not all(map(all_finite, parts)):
        raise DataError("the data lie too near the limits of float64's range; rescale them")
    return solution


def rank_warnings(problem: Problem) -> list[str]:
    warnings = float32_warnings(problem)
    if not problem.factor.kept.all():
        warnings.insert(
            0, f"aliased, so left without a coefficient: {describe_dependencies(problem)}"
        )
    return warnings


def _accuracy_warnings(problem: Problem, estimate: Estimate, digits: float) -> list[str]:
    doubts = []
    if digits < FEW_DIGITS:
        doubts.append(f"a coefficient may have only {digits:g} correct digits")
    if problem.replayable:
        return doubts
    if max(estimate.variance_error, estimate.rss_error / max(float(estimate.rss), 1e-300)) > 1e-6:
        doubts.append(f"the standard errors may have fewer than {FEW_DIGITS} correct digits")
    remedy = "as the source could be read only once; fit from a file or a frame for every digit"
    return [f"{doubt}, {remedy}" for doubt in doubts]
