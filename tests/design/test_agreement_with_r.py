"""Stored results of R's lm(); tests/reference/lm.R regenerates them."""

import json
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import legendre as lg

REFERENCE = Path(__file__).parents[1] / "reference"
CASES = json.loads((REFERENCE / "lm.json").read_text())
TABLE = pd.read_csv(REFERENCE / "table.csv")
NEW = TABLE.head(12).assign(x=lambda rows: rows.x * 1.2, z=lambda rows: rows.z - 0.5)
NEW["twice"] = 2 * NEW.x


def bare(name):
    """A column's name without the punctuation in which R and legendre differ."""
    name = re.sub(r"^(ns\(x\)|bs\(x, degree=1\))\[1\]", r"\1", name)  # bases of one column
    name = re.sub(r"c\((?=\d)|(?<=\))TRUE|(?<=4)TRUE", "", name)
    return re.sub(r"[][() ]", "", name)


def assert_close(actual, expected):
    expected = np.array(expected, dtype=float)
    np.testing.assert_allclose(actual, expected, rtol=1e-9, atol=0)


@pytest.mark.filterwarnings("ignore:aliased")
@pytest.mark.parametrize("case", CASES, ids=lambda case: case["formula"])
def test_agrees_with_lm(case):
    options = {name: case[name] for name in ("weights", "frequency") if name in case}
    fit = lg.fit(case["formula"], TABLE, **options)
    assert list(map(bare, fit.names)) == list(map(bare, case["names"]))
    assert (fit.nobs, fit.df_resid) == (case["nobs"], case["df_resid"])
    for name in [
        "coef",
        "stderr",
        "t",
        "p",
        "rss",
        "sigma",
        "r2",
        "adj_r2",
        "f",
        "f_p",
        "loglik",
        "aic",
        "bic",
    ]:
        assert_close(getattr(fit, name), case[name])
    assert_close(fit.conf_int(0.9), case["conf_int"])
    assert_close(fit._state.quartiles, case["quartiles"])
    assert_close(fit.predict(NEW), case["predictions"])
    scale = fit.stderr[0] * fit.stderr  # A covariance may be zero, so compare correlations.
    np.testing.assert_allclose(fit.cov[0] / scale, np.array(case["cov"], float) / scale, atol=1e-11)
