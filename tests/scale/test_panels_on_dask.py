"""Instruments, lags, errors within units and the bootstrap are folds on a Dask cluster."""

from pathlib import Path

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest

import legendre as lg
from legendre.errors import DataError, ModelError
from tests.scale.test_dask import client  # noqa: F401

TABLE = pd.read_csv(Path(__file__).parents[1] / "reference" / "time_series.csv")
BY_FIRM = TABLE.sort_values("firm", kind="stable")
PANEL = {"lags": 3, "time": "year", "panel": "firm"}


def scattered(table):
    parts = [table[start:stop] for start, stop in [(0, 2), (2, 2), (2, 20), (20, 170), (170, None)]]
    return dd.from_map(lambda part: part, parts, meta=table[:0])


@pytest.mark.parametrize(
    ("table", "options"),
    [(BY_FIRM, PANEL), (TABLE.sort_values("t"), {"lags": "auto", "time": "t"})],
)
def test_newey_west_errors_and_checks(table, options):
    frame = scattered(table)
    ours, theirs = (lg.fit("y ~ x + gappy | g", data, **options) for data in (frame, TABLE))
    np.testing.assert_allclose(ours.cov, theirs.cov, rtol=1e-12)
    assert vars(ours.checks(frame)) == pytest.approx(vars(theirs.checks(TABLE)), rel=1e-10)


def test_units_that_are_apart_and_repeated_times_are_refused():
    with pytest.raises(ModelError, match="sort the frame by firm"):
        lg.fit("y ~ x", scattered(TABLE), **PANEL)
    with pytest.raises(DataError, match=r"firm 'f\d' has year 1990 more than once"):
        lg.fit("y ~ x", scattered(BY_FIRM.replace({"year": {1991: 1990}})), **PANEL)


@pytest.mark.parametrize("formula", ["y ~ x + g", "y ~ x | firm + year"])
def test_other_errors_and_the_bootstrap(formula):
    frame, wanted = scattered(TABLE), lg.fit(formula, TABLE, cluster="firm")
    fit = lg.fit(formula, TABLE).with_cov(frame, cluster="firm")
    np.testing.assert_allclose(fit.cov, wanted.cov, rtol=1e-11)
    ours, theirs = (fit.bootstrap(data, "x = 1", draws=199) for data in (frame, TABLE))
    assert ours.p == theirs.p
    assert [ours.lower, ours.upper] == pytest.approx([theirs.lower, theirs.upper], rel=1e-10)


@pytest.mark.parametrize(
    ("formula", "options"),
    [
        ("y ~ x | firm + year | d ~ z + I(z^2)", {"cluster": "firm", "weights": "w"}),
        ("y ~ x + g | firm", {"cluster": "firm", "cov": "CR2", "where": "year > 1985"}),
        ("y ~ i(g, x, ref='a') + center(g):z | firm", {"cluster": "firm:g"}),
        ("y ~ sunab(cohort, era) | firm + era", {"cov": "HC1"}),
        ("diff(y) ~ lag(x, 0:1) + lead(g)", {"time": "year", "panel": "firm"}),
    ],
)
def test_the_models_of_a_study(formula, options):
    table = TABLE.assign(era=TABLE.year // 10, cohort=TABLE.firm.map({"f1": 200, "f2": 201}))
    ours, theirs = (lg.fit(formula, data, **options) for data in (scattered(table), table))
    assert (ours.names, ours.dropped) == (theirs.names, theirs.dropped)
    np.testing.assert_allclose(ours.coef, theirs.coef, rtol=1e-14)
    np.testing.assert_allclose(ours.p, theirs.p, rtol=1e-9)


def test_lags_by_row_need_an_order():
    with pytest.raises(ModelError, match="name a column of times"):
        lg.fit("y ~ lag(x)", scattered(TABLE))
