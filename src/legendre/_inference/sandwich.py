"""The covariance that was asked for, from one more pass if it is robust."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from legendre._design.block import Block
from legendre._inference.clustered import clustered
from legendre._inference.covariance import Covariance
from legendre._inference.heteroskedastic import heteroskedastic
from legendre._inference.meat import Scores
from legendre._inference.request import Request
from legendre._inference.serial import newey_west
from legendre._inference.statistics import Statistics
from legendre._inference.whitening import Whitening
from legendre._kernels.double_double import Floats
from legendre._messages import listing
from legendre._problem.problem import Problem


def covariance(
    problem: Problem,
    statistics: Statistics,
    request: Request,
    absorbed_leverage: Callable[[Block], Floats] | None = None,
) -> tuple[Covariance, list[str]]:
    """The covariance, and warnings about what it cannot say."""
    found = Covariance.classical(statistics)
    if not request.robust:
        return found, []
    found = replace(found, kind=request.kind, lags=request.lags)
    if not (statistics.solution.rank and float(found.sigma) > 0):
        return found, []  # Without residuals, or without coefficients, all kinds agree.

    leverage = absorbed_leverage if request.kind.startswith("HC") else None
    scores = Scores(problem, Whitening.of(problem.design, statistics, leverage))
    if request.clusters:
        meat, counts = clustered(scores, statistics, request)
        found = replace(found, clusters=counts, df=min(counts.values()) - 1)
    elif request.lags is not None:
        meat, times = newey_west(scores, request.lags)
        found = replace(found, df=times - 1) if times < statistics.tally.rows else found
    else:
        meat = heteroskedastic(scores, statistics, request.kind)
    found = replace(found, shape=meat.root(), undefined=meat.undefined)

    warnings = list(meat.warnings)
    lost = np.flatnonzero(np.isnan(found.standard_errors()) & ~statistics.solution.unidentified)
    if len(lost) and found.df:
        names = listing(problem.design.names[j] for j in lost)
        cause = "; the residuals cancel in them, as when a term is the same as the clusters"
        explained = meat.undefined is not None
        warnings.append(f"there is no {request.kind} error for {names}{'' if explained else cause}")
    return found, warnings
