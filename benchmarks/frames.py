"""A formula on a frame of a million rows, with ten numbers and a category of 200 levels."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
import polars as pl
import pyfixest
import statsmodels.formula.api as smf

import legendre as lg
from benchmarks.harness import race, ratios, table

ROWS = 1_000_000


def measure() -> Iterator[list[str]]:
    rng = np.random.default_rng(0)
    columns, codes = (
        {f"x{j}": rng.normal(size=ROWS) for j in range(10)},
        rng.integers(200, size=ROWS),
    )
    numbers = f"y ~ {' + '.join(columns)}"
    columns["y"] = sum(columns.values()) + codes / 50 + rng.normal(size=ROWS)
    columns["g"] = np.array([f"level{k}" for k in range(200)])[codes]
    coded = pd.DataFrame(columns).astype({"g": "category"})  # The peers are fastest on this.
    frames = {"pandas, text": pd.DataFrame(columns), "pandas, category": coded}
    frames["Polars, text"] = pl.DataFrame(columns)
    peers = {
        "statsmodels": lambda: smf.ols(f"{numbers} + g", coded).fit().bse,
        "pyfixest": lambda: pyfixest.feols(f"{numbers} | g", coded, vcov="iid").se(),
    }
    ours = {
        (name, sign): lambda frame=frame, sign=sign: lg.fit(f"{numbers} {sign} g", frame).stderr
        for name, frame in frames.items()
        for sign in "+|"
    }
    times = race(ours | peers)
    for name in frames:
        pairs = zip("+|", peers, strict=True)
        cells = (ratios({"": times[name, sign], peer: times[peer]}) for sign, peer in pairs)
        yield [name, *(cell for pair in cells for cell in pair)]


def run() -> None:
    table(["frame", "`+ g`", "statsmodels", "`\\| g`", "pyfixest"], measure())
