"""Fits by every front end, backend, solver and covariance, through public names alone.

They run unchanged on earlier releases, so that `snapshot` can compare two versions of the source
and `store` can save what a release makes of them.
"""

from dataclasses import dataclass
from datetime import date, timedelta
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

import legendre as lg
import legendre.sklearn as sk
from tests.samples import e, g, h, i, k, z

TABLE = {
    "y": 3 + i / 2 + e + z,
    "y2": 1 + k * z - e,
    "line": 3.0 + 2 * k,
    "x": i + z,
    "z": z,
    "k": k,
    "year": 1960 + i,
    "stamp": 1.7e12 + 3 * i + e,
    "single": (z * k).astype(np.float32),
    "third": (z * k / 3).astype(np.float32),
    "g": g,
    "h": h,
    "ordered": pd.Categorical(g, ["c", "a", "unused", "b"]),
    "day": [date(2020, 1, 1) + timedelta(int(7 * n % 61)) for n in i],
    "w": (i % 4) / 2,
    "n": 1 + i % 3,
    "gappy": np.where(i % 9 == 0, np.nan, z),
    "firm": i // 6,
    "period": i % 6,
    "lone": np.where(i == 0, "only", h),
    "same": np.array(["a"] * 60),
    "swamp": np.where(i == 5, 1e38, k),
}
Y, WEIGHTS = TABLE["y"], 1.0 + i % 4
BOTH = np.column_stack([Y, TABLE["y2"]])
X = np.column_stack([TABLE["x"], z, k])
DEPENDENT = np.column_stack([z, k, z + k, TABLE["x"]])


def _random(rows, columns, density=None):
    rng = np.random.default_rng(rows + columns)
    matrix = rng.normal(size=(rows, columns))
    if density:
        matrix = sparse.csr_array(matrix * (rng.random(matrix.shape) < density))
    return matrix, matrix[:, :5] @ np.arange(1.0, 6) + rng.normal(size=rows)


TALL, WIDE = _random(4000, 400), _random(20, 2100)
THIN, LARGE = _random(300, 12, 0.1), _random(6000, 2100, 0.004)
TWINNED = sparse.hstack([LARGE[0], LARGE[0][:, :2]], format="csr"), LARGE[1]


@dataclass(frozen=True)
class Case:
    make: Any
    """Returns a `Fit`, a dict of them, an `Accumulator` or a scikit-learn estimator."""
    data: tuple
    """The rows that were fitted, as `Fit.residuals` takes them."""


def formula(text, **options):
    return Case(partial(lg.fit, text, TABLE, **options), (TABLE,))


def arrays(matrix, y, **options):
    return Case(partial(lg.fit_arrays, matrix, y, **options), (matrix, y))


def _halves(values):
    return values[:25], values[25:]


def accumulator(text, **options):
    def make():
        total = lg.Accumulator(text, **options)
        for part in _halves(pd.DataFrame(TABLE)):
            total.update(part)
        return total

    return Case(make, (TABLE,))


def accumulated(text, **options):
    return Case(lambda: accumulator(text).make().fit(**options), (TABLE,))


def estimator(kind, matrix=X, y=Y, weights=None, **options):
    return Case(lambda: kind(**options).fit(matrix, y, weights), (matrix, y))


def in_batches(kind, matrix=X, y=Y, **options):
    def make():
        (X1, X2), (y1, y2) = _halves(matrix), _halves(y)
        return kind(**options).fit(X1, y1).partial_fit(X2, y2)

    return Case(make, (matrix, y))


_OVERLAPPING = [(i[:40], i[30:]), (i[20:], i[:25])]
_PENALTIES = {
    "ridge": {"penalty": lg.Ridge(0.5)},
    "lasso": {"penalty": lg.Lasso(0.05, standardize=True)},
    "non-negative": {"nonnegative": True},
    "ridge cv": {"penalty": lg.Ridge([10, 1, 0.1], standardize=True), "cv": 3},
    "net cv": {"penalty": lg.ElasticNet([1, 0.3], 0.7), "cv": 3},
}

CASES = {
    "plain": formula("y ~ x + z"),
    "mean": formula("y ~ 1"),
    "no terms": formula("y ~ 0"),
    "no intercept": formula("y ~ 0 + g + x"),
    "categories": formula("y ~ ordered * h + C(n, base=2):x + day + same"),
    "transforms": formula("log(y) ~ poly(x, 3) + scale(k) * g + center(gappy) + offset(z)"),
    "bases": formula("y ~ bs(x, df=5) + ns(k, df=3) + rbf(z, count=3) + fourier(day, 7)"),
    "weights": formula("y ~ x + g", weights="w", frequency="n"),
    "aliased": formula("y ~ x + I(2 * x) + g + ordered"),
    "float32": formula("y ~ single + third"),
    "ill-conditioned": formula("y ~ poly(year, 6, raw=True)"),
    "offset column": formula("stamp ~ I(stamp + z) + k"),
    "extreme units": formula("y ~ I(1e200 * x) + I(1e-200 * z)"),
    "perfect": formula("line ~ k + z"),
    "swamped": formula("swamp ~ I(swamp + z)"),
    "saturated": formula("y ~ C(year)"),
    "responses": formula("cbind(y, y2) ~ x + g", cov="HC1"),
    **{
        kind: formula("y ~ x + lone", cov=kind, weights="n")
        for kind in ("HC0", "HC1", "HC2", "HC3")
    },
    "CR1": formula("y ~ x + g", cluster="firm"),
    "CR1 two-way": formula("y ~ x + g", cluster=["firm", "h"]),
    "CR1 one cluster": formula("y ~ x", cluster="same"),
    "CR3": formula("y ~ x + lone", cluster="firm", cov="CR3", weights="n"),
    "NW": formula("y ~ x", lags=2, time="day"),
    "Driscoll-Kraay": formula("y ~ x", lags=9, time="period"),
    "absorbed": formula("y ~ x + g | firm", cov="HC3", weights="n"),
    "absorbed two": formula("y ~ x + z | firm + period", cluster="firm"),
    "absorbed aliased": formula("y ~ z + firm | firm + lone + g:h"),
    "absorbed responses": formula("cbind(y, y2) ~ z | firm"),
    "absorbed ridge": formula("y ~ x + z | firm", penalty=lg.Ridge(2.0)),
    **{f"solver {name}": formula("y ~ x + z + h", solver=name) for name in lg.solvers.NAMES},
    **{f"dependent {name}": arrays(DEPENDENT, Y, solver=name) for name in lg.solvers.NAMES},
    **{
        f"ridge by {name}": formula("y ~ x + z", solver=name, penalty=lg.Ridge(1.0))
        for name in lg.solvers.NAMES
    },
    "stopped short": formula("y ~ year", solver=lg.solvers.GradientDescent(steps=5, scale=False)),
    "started": formula("y ~ x + z", solver=lg.solvers.CoordinateDescent(start={"x": 1}, steps=3)),
    "lasso by coordinate": formula("y ~ x + z + g", solver="coordinate", penalty=lg.Lasso(0.1)),
    **{name: formula("y ~ x + z + g + I(2 * z)", **o) for name, o in _PENALTIES.items()},
    "ridge loo": formula("y ~ x + z + g", penalty=lg.Ridge(), cv="loo", weights="n"),
    "lasso folds": formula("y ~ x + z + g", penalty=lg.Lasso(), folds="firm"),
    "arrays": arrays(X, Y),
    "arrays no intercept": arrays(X, Y, intercept=False, cov="HC1"),
    "arrays clustered": arrays(X, Y, cluster=TABLE["firm"], frequency=TABLE["n"]),
    "arrays NW": arrays(X, Y, lags=2, time=i[::-1]),
    "arrays frame": arrays(pd.DataFrame(X, columns=list("abc")), Y),
    "arrays responses": arrays(X, BOTH, penalty=lg.Lasso(), cv=3),
    "arrays folds": arrays(X, Y, penalty=lg.Ridge(), folds=g),
    "mixed precision": arrays(*TALL),
    "mixed precision discarded": arrays(TALL[0] + 1e7, TALL[1]),
    "sparse": arrays(*THIN, cov="HC1"),
    "sparse lasso": arrays(*THIN, penalty=lg.Lasso(0.01)),
    "matrix-free": arrays(*LARGE),
    "matrix-free dependent": arrays(*TWINNED),
    "matrix-free lsmr": arrays(*LARGE, solver=lg.solvers.LSMR(steps=3)),
    "matrix-free coordinate": arrays(*LARGE, solver="coordinate", penalty=lg.Lasso(0.003)),
    "matrix-free refused": arrays(*LARGE, solver="qr", penalty=lg.Lasso(1.0)),
    **{f"matrix-free {name}": arrays(*LARGE, **o) for name, o in _PENALTIES.items()},
    "dual": arrays(*WIDE),
    "dual loo": arrays(*WIDE, penalty=lg.Ridge([1, 100]), cv="loo"),
    "dual folds": arrays(*WIDE, penalty=lg.Ridge([1, 100]), cv=4),
    **{f"dual {name}": arrays(*WIDE, **o) for name, o in _PENALTIES.items()},
    "accumulator": accumulator("y ~ x * g + gappy + day", weights="w", frequency="n"),
    "accumulator empty": Case(partial(lg.Accumulator, "y ~ x"), (TABLE,)),
    "accumulated hard": accumulated("y ~ poly(year, 6, raw=True)"),
    "accumulated lasso": accumulated("y ~ x + g", penalty=lg.Lasso(0.1)),
    "accumulated gradient": accumulated("y ~ x + z", solver="gradient"),
    "accumulated qr": accumulated("y ~ x + z", solver="qr"),
    **{f"sklearn {name}": estimator(getattr(sk, name)) for name in sk.__all__},
    **{f"sklearn {n} weighted": estimator(getattr(sk, n), weights=WEIGHTS) for n in sk.__all__},
    **{
        f"sklearn {n} wide": estimator(getattr(sk, n), *WIDE)
        for n in ("LinearRegression", "RidgeCV")
    },
    "sklearn dependent": estimator(sk.LinearRegression, DEPENDENT),
    "sklearn swamped": estimator(
        sk.LinearRegression, TABLE["swamp"][:, None] + z[:, None], TABLE["swamp"]
    ),
    "sklearn tall": estimator(sk.LinearRegression, *TALL),
    "sklearn sparse": estimator(sk.LinearRegression, *LARGE),
    "sklearn positive": estimator(sk.LinearRegression, positive=True),
    "sklearn targets": estimator(sk.Ridge, y=BOTH, alpha=np.array([1, 10])),
    "sklearn loo targets": estimator(
        sk.RidgeCV, y=BOTH, alpha_per_target=True, store_cv_results=True
    ),
    "sklearn overlapping": estimator(sk.LassoCV, cv=_OVERLAPPING, alphas=5),
    "sklearn scored": estimator(sk.RidgeCV, cv=3, scoring="neg_mean_absolute_error"),
    "sklearn sparse cv": estimator(sk.LassoCV, *LARGE, cv=2, alphas=[0.01, 0.003]),
    "sklearn batches": in_batches(sk.LinearRegression, DEPENDENT, BOTH),
    "sklearn ridge batches": in_batches(sk.Ridge),
}
