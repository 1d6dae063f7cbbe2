"""Penalised least squares in rational arithmetic."""

from fractions import Fraction

import numpy as np

import legendre as lg
from tests.exact import inverse, rational, root


def optimum(X, y, penalty, signs=None, *, weights=None, intercept=True, nonnegative=False):
    """The exact minimum, with the intercept first.

    For an L1 penalty or a bound, `signs` are a guess. It is proved by the optimality conditions,
    which by convexity only a minimum meets.
    """
    X, y = rational(X), rational(y)
    weights = rational(np.ones(len(y)) if weights is None else weights)
    total = weights.sum()
    means, mean = weights @ X / total, weights @ y / total
    scales = rational(np.ones(X.shape[1]))
    if penalty and penalty.standardize:
        variances = weights @ (X - means) ** 2 / total
        scales = np.array([root(v) or abs(m) for v, m in zip(variances, means, strict=True)])
    if intercept:
        X, y = X - means, y - mean
    alpha = Fraction(penalty.alpha) if penalty else 0
    share = Fraction({lg.Lasso: 1}.get(type(penalty), getattr(penalty, "l1_ratio", 0)))
    alpha *= 1 if isinstance(penalty, lg.Ridge) else total
    l1, l2 = alpha * share * scales, alpha * (1 - share) * scales**2

    matrix, products = (X.T * weights) @ X + np.diag(l2), (X.T * weights) @ y
    signs = np.ones(len(l1), int) if signs is None else np.sign(signs).astype(int)
    free, coef = signs != 0, rational(np.zeros(len(l1)))
    if free.any():
        coef[free] = inverse(matrix[np.ix_(free, free)]) @ (products - l1 * signs)[free]
    if share or nonnegative:
        pulls = products - matrix @ coef
        assert (coef * signs >= 0).all(), "a sign is wrong"
        assert not (nonnegative and (coef < 0).any())
        assert ((pulls if nonnegative else abs(pulls)) <= l1)[~free].all(), "a zero is wrong"
    return np.array([mean - means @ coef, *coef]) if intercept else coef


def optimum_like(fit, X, y, **options):
    slopes = fit.coef[options.get("intercept", True) :]
    linear = isinstance(fit.penalty, lg.Ridge) and not options.get("nonnegative")
    return optimum(X, y, fit.penalty, None if linear else slopes, **options)


def sample(seed=0, rows=60, columns=6):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(rows, columns)) + rng.normal(size=(rows, 1))
    coef = rng.normal(size=columns) * (np.arange(columns) % 3 > 0)
    return X, 5 + X @ coef + rng.normal(size=rows)
