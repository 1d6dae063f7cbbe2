"""`qr` beside NumPy's `lstsq`, and an epoch of `sgd` beside scikit-learn's, on 1M × 50."""

import warnings

import numpy as np
from sklearn.linear_model import SGDRegressor

import legendre as lg
from benchmarks.harness import race, ratios, table


def run(rows: int = 1_000_000, columns: int = 50, rounds: int = 5) -> None:
    rng = np.random.default_rng(0)
    X = rng.standard_normal((rows, columns))
    y = X @ rng.standard_normal(columns) + rng.standard_normal(rows)
    print("\nOur times are of the whole fit, with standard errors and the pass that grades it.")

    direct = {
        "qr": lambda: lg.fit_arrays(X, y, intercept=False, solver="qr"),
        "numpy.linalg.lstsq": lambda: np.linalg.lstsq(X, y),
    }
    table([*direct, "target"], [[*ratios(race(direct, rounds)), "3×"]])

    epoch = {
        "sgd, one epoch": lambda: lg.fit_arrays(X, y, solver=lg.solvers.SGD(epochs=1)),
        "SGDRegressor": lambda: SGDRegressor(penalty=None, max_iter=1, tol=None).fit(X, y),
    }
    with warnings.catch_warnings(action="ignore", category=lg.LegendreWarning):
        table([*epoch, "target"], [[*ratios(race(epoch, rounds)), "1×"]])
