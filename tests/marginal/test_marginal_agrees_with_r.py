"""Stored results of car, marginaleffects and emmeans; tests/reference/marginal.R writes them."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import legendre as lg

REFERENCE = Path(__file__).parents[1] / "reference"
RESULTS = json.loads((REFERENCE / "marginal.json").read_text())
TABLE = pd.read_csv(REFERENCE / "table.csv").assign(
    d=lambda table: (table.z > 0.5).astype(float), flag=lambda table: table.u > 5
)
OPTIONS = ("weights", "frequency", "cov", "cluster")

pytestmark = pytest.mark.filterwarnings("ignore:aliased")


def cases(kind):
    def name(case):
        keys = "formula", "text", "variable", "factors", "by", *OPTIONS
        return " ".join(str(case[key]) for key in keys if key in case)

    return pytest.mark.parametrize("case", RESULTS[kind], ids=name)


def fitted(case):
    formula = case["formula"].replace("c(1, 2)", "[1, 2]")
    return lg.fit(formula, TABLE, **{name: case[name] for name in OPTIONS if name in case})


def assert_close(actual, expected, rtol=1e-9, atol=0):
    np.testing.assert_allclose(actual, np.array(expected, dtype=float), rtol=rtol, atol=atol)


@cases("delta")
def test_the_delta_method(case):
    table = fitted(case).combine(case["text"])
    assert_close(table["coef"], case["estimate"], 1e-11)
    assert_close(table["stderr"], case["stderr"], 1e-11)


@cases("slopes")
def test_average_marginal_effects(case):
    table = fitted(case).slopes(TABLE, case["variable"], by=case.get("by"))
    for column in "estimate", "stderr":
        assert_close(table[column], case[column])
        # marginaleffects itself takes finite differences.
        assert_close(table[column], case["marginaleffects"][column], 1e-5)


@cases("means")
def test_marginal_means(case):
    table = fitted(case).means(TABLE, case["factors"], by=case.get("by"), level=0.9)
    assert table.columns == tuple(case["means"])
    for name, expected in case["means"].items():
        if table[name].dtype.kind == "U":
            assert table[name].tolist() == expected
        else:
            assert_close(table[name], expected)


@cases("means")
@pytest.mark.parametrize("adjust", ["tukey", "bonferroni", "holm", "none"])
def test_pairs(case, adjust):
    table = fitted(case).pairs(TABLE, case["factors"], by=case.get("by"), adjust=adjust, level=0.9)
    assert table.columns == ("contrast", *case["pairs"][adjust])
    for name, expected in case["pairs"][adjust].items():
        if table[name].dtype.kind == "U":
            assert table[name].tolist() == expected
        elif adjust == "tukey" and name == "p":  # R's ptukey has 8 decimals, and qtukey fewer.
            assert_close(table[name], expected, 0, 1e-8)
        elif adjust == "tukey" and name in ("lower", "upper"):
            assert_close(table[name], expected, 0, 1e-6)
        else:
            assert_close(table[name], expected)


def test_warp_breaks(shared):
    data = shared / "studies" / "warpbreaks.csv"
    table = lg.fit("breaks ~ wool * tension", data).pairs(data, "tension")
    assert table["contrast"].tolist() == ["H - L", "H - M", "L - M"]
    assert table["estimate"][2] == 10
    assert table["p"][2] == pytest.approx(0.0228554, abs=5e-8)
    assert any("varies with wool, through an interaction" in note for note in table.notes)
