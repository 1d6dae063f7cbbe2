"""`fit` and `fit_arrays`."""

from __future__ import annotations

from typing import Any

from numpy.typing import ArrayLike

from legendre._api.problems import array_problem, formula_problem
from legendre._design.arrays import ArraySchema
from legendre._design.schema import Schema
from legendre._design.screening import Missing
from legendre._inference.covariance import Covariance
from legendre._inference.statistics import Statistics
from legendre._model.fit import Fit
from legendre._model.prediction import residual_quartiles
from legendre._problem.problem import Problem
from legendre.errors import counted, warn
from legendre.solvers import Default, Solver, _resolve

_QUARTILE_VALUES = 1_000_000  # Up to this many rows × columns, another pass goes unnoticed.


def fit(
    formula: str,
    data: Any,
    *,
    weights: str | None = None,
    frequency: str | None = None,
    solver: str | Solver = "default",
    missing: Missing = "drop",
    threads: int | None = None,
    progress: bool = True,
) -> Fit:
    """Fit a linear model to a table by least squares.

    Args:
        formula: The model, as in R: ``"y ~ x + I(x^2) + g"``.
        data: A path, a `File`, ``"example:marathon"``, a dict of arrays, a pandas, Polars or
            Arrow table, or any Arrow stream. Files are read in batches, never whole.
        weights: The column of inverse variances. A row of weight zero is left out.
        frequency: The column that counts how often each row occurred.
        solver: A name from `solvers.NAMES`, or a configured value from `solvers`.
        missing: ``"drop"`` leaves out and counts the rows that lack a value that the model uses;
            ``"error"`` refuses them.
        threads: How many to use; by default, one per processor. It cannot change the result.
        progress: Whether long work shows a bar, which it does only on a terminal.
    """
    algorithm = _resolve(solver)
    schema, problem = formula_problem(
        formula,
        data,
        weights=weights,
        frequency=frequency,
        missing=missing,
        threads=threads,
        progress=progress,
        replay=not isinstance(algorithm, Default),
    )
    return _announced(solved(schema, problem, algorithm))


def fit_arrays(
    X: ArrayLike,
    y: ArrayLike,
    *,
    intercept: bool = True,
    weights: ArrayLike | None = None,
    frequency: ArrayLike | None = None,
    solver: str | Solver = "default",
    missing: Missing = "error",
    threads: int | None = None,
    progress: bool = True,
) -> Fit:
    """Fit y ≈ Xβ by least squares, reading X where it lies, in any order and of any real type.

    The columns are named ``Intercept, x1, x2, ...``, and a one-dimensional X is a single column.
    `weights` and `frequency` are arrays here; the other arguments are as for `fit`.
    """
    algorithm = _resolve(solver)
    schema, problem = array_problem(
        X,
        y,
        intercept=intercept,
        weights=weights,
        frequency=frequency,
        missing=missing,
        threads=threads,
        progress=progress,
    )
    return _announced(solved(schema, problem, algorithm))


def solved(schema: Schema | ArraySchema, problem: Problem, solver: Solver) -> Fit:
    """The fit of a problem, whose warnings are yet to be issued."""
    solution = solver.solve(problem)
    design, tally = problem.design, problem.tally
    statistics = Statistics(solution, tally)

    warnings = list(solution.warnings)
    if isinstance(schema, Schema):
        for category, levels in zip(schema.categories.values(), design.levels, strict=True):
            if len(levels) == 1:
                warnings.append(
                    f"{category.name} is {levels[0]!r} in every row used, so it has no effect"
                )
    if not statistics.df_resid:
        warnings.append(
            f"there are no standard errors or tests: with {counted(solution.rank, 'coefficient')} "
            f"for {counted(tally.nobs, 'row')}, no degrees of freedom are left for the noise"
        )
    quartiles: tuple[float, ...] = ()
    if problem.replayable and tally.rows * (len(design) + 1) <= _QUARTILE_VALUES:
        quartiles = residual_quartiles(problem.blocks, design, solution.coef)
    covariance = Covariance.classical(statistics)
    return Fit(schema, design, solution, tally, covariance, tuple(warnings), quartiles)


def _announced(result: Fit) -> Fit:
    for message in result.warnings:
        warn(message)
    return result
