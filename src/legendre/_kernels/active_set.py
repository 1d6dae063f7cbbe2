"""The active-set method for ½vᵀ(C + diag l₂)v − bᵀv + Σ l₁|v|, with v perhaps non-negative."""

import numpy as np
from numpy.typing import NDArray

from legendre._kernels.arithmetic import add, divide, multiply
from legendre._kernels.compiler import kernel, subroutine
from legendre._kernels.double_double import Floats, add_multiple
from legendre._kernels.gram import GRAM_ERROR
from legendre._kernels.ldl import RANK_TOLERANCE, is_independent


@subroutine
def _sweep(high: Floats, low: Floats, active: NDArray[np.bool_], j: int) -> None:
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
def _independent(high: Floats, norms: Floats, active: NDArray[np.bool_], j: int) -> bool:
    """Apply the rank rule to column j, against the active columns."""
    error_scale = norms[j]
    for k in range(len(high)):
        error_scale += abs(high[j, k]) * norms[k] if active[k] else 0.0
    return bool(is_independent(np.sqrt(high[j, j]), error_scale, RANK_TOLERANCE))


@subroutine
def _ratio_test(v: Floats, signs: Floats, direction: Floats, max_step: float) -> int:
    """Move v along `direction` until an entry reaches zero, and return which; or else −1."""
    first = -1
    for k in range(len(v)):
        if signs[k] * direction[k] < 0 and abs(v[k] / direction[k]) <= max_step:
            first, max_step = k, abs(v[k] / direction[k])
    if first >= 0:
        for k in range(len(v)):
            v[k] = signs[k] * max(signs[k] * (v[k] + max_step * direction[k]), 0.0)
        v[first] = 0.0
    return first


@kernel
def active_set_steps(
    high: Floats,
    low: Floats,
    active: NDArray[np.bool_],
    excluded: NDArray[np.bool_],
    signs: Floats,
    v: Floats,
    products: Floats,
    l1: Floats,
    norms: Floats,
    nonnegative: bool,
    count: int,
) -> bool:
    """Take up to `count` pivots of the active-set method. Returns whether it converged.

    `high` and `low` hold C + diag l₂, swept on the `active` columns. `products` and `l1` each have
    a row of high and a row of low parts. `norms` are the lengths of the columns and the response,
    which roundings are relative to. v is any point with these `signs`, and ends as the minimum.

    With its signs fixed the objective is quadratic. So go towards that minimum, and drop the first
    entry that reaches zero on the way; once there, add the column that most violates optimality.
    The objective falls at each step, so no set recurs. A column let in by rounding is `excluded`.
    """
    width = len(v)
    target, target_low, direction = np.empty(width), np.empty(width), np.empty(width)
    entering = -1
    for _ in range(count):
        pending = -1
        for j in range(width):
            if active[j] != (signs[j] != 0) and (pending < 0 or active[j]):
                pending = j
        if pending >= 0:
            if active[pending] or _independent(high, norms, active, pending):
                _sweep(high, low, active, pending)
            else:
                signs[pending] = v[pending] = 0.0
            continue

        # The minimum for the active columns, and the negative gradient for each of the others.
        for k in range(width):
            target[k], target_low[k] = (0.0, 0.0) if active[k] else (products[0, k], products[1, k])
        for j in range(width):
            if active[j]:
                l1_subgradient = multiply((signs[j], 0.0), (l1[0, j], l1[1, j]))
                factor = add(l1_subgradient, (-products[0, j], -products[1, j]))
                add_multiple(factor, high[j], low[j], target, target_low)
        for k in range(width):
            direction[k] = target[k] - v[k] if active[k] else 0.0
        leaving = _ratio_test(v, signs, direction, 1.0)
        if leaving >= 0:
            excluded[leaving] = leaving == entering
            signs[leaving], entering = 0.0, -1
            continue

        error_scale = norms[width]
        for k in range(width):
            v[k] = target[k] if active[k] else 0.0
            error_scale += abs(v[k]) * norms[k]
        entering, best_gain = -1, 0.0
        for k in range(width):
            sign = 1.0 if nonnegative or target[k] > 0 else -1.0
            excess = add((sign * target[k], sign * target_low[k]), (-l1[0, k], -l1[1, k]))[0]
            if not (active[k] or excluded[k]) and excess > GRAM_ERROR * error_scale * norms[k]:
                gain = excess / np.sqrt(max(high[k, k], GRAM_ERROR * norms[k] * norms[k]))
                if gain > best_gain:
                    entering, best_gain = k, gain
        if entering < 0:
            return True

        sign = 1.0 if target[entering] > 0 else -1.0
        if not _independent(high, norms, active, entering):
            # It can stand in for active columns at a lower penalty, until one of them is gone.
            for k in range(width):
                direction[k] = -sign * high[entering, k] if active[k] else 0.0
            direction[entering], signs[entering] = sign, sign
            leaving = _ratio_test(v, signs, direction, np.inf)
            if leaving < 0:
                excluded[entering], sign = True, 0.0
            else:
                signs[leaving] = 0.0
        signs[entering] = sign
    return False
