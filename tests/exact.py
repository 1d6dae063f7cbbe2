"""Least squares in rational arithmetic: the right answer for the float64 inputs."""

import math
from dataclasses import dataclass
from decimal import Decimal, localcontext
from fractions import Fraction

import numpy as np


def rational(values):
    """An object array of the exact values."""
    return np.vectorize(Fraction, otypes=[object])(np.asarray(values).astype(object))


def root(value):
    with localcontext(prec=50):
        return Fraction((Decimal(value.numerator) / Decimal(value.denominator)).sqrt())


def inverse(matrix):
    size = len(matrix)
    work = np.hstack([matrix, rational(np.eye(size))])
    for k in range(size):
        work[k] = work[k] / work[k, k]
        for i in range(size):
            if i != k:
                work[i] = work[i] - work[i, k] * work[k]
    return work[:, size:]


@dataclass
class Exact:
    X: np.ndarray
    weights: np.ndarray
    bread: np.ndarray
    coef: np.ndarray
    fitted: np.ndarray
    residuals: np.ndarray
    rss: Fraction
    tss: Fraction

    @property
    def variance(self):
        return self.rss / (len(self.X) - len(self.coef))

    @property
    def stderr(self):
        return [root(self.variance * entry) for entry in self.bread.diagonal()]

    @property
    def leverage(self):
        return ((self.X @ self.bread) * self.X).sum(axis=1) * self.weights


def solve(columns, y, weights=None, intercept=True):
    y = rational(y)
    X = np.column_stack([rational(np.ones(len(y)))] * intercept + [rational(c) for c in columns])
    weights = rational(np.ones(len(y)) if weights is None else weights)
    weighted = X.T * weights
    bread = inverse(weighted @ X)
    coef = bread @ (weighted @ y)
    fitted = X @ coef
    centred = y - (weights @ y) / weights.sum() if intercept else y
    rss, tss = weights @ (y - fitted) ** 2, weights @ centred**2
    return Exact(X, weights, bread, coef, fitted, y - fitted, rss, tss)


def digits(computed, exact):
    """Correct digits of the worst value. Where the exact one is 0, the error is absolute."""
    pairs = zip(np.ravel(computed), np.ravel(rational(exact)), strict=True)
    worst = max(abs(Fraction(float(value)) - truth) / (abs(truth) or 1) for value, truth in pairs)
    return -math.log10(max(worst, 1e-40))


def assert_exact(fit, exact, least=15):
    assert fit.aliased == ()
    assert digits(fit.coef, exact.coef) >= max(least, fit.digits)
    assert digits(fit.stderr, exact.stderr) >= least
    assert digits(fit.sigma, root(exact.variance)) >= least
    assert digits(fit.r2, 1 - exact.rss / exact.tss) >= least
