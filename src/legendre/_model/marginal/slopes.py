"""Average marginal effects."""

from typing import Any

from legendre._estimators.fit_state import FitState
from legendre._report.table import Table


def slopes(fit: FitState, data: Any, variables: Any, *, by: Any, level: float) -> Table:
    raise NotImplementedError
