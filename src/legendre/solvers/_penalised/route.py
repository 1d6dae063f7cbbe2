"""What a way of solving penalised problems must offer, and the choice of alpha by way of one."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Protocol

import numpy as np

from legendre._kernels.double_double import Floats
from legendre._problem.penalty import Restraint
from legendre.errors import DataError
from legendre.solvers._path import Path
from legendre.solvers._solution import Solution

GRID = 100
"""How many alphas are tried when none is given."""


@dataclass(frozen=True, eq=False)
class Scores:
    """How well each alpha predicts the rows that were held out."""

    method: str
    error: Floats
    """The weighted mean of the squared errors over all rows."""
    stderr: Floats
    by_fold: Floats | None = None
    """A row for each fold, of its own such means."""
    variances: Floats | None = None
    """Each fold's mean squared error about its own mean."""

    @staticmethod
    def of_folds(errors: Floats, weights: Floats, variances: Floats) -> Scores:
        shares = weights / weights.sum()
        error = shares @ errors
        scale = np.where(error > 0, error, 1.0)
        freedom = len(shares) - 1 or np.nan
        spread = np.sqrt(shares @ ((errors - error) / scale) ** 2 / freedom) * scale
        return Scores(f"{len(shares)}-fold", error, spread, errors, variances)

    def evenly(self) -> Scores:
        """With each fold counting alike, whatever its size."""
        assert self.by_fold is not None
        assert self.variances is not None
        return Scores.of_folds(self.by_fold, np.ones(len(self.by_fold)), self.variances)


class Route(Protocol):
    """One response and its columns. Alphas come the strongest first."""

    def strongest(self, restraint: Restraint) -> float:
        """The least alpha at which an L1 penalty keeps every coefficient at zero."""

    def grid(self, restraint: Restraint) -> Floats:
        """Alphas that run from almost no coefficients to almost no penalty."""

    def path(self, restraint: Restraint, alphas: Floats) -> Floats:
        """A row of coefficients for each alpha, fitted to all rows."""

    def scores(self, restraint: Restraint, alphas: Floats) -> Scores: ...

    def solve(self, restraint: Restraint) -> Solution:
        """At the restraint's single alpha."""


def lasso_grid(strongest: float, span: float = 1e-3, count: int = GRID) -> Floats:
    """From the least alpha that leaves no coefficient, down to `span` times that."""
    return (strongest or 1.0) * np.geomspace(1, span, count)


def restrained_solution(route: Route, restraint: Restraint) -> Solution:
    """The solution at the restraint's alpha, or at the one with the least held-out error."""
    if restraint.validation is None:
        return route.solve(restraint)
    alphas = route.grid(restraint) if restraint.alphas is None else restraint.alphas
    scores = route.scores(restraint, alphas)
    if not np.isfinite(scores.error).any():
        raise DataError(
            "no alpha has a finite held-out error: there are too few rows to predict each from the "
            "others at so small an alpha, or the response needs rescaling"
        )
    return chosen_solution(route, restraint, alphas, scores, int(np.nanargmin(scores.error)))


def chosen_solution(
    route: Route, restraint: Restraint, alphas: Floats, scores: Scores, best: int
) -> Solution:
    solution, coef = route.solve(restraint.at(float(alphas[best]))), route.path(restraint, alphas)
    coef[best] = solution.coef.high
    return replace(solution, path=Path(alphas, coef, scores.error, scores.stderr, scores.method))
