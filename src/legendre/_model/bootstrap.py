"""The wild cluster bootstrap of a fit."""

from typing import Any

from legendre._estimators.fit_state import FitState
from legendre._model.refitting import FittedData


class Bootstrap:
    """The result of a wild cluster bootstrap."""


def bootstrap(fit: FitState, rows: FittedData, hypothesis: str, **options: Any) -> Bootstrap:
    raise NotImplementedError
