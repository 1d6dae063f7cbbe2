"""Estimated marginal means, and their differences."""

from typing import Any

from legendre._estimators.fit_state import FitState
from legendre._report.table import Table


def means(fit: FitState, data: Any, factors: Any, *, by: Any, level: float) -> Table:
    raise NotImplementedError


def pairs(fit: FitState, data: Any, factors: Any, *, by: Any, adjust: str, level: float) -> Table:
    raise NotImplementedError
