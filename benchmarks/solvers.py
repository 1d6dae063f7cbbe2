"""`qr` beside NumPy's `lstsq`, and an epoch of `sgd` beside scikit-learn's, on 1M × 50."""

import warnings

import numpy as np
from sklearn.linear_model import SGDRegressor

import legendre as lg
from benchmarks.harness import race, ratios, table

ROWS, COLUMNS = 1_000_000, 50


def run() -> None:
    rng = np.random.default_rng(0)
    X = rng.standard_normal((ROWS, COLUMNS))
    y = X @ rng.standard_normal(COLUMNS) + rng.standard_normal(ROWS)
    print("\nOur times are of the whole fit, with standard errors and the pass that grades it.")

    direct = {
        "qr": lambda: lg.fit_arrays(X, y, intercept=False, solver="qr"),
        "numpy.linalg.lstsq": lambda: np.linalg.lstsq(X, y),
    }
    table([*direct], [ratios(race(direct))])

    epoch = {
        "sgd, one epoch": lambda: lg.fit_arrays(X, y, solver=lg.solvers.SGD(epochs=1)),
        "SGDRegressor": lambda: SGDRegressor(penalty=None, max_iter=1, tol=None).fit(X, y),
    }
    with warnings.catch_warnings(action="ignore", category=lg.LegendreWarning):
        table([*epoch], [ratios(race(epoch))])
