"""Each response of some arrays, ready to be fitted by whichever route their shape picks."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import repeat
from typing import Literal, Protocol

import numpy as np

from legendre._api.arrays import BoundArrays
from legendre._api.large import Split, large_responses
from legendre._api.solving import completed
from legendre._design.arrays import ArraySchema
from legendre._formula.terms import MAX_COLUMNS
from legendre._inference.request import Request
from legendre._kernels.double_double import Floats, Integers
from legendre._model.fit import Fit
from legendre._problem.folds import Folding
from legendre._problem.moments import Gram
from legendre._problem.penalty import MOST_FOLDS, Restraint
from legendre.errors import OptionError
from legendre.solvers import LSMR, CoordinateDescent, Default, Solver
from legendre.solvers._minimum_norm import shortest_bowl
from legendre.solvers._penalised.by_moments import ByMoments
from legendre.solvers._penalised.route import Route, restrained_solution
from legendre.solvers._solution import Solution

__all__ = ["Response", "Split", "fitted", "responses"]

_MODEST = 2000  # columns, whose moments take some seconds to solve, whatever the rows
_FEW_ROWS = 1000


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
    kind = _kind(ready, restraint, solver, request or Request())
    if kind != "moments":
        yield from large_responses(ready, standardize, folds, solver, wide=kind == "rows")
        return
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


def _kind(
    ready: BoundArrays, restraint: Restraint | None, solver: Solver, request: Request
) -> Literal["moments", "rows", "passes"]:
    """The fastest route that can do all that is asked."""
    (rows, columns), sparse = ready.arrays.matrix.shape, ready.arrays.sparse
    possible = columns + ready.schema.intercept <= MAX_COLUMNS
    leverage = restraint is not None and restraint.validation == "loo"
    if columns <= _MODEST:
        return "moments"
    refusal = _refusal(solver, request)
    if refusal and not possible:
        raise OptionError(f"X has {columns:,} columns, past the limit of {MAX_COLUMNS:,} {refusal}")
    if refusal:
        return "moments"
    few = rows <= (MAX_COLUMNS - 1 if leverage else _FEW_ROWS)
    if few and rows < columns and not sparse and isinstance(solver, Default):
        return "rows"
    return "moments" if possible and (leverage or not sparse) else "passes"


def _refusal(solver: Solver, request: Request) -> str:
    """What is asked that only moments can do."""
    if request.robust:
        return "for standard errors; leave out cov, cluster and lags"
    if not isinstance(solver, Default | LSMR | CoordinateDescent):
        return f"for the {solver.name} solver; use the default one, lsmr or coordinate"
    if not isinstance(solver, Default) and (solver.start is not None or not solver.scale):
        return "for a solver's start and scale; leave them out"
    return ""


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
        return self.route.left_out(restraint, alphas)

    def fit(self, solution: Solution) -> Fit:
        return completed(self.schema, self.route.problem, solution, self.request)
