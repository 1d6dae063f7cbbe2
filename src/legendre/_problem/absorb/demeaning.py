"""Each column's least-squares fit on the absorbed factors alone, from its sums by level.

For one factor that is the mean by level. For several, the factor with the most levels is solved
for exactly, and the others by conjugate gradients, in rounds: each starts from a residual worked
out in double-double, so that together they reach any accuracy.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from legendre._kernels.double_double import DoubleDouble, Floats
from legendre._kernels.gram import gram
from legendre._kernels.ldl import RANK_TOLERANCE, inverse_ldl
from legendre._kernels.schur import SchurComplement
from legendre._problem.absorb.levels import FactorLevels

MOST_ITERATIONS = 20_000
_TOLERANCE = 1e-11  # The coefficients err by about its square, and residuals by itself.
_FLOOR = 1e-4 * RANK_TOLERANCE  # Then the rank rule is as sharp as without absorbed effects.


@dataclass(frozen=True, eq=False)
class Demeaning:
    effects: tuple[DoubleDouble, ...]
    """For each factor, a row per level and a column per column."""
    gram: DoubleDouble
    """Of what the effects leave of the columns."""
    slack: tuple[Floats, ...] = ()
    """Random effects by level that add up to zero in every row; they are about 1, or else 0."""
    converged: bool = True


def demean(
    factor_levels: FactorLevels, sums: Sequence[DoubleDouble], whole: DoubleDouble
) -> Demeaning:
    """`whole` is the columns' Gram matrix; `sums` has their sums by level, then the weights'."""
    # A level that was left out has no rows, so any weight does for it.
    weights = [s[:, -1] + (s.high[:, -1] == 0).astype(np.float64) for s in sums]
    sums = [s[:, :-1] for s in sums]
    if len(sums) > 1:
        return _crossed(factor_levels, sums, weights, whole)
    between = gram([sums[0].T], 1 / weights[0].sqrt())
    return Demeaning((sums[0] / weights[0][:, None],), whole - between)


def _crossed(
    factor_levels: FactorLevels,
    sums: Sequence[DoubleDouble],
    weights: Sequence[DoubleDouble],
    whole: DoubleDouble,
) -> Demeaning:
    first, *later = sorted(range(len(sums)), key=lambda f: -len(sums[f]))
    starts = np.cumsum([0, *(len(sums[f]) for f in later)])
    codes = np.empty((len(factor_levels.codes[0]), len(later)), dtype=np.uint32)
    for place, f in enumerate(later):
        codes[:, place] = factor_levels.codes[f] + starts[place]
    crossing = SchurComplement.of(
        factor_levels.codes[first], codes, factor_levels.weights, weights[first]
    )

    # One more column is zero in every row but starts from random effects. What the iteration
    # leaves of those shows which sums of effects the data do not determine.
    width, padded = len(whole), [_with_zero_column(s) for s in sums]
    later_sums = DoubleDouble.concatenate([padded[f] for f in later])
    all_weights = DoubleDouble.concatenate([weights[f] for f in (first, *later)])
    later_weights = all_weights.high[len(sums[first]) :]
    effects = DoubleDouble.zeros(*later_sums.shape)
    effects[:, -1] = np.random.default_rng(0).normal(size=len(effects))

    budget = MOST_ITERATIONS
    while True:
        leading, left = crossing.residual(effects, padded[first], later_sums)
        every = DoubleDouble.concatenate([leading, effects])
        reached = DoubleDouble.concatenate([padded[first], later_sums + left])
        within = whole - _symmetric_product(every[:, :-1], reached[:, :-1], all_weights)
        allowed = np.append(_allowed(within, whole), _TOLERANCE * later_weights.sum() ** 0.5)
        converged = bool((_lengths(left.high, later_weights) <= allowed).all())
        if converged or not budget:
            break
        correction, steps = _conjugate_gradients(
            crossing, left.high, later_weights, allowed / 2, budget
        )
        effects, budget = effects + correction, budget - steps

    found = {first: leading} | {f: effects[starts[k] : starts[k + 1]] for k, f in enumerate(later)}
    ordered = [found[f] for f in range(len(sums))]
    slack = tuple(part.high[:, width] for part in ordered)
    return Demeaning(tuple(part[:, :width] for part in ordered), within, slack, converged)


def _with_zero_column(matrix: DoubleDouble) -> DoubleDouble:
    wider = DoubleDouble.zeros(len(matrix), matrix.shape[1] + 1)
    wider[:, :-1] = matrix
    return wider


def _symmetric_product(
    effects: DoubleDouble, sums: DoubleDouble, weights: DoubleDouble
) -> DoubleDouble:
    """(AᵀB + BᵀA)/2. The weights bring both to the size of the columns, and errors with them."""
    width = effects.shape[1]
    product = gram([effects.T, sums.T / weights], weights.sqrt())[:width, width:]
    return (product + product.T) * 0.5


def _allowed(within: DoubleDouble, whole: DoubleDouble) -> Floats:
    """How far each column may err, so that what is left of any on the others is still right."""
    combinations, squares, _ = inverse_ldl(within, len(within), RANK_TOLERANCE)
    with np.errstate(all="ignore"):
        limits = np.sqrt(np.maximum(squares.high, 0))[:, None] / np.abs(combinations.high)
    least = np.nan_to_num(np.where(combinations.high == 0, np.inf, limits).min(axis=0))
    allowed: Floats = np.maximum(_TOLERANCE * least, _FLOOR * np.sqrt(whole.high.diagonal()))
    return allowed


def _lengths(residuals: Floats, weights: Floats) -> Floats:
    """The length, over the rows, of the part of each column that these sums leave unexplained."""
    lengths: Floats = np.linalg.norm(residuals / np.sqrt(weights)[:, None], axis=0)
    return lengths


def _conjugate_gradients(
    crossing: SchurComplement, right: Floats, weights: Floats, allowed: Floats, most: int
) -> tuple[Floats, int]:
    """Solve S·v = `right`, each column on its own, as far as float64 safely goes."""
    solution = np.zeros(right.shape)
    squares = _lengths(right, weights) ** 2
    goals = np.maximum(allowed**2, _TOLERANCE**2 * squares)
    active = np.flatnonzero(squares > goals)
    residual, squares = right[:, active], squares[active]
    direction, found = residual / weights[:, None], np.zeros(residual.shape)
    steps = 0
    while len(active) and steps < most:
        steps += 1
        product = crossing.product(direction)
        curvature = np.einsum("ij,ij->j", direction, product)
        step = np.divide(squares, curvature, out=np.zeros(len(active)), where=curvature > 0)
        found += step * direction
        residual -= step * product
        scaled = residual / weights[:, None]
        squares, before = np.einsum("ij,ij->j", residual, scaled), squares
        direction = scaled + squares / before * direction
        going = (squares > goals[active]) & (curvature > 0) & (steps < most)
        if not going.all():
            solution[:, active[~going]] = found[:, ~going]
            active, squares = active[going], squares[going]
            residual, direction, found = residual[:, going], direction[:, going], found[:, going]
    return solution, max(steps, 1)
