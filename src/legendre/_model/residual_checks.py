"""Checks of the residuals as a whole, all from one pass over the rows that were fitted."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from legendre._design.block import Block, ones
from legendre._estimators.fit_state import FitState
from legendre._inference.distributions import chi_square_p_value
from legendre._kernels.double_double import DoubleDouble, Floats
from legendre._kernels.gram import gram
from legendre._kernels.ldl import inverse_ldl
from legendre._messages import warn
from legendre._model.diagnostics import (
    InfluenceMeasures,
    affordable_measures,
    other_rows_error,
    read_fitted,
    require_frequency,
)
from legendre._model.prediction import Predictor
from legendre._problem.moments import Moments
from legendre._problem.problem import fold_same_rows
from legendre._report.grid import Grid
from legendre._report.numbers import p_value, significant
from legendre.errors import ModelError


@dataclass(frozen=True, repr=False)
class Checks:
    """Checks of the residuals, each of which is taken times the root of its weight."""

    breusch_pagan: float
    """Koenker's n·R² of the squared residuals on the columns. Large if their variance differs."""
    breusch_pagan_p: float
    durbin_watson: float
    """It takes the rows in their order, and is near 2 unless neighbours are correlated."""
    jarque_bera: float
    """Large if the residuals are skewed or heavy-tailed."""
    jarque_bera_p: float
    leave_one_out: float
    """The root mean square error of predicting each row from all the others."""

    def __repr__(self) -> str:
        rows = [
            ("Breusch–Pagan", self.breusch_pagan, self.breusch_pagan_p, "equal variance"),
            ("Jarque–Bera", self.jarque_bera, self.jarque_bera_p, "normal residuals"),
            ("Durbin–Watson", self.durbin_watson, math.nan, "2 if neighbours are uncorrelated"),
            ("leave-one-out", self.leave_one_out, math.nan, "root mean square error"),
        ]
        cells = [[name, significant(value, 4), p_value(p), of] for name, value, p, of in rows]
        return Grid(["check", "value", "p", ""], cells, "ldrl").text()


@dataclass(frozen=True)
class _Sums:
    """The sums over the residuals u, which are in units of σ."""

    squares: Moments
    """The moments of the columns, with u² for a response."""
    powers: DoubleDouble
    """The Gram matrix of 1, u and u²."""
    deleted: float
    steps: float
    """Σ(uᵢ − uᵢ₋₁)²."""
    ends: Floats

    def merge(self, other: _Sums) -> _Sums:
        ends = np.concatenate([self.ends, other.ends])
        across = (ends[2] - ends[1]) ** 2 if len(ends) == 4 else 0.0
        return _Sums(
            self.squares.merge(other.squares),
            self.powers + other.powers,
            self.deleted + other.deleted,
            self.steps + other.steps + across,
            _ends(ends),
        )


def _ends(values: Floats) -> Floats:
    return values[[0, -1]] if len(values) else values


def _summarise(fit: FitState, measures: InfluenceMeasures | None, block: Block) -> _Sums:
    predictor = Predictor(fit)
    block, _ = predictor.with_known_levels(block)
    u = predictor.residuals(block) / float(fit.statistics.sigma)
    u = u if block.weights is None else u * np.sqrt(block.weights)
    deleted = np.full(block.rows, np.nan)
    if measures is not None:
        deleted = np.concatenate([part.deleted.high for part in measures.influences(block)])
    squared = replace(block, response=DoubleDouble(u * u), weights=None)
    return _Sums(
        Moments.of(fit.encoder, squared),
        gram([ones(block.rows), DoubleDouble(np.stack([u, u * u]))], squared.root_weights()),
        float((deleted**2 * (1.0 if block.frequency is None else block.frequency)).sum()),
        float((np.diff(u) ** 2).sum()),
        _ends(u),
    )


def check(fit: FitState, data: Any, y: Any, weights: Any, frequency: Any) -> Checks:
    fit.require_covariance()
    if not float(fit.statistics.sigma) > 0:
        raise ModelError("the fit is perfect, so it has no residuals to check")
    require_frequency(fit, frequency)
    blocks = read_fitted(fit, data, y, weights, frequency).blocks
    measures = affordable_measures(fit, blocks)
    summarise = partial(_summarise, fit, measures)
    sums = fold_same_rows(blocks, fit.tally.rows, other_rows_error(fit), summarise, _Sums.merge)
    n, (_, m1, m2), (_, m3, m4) = fit.tally.nobs, *(sums.powers.high[[0, 2]] / fit.tally.nobs)
    if not math.isclose(n * m2, fit.statistics.df_resid, rel_tol=1e-6):
        raise other_rows_error(fit)
    if math.isnan(sums.deleted):
        cause = "a row has leverage 1" if measures else "the leverage would cost too much"
        warn(f"there is no leave-one-out error, since {cause}")

    variance = m2 - m1**2
    skewness = (m3 - 3 * m1 * m2 + 2 * m1**3) / variance**1.5
    kurtosis = (m4 - 4 * m1 * m3 + 6 * m1**2 * m2 - 3 * m1**4) / variance**2
    normality = float(n * (skewness**2 / 6 + (kurtosis - 3) ** 2 / 24))

    # The constant goes first, so that the columns are judged beside it.
    matrix = sums.squares.gram(fit.design).constant_first().matrix
    _, left, independent = inverse_ldl(matrix, len(matrix) - 1)
    total, df = matrix[-1, -1] - matrix[-1, 0] ** 2 / matrix[0, 0], int(independent[1:-1].sum())
    spread = n * float(1 - left[-1] / total) if df and float(total) > 1e-20 else math.nan
    return Checks(
        breusch_pagan=spread,
        breusch_pagan_p=chi_square_p_value(spread, df),
        durbin_watson=float(sums.steps / (n * m2)),
        jarque_bera=normality,
        jarque_bera_p=chi_square_p_value(normality, 2),
        leave_one_out=float(fit.statistics.sigma) * math.sqrt(sums.deleted / n),
    )
