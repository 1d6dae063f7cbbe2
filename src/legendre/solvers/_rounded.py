"""The default solver's way with a matrix in memory of many well-conditioned columns.

There the Gram kernel's arithmetic is the whole cost, and float64 takes half as long. Its rounding
leaves the standard errors 12 digits or more, and one pass of exact residuals gives the coefficients
all of theirs. Where the bounds do not show both, the work is discarded.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from legendre._design.block import Block, Tally
from legendre._engine.stream import Stream
from legendre._kernels.double_double import DoubleDouble, Floats
from legendre._kernels.gram import GRAM_ERROR, gram
from legendre._kernels.mixed_precision import (
    FLOAT64_GRAM_ERROR,
    float64_gram,
    residual_products,
    unpacked,
)
from legendre._problem.estimate import ROW_ERROR
from legendre._problem.moments import Gram, Moments, Plan
from legendre._problem.problem import Problem
from legendre._problem.rank import NullSpace
from legendre.solvers._solution import ROUNDING, Solution, digits_for

LEAST_COLUMNS = 400
"""With fewer, the second pass costs about what the first saves."""

_VARIANCE_ERROR = 1.9e-12  # A standard error errs by half as much.
_MOST_OFFSET = 1e4  # Past this many spreads from zero, the rank rule may have something to say.
_RANGE = 2.0**400


def rounded_solution(
    plan: Plan, blocks: Stream[Block], centres: Floats
) -> tuple[Problem, Solution] | None:
    """`centres` lie near the means of the columns and the response, or are 0 if no intercept is."""
    centres = np.append(0.0, centres)

    def summarise(block: Block) -> tuple[Tally, DoubleDouble]:
        roots = block.root_weights()
        parts, scales = (*block.dense, block.target[None]), roots.high if roots else np.empty(0)
        return block.tally(), DoubleDouble(float64_gram(parts, centres, scales))

    found = blocks.map(summarise).fold(lambda a, b: (a[0].merge(b[0]), a[1] + b[1]))
    if found is None:
        return None
    tally, centred = found[0], unpacked(found[1].high, len(centres))
    if not ((centred.diagonal() > 1 / _RANGE) & (centred.diagonal() < _RANGE)).all():
        return None
    whole = Gram(_uncentred(centred, centres), np.zeros(len(centres), dtype=np.int64))
    problem = Problem(Moments(plan, tally, (), whole, ()), blocks, replayable=True)
    factor = _Factor.of(problem, centred, centres)
    solution = factor and _refined(problem, factor, centred, centres)
    return (problem, solution) if solution else None


def _uncentred(centred: Floats, centres: Floats) -> DoubleDouble:
    """From that of X − 1cᵀ, whose first column is the constant: add cuᵀ + ucᵀ."""
    c = DoubleDouble(centres)
    u = centred[0] + c * (centred[0, 0] / 2)
    pair = DoubleDouble.concatenate([c[None], u[None]])
    return pair.T @ pair[::-1] + centred


def _solved(root: Floats, products: Floats) -> Floats:
    """FᵀF·products, without BLAS, whose threads would go on spinning beside those of the pass."""
    solution: Floats = np.einsum("i,ij->j", np.einsum("ij,j->i", root, products), root)
    return solution


@dataclass(frozen=True, eq=False)
class _Factor:
    centred: Floats
    """F for the centred columns Z."""
    whitener: DoubleDouble
    lengths: Floats
    """Of the columns of Z."""
    reach: Floats
    """For each coefficient, how much an error in Zᵀy can move it, per length of a column."""
    probe: DoubleDouble | None
    """(XᵀX)⁻¹e₀, if the intercept's variance is in doubt: then ‖X·probe‖² shows its error.

    It adds up the errors of all the columns that lie far from zero, so its bound is very wide.
    """

    @staticmethod
    def of(problem: Problem, centred: Floats, centres: Floats) -> _Factor | None:
        from scipy.linalg import blas, lapack

        columns = slice(1 - problem.design.intercept, -1)
        lengths, own = np.sqrt(centred.diagonal()[columns]), centres[columns]
        upper, failed = lapack.dpotrf(centred[columns, columns].T)
        if failed or (np.abs(own) * centred[0, 0] ** 0.5 > _MOST_OFFSET * lengths).any():
            return None
        root = lapack.dtrtri(upper, overwrite_c=True)[0].T
        inverse = lapack.dlauum(root.T)[0]  # Its upper triangle is that of (ZᵀZ)⁻¹.
        first = inverse[0] - blas.dsymv(1.0, inverse, own)
        reach = blas.dsymv(1.0, np.abs(inverse, out=inverse), lengths)
        whitener = DoubleDouble(root.copy(), np.zeros(root.shape))
        if problem.design.intercept:
            whitener[:, 0] = root[:, 0] - DoubleDouble(own) @ DoubleDouble(root.T)
            reach[0] = np.abs(first) @ lengths
        elif centred[0, columns] @ _solved(root, centred[0, columns]) > (1 - 1e-6) * centred[0, 0]:
            return None  # The columns may span a constant.
        variances = np.einsum("ij,ij->j", whitener.high, whitener.high)
        sound = FLOAT64_GRAM_ERROR * reach**2 <= _VARIANCE_ERROR * variances
        if not sound[int(problem.design.intercept) :].all():
            return None
        return _Factor(
            root, whitener, lengths, reach, None if sound[0] else whitener[:, 0] @ whitener
        )


def _refined(
    problem: Problem, factor: _Factor, centred: Floats, centres: Floats
) -> Solution | None:
    intercept, root = problem.design.intercept, factor.centred
    columns = slice(1 - intercept, -1)
    start = np.zeros(len(centres) - 1)
    start[columns.start :] = _solved(root, centred[-1, columns])
    start[0] += centres[-1] - centres[:-1] @ start

    def summarise(block: Block) -> tuple[DoubleDouble, DoubleDouble]:
        response, weights = block.target, block.total_weights()
        residuals, products = residual_products(block.dense, start, response.high, weights)
        few = [block.dense[0], residuals[None], (response - centres[-1])[None]]
        few += [] if factor.probe is None else [block.combine(factor.probe[None], exact=False)]
        return products, gram(few, block.root_weights())

    products, few = problem.fold(summarise, lambda a, b: (a[0] + b[0], a[1] + b[1]))
    if (
        factor.probe is not None
        and abs(float(few[3, 3] / factor.probe[0]) - 1) > _VARIANCE_ERROR / 2
    ):
        return None
    # The correction is some 1e-15 of the coefficients, so float64 will do for it.
    pulls = (products - products[0] * centres[:-1]).high[columns.start :]
    move = _solved(root, pulls)
    rss, moved = few[1, 1] - move @ pulls, float(np.abs(move) @ factor.lengths)
    coef = DoubleDouble(start[columns.start :]) + move
    if intercept:
        coef[0] = coef[0] - DoubleDouble(move) @ DoubleDouble(centres[columns])

    *norms, response = np.sqrt(problem.moments.dense.matrix.high.diagonal()[columns.start :])
    row_noise = len(coef) * ROW_ERROR * float(response + np.abs(coef.high) @ norms)
    residual, offset = max(float(rss), 0.0) ** 0.5, float((norms / factor.lengths).max())
    error = factor.reach * (FLOAT64_GRAM_ERROR * moved + row_noise + GRAM_ERROR * offset * residual)
    total = few[2, 2] - few[0, 2] * (few[0, 2] / few[0, 0]) * float(intercept)
    rss_error = (
        FLOAT64_GRAM_ERROR * moved**2 + 2 * row_noise * residual + GRAM_ERROR * float(few[2, 2])
    )
    if not ((error < ROUNDING / 8 * np.abs(coef.high)).all() and rss_error < ROUNDING * float(rss)):
        return None
    if FLOAT64_GRAM_ERROR * float(few[2, 2]) > _VARIANCE_ERROR * float(total):
        return None  # The response's centre was so far off that the moments have lost its spread.
    nothing = np.zeros(len(coef), dtype=np.bool_)
    return Solution(
        solver="default",
        coef=coef,
        aliased=nothing,
        unidentified=nothing,
        whitener=factor.whitener,
        null_space=NullSpace(DoubleDouble.zeros(0, len(coef)), np.zeros(0)),
        norms=np.array(norms),
        residual_norm=rss.sqrt(),
        total_norm=total.sqrt(),
        centred=intercept,
        digits=digits_for(float((error / np.abs(coef.high)).max())),
        route="float64 moments and a correction",
    )
