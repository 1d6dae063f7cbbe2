"""HC0 to HC3: Σ zzᵀe²/(1 − h)ᵏ, for rows that are independent but differ in variance."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from legendre._inference.influence import Influence
from legendre._inference.meat import Meat, Scores, outer, stacked
from legendre._inference.statistics import Statistics
from legendre._inference.whitening import FULL_LEVERAGE, Whitened
from legendre._kernels.double_double import DoubleDouble, Floats
from legendre._messages import listing

_POWERS = {"HC0": 0.0, "HC1": 0.0, "HC2": 0.5, "HC3": 1.0}  # of 1 − h, under each residual
_MOST_NAMED = 6
_TIGHT = 0.01  # Where 1 − h is smaller, a leverage in float64 would cost it digits.


@dataclass(frozen=True)
class _Sum:
    matrix: DoubleDouble
    pinned: list[Floats]
    """The rows with leverage 1."""
    places: list[str]

    def merge(self, other: _Sum) -> _Sum:
        places = (self.places + other.places)[:_MOST_NAMED]
        return _Sum(self.matrix + other.matrix, self.pinned + other.pinned, places)


def heteroskedastic(scores: Scores, statistics: Statistics, kind: str) -> Meat:
    power = _POWERS[kind]

    def summarise(part: Whitened) -> _Sum:
        room = 1 - part.leverage()
        tight = np.flatnonzero(room < _TIGHT)
        if power and len(tight):
            (exact,) = replace(scores.whitening, exact=True).pieces(part.block.take(tight))
            room[tight] = (1 - Influence(exact, statistics).leverage).high
        pinned = np.flatnonzero(room < FULL_LEVERAGE)
        room[pinned] = 1.0
        factors = part.residuals.high * np.sqrt(part.repeats) / room**power
        places = [part.block.origin.place(row) for row in pinned[:_MOST_NAMED]]
        rows = part.rows.high
        return _Sum(outer(rows * factors), [rows[:, pinned].T] if places else [], places)

    total = scores.fold(summarise, _Sum.merge)
    matrix = total.matrix
    if kind == "HC1":
        matrix = matrix * statistics.tally.nobs / statistics.df_resid
    pinned = stacked(total.pinned, len(matrix))
    if pinned is None:
        return Meat(matrix)
    more = len(pinned) - len(total.places)
    rows = listing([*total.places, *[f"{more:,} more"] * bool(more)], most=_MOST_NAMED + 1)
    cause = f"the leverage of {rows} is 1, so the residual there says nothing of the noise"
    if power:
        return Meat(matrix, pinned, (f"{cause}, and {kind} is undefined for what rests on it",))
    return Meat(matrix, None, (f"{cause}, and {kind} is too small for what rests on it",))
