"""A solver's own coefficients made into a `Solution`, with their digits counted, not guessed."""

from dataclasses import replace

import numpy as np

from legendre._kernels.double_double import DoubleDouble, Floats
from legendre._kernels.norms import lengths
from legendre._problem.problem import Problem
from legendre.errors import SolverError
from legendre.solvers._bowl import Bowl
from legendre.solvers._solution import FEW_DIGITS, Solution, correct_digits

USE_DEFAULT = "the default solver keeps every digit"

_PERFECT = (
    1e-12  # Residuals this much shorter than the response are rounding, with no σ to get right.
)


def graded(problem: Problem, bowl: Bowl, solver: str, coef: Floats) -> Solution:
    """`bowl.best` with these coefficients in place of its own, and their residuals and digits."""
    residual_norm = bowl.residual_norm(coef[None])[0]
    if not np.isfinite(residual_norm.high):
        raise SolverError(f"the {solver} solver overflowed; {USE_DEFAULT}")
    exact, error = _errors(bowl, coef)
    return replace(
        bowl.best,
        solver=solver,
        coef=DoubleDouble(coef),
        residual_norm=residual_norm,
        digits=correct_digits(problem, exact, error, exact == 0),
    )


def _errors(bowl: Bowl, coef: Floats) -> tuple[Floats, Floats]:
    """The best coefficients and bounds on the errors of `coef`, in the units of the Gram matrix."""
    shift = bowl.exponents - bowl.response_exponent
    exact = bowl.best.coef.ldexp(shift).high
    gap = np.abs((coef - bowl.best.coef).ldexp(shift).high)
    return exact, gap + np.abs(exact) * 10.0**-bowl.best.digits


def with_accuracy_warning(
    problem: Problem, bowl: Bowl, solution: Solution, remedy: str = USE_DEFAULT
) -> Solution:
    if solution.digits < FEW_DIGITS:
        coef = solution.coef.high
        exact, error = _errors(bowl, coef)
        alone = np.eye(len(coef), dtype=np.bool_)
        worst = np.argmin([correct_digits(problem, exact, error * j, exact == 0) for j in alone])
        loss = (
            f"only {solution.digits:g} correct digits in {problem.design.names[worst]}: "
            f"{coef[worst]:.7g} where the answer is {bowl.best.coef.high[worst]:.7g}"
        )
    elif not _sound_errors(bowl, solution):
        loss = f"fewer than {FEW_DIGITS} correct digits in the standard errors"
    else:
        return solution
    message = f"the {solution.solver} solver leaves {loss}; {remedy}"
    return replace(solution, warnings=(*solution.warnings, message))


def _sound_errors(bowl: Bowl, solution: Solution) -> bool:
    """Whether the standard errors agree with the best, in their factor and in their σ."""
    best, known = bowl.best, ~solution.unidentified
    ratios = lengths(solution.whitener.T[known]).high / lengths(best.whitener.T[known]).high
    if float(best.residual_norm.ldexp(-bowl.response_exponent)) > _PERFECT:
        ratios *= float(solution.residual_norm / best.residual_norm)
    return bool((np.abs(ratios - 1) <= 10.0**-FEW_DIGITS).all())


def factored(problem: Problem, bowl: Bowl, solver: str, coef: Floats, whitener: Floats) -> Solution:
    """The solution of a direct solver, from results in the units of the Gram matrix."""
    in_data_units = DoubleDouble(coef).ldexp(bowl.response_exponent - bowl.exponents).high
    solution = graded(problem, bowl, solver, in_data_units)
    solution = replace(solution, whitener=DoubleDouble(whitener).ldexp(-bowl.exponents))
    return with_accuracy_warning(problem, bowl, solution)


def undecided_rank(solver: str) -> SolverError:
    return SolverError(
        f"some columns are so nearly dependent that the {solver} solver, in float64, cannot tell "
        "whether they are; centre or drop them, or use the default solver"
    )
