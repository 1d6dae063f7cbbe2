"""Each response of some arrays, ready to be fitted by whichever route their shape picks."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import repeat
from typing import Protocol

import numpy as np

from legendre._api.arrays import BoundArrays
from legendre._api.solving import completed
from legendre._design.arrays import ArraySchema
from legendre._design.block import Block
from legendre._inference.request import Request
from legendre._kernels.double_double import Floats, Integers
from legendre._model.fit import Fit
from legendre._problem.folds import Folding
from legendre._problem.moments import Gram
from legendre._problem.penalty import MOST_FOLDS, Restraint
from legendre.solvers import Default, Solver
from legendre.solvers._minimum_norm import shortest_bowl
from legendre.solvers._penalised.by_moments import ByMoments
from legendre.solvers._penalised.route import Route, restrained_solution
from legendre.solvers._solution import Solution

Split = tuple[Integers, Integers]
"""The indices of the rows to fit, and of the rows to predict. A row counts as often as it comes."""


class Response(Protocol):
    """One column of y, with X. The warnings of the fits that it gives are yet to be issued."""

    @property
    def route(self) -> Route:
        """For restraints that standardize, or do not, as the one that `responses` was given."""

    def plain(self) -> Solution:
        """Least squares, with dependent columns treated in the solver's or the route's own way."""

    def shortest(self) -> Solution:
        """Least squares, with the least norm of all coefficients but the intercept."""

    def leave_one_out(self, restraint: Restraint, alphas: Floats) -> Floats:
        """y less its ridge prediction from the other rows, unweighted, with a column per alpha.

        A row that was left out of the fit has NaN. A route without the formula raises.
        """

    def fit(self, solution: Solution) -> Fit: ...


def responses(
    ready: BoundArrays,
    restraint: Restraint | None = None,
    folds: Folding | Sequence[Split] | None = None,
    solver: Solver | None = None,
    request: Request | None = None,
) -> Iterator[Response]:
    """One for each column of y. `folds` are those that the route's scores will come from."""
    solver, standardize = solver or Default(), restraint is not None and restraint.standardize
    splits: Sequence[Split] = ()
    if isinstance(folds, Sequence):
        labels = _partition(folds, ready.arrays.matrix.shape[0])
        if labels is None:
            splits, folds = folds, None
        else:
            ready, folds = ready.with_vectors(folds=labels), Folding(len(folds), "folds")
    for problem, grams in zip(ready.problems(folds), _split_grams(ready, splits), strict=False):
        route = ByMoments(problem, standardize, solver, partial(iter, grams) if splits else None)
        yield _OnMoments(ready.schema, route, solver, request)


def fitted(response: Response, restraint: Restraint | None) -> Fit:
    if restraint is None:
        return response.fit(response.plain())
    return response.fit(restrained_solution(response.route, restraint))


def _partition(splits: Sequence[Split], rows: int) -> Integers | None:
    """Each row's fold, if each row is held out once, and is fitted in every other split."""
    labels = np.full(rows, -1)
    for fold, (train, test) in enumerate(splits):
        once = (np.bincount(np.append(train, test), minlength=rows) == 1).all()
        if not (once and len(test) and (labels[test] < 0).all()):
            return None
        labels[test] = fold
    return labels if len(splits) <= MOST_FOLDS and (labels >= 0).all() else None


def _split_grams(ready: BoundArrays, splits: Sequence[Split]) -> Iterator[list[tuple[Gram, Gram]]]:
    """For each response, the Gram matrices of both sides of every split."""
    if not splits:
        yield from repeat([])
    sides = [ready.of_rows(rows).problems() for split in splits for rows in split]
    for problems in zip(*sides, strict=True):
        grams = [problem.gram for problem in problems]
        yield list(zip(grams[::2], grams[1::2], strict=True))


@dataclass(frozen=True, eq=False)
class _OnMoments:
    schema: ArraySchema
    route: ByMoments
    solver: Solver
    request: Request | None

    def plain(self) -> Solution:
        return self.solver.solve(self.route.problem)

    def shortest(self) -> Solution:
        return shortest_bowl(self.route.problem, count_intercept=False).best

    def leave_one_out(self, restraint: Restraint, alphas: Floats) -> Floats:
        problem, formula = self.route.problem, self.route.leave_one_out(restraint, alphas)

        def errors(block: Block) -> Floats:
            pieces = block.pieces(2 * len(problem.design) + len(alphas))
            return block.origin.spread(np.concatenate([*map(formula.errors, pieces)]).T).T

        return np.ldexp(np.concatenate([*problem.blocks.map(errors)]), problem.gram.exponents[-1])

    def fit(self, solution: Solution) -> Fit:
        return completed(self.schema, self.route.problem, solution, self.request)
