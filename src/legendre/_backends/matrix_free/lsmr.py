"""Fong and Saunders's LSMR, started from a gradient so that it can correct an earlier answer."""

from dataclasses import dataclass
from math import hypot, inf, sqrt

import numpy as np

from legendre._backends.matrix_free.operator import DesignOperator, dot, length
from legendre._kernels.double_double import Floats

_LEAST = 1e-60  # Only a system with no solution comes near it.


@dataclass(frozen=True, eq=False)
class LSMRRun:
    """The correction that a run of LSMR found, and its Golub–Kahan bidiagonalisation."""

    move: Floats
    diagonals: list[float]
    """The entries of the bidiagonal matrix B, such that AV = UB, as they were found."""

    @property
    def steps(self) -> int:
        return len(self.diagonals) // 2

    def least_singular_value(self) -> float:
        """The least singular value of B, which tends to that of A on the Krylov space."""
        from scipy.linalg import eigvalsh_tridiagonal

        if not self.steps:
            return inf
        zeros, middle = np.zeros(2 * self.steps), (self.steps, self.steps)
        found = eigvalsh_tridiagonal(zeros, self.diagonals[:-1], "i", middle, tol=1e-300)
        return abs(float(found[0]))


@np.errstate(over="ignore", invalid="ignore")
def lsmr(
    operator: DesignOperator,
    l2: Floats,
    scales: Floats,
    gradient: Floats,
    reduction: float,
    most: int,
) -> LSMRRun:
    """Solve AᵀA·move = gradient, where A is [√W·X; √l₂]·diag(scales), with X centred.

    It stops after `most` steps, or once what is left of the gradient is `reduction` times as long.
    """
    left = start = length(gradient)
    move, earlier, diagonals = np.zeros_like(scales), np.zeros_like(scales), list[float]()
    v = direction = gradient / (start or 1.0)
    u, below, damping = np.zeros(len(operator.weights)), np.zeros_like(scales), np.sqrt(l2) * scales
    theta, rho, rho_bar, cosine, sine = 0.0, 1.0, 1.0, 1.0, 0.0
    while abs(left) > reduction * start and len(diagonals) < 2 * most:
        # The vector u, and its part `below` the rows, are kept at ρ times unit length.
        back, squares = operator.bidiagonalization_step(scales * v, theta / rho, u)
        below = damping * v - theta / rho * below
        before, rho = rho * rho_bar, sqrt(squares + dot(below, below))
        if not _LEAST < rho < inf:
            break
        v = (scales * back + damping * below) / rho - rho * v
        theta = length(v)
        v /= theta or 1.0
        diagonals += [rho, theta]

        earlier = direction - sine * rho * rho / before * earlier
        rho_bar = hypot(cosine * rho, theta)
        if not rho_bar > _LEAST:
            break
        cosine, sine = cosine * rho / rho_bar, theta / rho_bar
        move += cosine * left / (rho * rho_bar) * earlier
        direction, left = v - theta / rho * direction, -sine * left
    return LSMRRun(move if length(move) < start / _LEAST else np.zeros_like(move), diagonals)
