"""What a solver is, and what it returns."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any, ClassVar, Protocol, runtime_checkable

import numpy as np
from numpy.typing import NDArray

from legendre._kernels.double_double import DoubleDouble, Floats
from legendre._problem.penalty import Restraint
from legendre._problem.problem import Problem
from legendre._problem.rank import NullSpace
from legendre.solvers._path import Path
from legendre.solvers._trace import Trace

FEW_DIGITS = 6
"""With fewer correct digits than this, a fit warns."""

ROUNDING = 2.0**-53


@dataclass(frozen=True, eq=False)
class Solution:
    """Coefficients, and what inference needs of the design. All is in the data's own units."""

    solver: str
    coef: DoubleDouble
    """Zero for an aliased column."""
    aliased: NDArray[np.bool_]
    unidentified: NDArray[np.bool_]
    """The coefficients without a standard error: aliased, or fixed only by a minimum norm."""
    whitener: DoubleDouble
    """F, with as many rows as the rank, such that XFᵀ is orthonormal and so FᵀF = (XᵀX)⁻¹."""
    null_space: NullSpace
    norms: Floats
    """The length of each column."""
    residual_norm: DoubleDouble
    total_norm: DoubleDouble
    """The length of the response: about its mean, if `centred`."""
    centred: bool
    """Whether the columns span a constant."""
    digits: float
    warnings: tuple[str, ...] = ()
    converged: bool = True
    trace: Trace | None = None
    restraint: Restraint | None = None
    """With the alpha that was used."""
    path: Path | None = None
    route: str = ""
    """How the default solver went about it, unless by dense moments."""
    no_errors: str = ""
    """Why there are no degrees of freedom and no covariance, if there are none."""

    @staticmethod
    def without_errors(
        *, coef: DoubleDouble, restraint: Restraint | None, no_errors: str = "", **others: Any
    ) -> Solution:
        """Of the default solver, for a restrained fit or for one that formed no Gram matrix."""
        if restraint is not None:
            cause = "a penalty" if restraint.penalty else "a bound at zero"
            no_errors = f"{cause} biases the coefficients, so the usual formulas do not hold"
        nothing = DoubleDouble.zeros(0, len(coef))
        return Solution(
            solver="default",
            coef=coef,
            aliased=np.zeros(len(coef), dtype=np.bool_),
            unidentified=np.ones(len(coef), dtype=np.bool_),
            whitener=nothing,
            null_space=NullSpace(nothing, np.zeros(0)),
            restraint=restraint,
            no_errors=no_errors,
            **others,
        )

    @property
    def rank(self) -> int:
        return len(self.whitener)


@runtime_checkable
class Solver(Protocol):
    """An algorithm for least squares, with its settings. It is a frozen value."""

    name: ClassVar[str]

    def solve(self, problem: Problem) -> Solution: ...


def correct_digits(problem: Problem, coef: Floats, error: Floats, zero: NDArray[np.bool_]) -> float:
    """The digits of the worst coefficient, rounded down, given errors in the units of the Gram.

    A coefficient that is `zero` has no digits of its own, so its error is set against the
    coefficient with which its column would be as long as the response.
    """
    norms = problem.factor.norms
    with np.errstate(all="ignore"):
        relative = np.where(
            error == 0, 0, error / np.where(zero, norms[-1] / norms[:-2], abs(coef))
        )
    return digits_for(float(relative.max(initial=0)))


def digits_for(error: float) -> float:
    """Those that a relative error leaves once the result is rounded, to a tenth and no more."""
    return math.floor(-10 * math.log10(error + ROUNDING)) / 10 + 0.0 if error < 1 else 0.0
