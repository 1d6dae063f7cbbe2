"""Worker, firm and year effects, beside R's fixest and the demeaning of the `within` package."""

from functools import partial

import numpy as np
import pandas as pd
import within

import legendre as lg
from benchmarks.fixest import fixest_seconds
from benchmarks.harness import duration, extra_memory, race, ratios, table

COLUMNS, FACTORS = ["x1", "x2", "x3"], ["worker", "firm", "year"]
FORMULA = f"y ~ {' + '.join(COLUMNS)} | {' + '.join(FACTORS)}"
MOVES = {"Firms at random": 1.0, "2% random moves": 0.02, "5% local moves": 0.05}


def panel(name: str, workers: int = 100_000) -> pd.DataFrame:
    """Ten years of each worker. A local move is to a firm within 3 of their own, on a ring."""
    rng, firms, rows = np.random.default_rng(0), workers // 23, 10 * workers
    worker, year = np.divmod(np.arange(rows), 10)
    home = rng.integers(0, firms, workers)[worker]
    away = home + rng.integers(-3, 4, rows) if "local" in name else rng.integers(0, firms, rows)
    firm = np.where(rng.random(rows) < MOVES[name], away % firms, home)
    effects = sum(rng.normal(size=workers)[codes] for codes in (worker, firm, year))
    columns = {x: rng.normal(size=rows) + effects / j for j, x in enumerate(COLUMNS, 1)}
    y = sum(columns.values()) + effects + rng.normal(size=rows)
    return pd.DataFrame({"y": y, **columns, "worker": worker, "firm": firm, "year": year})


def errors(frame: pd.DataFrame) -> np.ndarray:
    return lg.fit(FORMULA, frame, cluster="worker").stderr


def beside_peers(name: str) -> list[str]:
    frame = panel(name)
    codes = np.asfortranarray(frame[FACTORS], dtype=np.uint32)
    values = np.asfortranarray(frame[["y", *COLUMNS]])
    contenders = {
        "legendre": lambda: errors(frame),
        "within": lambda: within.solve_batch(codes, values),
    }
    ours, demeaning = race(contenders).values()
    fixest = fixest_seconds(FORMULA, frame, "worker", errors(frame))
    return [name, *ratios({"legendre": ours, "fixest": fixest, "within": demeaning})]


def as_it_grows(name: str) -> list[str]:
    cells = [name]
    for workers in 100_000, 1_000_000:
        work = partial(errors, panel(name, workers))
        cells += [duration(race({"we": work}, rounds=2)["we"]), f"{extra_memory(work):,.0f} MB"]
    return cells


def run() -> None:
    table(["1M rows", "legendre", "R's fixest", "within"], map(beside_peers, MOVES))
    table(["panel", "1M rows", "memory", "10M rows", "memory"], map(as_it_grows, MOVES))
