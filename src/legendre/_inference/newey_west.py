"""Newey and West's errors, for rows that are correlated with their neighbours in time.

With Bartlett's weights and L lags, the meat is Σ mmᵀ/(L + 1), where m runs over the sums of every
L + 1 consecutive scores, the series being padded with zeros. So a segment of rows is summarised by
its own windows and by the L scores at either end.
"""

from __future__ import annotations

from dataclasses import dataclass
from operator import add

import numpy as np

from legendre._inference.covariance_spec import CovarianceSpec
from legendre._inference.meat import Meat, Scores, outer
from legendre._inference.whitening import WhitenedRows
from legendre._kernels.double_double import DoubleDouble, Floats
from legendre._messages import counted


@dataclass(frozen=True)
class _Segment:
    """The summary of consecutive rows: the sum over their windows, and the scores at each end."""

    lags: int
    windows: DoubleDouble
    head: Floats
    tail: Floats
    span: DoubleDouble
    """The first and the last time; empty without rows, or without times."""
    ordered: bool = True

    @staticmethod
    def of(scores: Floats, lags: int, time: DoubleDouble | None = None) -> _Segment:
        """`scores` has a column per row."""
        time = DoubleDouble.zeros(0) if time is None else time
        ends = scores[:, :lags].copy(), _last(scores, lags).copy()
        return _Segment(lags, _windows(scores, lags), *ends, _span(time), _increasing(time))

    def merge(self, other: _Segment) -> _Segment:
        times = DoubleDouble.concatenate([self.span, other.span])
        across = _windows(np.hstack([self.tail, other.head]), self.lags)
        joined = not (len(self.span) and len(other.span)) or _increasing(times[1:3])
        return _Segment(
            self.lags,
            self.windows + other.windows + across,
            np.hstack([self.head, other.head])[:, : self.lags],
            _last(np.hstack([self.tail, other.tail]), self.lags),
            _span(times),
            self.ordered and other.ordered and joined,
        )

    def meat(self) -> DoubleDouble:
        padding = _Segment.of(np.zeros((len(self.head), self.lags)), self.lags)
        return padding.merge(self).merge(padding).windows / (self.lags + 1)


def _last(scores: Floats, count: int) -> Floats:
    return scores[:, max(scores.shape[1] - count, 0) :]


def _span(time: DoubleDouble) -> DoubleDouble:
    return time[[0, -1]] if len(time) else time


def _increasing(time: DoubleDouble) -> bool:
    return bool(((time[1:] - time[:-1]).high > 0).all())


def _windows(scores: Floats, lags: int) -> DoubleDouble:
    running = np.cumsum(np.pad(scores, ((0, 0), (1, 0))), axis=1)
    count = max(scores.shape[1] - lags, 0)
    return outer(_last(running, count) - running[:, :count])


def _scores(part: WhitenedRows) -> Floats:
    return part.rows.high * part.residuals.high


def newey_west(scores: Scores, spec: CovarianceSpec) -> Meat:
    if spec.lags == "auto" or spec.panel:
        raise NotImplementedError
    lags = spec.lags or 0
    matrix, times = _summed(scores, lags)
    rows, warnings = scores.problem.tally.rows, []
    df = times - 1 if times < rows else None
    if times == 1:
        warning = "there are no standard errors: all rows have the same time"
        return Meat(DoubleDouble.zeros(*matrix.shape), np.eye(len(matrix)), (warning,), df)
    if times < rows:
        warnings.append(
            f"the {rows:,} rows have only {times:,} different times, so the rows of each time "
            "count as one, which gives Driscoll and Kraay's errors for a panel, on "
            f"{counted(times - 1, 'degree')} of freedom"
        )
    if lags >= times:
        warnings.append(
            f"{lags:,} lags reach across all {times:,} times, over which the residuals cancel, so "
            "the standard errors are too small; use far fewer lags"
        )
    return Meat(matrix, None, tuple(warnings), df)


def _summed(scores: Scores, lags: int) -> tuple[DoubleDouble, int]:
    """The matrix of the meat, and the number of different times."""
    whole = scores.fold(lambda p: _Segment.of(_scores(p), lags, p.block.time), _Segment.merge)
    if whole.ordered:
        return whole.meat(), scores.problem.tally.rows

    # The rows are out of order or share times, so their scores must be gathered and sorted.
    scores.problem.blocks.require_local(
        "putting rows in order of time for Newey–West errors",
        "sort the frame, with one row for each time",
    )
    parts = scores.fold(lambda part: [(part.block.time, _scores(part))], add)
    time = DoubleDouble.concatenate([time for time, _ in parts if time is not None])
    order = np.lexsort([time.remainder, time.high])
    time = time[order]
    starts = np.flatnonzero(np.append(True, (time[1:] - time[:-1]).high > 0))
    sums = np.add.reduceat(np.hstack([values for _, values in parts])[:, order], starts, axis=1)
    return _Segment.of(sums, lags).meat(), len(starts)
