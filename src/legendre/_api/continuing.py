"""Fits of arrays, carried on with more rows. A `Fit` holds all the sums that this needs."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from itertools import zip_longest

import numpy as np

from legendre._api.arrays import BoundArrays
from legendre._api.solving import completed
from legendre._design.arrays import ArraySchema
from legendre._engine.stream import Stream
from legendre._model.fit import Fit
from legendre._problem.moments import Gram, Moments
from legendre._problem.penalty import Restraint
from legendre._problem.problem import Problem
from legendre.errors import ModelError
from legendre.solvers._minimum_norm import shortest_bowl
from legendre.solvers._penalised.by_moments import ByMoments


def continued(
    earlier: Sequence[Fit], ready: BoundArrays, restraints: Sequence[Restraint | None]
) -> list[Fit]:
    """For each response, the fit of the `earlier` rows, if there are any, and the new ones.

    Without a restraint, dependent columns get the least norm.
    """
    fits = []
    for fit, problem, restraint in zip_longest(earlier, ready.problems(), restraints):
        schema = ready.schema
        if fit is not None:
            schema = replace(schema, weights=schema.weights or fit._schema.weights)
            moments = _moments(fit, schema).merge(problem.moments)
            problem = Problem(moments, Stream(tuple), replayable=False)
        if restraint is None:
            solution = shortest_bowl(problem, count_intercept=False).best
        else:
            solution = ByMoments(problem, restraint.standardize).solve(restraint)
        fits.append(completed(schema, problem, solution))
    return fits


def _moments(fit: Fit, schema: ArraySchema) -> Moments:
    if fit._products is None:
        raise ModelError(
            "the earlier rows were fitted without forming the columns' products, so they cannot be "
            "added to; use partial_fit from the first batch on"
        )
    gram, order = fit._products, np.r_[-2, -2 - schema.columns : -2, -1]
    dense = Gram(gram.matrix[np.ix_(order, order)], gram.exponents[order])
    return Moments(schema, fit._tally, (), dense, ())
