"""Writes table.csv: unbalanced made-up data with missing values, for R and legendre to fit."""

from pathlib import Path

import numpy as np
import pandas as pd

rng = np.random.default_rng(1805)
rows = 150
table = pd.DataFrame(
    {
        "x": rng.uniform(1, 10, rows).round(3),
        "z": rng.normal(0, 2, rows).round(3),
        "u": rng.gamma(2, 3, rows).round(2),
        "k": rng.choice([2, 4, 10, 25], rows),
        "g": rng.choice(["a", "b", "c"], rows, p=[0.5, 0.3, 0.2]),
        "h": rng.choice(["u", "v"], rows, p=[0.6, 0.4]),
        "m": rng.choice(["p", "q", "r"], rows),
        "w": rng.uniform(0.2, 3, rows).round(2),
        "f": rng.integers(1, 5, rows),
        "firm": [f"f{k:02}" for k in rng.zipf(1.3, rows) % 24],
        "year": rng.integers(2001, 2009, rows),
        "time": rng.permutation(rows) + 1,
    }
)
noise = rng.normal(0, 0.3 * table.x) + 0.4 * (table.year % 3)
table["y"] = (20 + table.x - 0.7 * table.z + 2 * (table.g == "b") + noise).round(3)
table["twice"] = 2 * table.x
table["w0"] = table.w.where(rng.random(rows) > 0.2, 0)
table["gappy"] = table.z.where(rng.random(rows) > 0.1)
table["gaps"] = table.m.where(rng.random(rows) > 0.1)
table["empty"] = table.h.where(table.g != "c", "u")
table.to_csv(Path(__file__).with_name("table.csv"), index=False, na_rep="NA")
