"""`center`, `scale` and `poly`, which all learn from the sums of a variable's powers."""

from __future__ import annotations

import math
from dataclasses import dataclass
from fractions import Fraction

import numpy as np

from legendre._design.transform import flag_option, whole_option
from legendre._formula.syntax import Call
from legendre._kernels.double_double import DoubleDouble, Floats
from legendre._kernels.gram import gram
from legendre._kernels.interrupt import stop_if_abandoned
from legendre._kernels.ldl import RANK_TOLERANCE, inverse_ldl
from legendre.errors import ModelError

_MAX_DEGREE = 50


@dataclass(frozen=True)
class PowerSums:
    """Σxᵏ for k = 0, 1, ... as rationals, so that merging and moving the origin lose nothing."""

    sums: tuple[Fraction, ...]

    @staticmethod
    def of(x: DoubleDouble, frequency: Floats | None, degree: int) -> PowerSums:
        """The sums up to twice `degree`, in which a row counts as often as `frequency` says."""
        return PowerSums.weighted(x, None if frequency is None else DoubleDouble(frequency), degree)

    @staticmethod
    def weighted(x: DoubleDouble, weights: DoubleDouble | None, degree: int) -> PowerSums:
        """The weighted sums up to twice `degree`, taken about the rows' own centre."""
        if not len(x):
            return PowerSums((Fraction(0),) * (2 * degree + 1))
        centre = float(np.partition(x.high, len(x) // 2)[len(x) // 2])
        centred = x - centre
        exponent = math.frexp(np.abs(centred.high).max())[1]
        roots = None if weights is None else weights.sqrt()
        products = gram([_powers(centred.ldexp(-exponent), degree)], roots)
        sums = [products[k // 2, k - k // 2].fraction() for k in range(2 * degree + 1)]
        if weights is None or not (weights.remainder.any() or (weights.high % 1).any()):
            sums[0] = Fraction(round(sums[0]))
        return PowerSums(tuple(sums)).of_affine(Fraction(2) ** exponent, Fraction(centre))

    def merge(self, other: PowerSums) -> PowerSums:
        return PowerSums(tuple(a + b for a, b in zip(self.sums, other.sums, strict=True)))

    def of_affine(self, slope: Fraction, shift: Fraction) -> PowerSums:
        """The sums for slope · x + shift."""
        scaled = [slope**k * total for k, total in enumerate(self.sums)]
        sums = (
            sum((math.comb(k, j) * shift ** (k - j) * scaled[j] for j in range(k)), scaled[k])
            for k in range(len(scaled))
        )
        return PowerSums(tuple(sums))

    @property
    def mean(self) -> Fraction:
        return self.sums[1] / self.sums[0]

    def standardised(self) -> tuple[PowerSums, int]:
        """The sums for (x − mean) / 2ᵉ, and the e that brings its variance near 1."""
        variance = self.sums[2] / self.sums[0] - self.mean**2
        exponent = (variance.numerator.bit_length() - variance.denominator.bit_length()) // 2
        slope = Fraction(2) ** -exponent
        return self.of_affine(slope, -slope * self.mean), exponent


@dataclass(frozen=True)
class Standardise:
    """`center` subtracts the mean. `scale` also divides by the sample standard deviation."""

    call: Call
    width = None

    @property
    def size(self) -> int:
        return 2 if self.call.function == "scale" else 1

    @property
    def weighted(self) -> bool:
        """Whether the mean is taken under the fit's weights. Frequencies always count."""
        return flag_option(self.call, "weighted")

    def summarise(self, x: DoubleDouble, frequency: Floats | None) -> PowerSums:
        return PowerSums.of(x, frequency, 1)

    def summarise_weighted(self, x: DoubleDouble, weights: DoubleDouble | None) -> PowerSums:
        return PowerSums.weighted(x, weights, 1)

    def learn(self, summary: PowerSums) -> DoubleDouble:
        mean = DoubleDouble.nearest([summary.mean])
        if self.size == 1:
            return mean
        standard, exponent = summary.standardised()
        count, _, squares = standard.sums
        if squares <= 0:
            raise ModelError(f"{self.call.text} is undefined, since its variable is constant")
        deviation = DoubleDouble.nearest([squares / (count - 1)]).sqrt().ldexp(exponent)
        return DoubleDouble.concatenate([mean, deviation])

    def apply(self, learned: DoubleDouble, x: DoubleDouble) -> DoubleDouble:
        centred = x - learned[0]
        return centred if self.size == 1 else centred / learned[1]


class Polynomial:
    """Powers 1 to `degree` of x: raw, or orthonormal on the fitted rows as in R.

    The orthonormal ones obey bₖ₊₁·pₖ₊₁ = (x − aₖ)·pₖ − bₖ·pₖ₋₁ with p₀ = 1/b₀, and it is the a and
    then the b that are learned.
    """

    def __init__(self, call: Call) -> None:
        self.call = call
        self.width = whole_option(call, "degree", 1, least=1, most=_MAX_DEGREE)
        self.size = 0 if flag_option(call, "raw") else 2 * self.width + 1

    def summarise(self, x: DoubleDouble, frequency: Floats | None) -> PowerSums:
        return PowerSums.of(x, frequency, self.width)

    def learn(self, summary: PowerSums) -> DoubleDouble:
        standard, exponent = summary.standardised()
        k = np.arange(self.width + 1)
        # Eliminating the Gram matrix of the powers leaves the monic orthogonal polynomials.
        powers = DoubleDouble.nearest(standard.sums)[k[:, None] + k]
        monic, squares, independent = inverse_ldl(powers, len(k), RANK_TOLERANCE)
        if not independent.all():
            raise ModelError(
                f"{self.call.text} needs {len(k)} well-separated values of its variable; "
                f"these data allow a degree of at most {np.argmin(independent) - 1}"
            )
        second = DoubleDouble.concatenate([DoubleDouble.zeros(1), monic[k[1:], k[:-1]]])
        centres = (second[:-1] - second[1:]).ldexp(exponent) + DoubleDouble.nearest([summary.mean])
        ratios = (squares[1:] / squares[:-1]).sqrt().ldexp(exponent)
        return DoubleDouble.concatenate([centres, squares[:1].sqrt(), ratios])

    def apply(self, learned: DoubleDouble, x: DoubleDouble) -> DoubleDouble:
        if not self.size:
            return _powers(x, self.width)[1:]
        a, b = learned[: self.width], learned[self.width :]
        basis = DoubleDouble.zeros(self.width, len(x))
        previous, current = DoubleDouble.of(0.0), 1 / b[0]
        for k in range(self.width):
            stop_if_abandoned()
            previous, current = current, ((x - a[k]) * current - b[k] * previous) / b[k + 1]
            basis[k] = current
        return basis


def _powers(x: DoubleDouble, degree: int) -> DoubleDouble:
    """A row for each of the powers 0 to `degree`."""
    powers = DoubleDouble.zeros(degree + 1, len(x))
    powers[0], powers[1] = 1.0, x
    for k in range(2, degree + 1):
        powers[k] = powers[k - 1] * x
    return powers
