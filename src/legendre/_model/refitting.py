"""Reading a fit's own rows again, to give it other standard errors."""

from typing import Any, NamedTuple

from legendre._estimators.fit_state import FitState


class FittedData(NamedTuple):
    """The rows that were fitted: a table, or a matrix with the arrays that go with it."""

    data: Any
    y: Any = None
    weights: Any = None
    frequency: Any = None


def with_covariance(fit: FitState, rows: FittedData, **options: Any) -> FitState:
    raise NotImplementedError
