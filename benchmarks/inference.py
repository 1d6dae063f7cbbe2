"""Robust errors beside statsmodels, and absorbed effects beside pyfixest and R's fixest.

R's fixest takes part if `RSCRIPT`, or else `Rscript`, runs an R that has it.
"""

import os
import subprocess
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import pyfixest
import statsmodels.api as sm

import legendre as lg
from benchmarks.harness import race, ratios, table

FORMULA = "y ~ x1 + x2 + x3 | worker + firm"
FIXEST = f"""
library(fixest); setFixest_nthreads(parallel::detectCores())
rows <- read.csv(commandArgs(TRUE)[1])
fit <- function() se(feols({FORMULA}, rows, cluster = ~worker, notes = FALSE))
cat(min(replicate(5, system.time(fit())[["elapsed"]])))
"""


def robust(kind: str) -> list[str]:
    rng = np.random.default_rng(0)
    X, groups = rng.normal(size=(1_000_000, 20)), rng.integers(0, 1000, 1_000_000)
    y, with_ones = X.sum(axis=1) + rng.normal(size=len(X)) * X[:, 0], sm.add_constant(X)
    ours, theirs = {
        "HC3": ({"cov": "HC3"}, {"cov_type": "HC3"}),
        "1,000 clusters": (
            {"cluster": groups},
            {"cov_type": "cluster", "cov_kwds": {"groups": groups}},
        ),
    }[kind]
    contenders = {
        "legendre": lambda: lg.fit_arrays(X, y, **ours).stderr,
        "statsmodels": lambda: sm.OLS(y, with_ones).fit(**theirs).bse,
    }
    np.testing.assert_allclose(*(work() for work in contenders.values()), rtol=1e-9)
    return [kind, *ratios(race(contenders))]


def panel(movers: float) -> pd.DataFrame:
    """2M rows of 100,000 workers in 1,000 firms. `movers` of the rows are away from home."""
    rng, rows = np.random.default_rng(0), 2_000_000
    worker = rng.integers(0, 100_000, rows)
    home = rng.integers(0, 1000, 100_000)[worker]
    firm = np.where(rng.random(rows) < movers, rng.integers(0, 1000, rows), home)
    effects = rng.normal(size=100_000)[worker] + rng.normal(size=1000)[firm]
    columns = {f"x{j}": rng.normal(size=rows) + effects / j for j in (1, 2, 3)}
    y = sum(columns.values()) + effects + rng.normal(size=rows)
    return pd.DataFrame({"y": y, **columns, "worker": worker, "firm": firm})


def fixest_seconds(frame: pd.DataFrame) -> float:
    with tempfile.TemporaryDirectory() as folder:
        frame.to_csv(path := Path(folder, "panel.csv"), index=False)
        command = [os.environ.get("RSCRIPT", "Rscript"), "-e", FIXEST, path]
        try:
            return float(subprocess.run(command, capture_output=True, check=True).stdout)
        except (OSError, subprocess.CalledProcessError):
            return float("nan")


def absorbed(name: str, movers: float) -> list[str]:
    frame = panel(movers)
    contenders = {
        "legendre": lambda: lg.fit(FORMULA, frame, cluster="worker").stderr,
        "pyfixest": lambda: pyfixest.feols(FORMULA, frame, vcov={"CRV1": "worker"}).se(),
    }
    np.testing.assert_allclose(*(work() for work in contenders.values()), rtol=1e-5)
    return [name, *ratios(race(contenders) | {"fixest": fixest_seconds(frame)})]


def run() -> None:
    table(["1M × 20", "legendre", "statsmodels"], map(robust, ["HC3", "1,000 clusters"]))
    designs = {"firms at random": 1.0, "2% of rows are moves": 0.02}
    header = ["2M rows, two factors, clustered", "legendre", "pyfixest", "R's fixest"]
    table(header, (absorbed(*design) for design in designs.items()))
