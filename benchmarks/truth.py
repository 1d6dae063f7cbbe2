"""The exact solution of a large problem, in integer arithmetic, to count correct digits by."""

import math
from fractions import Fraction

import numpy as np

_LIMB, _LIMBS, _ROWS = 16, 4, 2**14


def on_grid(columns: np.ndarray) -> np.ndarray:
    """Each column rounded to 62 bits below its largest value, which changes only tiny values."""
    exponents = _exponents(columns)
    return np.ldexp(np.rint(np.ldexp(columns, -exponents)), exponents)


def _exponents(columns: np.ndarray) -> np.ndarray:
    return np.frexp(np.maximum(columns.max(axis=0), -columns.min(axis=0)))[1] - 62


def _integer_gram(columns: np.ndarray) -> np.ndarray:
    """Limbs of 16 bits multiply and add up without rounding, even in float64."""
    exponents, width = _exponents(columns), columns.shape[1]
    sums = np.zeros((_LIMBS * width, _LIMBS * width), dtype=np.int64)
    for first in range(0, len(columns), _ROWS):
        whole = np.ldexp(columns[first : first + _ROWS], -exponents).astype(np.int64)
        limbs = [(whole >> _LIMB * k) & (2**_LIMB - 1) for k in range(_LIMBS - 1)]
        limbs = np.hstack([*limbs, whole >> _LIMB * (_LIMBS - 1)]).astype(np.float64)
        sums += (limbs.T @ limbs).astype(np.int64)
    parts = sums.reshape(_LIMBS, width, _LIMBS, width)
    pairs = np.ndindex(_LIMBS, _LIMBS)
    return sum(parts[j, :, k].astype(object) << _LIMB * (j + k) for j, k in pairs)


def exact_coefficients(X: np.ndarray, y: np.ndarray) -> list[Fraction]:
    """With an intercept, for data that are `on_grid`: float64 steps on exact residuals."""
    columns = np.column_stack([np.ones(len(y)), X, y])
    gram, exponents = _integer_gram(columns), _exponents(columns).tolist()
    inverse = np.linalg.inv(gram[:-1, :-1].astype(np.float64))
    scale, coef = 2**200, np.zeros(len(inverse), dtype=object)
    for _ in range(50):
        step = inverse @ (gram[:-1, -1] * scale - gram[:-1, :-1] @ coef).astype(np.float64)
        coef += np.array(list(map(int, step)), dtype=object)
        if (np.abs(step) < 1e-22 * np.abs(coef.astype(np.float64))).all():
            units = (Fraction(2) ** (exponents[-1] - exponent) for exponent in exponents)
            return [Fraction(value, scale) * unit for value, unit in zip(coef, units, strict=False)]
    raise ArithmeticError("the design is too ill-conditioned for this way to its exact solution")


def correct_digits(found: np.ndarray, exact: list[Fraction]) -> float:
    """Of the worst coefficient, up to the 16 that float64 holds."""
    pairs = zip(np.ravel(found).tolist(), exact, strict=True)
    worst = max(abs(Fraction(value) / truth - 1) for value, truth in pairs)
    return max(0.0, -math.log10(max(worst, 1e-16)))
