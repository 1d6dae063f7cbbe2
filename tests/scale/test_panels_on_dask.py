"""Errors within units, the checks of order and the bootstrap are folds on a Dask cluster."""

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
