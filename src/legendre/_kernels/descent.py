"""The inner loops of the descent methods, for E(v) = Σ(y − zᵀv)². Each moves v in place."""

import numpy as np

from legendre._kernels.compiler import fragment, kernel, subroutine
from legendre._kernels.double_double import Floats, Integers


@subroutine
def _dot(a: Floats, b: Floats) -> float:
    """a·b over the length of `b`, in four independent sums, which the processor overlaps."""
    first = second = third = fourth = 0.0
    whole = len(b) // 4
    for k in range(whole):
        first += a[4 * k] * b[4 * k]
        second += a[4 * k + 1] * b[4 * k + 1]
        third += a[4 * k + 2] * b[4 * k + 2]
        fourth += a[4 * k + 3] * b[4 * k + 3]
    for j in range(4 * whole, len(b)):
        first += a[j] * b[j]
    return (first + second) + (third + fourth)


@fragment
def coordinate_minimum(linear: float, curvature: float, l1: float, lower_bound: float) -> float:
    """The t ≥ `lower_bound` that minimises ½·curvature·t² − linear·t + l₁|t|: a soft threshold."""
    shrunk = linear - l1 if linear > l1 else linear + l1 if linear < -l1 else 0.0
    return max(shrunk / curvature if curvature > 0 else 0.0, lower_bound)


@kernel
def coordinate_sweeps(
    l1: Floats,
    l2: Floats,
    lower_bounds: Floats,
    gram: Floats,
    products: Floats,
    v: Floats,
    count: int,
    tolerance: float,
) -> int:
    """Cyclic coordinate descent on ½vᵀ(gram + diag l₂)v − productsᵀv + Σ l₁|v|.

    It takes `count` sweeps, or stops at one in which no step is longer than `tolerance` in the
    norm of the objective. Returns how many sweeps came before that one.
    """
    neg_gradient = products.copy()
    for j in range(len(v)):
        if v[j] != 0:
            for k in range(len(v)):
                neg_gradient[k] -= v[j] * gram[j, k]
    for taken in range(count):
        converged = True
        for j in range(len(v)):
            curvature, linear = gram[j, j] + l2[j], neg_gradient[j] + gram[j, j] * v[j]
            new = coordinate_minimum(linear, curvature, l1[j], lower_bounds[j])
            step, v[j] = new - v[j], new
            converged &= abs(step) * np.sqrt(curvature) <= tolerance
            if step != 0:
                for k in range(len(v)):
                    neg_gradient[k] -= step * gram[j, k]
        if converged:
            return taken
    return count


@kernel
def gradient_steps(
    rate: float, gram: Floats, products: Floats, v: Floats, count: int, tolerance: float
) -> int:
    """Take `count` steps, or fewer if every |zⱼᵀr|/‖zⱼ‖ falls to `tolerance`. Returns how many."""
    neg_gradient = np.empty(len(v))
    for taken in range(count):
        converged = True
        for j in range(len(v)):
            neg_gradient[j] = products[j] - _dot(gram[j], v)
            converged &= abs(neg_gradient[j]) <= tolerance * np.sqrt(abs(gram[j, j]))
        if converged:
            return taken
        for j in range(len(v)):
            v[j] += 2 * rate * neg_gradient[j]
    return count


@kernel
def stochastic_updates(
    rows: Floats,
    order: Integers,
    seen: int,
    batch_size: int,
    epoch_size: int,
    inertia: float,
    growth: float,
    state: Floats,
) -> None:
    """Visit `rows` in `order`, after `seen` others. A row is z, then y.

    An update adds Σ z·r / (inertia + growth·seen) over a batch, which an epoch's end closes too.
    `state` is v, the sum of v after each update, and Σ z·r over the batch that is still open.
    """
    v, total, pending = state[0], state[1], state[2]
    width, place = len(v), seen % epoch_size
    held = place % batch_size
    for i in order:
        row = rows[i]
        residual = row[width] - _dot(row, v)
        held, place = held + 1, place + 1
        if held < batch_size and place < epoch_size:
            for j in range(width):
                pending[j] += residual * row[j]
        else:
            step = 1 / (inertia + growth * seen)
            if held > 1:
                for j in range(width):
                    v[j] += step * pending[j]
                    pending[j] = 0.0
            step *= residual
            for j in range(width):
                v[j] += step * row[j]
                total[j] += v[j]
            held = 0
        seen += 1
