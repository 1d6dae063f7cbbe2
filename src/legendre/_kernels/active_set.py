"""The active-set method for ½vᵀ(C + diag l₂)v − bᵀv + Σ l₁|v|, with v perhaps non-negative."""

import numpy as np
from numpy.typing import NDArray

from legendre._kernels.arithmetic import add, divide, multiply
from legendre._kernels.compiler import kernel, subroutine
from legendre._kernels.double_double import Floats, add_multiple
from legendre._kernels.gram import GRAM_ERROR
from legendre._kernels.ldl import RANK_TOLERANCE, is_independent


@subroutine
def _pivot(high: Floats, low: Floats, active: NDArray[np.bool_], j: int) -> None:
    """Move column j into the active set A, or out of it, by the symmetric sweep operator.

    The matrix M then holds −(H_AA)⁻¹ on A, the coefficients of each other column's regression on A
    beside it, and what is left of those columns' products in the rest.
    """
    pivot, sign = (high[j, j], low[j, j]), -1.0 if active[j] else 1.0
    for i in range(len(high)):
        if i != j and high[i, j] != 0:
            ratio = divide((high[i, j], low[i, j]), pivot)
            add_multiple((-ratio[0], -ratio[1]), high[j], low[j], high[i], low[i])
            high[i, j], low[i, j] = sign * ratio[0], sign * ratio[1]
    for i in range(len(high)):
        high[j, i], low[j, i] = high[i, j], low[i, j]
    high[j, j], low[j, j] = divide((-1.0, 0.0), pivot)
    active[j] = not active[j]


@subroutine
def _independent(high: Floats, sizes: Floats, active: NDArray[np.bool_], j: int) -> bool:
    """The rank rule, for column j against the active ones."""
    error_scale = sizes[j]
    for k in range(len(high)):
        error_scale += abs(high[j, k]) * sizes[k] if active[k] else 0.0
    return bool(is_independent(np.sqrt(high[j, j]), error_scale, RANK_TOLERANCE))


@subroutine
def _advance(v: Floats, signs: Floats, direction: Floats, farthest: float) -> int:
    """Move v along `direction` until an entry reaches zero, and return which; or else −1."""
    first = -1
    for k in range(len(v)):
        if signs[k] * direction[k] < 0 and abs(v[k] / direction[k]) <= farthest:
            first, farthest = k, abs(v[k] / direction[k])
    if first >= 0:
        for k in range(len(v)):
            v[k] = signs[k] * max(signs[k] * (v[k] + farthest * direction[k]), 0.0)
        v[first] = 0.0
    return first


@kernel
def active_set_steps(
    high: Floats,
    low: Floats,
    active: NDArray[np.bool_],
    barred: NDArray[np.bool_],
    signs: Floats,
    v: Floats,
    products: Floats,
    l1: Floats,
    sizes: Floats,
    nonnegative: bool,
    count: int,
) -> bool:
    """Up to `count` pivots of the active-set method, in double-double. Says if it arrived.

    `high` and `low` hold C + diag l₂, swept on the `active` columns. `products` and `l1` each have
    a row of high and a row of low parts. `sizes` are the lengths of the columns and the response,
    which roundings are relative to. v is any point with these `signs`, and ends as the minimum.

    With its signs fixed the objective is quadratic. So go towards that minimum, and drop the first
    entry that reaches zero on the way; once there, add the column that pulls hardest. The objective
    falls at each step, so no set comes twice. A column that only rounding let in is `barred`.
    """
    width = len(v)
    target, target_low, direction = np.empty(width), np.empty(width), np.empty(width)
    newest = -1
    for _ in range(count):
        waiting = -1
        for j in range(width):
            if active[j] != (signs[j] != 0) and (waiting < 0 or active[j]):
                waiting = j
        if waiting >= 0:
            if active[waiting] or _independent(high, sizes, active, waiting):
                _pivot(high, low, active, waiting)
            else:
                signs[waiting] = v[waiting] = 0.0
            continue

        # The minimum for the active columns, and the pull on each of the others.
        for k in range(width):
            target[k], target_low[k] = (0.0, 0.0) if active[k] else (products[0, k], products[1, k])
        for j in range(width):
            if active[j]:
                l1_subgradient = multiply((signs[j], 0.0), (l1[0, j], l1[1, j]))
                factor = add(l1_subgradient, (-products[0, j], -products[1, j]))
                add_multiple(factor, high[j], low[j], target, target_low)
        for k in range(width):
            direction[k] = target[k] - v[k] if active[k] else 0.0
        leaving = _advance(v, signs, direction, 1.0)
        if leaving >= 0:
            barred[leaving] = leaving == newest
            signs[leaving], newest = 0.0, -1
            continue

        noise = sizes[width]
        for k in range(width):
            v[k] = target[k] if active[k] else 0.0
            noise += abs(v[k]) * sizes[k]
        newest, hardest = -1, 0.0
        for k in range(width):
            sign = 1.0 if nonnegative or target[k] > 0 else -1.0
            excess = add((sign * target[k], sign * target_low[k]), (-l1[0, k], -l1[1, k]))[0]
            if not (active[k] or barred[k]) and excess > GRAM_ERROR * noise * sizes[k]:
                gain = excess / np.sqrt(max(high[k, k], GRAM_ERROR * sizes[k] * sizes[k]))
                if gain > hardest:
                    newest, hardest = k, gain
        if newest < 0:
            return True

        sign = 1.0 if target[newest] > 0 else -1.0
        if not _independent(high, sizes, active, newest):
            # It can stand in for active columns at a lower penalty, until one of them is gone.
            for k in range(width):
                direction[k] = -sign * high[newest, k] if active[k] else 0.0
            direction[newest], signs[newest] = sign, sign
            leaving = _advance(v, signs, direction, np.inf)
            if leaving < 0:
                barred[newest], sign = True, 0.0
            else:
                signs[leaving] = 0.0
        signs[newest] = sign
    return False
