"""A full fit of a matrix, with standard errors, beside the usual ways to do it."""

import numpy as np
import statsmodels.api as sm
from sklearn.linear_model import LinearRegression

import legendre as lg
from benchmarks.harness import extra_memory, race, ratios, table

SHAPES = [(5_000_000, 10), (1_000_000, 50)]


def measure(rows: int, columns: int) -> list[str]:
    rng = np.random.default_rng(0)
    X = rng.normal(size=(rows, columns))
    y = X @ rng.normal(size=columns) + rng.normal(size=rows)
    with_ones = np.column_stack([np.ones(rows), X])  # Peers are not charged for this copy.
    contenders = {
        "legendre": lambda: lg.fit_arrays(X, y).stderr,
        "NumPy": lambda: np.linalg.solve(with_ones.T @ with_ones, with_ones.T @ y),
        "scikit-learn": lambda: LinearRegression().fit(X, y),
        "statsmodels": lambda: sm.OLS(y, with_ones).fit().bse,
    }
    lg.fit_arrays(X[:100], y[:100])
    memory = extra_memory(contenders["legendre"])
    return [f"{rows:,} × {columns}", *ratios(race(contenders, rounds=9)), f"{memory:.0f} MB"]


def run() -> None:
    header = ["rows × columns", "legendre", "NumPy's normal equations", "scikit-learn"]
    table([*header, "statsmodels", "our extra memory"], (measure(*shape) for shape in SHAPES))
