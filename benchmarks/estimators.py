"""`legendre.sklearn` beside scikit-learn, with the same arguments."""

import numpy as np
from sklearn import linear_model

import legendre as lg
from benchmarks.harness import duration, extra_memory, race, ratios, table

ROWS, COLUMNS = 1_000_000, 50

# scikit-learn's descent stops early by default. This tolerance takes it to the same answer.
CONVERGED = {"tol": 1e-10}
CASES = [
    ("LinearRegression", {}),
    ("Ridge", {}),
    ("RidgeCV", {}),
    ("RidgeCV", {"cv": 5}),
    ("Lasso", {"alpha": 0.01, **CONVERGED}),
    ("LassoCV", CONVERGED),
]


def measure(name: str, options: dict, X: np.ndarray, y: np.ndarray) -> list[str]:
    ours, theirs = (getattr(module, name)(**options) for module in (lg.sklearn, linear_model))
    ours.fit(X[:1000], y[:1000])
    memory = extra_memory(lambda: ours.fit(X, y))
    times = race({"legendre": lambda: ours.fit(X, y), "scikit-learn": lambda: theirs.fit(X, y)})
    difference = np.abs(ours.coef_ - theirs.coef_).max() / np.abs(theirs.coef_).max()
    call = f"`{name}({', '.join(f'{key}={value}' for key, value in options.items())})`"
    time, ratio = ratios(times)
    return [
        call,
        time,
        duration(times["scikit-learn"]),
        ratio,
        f"{difference:.0e}",
        f"{memory:.0f} MB",
    ]


def run() -> None:
    rng = np.random.default_rng(0)
    X = rng.normal(size=(ROWS, COLUMNS))
    y = X[:, ::2] @ rng.normal(size=COLUMNS // 2) + rng.normal(size=ROWS)
    header = [f"{ROWS:,} × {COLUMNS}", "legendre", "scikit-learn", "ratio"]
    header += ["coefficients differ by", "our extra memory"]
    table(header, (measure(*case, X, y) for case in CASES))
