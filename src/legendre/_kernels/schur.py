"""Sweeps over rows that belong to several factors at once, for absorbing their effects.

D has a column for each level of the later factors, and D₁ one for each level of the first. With
the first factor's effects worked out from the others', the normal equations shrink to
S·v = r, where S = DᵀWD − DᵀWD₁(D₁ᵀWD₁)⁻¹D₁ᵀWD.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from legendre._kernels.arithmetic import add, divide, multiply_add
from legendre._kernels.compiler import frozen, kernel
from legendre._kernels.double_double import DoubleDouble, Floats, Integers
from legendre._kernels.sorting import counting_sort

Codes = NDArray[np.uint32]


@dataclass(frozen=True)
class SchurComplement:
    """The rows, in order of the first factor. Effects have a row per level."""

    ends: Integers
    """Where the rows of each level of the first factor end."""
    codes: Codes
    """For each row, its columns of D."""
    weights: DoubleDouble
    """For each row, or empty if all are 1."""
    totals: DoubleDouble
    """The weight of each level of the first factor."""

    @staticmethod
    def of(
        first: Integers, codes: Codes, weights: DoubleDouble | None, totals: DoubleDouble
    ) -> SchurComplement:
        order, counts = counting_sort(first, len(totals))
        ends = np.cumsum(counts)
        weights = DoubleDouble.zeros(0) if weights is None else weights[order]
        weights = DoubleDouble(*weights.parts())
        return SchurComplement(
            ends, codes.take(order, axis=0), weights, DoubleDouble(*totals.parts())
        )

    def product(self, effects: Floats) -> Floats:
        """S·effects, in float64."""
        product, spare = np.zeros(effects.shape), np.empty(effects.shape[1])
        weights = self.weights.high, self.totals.high
        _product(self.ends, self.codes, *weights, frozen(effects), spare, product)
        return product

    def residual(
        self, effects: DoubleDouble, first_sums: DoubleDouble, sums: DoubleDouble
    ) -> tuple[DoubleDouble, DoubleDouble]:
        """Given the later factors' `effects`: the first factor's, and what is left of `sums`."""
        first, left = first_sums + 0.0, sums + 0.0
        inputs = *self.weights.parts(), *self.totals.parts(), *effects.parts()
        outputs = first.high, first.remainder, left.high, left.remainder
        _residual(self.ends, self.codes, *inputs, *outputs)
        return first, left


@kernel
def _product(
    ends: Integers,
    codes: Codes,
    weights: Floats,
    totals: Floats,
    effects: Floats,
    mean: Floats,
    product: Floats,
) -> None:
    for level in range(len(ends)):
        rows = range(ends[level - 1] if level else 0, ends[level])
        for j in range(len(mean)):
            total = 0.0
            for r in rows:
                weight = weights[r] if len(weights) else 1.0
                for f in range(codes.shape[1]):
                    total += weight * effects[codes[r, f], j]
            mean[j] = total / totals[level]
        for r in rows:
            weight = weights[r] if len(weights) else 1.0
            for j in range(len(mean)):
                deviation = -mean[j]
                for f in range(codes.shape[1]):
                    deviation += effects[codes[r, f], j]
                for f in range(codes.shape[1]):
                    product[codes[r, f], j] += weight * deviation


@kernel
def _residual(
    ends: Integers,
    codes: Codes,
    weights: Floats,
    weights_low: Floats,
    totals: Floats,
    totals_low: Floats,
    effects: Floats,
    effects_low: Floats,
    first: Floats,
    first_low: Floats,
    left: Floats,
    left_low: Floats,
) -> None:
    for g in range(len(ends)):
        rows = range(ends[g - 1] if g else 0, ends[g])
        for r in rows:
            less = (-weights[r], -weights_low[r]) if len(weights) else (-1.0, 0.0)
            for f in range(codes.shape[1]):
                k = codes[r, f]
                for j in range(first.shape[1]):
                    first[g, j], first_low[g, j] = multiply_add(
                        less, (effects[k, j], effects_low[k, j]), (first[g, j], first_low[g, j])
                    )
        for j in range(first.shape[1]):
            sums = first[g, j], first_low[g, j]
            first[g, j], first_low[g, j] = divide(sums, (totals[g], totals_low[g]))
        for r in rows:
            less = (-weights[r], -weights_low[r]) if len(weights) else (-1.0, 0.0)
            for j in range(first.shape[1]):
                fitted = first[g, j], first_low[g, j]
                for f in range(codes.shape[1]):
                    fitted = add(fitted, (effects[codes[r, f], j], effects_low[codes[r, f], j]))
                for f in range(codes.shape[1]):
                    k = codes[r, f]
                    rest = left[k, j], left_low[k, j]
                    left[k, j], left_low[k, j] = multiply_add(less, fitted, rest)
