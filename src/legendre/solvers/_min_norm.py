"""The solution of minimum norm, for the solvers and front ends that give one to aliased columns."""

from dataclasses import replace

import numpy as np

from legendre._kernels.double_double import DoubleDouble
from legendre._messages import Notice, counted
from legendre._problem.min_norm import MinNorm
from legendre._problem.problem import Problem
from legendre._problem.rank import NullSpace, describe_dependencies, float32_notices, involvement
from legendre.solvers._objective import QuadraticObjective


def min_norm_objective(
    problem: Problem, *, count_intercept: bool = True
) -> tuple[QuadraticObjective, MinNorm | None]:
    """The objective about the shortest solution in the data's own units.

    If columns are aliased, the projection that gives that solution comes too, in Gram units.
    """
    objective, gram = QuadraticObjective.of(problem), problem.gram
    optimum, columns, rows = objective.optimum, len(problem.design), problem.tally.rows
    if not optimum.aliased.any():
        return objective, None
    counts = np.ones(columns)
    counts[: int(problem.design.intercept)] = count_intercept
    units = gram.in_units_of_x(DoubleDouble(counts), -1)
    projection = MinNorm.of_aliased(problem.factorization, units)

    cause, null_space = describe_dependencies(problem), optimum.null_space
    if columns > rows:
        # No new row would be estimable, and to predict for one is why the minimum norm is asked.
        cause = f"there are {columns:,} columns for {counted(rows, 'row')}"
        null_space = NullSpace(null_space.vectors[:0], null_space.slack[:0])
    unidentified = np.asarray(involvement(problem.factorization).any(axis=0))
    text = (
        f"the data do not determine {counted(int(unidentified.sum()), 'coefficient')}, so the "
        f"solution of least norm is given, without standard errors for those: {cause}"
    )
    shortest = replace(
        optimum,
        coef=gram.to_data_units(projection.project(gram.from_data_units(optimum.coef))),
        aliased=np.zeros_like(optimum.aliased),
        unidentified=unidentified,
        null_space=null_space,
        notices=(Notice("min_norm", text), *float32_notices(problem)),
    )
    return replace(objective, optimum=shortest), projection
