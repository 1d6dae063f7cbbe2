"""From a problem to its `Fit`: the solution, the covariance, and what to warn of."""

from __future__ import annotations

from dataclasses import replace

from legendre._design.arrays import ArraySchema
from legendre._design.schema import Schema
from legendre._inference.request import Request
from legendre._inference.sandwich import covariance
from legendre._inference.statistics import Statistics
from legendre._messages import counted, listing, warn
from legendre._model.fit import Fit
from legendre._model.prediction import residual_quartiles
from legendre._problem.effects import Absorption
from legendre._problem.penalty import Restraint
from legendre._problem.problem import Problem
from legendre.errors import OptionError
from legendre.solvers import Default, Solver
from legendre.solvers._penalised.by_moments import ByMoments
from legendre.solvers._penalised.other_solvers import require_able
from legendre.solvers._penalised.route import restrained_solution
from legendre.solvers._solution import Solution

_QUARTILE_VALUES = 1_000_000  # Up to this many rows × columns, another pass goes unnoticed.

_UNSETTLED = (
    "the absorbed effects did not converge, so the coefficients may be far off; the factors are "
    "too thinly connected, so absorb the largest and write the others as C() terms if they are few"
)


def solved(
    schema: Schema | ArraySchema,
    problem: Problem,
    solver: Solver,
    request: Request | None = None,
    absorption: Absorption | None = None,
    restraint: Restraint | None = None,
) -> Fit:
    """The fit of a problem, whose warnings are yet to be issued."""
    if restraint is None:
        solution = solver.solve(problem)
    else:
        solution = restrained_solution(ByMoments(problem, restraint.standardize, solver), restraint)
    return completed(schema, problem, solution, request, absorption)


def completed(
    schema: Schema | ArraySchema,
    problem: Problem,
    solution: Solution,
    request: Request | None = None,
    absorption: Absorption | None = None,
) -> Fit:
    """Likewise, from its solution."""
    if isinstance(schema, ArraySchema) and schema.sparse and solution.solver == Default.name:
        solution = replace(solution, route="sparse moments")
    design, tally, effects, leverage = problem.design, problem.tally, None, None
    warnings = list(solution.warnings)
    if absorption is not None:
        design, leverage = absorption.whole.design, absorption.leverage
        effects = absorption.effects(solution.coef)
        if not absorption.demeaning.converged:
            solution = replace(solution, converged=False, digits=0.0)
            warnings.append(_UNSETTLED)
    statistics = Statistics(solution, tally, effects)

    if isinstance(schema, Schema):
        for category, levels in zip(schema.categories.values(), design.levels, strict=True):
            if len(levels) == 1:
                warnings.append(
                    f"{category.name} is {levels[0]!r} in every row used, so it has no effect"
                )
    if not (statistics.df_resid or solution.no_errors):
        parameters = counted(statistics.parameters, "coefficient")
        warnings.append(
            f"there are no standard errors or tests: with {parameters} for "
            f"{counted(tally.nobs, 'row')}, no degrees of freedom are left for the noise"
        )
    errors, doubts = covariance(problem, statistics, request or Request(), leverage)
    quartiles: tuple[float, ...] = ()
    at_hand = problem.replayable and problem.blocks.local
    if at_hand and tally.rows * (len(design) + 1) <= _QUARTILE_VALUES:
        quartiles = residual_quartiles(problem.blocks, problem.design, solution.coef)
    said = (*warnings, *doubts)
    return Fit(schema, design, solution, tally, errors, problem.gram, said, quartiles, effects)


def announced(fit: Fit) -> Fit:
    for message in fit.warnings:
        warn(message)
    return fit


def all_announced(fits: dict[str, Fit]) -> dict[str, Fit]:
    """A warning that several responses share is issued once."""
    concerned: dict[str, list[str]] = {}
    for name, fit in fits.items():
        for message in fit.warnings:
            concerned.setdefault(message, []).append(name)
    for message, names in concerned.items():
        warn(message if len(names) == len(fits) else f"for {listing(names)}, {message}")
    return fits


def require_compatible(restraint: Restraint | None, solver: Solver, request: Request) -> None:
    if restraint is not None:
        require_able(solver, restraint)
        if request.robust:
            raise OptionError(
                "a penalised or non-negative fit has no standard errors, so it takes no cov, "
                "cluster or lags; folds= keeps groups of rows together in cross-validation"
            )
