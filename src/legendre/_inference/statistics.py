"""Measures of the whole fit. They are worked out as rationals, and rounded once."""

import math
from dataclasses import dataclass
from fractions import Fraction

from legendre._design.block import Tally
from legendre._kernels.double_double import DoubleDouble
from legendre.solvers._solution import Solution


def _ratio(numerator: Fraction, denominator: Fraction | int) -> float:
    """The quotient, with float64's own answers for division by zero and for overflow."""
    try:
        return float(numerator / denominator)
    except (ZeroDivisionError, OverflowError):
        return (math.inf if numerator > 0 else -math.inf) if numerator else math.nan


@dataclass(frozen=True)
class Statistics:
    solution: Solution
    tally: Tally

    @property
    def _rss(self) -> Fraction:
        return self.solution.residual_norm.fraction() ** 2

    @property
    def _tss(self) -> Fraction:
        return self.solution.total_norm.fraction() ** 2

    @property
    def df_resid(self) -> int:
        return self.tally.nobs - self.solution.rank

    @property
    def df_model(self) -> int:
        return self.solution.rank - self.solution.centred

    @property
    def rss(self) -> float:
        return _ratio(self._rss, 1)

    @property
    def sigma(self) -> DoubleDouble:
        """√(RSS / residual degrees of freedom)."""
        return self.solution.residual_norm / DoubleDouble.of(self.df_resid or math.nan).sqrt()

    @property
    def r2(self) -> float:
        return _ratio(self._tss - self._rss, self._tss) if self._tss else math.nan

    @property
    def adj_r2(self) -> float:
        if not (self.df_resid and self._tss):
            return math.nan
        total = self._tss / (self.tally.nobs - self.solution.centred)
        return _ratio(total - self._rss / self.df_resid, total)

    @property
    def f(self) -> float:
        if not (self.df_model and self.df_resid) or self._tss < self._rss:
            return math.nan
        return _ratio((self._tss - self._rss) * self.df_resid, self._rss * self.df_model)

    @property
    def loglik(self) -> float:
        """The Gaussian log-likelihood at the maximum-likelihood variance, RSS / n."""
        norm, n = float(self.solution.residual_norm), self.tally.nobs
        if not norm:
            return math.inf
        per_row = math.log(norm / math.sqrt(n)) + (math.log(2 * math.pi) + 1) / 2
        return self.tally.log_weights / 2 - n * per_row

    def information_criterion(self, cost: float) -> float:
        """−2·loglik plus `cost` for each parameter, the variance among them."""
        return -2 * self.loglik + cost * (self.solution.rank + 1)
