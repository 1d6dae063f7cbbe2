"""The coefficients and the held-out error for each alpha that cross-validation tried."""

from dataclasses import dataclass, fields

import numpy as np

from legendre._kernels.compiler import readonly
from legendre._kernels.double_double import Floats


@dataclass(frozen=True, eq=False)
class Path:
    """What a penalty's alpha was chosen from."""

    alphas: Floats
    """The alphas that were tried, the strongest first."""
    coef: Floats
    """A row for each alpha, fitted to all rows, in the order of `Fit.names`."""
    error: Floats
    """The mean squared error of predicting rows that were held out."""
    stderr: Floats
    """The standard error of that mean."""
    method: str
    """How rows were held out: "5-fold", say, or "leave-one-out"."""

    def __post_init__(self) -> None:
        for field in fields(self):
            if isinstance(value := getattr(self, field.name), np.ndarray):
                object.__setattr__(self, field.name, readonly(value))

    def __len__(self) -> int:
        return len(self.alphas)

    def __repr__(self) -> str:
        first, last = self.alphas[[0, -1]]
        return f"<Path of {len(self):,} alphas from {first:.3g} to {last:.3g}, {self.method}>"
