"""The derivatives of the transforms: centring, polynomials, splines, radial functions and waves."""

import numpy as np
from numpy.typing import NDArray

from legendre._design.bases import Fourier, Radial, Spline
from legendre._design.polynomials import Polynomial, Standardise
from legendre._design.transform import Transform
from legendre._kernels.double_double import DoubleDouble, Floats


def transform_derivative(
    transform: Transform, learned: DoubleDouble | None, x: DoubleDouble, falling: NDArray[np.bool_]
) -> DoubleDouble:
    """The derivative of `transform.apply`. At a knot, it is from the left where `falling`."""
    learned = DoubleDouble.zeros(0) if learned is None else learned
    match transform:
        case Standardise():
            return DoubleDouble.of(1.0) if transform.size == 1 else 1 / learned[1]
        case Polynomial():
            return _polynomial(transform, learned, x)
        case Spline():
            return DoubleDouble(_spline(transform, learned.high, x.high, falling))
        case Radial():
            return DoubleDouble(_radial(transform, learned, x))
        case Fourier():
            return DoubleDouble(_fourier(transform, learned, x))
    raise AssertionError(f"{type(transform).__name__} has no derivative")


def _polynomial(transform: Polynomial, learned: DoubleDouble, x: DoubleDouble) -> DoubleDouble:
    values, degree = transform.apply(learned, x), transform.width
    slopes = DoubleDouble.zeros(degree, len(x))
    if not transform.size:
        slopes[0], slopes[1:] = 1.0, values[:-1] * np.arange(2.0, degree + 1)[:, None]
        return slopes
    a, b = learned[:degree], learned[degree:]
    previous = current = DoubleDouble.of(0.0)
    for k in range(degree):
        value = values[k - 1] if k else 1 / b[0]
        previous, current = current, (value + (x - a[k]) * current - b[k] * previous) / b[k + 1]
        slopes[k] = current
    return slopes


def _spline(transform: Spline, knots: Floats, x: Floats, falling: NDArray[np.bool_]) -> Floats:
    from scipy.interpolate import BSpline

    if not transform.size and transform.boundary is not None:
        knots = np.insert(transform.boundary, 1, [] if transform.inner is None else transform.inner)
    degree = transform.degree
    padded = np.pad(knots, degree, "edge")
    count = len(padded) - degree - 1
    coefficients = np.eye(count)[:, 0 if transform.intercept else 1 :]
    if transform.natural:
        curvature = BSpline(padded, coefficients, degree)(knots[[0, -1]], nu=2)
        straight = np.linalg.qr(curvature.T, mode="complete").Q[:, 2:]
        nearest = np.clip(x, knots[0], knots[-1])
        return BSpline(padded, coefficients @ straight, degree)(nearest, nu=1).T
    first, last = (np.count_nonzero(knots[1:-1] == end) for end in knots[[0, -1]])
    spline = BSpline(padded[first : len(padded) - last], coefficients[first : count - last], degree)
    # SciPy takes the piece to the right of a knot, so the left one comes from the mirror image.
    distinct, repeats = np.unique(knots[1 + first : len(knots) - 1 - last], return_counts=True)
    left = falling & np.isin(x, distinct[repeats >= degree])
    slopes = spline(x, nu=1)
    slopes[left] = -BSpline(-spline.t[::-1], spline.c[::-1], degree)(-x[left], nu=1)
    return slopes.T


def _radial(transform: Radial, learned: DoubleDouble, x: DoubleDouble) -> Floats:
    centres = transform.centres
    if centres is None:
        centres = np.linspace(learned.high[0], learned.high[1], transform.width)
    scale = transform.scale or np.ptp(centres) / (transform.width - 1)
    distances = (x.high - centres[:, None]) / scale
    return np.asarray(-transform.apply(learned, x).high * distances / scale)


def _fourier(transform: Fourier, learned: DoubleDouble, x: DoubleDouble) -> Floats:
    waves = transform.apply(learned, x).high
    rates = 2 * np.pi * np.arange(1, transform.width // 2 + 1)[:, None] / transform.period
    slopes = np.empty_like(waves)
    slopes[0::2], slopes[1::2] = rates * waves[1::2], -rates * waves[0::2]
    return slopes
