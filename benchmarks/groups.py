"""Many small fits beside polars-ds, from a Polars frame to a Polars frame.

legendre's times include standard errors and R², and for groups the tests too. polars-ds is asked
for coefficients alone.
"""

from functools import partial

import numpy as np
import polars as pl
import polars_ds as pds

import legendre as lg
from benchmarks.harness import race, ratios, table

FORMULA = "y ~ a + b + c"
GROUPS, GROUP_ROWS = 100_000, 50
ROWS, WINDOW = 1_000_000, 250


def sample(rows):
    a, b, c, noise = np.random.default_rng(0).normal(size=(4, rows))
    return pl.DataFrame({"a": a, "b": b, "c": c, "y": 1 + a - 2 * b + c / 2 + noise})


def peer_groups(frame):
    return frame.group_by("g").agg(pds.lin_reg("a", "b", "c", target="y", add_bias=True))


def peer_rolling(frame):
    fits = pds.rolling_lin_reg("a", "b", "c", target="y", add_bias=True, window_size=WINDOW)
    return frame.select(fits.alias("fit")).unnest("fit")


def grouped_cases():
    frame = sample(GROUPS * GROUP_ROWS).with_columns(g=pl.int_range(pl.len()) // GROUP_ROWS)
    ours = lg.fit_groups(FORMULA, frame.head(1000), by="g")["coef"].to_numpy().reshape(-1, 4)
    theirs = peer_groups(frame.head(1000)).sort("g")["coeffs"].to_list()
    np.testing.assert_allclose(np.roll(theirs, 1, axis=1), ours, rtol=1e-8)

    shuffled = frame.sample(fraction=1, shuffle=True, seed=0)
    named = shuffled.with_columns(g=pl.format("firm {}", "g"))
    for label, data in ("in order", frame), ("shuffled", shuffled), ("shuffled, text keys", named):
        yield (
            f"{GROUPS:,} groups of {GROUP_ROWS}, {label}",
            partial(lg.fit_groups, FORMULA, data, by="g", progress=False),
            partial(peer_groups, data),
        )


def rolling_case():
    frame = sample(ROWS)
    ours = lg.fit_rolling(FORMULA, frame.head(1000), window=WINDOW).select(
        "a", "b", "c", "Intercept"
    )
    np.testing.assert_allclose(
        peer_rolling(frame.head(1000))["coeffs"][-1], ours.row(-1), rtol=1e-8
    )
    return (
        f"window of {WINDOW} over {ROWS:,} rows",
        partial(lg.fit_rolling, FORMULA, frame, window=WINDOW, progress=False),
        partial(peer_rolling, frame),
    )


def run():
    table(
        ["3 predictors and an intercept", "legendre", "polars-ds"],
        (
            [label, *ratios(race({"legendre": ours, "polars-ds": theirs}, rounds=3))]
            for label, ours, theirs in (rolling_case(), *grouped_cases())
        ),
    )
