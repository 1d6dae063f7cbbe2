"""A CSV larger than is comfortable, as whole processes; then what larger ones would take."""

import compileall
import json
import os
import pickle
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pyarrow as pa
from pyarrow import csv, parquet

import legendre as lg
from benchmarks.harness import duration, process, race, table

ROWS, COPIES = 5_000_000, 10
NUMBERS = [f"x{j}" for j in range(1, 10)]
FORMULA = f"y ~ {' + '.join(NUMBERS)} + g"
PYFIXEST = f"""
import sys, pandas, pyfixest
print(pyfixest.feols("y ~ {" + ".join(NUMBERS)} | g", pandas.read_csv(sys.argv[1])).coef()["x1"])
"""
POLARS = "import sys, polars; polars.read_csv(sys.argv[1])"


def rows(count: int, seed: int = 0) -> pa.Table:
    """Ten numbers of six decimals, and a category of 50 levels."""
    rng = np.random.default_rng(seed)
    X, codes = rng.normal(size=(len(NUMBERS), count)).round(6), rng.integers(0, 50, count)
    y = (X.sum(axis=0) + codes / 50 + rng.normal(size=count)).round(6)
    g = pa.array([f"g{level:02}" for level in range(50)]).take(codes)
    return pa.table({"y": y, **dict(zip(NUMBERS, X, strict=True)), "g": g})


def write(folder: Path) -> None:
    """`rows.csv` and `rows.parquet`, and folders of links to each."""
    whole = rows(ROWS)
    csv.write_csv(whole, folder / "rows.csv", csv.WriteOptions(quoting_style="none"))
    parquet.write_table(whole, folder / "rows.parquet")
    for kind in "csv", "parquet":
        (folder / kind).mkdir()
        for copy in range(COPIES):
            (folder / kind / f"{copy}.{kind}").symlink_to(folder / f"rows.{kind}")


def ours(data: Path, *options: str) -> list[str]:
    return [sys.executable, "-m", "legendre", "fit", str(data), FORMULA, "--json", *options]


def measured(commands: dict[str, list[str]], rounds: int) -> dict[str, tuple[float, float]]:
    """The least seconds and the greatest megabytes of each, taking turns."""
    runs = [{name: process(command) for name, command in commands.items()} for _ in range(rounds)]
    return {
        name: (min(run[name][0] for run in runs), max(run[name][1] for run in runs))
        for name in commands
    }


def beside_peers(path: Path) -> None:
    commands = {
        "legendre": ours(path),
        "pandas and pyfixest": [sys.executable, "-c", PYFIXEST, str(path)],
        "Polars, only reading": [sys.executable, "-c", POLARS, str(path)],
    }
    # These first runs also compile the kernels and bring the file into the page cache.
    printed, theirs = (subprocess.check_output(command) for command in [*commands.values()][:2])
    np.testing.assert_allclose(json.loads(printed)["coefficients"][1]["coef"], float(theirs), 1e-8)
    found = measured(commands, rounds=3)
    table(
        [f"{ROWS:,} rows, {path.stat().st_size / 1e6:.0f} MB", "time", "over ours", "peak memory"],
        (
            [name, duration(seconds), f"{seconds / found['legendre'][0]:.3g}×", f"{peak:,.0f} MB"]
            for name, (seconds, peak) in found.items()
        ),
    )


def growth(folder: Path, kind: str, *options: str) -> list[str]:
    """The rate is of the added rows alone, so it leaves out the start of the process."""
    one, many = folder / f"rows.{kind}", folder / kind / f"*.{kind}"
    found = measured({"one": ours(one, *options), "many": ours(many, *options)}, rounds=2)
    (short, low), (long, high) = found.values()
    rate = (COPIES - 1) * ROWS / (long - short) / len(os.sched_getaffinity(0))
    cells = [f"{duration(short)}, {low:.0f} MB", f"{duration(long)}, {high:.0f} MB"]
    size = one.stat().st_size / ROWS
    return [" ".join([kind, *options]), *cells, f"{rate / 1e6:.3g}M", f"{size:.0f}"]


def summary(numbers: int, levels: int) -> list[str]:
    """What a partition sends on, and how long one merge of two such takes."""
    rng, count = np.random.default_rng(0), 5000
    data = {f"x{j}": rng.normal(size=count) for j in range(numbers)}
    data["g"] = [f"g{row % levels}" for row in range(count)]
    part = lg.Accumulator("x0 ~ .").update(data)
    total = pickle.loads(pickle.dumps(part))
    seconds = race({"merge": lambda: total.merge(part)})["merge"]
    size = len(pickle.dumps(part)) / 1e3
    return [f"{numbers:,} numbers, {levels} levels", f"{size:,.0f} kB", duration(seconds)]


def run() -> None:
    compileall.compile_dir(Path(lg.__file__).parent, quiet=1)  # As pip has done for the peers.
    with tempfile.TemporaryDirectory() as name:
        write(folder := Path(name))
        beside_peers(folder / "rows.csv")
        sizes = [f"{ROWS:,} rows", f"{COPIES * ROWS:,} rows"]
        cases = [("csv",), ("parquet",), ("parquet", "--cov", "HC1")]
        table(
            ["format", *sizes, "rows a second for each core", "bytes a row"],
            (growth(folder, *case) for case in cases),
        )
    table(["summary of", "size", "one merge"], (summary(n, 50) for n in (10, 100, 1000)))
