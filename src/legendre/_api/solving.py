"""From a problem to its `Fit`: the solution, the covariance, and what to warn of."""

from __future__ import annotations

from dataclasses import replace

from legendre._design.arrays import ArraySchema
from legendre._design.schema import Schema
from legendre._inference.request import Request
from legendre._inference.sandwich import covariance
from legendre._inference.statistics import Statistics
from legendre._model.fit import Fit
from legendre._model.prediction import residual_quartiles
from legendre._problem.effects import Absorption
from legendre._problem.problem import Problem
from legendre.errors import counted, warn
from legendre.solvers import Solver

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
) -> Fit:
    """The fit of a problem, whose warnings are yet to be issued."""
    solution = solver.solve(problem)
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
    if not statistics.df_resid:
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
