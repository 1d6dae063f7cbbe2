"""What a fit keeps of its absorbed factors, and what that says about new rows."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from legendre._design.absorbed_factor import AbsorbedFactor, absorbed_terms
from legendre._design.block import Block
from legendre._design.design import Design
from legendre._kernels.double_double import DoubleDouble, Floats
from legendre._kernels.norms import row_norms
from legendre._problem.absorb.leverage import EffectsWhitener
from legendre._problem.absorb.redundancy import NEGLIGIBLE

MOST_KEPT = 1_000_000
"""The numbers that a fit may keep for the sake of intervals."""


@dataclass(frozen=True, eq=False)
class EffectsVariance:
    """What the variance of a prediction needs of the absorbed effects."""

    whitener: EffectsWhitener
    column_effects: tuple[DoubleDouble, ...]
    """For each term, the effects of X's own columns, by column and then by level."""

    def split(self, design: Design, block: Block) -> tuple[DoubleDouble, Floats]:
        """Xᵀ less its effects, and the standard errors in units of σ that the effects add."""
        columns = design.columns(block)
        terms = absorbed_terms(self.whitener.elimination.factors, block.keys, block.slopes)
        for term, effects in zip(terms, self.column_effects, strict=True):
            columns = columns - term.times(effects)
        _, *coordinates = self.whitener.coordinates(block)
        return columns, row_norms(DoubleDouble.concatenate(coordinates).T).high


@dataclass(frozen=True, eq=False)
class Effects:
    """The absorbed effects of a fit. A term is a factor's intercepts, or one of its slopes."""

    factors: tuple[AbsorbedFactor, ...]
    values: tuple[DoubleDouble, ...]
    """For each term, each level's effect. In each later factor, the first level used has 0."""
    parameters: int
    """The number of independent effects."""
    exact: bool
    """Whether `parameters` is known to be that number, and not only to be at least that."""
    between_norm: DoubleDouble
    """The length, about its mean, of the part of the response that the factors alone explain."""
    probe: Floats
    """With `probes`, random coefficients and effects that add up to zero in every fitted row."""
    probes: tuple[Floats, ...]
    """For each term, a value for each level; none if the data determine every sum of effects."""
    unconnected: bool
    """Whether some effects can be shifted against others without changing the fit."""
    variance: EffectsVariance | None = None
    """None if it would take over `MOST_KEPT` numbers, or the fit has no intervals anyway."""

    @property
    def redundant(self) -> int:
        """The effects found to follow from others, beyond one for each factor after the first."""
        levels = sum(factor.used * (1 + len(factor.slopes)) - 1 for factor in self.factors)
        return 1 + levels - self.parameters

    def fitted(self, block: Block) -> DoubleDouble:
        """The sum of the effects in each row."""
        terms = zip(
            absorbed_terms(self.factors, block.keys, block.slopes), self.values, strict=True
        )
        return sum((term.times(values) for term, values in terms), DoubleDouble.zeros(block.rows))

    def violated(self, design: Design, block: Block) -> NDArray[np.bool_]:
        """The rows about whose mean the fit says nothing."""
        unused = (factor.counts[factor.find(block.keys)] == 0 for factor in self.factors)
        unknown: NDArray[np.bool_] = np.logical_or.reduce(list(unused))
        if not self.probes:
            return unknown
        probe = DoubleDouble(self.probe[None])
        total = design.combine(block, probe).high[0]
        size = design.combine(block.magnitudes(), abs(probe)).high[0]
        terms = absorbed_terms(self.factors, block.keys, block.slopes)
        for term, values in zip(terms, self.probes, strict=True):
            share = term.times(DoubleDouble(values)).high
            total, size = total + share, size + np.abs(share)
        unknown |= np.abs(total) > NEGLIGIBLE + 1e-12 * size
        return unknown
