"""Small jobs, where overhead is all: one call, one whole process, and the very first run."""

import compileall
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import statsmodels.api as sm
from sklearn.linear_model import LinearRegression

import legendre as lg
from benchmarks.harness import duration, process, race, ratios, table

CALLS = 200
SCRIPT = """
import sys, pandas, statsmodels.formula.api as smf
print(smf.ols("pace ~ year", pandas.read_csv(sys.argv[1])).fit().summary())
"""


def per_call() -> None:
    rng = np.random.default_rng(0)
    X = rng.normal(size=(100, 3))
    y, with_ones = X @ [1, 2, 3] + rng.normal(size=100), sm.add_constant(X)
    calls = {
        "legendre": lambda: lg.fit_arrays(X, y).stderr,
        "scikit-learn": lambda: LinearRegression().fit(X, y),
        "statsmodels": lambda: sm.OLS(y, with_ones).fit().bse,
    }
    loops = {name: lambda f=call: [f() for _ in range(CALLS)] for name, call in calls.items()}
    times = {name: seconds / CALLS for name, seconds in race(loops, rounds=11).items()}
    table(["", *times], [["100 × 3, per call", *ratios(times)]])


def per_process(folder: Path) -> None:
    compileall.compile_dir(Path(lg.__file__).parent, quiet=1)  # as pip does
    file = str(folder / "marathon.csv")
    pd.DataFrame(lg.datasets.olympic_marathon()).to_csv(file, index=False)
    ours = [sys.executable, "-m", "legendre", "fit", file, "pace ~ year"]
    script = [sys.executable, "-c", SCRIPT, file]
    times = race({"legendre": lambda: process(ours), "statsmodels": lambda: process(script)}, 7)
    first = min(process(ours, {"NUMBA_CACHE_DIR": str(folder / str(k))})[0] for k in range(2))
    row = ["a CSV of 30 rows, whole process", *ratios(times), duration(first)]
    table(["", *times, "our very first run"], [row])


def run() -> None:
    per_call()
    with tempfile.TemporaryDirectory() as folder:
        per_process(Path(folder))
