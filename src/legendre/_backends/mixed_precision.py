"""The backend for a tall matrix in memory of many well-conditioned columns.

There the Gram kernel's arithmetic is the whole cost, and float64 takes half as long. Its rounding
leaves the standard errors 12 digits or more, and one pass of exact residuals gives the coefficients
all of theirs. Where the bounds do not show both, the Gram backend starts afresh.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from legendre._backends.backend import Needs
from legendre._backends.gram import GramBackend, open_gram
from legendre._design.block import Block, Tally
from legendre._frames.arrays import ArrayFrame
from legendre._frames.frame import Equation
from legendre._kernels import mixed_precision as kernels
from legendre._kernels.double_double import DoubleDouble, Floats
from legendre._kernels.gram import GRAM_ERROR, gram
from legendre._kernels.mixed_precision import FLOAT64_GRAM_ERROR
from legendre._problem.factorization import ROW_ERROR
from legendre._problem.gram import CrossProducts
from legendre._problem.moments import Moments
from legendre._problem.problem import Problem
from legendre._problem.rank import NullSpace
from legendre.solvers import Solver
from legendre.solvers._solution import ROUNDING, Solution, digits_for

_VARIANCE_ERROR = 1.9e-12  # A standard error errs by half as much.
_MOST_OFFSET = 1e4  # Past this many spreads from zero, the rank rule may have something to say.
_RANGE = 2.0**400


def open_mixed_precision(frame: ArrayFrame, needs: Needs, solver: Solver) -> Iterator[GramBackend]:
    with np.errstate(all="ignore"):  # What is out of range is left to the exact kernel.
        found = _attempt(frame)
    if found is None:
        return open_gram(frame, needs, solver)
    problem, solution = found
    equation = Equation(frame.encoder, problem.design, problem.tally, problem)
    return iter([GramBackend(equation, problem, solver, solution=solution)])


def _attempt(frame: ArrayFrame) -> tuple[Problem, Solution] | None:
    """Solve from float64 moments, which are taken about the means of a sample of the rows."""
    X, y, step = frame.arrays.matrix, frame.arrays.vectors["y"], frame.shape.rows // 256 + 1
    sample = np.column_stack([X[::step], y[::step]]).astype(np.float64)
    centres = np.append(0.0, np.nan_to_num(sample).mean(axis=0) * frame.shape.intercept)

    def summarise(block: Block) -> tuple[Tally, DoubleDouble]:
        roots = block.root_weights()
        parts, scales = (*block.dense, block.target[None]), roots.high if roots else np.empty(0)
        return block.tally(), DoubleDouble(kernels.float64_gram(parts, centres, scales))

    found = frame.blocks.map(summarise).fold(lambda a, b: (a[0].merge(b[0]), a[1] + b[1]))
    if found is None:
        return None
    tally, centred = found[0], kernels.unpack_symmetric(found[1].high, len(centres))
    if not ((centred.diagonal() > 1 / _RANGE) & (centred.diagonal() < _RANGE)).all():
        return None
    whole = CrossProducts(_uncentred(centred, centres), np.zeros(len(centres), dtype=np.int64))
    problem = Problem(Moments(frame.encoder, tally, (), whole, ()), frame.blocks)
    factor = _Cholesky.of(problem, centred, centres)
    solution = factor and _refined(problem, factor, centred, centres)
    return (problem, solution) if solution else None


def _uncentred(centred: Floats, centres: Floats) -> DoubleDouble:
    """XᵀX, from the Gram matrix of X − 1cᵀ with the constant first, plus cuᵀ + ucᵀ."""
    c = DoubleDouble(centres)
    u = centred[0] + c * (centred[0, 0] / 2)
    pair = DoubleDouble.concatenate([c[None], u[None]])
    return pair.T @ pair[::-1] + centred


def _solve(root: Floats, products: Floats) -> Floats:
    """FᵀF·products, without BLAS, whose threads would go on spinning beside those of the pass."""
    solution: Floats = np.einsum("i,ij->j", np.einsum("ij,j->i", root, products), root)
    return solution


@dataclass(frozen=True, eq=False)
class _Cholesky:
    """The float64 factorisation of the centred Gram matrix, with what bounds its errors."""

    centred: Floats
    """The whitener F of the centred columns Z."""
    whitener: DoubleDouble
    lengths: Floats
    """The lengths of the columns of Z."""
    error_scale: Floats
    """For each coefficient, how much an error in Zᵀy can move it, per length of a column."""
    probe: DoubleDouble | None
    """(XᵀX)⁻¹e₀, if the intercept's variance is in doubt: then ‖X·probe‖² shows its error.

    It adds up the errors of all the columns that lie far from zero, so its bound is very wide.
    """

    @staticmethod
    def of(problem: Problem, centred: Floats, centres: Floats) -> _Cholesky | None:
        from scipy.linalg import blas, lapack

        columns = slice(1 - problem.design.intercept, -1)
        lengths, own = np.sqrt(centred.diagonal()[columns]), centres[columns]
        upper, failed = lapack.dpotrf(centred[columns, columns].T)
        if failed or (np.abs(own) * centred[0, 0] ** 0.5 > _MOST_OFFSET * lengths).any():
            return None
        root = lapack.dtrtri(upper, overwrite_c=True)[0].T
        inverse = lapack.dlauum(root.T)[0]  # Its upper triangle is that of (ZᵀZ)⁻¹.
        first = inverse[0] - blas.dsymv(1.0, inverse, own)
        error_scale = blas.dsymv(1.0, np.abs(inverse, out=inverse), lengths)
        whitener = DoubleDouble(root.copy(), np.zeros(root.shape))
        if problem.design.intercept:
            whitener[:, 0] = root[:, 0] - DoubleDouble(own) @ DoubleDouble(root.T)
            error_scale[0] = np.abs(first) @ lengths
        elif centred[0, columns] @ _solve(root, centred[0, columns]) > (1 - 1e-6) * centred[0, 0]:
            return None  # The columns may span a constant.
        variances = np.einsum("ij,ij->j", whitener.high, whitener.high)
        sound = FLOAT64_GRAM_ERROR * error_scale**2 <= _VARIANCE_ERROR * variances
        if not sound[int(problem.design.intercept) :].all():
            return None
        probe = None if sound[0] else whitener[:, 0] @ whitener
        return _Cholesky(root, whitener, lengths, error_scale, probe)


def _refined(
    problem: Problem, factor: _Cholesky, centred: Floats, centres: Floats
) -> Solution | None:
    intercept, root = problem.design.intercept, factor.centred
    columns = slice(1 - intercept, -1)
    start = np.zeros(len(centres) - 1)
    start[columns.start :] = _solve(root, centred[-1, columns])
    start[0] += centres[-1] - centres[:-1] @ start

    def summarise(block: Block) -> tuple[DoubleDouble, DoubleDouble]:
        response, weights = block.target, block.total_weights()
        residuals, products = kernels.residual_products(block.dense, start, response.high, weights)
        parts = [block.dense[0], residuals[None], (response - centres[-1])[None]]
        parts += [] if factor.probe is None else [block.combine(factor.probe[None], exact=False)]
        return products, gram(parts, block.root_weights())

    products, sums = problem.fold(summarise, lambda a, b: (a[0] + b[0], a[1] + b[1]))
    probe = factor.probe
    if probe is not None and abs(float(sums[3, 3] / probe[0]) - 1) > _VARIANCE_ERROR / 2:
        return None
    # The correction is some 1e-15 of the coefficients, so float64 will do for it.
    neg_gradient = (products - products[0] * centres[:-1]).high[columns.start :]
    correction = _solve(root, neg_gradient)
    rss, moved = sums[1, 1] - correction @ neg_gradient, float(np.abs(correction) @ factor.lengths)
    coef = DoubleDouble(start[columns.start :]) + correction
    if intercept:
        coef[0] = coef[0] - DoubleDouble(correction) @ DoubleDouble(centres[columns])

    *norms, response = np.sqrt(problem.moments.dense.matrix.high.diagonal()[columns.start :])
    row_noise = len(coef) * ROW_ERROR * float(response + np.abs(coef.high) @ norms)
    residual, offset = max(float(rss), 0.0) ** 0.5, float((norms / factor.lengths).max())
    noise = FLOAT64_GRAM_ERROR * moved + row_noise + GRAM_ERROR * offset * residual
    error = factor.error_scale * noise
    total = sums[2, 2] - sums[0, 2] * (sums[0, 2] / sums[0, 0]) * float(intercept)
    rss_error = FLOAT64_GRAM_ERROR * moved**2 + 2 * row_noise * residual
    rss_error += GRAM_ERROR * float(sums[2, 2])
    if not ((error < ROUNDING / 8 * np.abs(coef.high)).all() and rss_error < ROUNDING * float(rss)):
        return None
    if FLOAT64_GRAM_ERROR * float(sums[2, 2]) > _VARIANCE_ERROR * float(total):
        return None  # The response's centre was so far off that the moments have lost its spread.
    nothing = np.zeros(len(coef), dtype=np.bool_)
    return Solution(
        solver="default",
        coef=coef,
        aliased=nothing,
        unidentified=nothing,
        whitener=factor.whitener,
        null_space=NullSpace(DoubleDouble.zeros(0, len(coef))),
        norms=np.array(norms),
        residual_norm=rss.sqrt(),
        total_norm=total.sqrt(),
        centred=intercept,
        digits=digits_for(float((error / np.abs(coef.high)).max())),
        route="float64 moments and a correction",
    )
