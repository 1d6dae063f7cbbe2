"""Cholesky's factorisation in double-double, with the rank rule and the factor's inverse."""

import numpy as np
from numpy.typing import NDArray

from legendre._kernels.arithmetic import divide
from legendre._kernels.compiler import kernel
from legendre._kernels.double_double import DoubleDouble, Floats, add_multiple

RANK_TOLERANCE = 2e-14
"""Well above what rounding leaves of a true dependency (1.4e-15 in trials), and well below what a
hard but sound design leaves (2e-13 for a sixth-degree polynomial in calendar years)."""


def eliminate(
    gram: DoubleDouble, candidates: int, tolerance: float, sizes: Floats | None = None
) -> tuple[DoubleDouble, DoubleDouble, NDArray[np.bool_]]:
    """Regress each column on the kept columns before it, given their Gram matrix.

    Returns W, d and which columns are independent. W is unit lower triangular: its row j is the
    combination of columns that leaves column j's residual, and dⱼ is its squared length.
    Column j is independent if √dⱼ > tolerance · Σᵢ |Wⱼᵢ|‖xᵢ‖. Independent columns among the first
    `candidates` are kept; the later ones are responses, which nothing is regressed on. `sizes`
    stand in for the lengths ‖xᵢ‖ of columns that are what is left of longer ones.
    """
    # Row operations on [G | I], stored in one square: D·Lᵀ from the diagonal on, and W left of it.
    work = DoubleDouble(np.triu(gram.high), np.triu(gram.remainder))
    independent = np.empty(len(gram), dtype=np.bool_)
    norms = np.sqrt(np.abs(gram.high.diagonal())) if sizes is None else sizes
    _eliminate(work.high, work.remainder, norms, candidates, tolerance, independent)
    combinations = DoubleDouble(np.tril(work.high), np.tril(work.remainder))
    combinations[np.diag_indices(len(gram))] = 1.0
    return combinations, work.diagonal(), independent


@kernel
def _eliminate(
    high: Floats,
    low: Floats,
    norms: Floats,
    candidates: int,
    tolerance: float,
    independent: NDArray[np.bool_],
) -> None:
    for j in range(len(high)):
        for k in range(min(j, candidates)):
            if independent[k] and high[k, j] != 0:
                factor = divide((-high[k, j], -low[k, j]), (high[k, k], low[k, k]))
                add_multiple(factor, high[k, :k], low[k, :k], high[j, :k], low[j, :k])
                high[j, k], low[j, k] = factor
                add_multiple(factor, high[k, j:], low[k, j:], high[j, j:], low[j, j:])
        reach = norms[j]
        for k in range(j):
            reach += abs(high[j, k]) * norms[k]
        independent[j] = high[j, j] > (tolerance * reach) * (tolerance * reach)
