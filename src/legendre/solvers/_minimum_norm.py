"""Of all the solutions that dependent columns allow, the shortest in the data's own units."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray
from scipy import linalg

from legendre._kernels.double_double import DoubleDouble, Floats
from legendre._kernels.gram import gram
from legendre._kernels.ldl import inverse_ldl
from legendre._messages import counted
from legendre._problem.estimate import Factor
from legendre._problem.problem import Problem
from legendre._problem.rank import NullSpace, describe_dependencies, float32_warnings, involvement
from legendre.solvers._bowl import Bowl


def least_norm(coef: DoubleDouble, factor: Factor, units: DoubleDouble) -> DoubleDouble:
    """`coef`, moved along the dependencies until units·coef is shortest, in the Gram's units."""
    # Rounding leaves traces of other columns in a dependency, which their units could magnify.
    directions = factor.dependencies * _involved(factor).astype(np.float64)
    vectors = DoubleDouble.concatenate([directions, coef[None]])
    measured = vectors * units
    exponents = np.frexp(np.abs(measured.high).max(axis=1))[1][:, None]
    combinations, _, _ = inverse_ldl(gram([measured.ldexp(-exponents)]), len(vectors) - 1, 0.0)
    return (combinations[-1] @ vectors.ldexp(-exponents)).ldexp(exponents[-1])


def _involved(factor: Factor) -> NDArray[np.bool_]:
    return involvement(factor) | np.eye(len(factor.kept), dtype=np.bool_)[~factor.kept]


def shortest_bowl(problem: Problem, *, count_intercept: bool = True) -> Bowl:
    """The bowl about the minimum-norm solution, which is found in double-double."""
    bowl = Bowl.of(problem)
    best = bowl.best
    if not best.aliased.any():
        return bowl
    involved, shift = _involved(problem.factor), bowl.exponents - bowl.response_exponent
    counted_in = np.ones(len(shift))
    counted_in[: int(problem.design.intercept)] = count_intercept
    units = DoubleDouble(counted_in).ldexp(-bowl.exponents)
    coef = least_norm(best.coef.ldexp(shift), problem.factor, units).ldexp(-shift)

    columns, rows = len(problem.design), problem.tally.rows
    cause, null_space = describe_dependencies(problem), best.null_space
    if columns > rows:
        # No new row could be estimated, and to predict for one is why the minimum norm is asked.
        cause = f"there are {columns:,} columns for {counted(rows, 'row')}"
        null_space = NullSpace(null_space.vectors[:0], null_space.slack[:0])
    unidentified = np.asarray(involved.any(axis=0))
    warning = (
        f"the data do not determine {counted(int(unidentified.sum()), 'coefficient')}, so the "
        f"solution of least norm is given, without standard errors for those: {cause}"
    )
    shortest = replace(
        best,
        coef=coef,
        aliased=np.zeros_like(best.aliased),
        unidentified=unidentified,
        null_space=null_space,
        warnings=(warning, *float32_warnings(problem)),
    )
    return replace(bowl, best=shortest)


def shortened(points: Floats, null_vectors: Floats) -> Floats:
    """Each row of `points` less its projection on the rows of `null_vectors`."""
    sizes = np.abs(null_vectors).max(axis=0, initial=0)
    # Householder's method is accurate for rows of very different sizes if the largest come first.
    involved = np.argsort(-sizes)[: np.count_nonzero(sizes)]
    result = points.copy()
    if len(involved):
        basis = linalg.qr(null_vectors[:, involved].T, pivoting=True)[0][:, len(null_vectors) :]
        result[:, involved] = points[:, involved] @ basis @ basis.T
    return result
