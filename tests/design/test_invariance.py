"""How the rows are stored, ordered or cut up must not matter."""

import re
import tracemalloc

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import legendre as lg
from legendre._frames.formula import formula_frame
from tests.exact import assert_exact, solve
from tests.samples import e, g, i, k, z


def assert_same(a, b):
    assert a.names == b.names
    for name in "coef", "stderr", "sigma", "r2":
        np.testing.assert_allclose(getattr(a, name), getattr(b, name), rtol=1e-15)


def test_every_source_gives_the_exact_answer(tmp_path):
    data = {"y": e, "x": k, "g": g}
    table, frame = pa.table(data), pd.DataFrame(data)
    pq.write_table(table, tmp_path / "t.parquet", row_group_size=7)
    frame.to_csv(tmp_path / "t.csv", index=False)
    exact = solve([k, g == "b", g == "c"], e)
    sources = [data, table, frame, pl.DataFrame(data), table.to_reader(9), duckdb.from_arrow(table)]
    for source in [*sources, tmp_path / "t.parquet", str(tmp_path / "t.csv")]:
        assert_exact(lg.fit("y ~ x + g", source), exact)


@pytest.fixture(scope="module")
def long():
    rng = np.random.default_rng(0)
    rows = 200_000
    frame = pd.DataFrame({name: rng.normal(size=rows) for name in "xzy"})
    frame["w"] = rng.random(rows)
    frame["g"], frame["h"] = rng.choice(list("abcd"), rows), rng.choice(list("uvw"), rows)
    return frame


@pytest.mark.parametrize("formula", ["y ~ x * g * h + z:g", "y ~ poly(x, 3) + scale(z) + ns(w, 3)"])
def test_row_order_does_not_matter_even_when_batches_hold_different_levels(long, formula):
    ordered = long.sort_values(["g", "h", "x"], ascending=False)
    assert_same(lg.fit(formula, ordered, weights="w"), lg.fit(formula, long, weights="w"))


def test_batches_may_differ_in_magnitude_or_be_all_missing(long):
    rows = np.arange(len(long))
    frame = long.assign(x=long.x * np.select([rows < 70_000, rows < 140_000], [0, 1e-200], 1e-190))
    frame = pd.concat([frame.assign(y=np.nan), frame])
    scaled = lg.fit("y ~ I(x * 2^640) * g", frame.sample(frac=1, random_state=0))
    fit = lg.fit("y ~ x * g", frame)
    units = np.array([2.0**640 if "x" in name else 1 for name in fit.names])
    np.testing.assert_allclose(fit.coef, scaled.coef * units, rtol=1e-15)


def test_the_number_of_threads_does_not_change_a_bit(long):
    frames = (formula_frame("y ~ x * g", long, threads=n) for n in (1, 5))
    one, many = (next(frame.equations()).problem.gram.matrix for frame in frames)
    assert np.array_equal(one.high, many.high)
    assert np.array_equal(one.low, many.low)


@pytest.mark.parametrize("dtype", ["f8", "f4", "f2", ">f8", "i8", "i2", "u1", object])
def test_arrays_of_any_type_and_layout(dtype):
    X = np.column_stack([(i * step) % 31 for step in range(1, 10)]).astype(dtype)
    exact = solve(X.T, e)
    for layout in X, np.asfortranarray(X), np.repeat(X, 2, axis=1)[:, ::2], X.tolist():
        assert_exact(lg.fit_arrays(layout, e), exact)


@pytest.mark.parametrize("dtype", ["f8", "f4"])
def test_the_matrix_is_not_copied(dtype):
    rng = np.random.default_rng(0)
    X, y = rng.random((1_000_000, 10), dtype=dtype), rng.random(1_000_000)
    lg.fit_arrays(X[:99], y[:99])
    tracemalloc.start()
    lg.fit_arrays(X, y, threads=2)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < X.size * 8 / 4


def test_arrays_drop_missing_and_masked_values_on_request():
    X = np.ma.masked_array(np.column_stack([z, k]), mask=np.column_stack([i == 0, i < 0]))
    fit = lg.fit_arrays(X, np.where(i == 1, np.nan, e), missing="drop")
    assert_exact(fit, solve([z[2:], k[2:]], e[2:]))
    assert fit.dropped == {"missing": 2}


@pytest.mark.parametrize(
    ("X", "y", "message"),
    [
        (z, e[:59], "X has 60 rows, but y has 59"),
        (np.where(i == 7, np.nan, z), e, "column x1 of X is missing in the row at index 7"),
        (z, np.where(i == 8, np.inf, e), "y is infinite or undefined in the row at index 8"),
        (np.zeros((0, 2)), [], "no usable rows"),
        (np.zeros((60, 2, 2)), e, "one or two dimensions"),
        (z, np.zeros((60, 2, 2)), "y must have one dimension"),
        (z + 1j, e, "real numbers"),
        (g, e, "real numbers"),
        ([[1, 2], [3]], [1, 2], "rows differ in length"),
    ],
)
def test_bad_arrays(X, y, message):
    with pytest.raises(lg.LegendreError, match=re.escape(message)):
        lg.fit_arrays(X, y)
