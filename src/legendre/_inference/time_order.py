"""Whether the rows of a series come in order of time, and their order if they do not."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from legendre._kernels.double_double import DoubleDouble, Integers


@dataclass(frozen=True)
class TimeSpan:
    """The summary of the times of consecutive rows."""

    ends: DoubleDouble
    """The first and the last time; empty without rows, or without times."""
    increasing: bool

    @staticmethod
    def of(time: DoubleDouble | None) -> TimeSpan:
        if time is None or not len(time):
            return TimeSpan(DoubleDouble.zeros(0), increasing=True)
        return TimeSpan(time[[0, -1]], bool(_later(time).all()))

    def merge(self, other: TimeSpan) -> TimeSpan:
        ends = DoubleDouble.concatenate([self.ends, other.ends])
        joined = len(ends) < 4 or bool(_later(ends)[1])
        increasing = self.increasing and other.increasing and joined
        return TimeSpan(ends[[0, -1]] if len(ends) else ends, increasing)


def order_in_time(parts: Sequence[DoubleDouble]) -> tuple[Integers, Integers]:
    """The order that sorts the times of all `parts`, and where in it each different time starts."""
    time = DoubleDouble.concatenate(parts)
    order = np.lexsort([time.remainder, time.high])
    return order, np.flatnonzero(np.append(True, _later(time[order])))


def _later(time: DoubleDouble) -> np.ndarray:
    return (time[1:] - time[:-1]).high > 0
