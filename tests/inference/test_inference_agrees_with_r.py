"""Stored results of sandwich, car and fixest; tests/reference/inference.R regenerates them."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import legendre as lg

REFERENCE = Path(__file__).parents[1] / "reference"
RESULTS = json.loads((REFERENCE / "inference.json").read_text())
TABLE = pd.read_csv(REFERENCE / "table.csv")
OPTIONS = ("weights", "frequency", "cov", "cluster", "lags", "time")

pytestmark = pytest.mark.filterwarnings("ignore:aliased")


def cases(kind):
    def name(case):
        return " ".join(str(case[key]) for key in ("formula", *OPTIONS, "type") if key in case)

    return pytest.mark.parametrize("case", RESULTS[kind], ids=name)


def fitted(case, formula=None):
    options = {name: case[name] for name in OPTIONS if name in case}
    return lg.fit(formula or case["formula"], TABLE, **options)


def assert_close(actual, expected, tolerance=1e-9):
    np.testing.assert_allclose(actual, np.array(expected, dtype=float), rtol=tolerance, atol=0)


@cases("robust")
@pytest.mark.filterwarnings("ignore:.*Driscoll")
def test_robust_errors(case):
    fit = fitted(case)
    kept = ~np.isnan(fit.coef)
    assert_close(fit.cov[np.ix_(kept, kept)], case["cov_matrix"])
    assert_close(fit.stderr[kept], np.sqrt(np.diag(case["cov_matrix"])))
    assert_close(fit.p[kept], case["p"])
    assert_close([fit.f, fit.f_p], [case["f"], case["f_p"]])


@cases("absorbed")
def test_absorbed_effects(case):
    fit = fitted(case)
    tolerance = 1e-9 if len(fit.absorbed) == 1 else 1e-7
    assert (fit.nobs, fit.df_resid) == (case["nobs"], case["df_resid"])
    assert list(fit.absorbed.values()) == case["levels"]
    for name in "coef", "stderr", "p":
        assert_close(getattr(fit, name)[~np.isnan(fit.coef)], case[name], tolerance)
    for name in "r2", "adj_r2", "within_r2":
        assert_close(getattr(fit, name), case[name], tolerance)
    rows = TABLE.iloc[np.array(case["first_rows"]) - 1]
    assert_close(fit.predict(rows), case["fitted"], tolerance)


@cases("anova")
def test_analysis_of_variance(case):
    table = fitted(case).anova(type=case["type"])
    assert [set(term.split(":")) for term in table["term"]] == [
        set(term.split(":")) for term in case["term"]
    ]
    assert table["df"].tolist() == case["df"]
    for name in ("f", "p") if "cov" in case else ("sum_sq", "f", "p"):
        assert_close(table[name], case[name])


@cases("hypotheses")
def test_linear_hypotheses(case):
    result = fitted(case).test(case["text"])
    assert result.df[0] == case["df"]
    assert_close(result.f, case["f"])


@cases("nested")
def test_nested_models(case):
    larger, smaller = fitted(case), fitted(case, case["smaller"])
    for result in larger.test(smaller), smaller.test(larger):
        assert list(result.df) == case["df"]
        assert_close([result.f, result.p], [case["f"], case["p"]])


@cases("diagnostics")
def test_diagnostics(case):
    fit, rows = fitted(case), np.array(case["rows"]) - 1
    table = fit.diagnostics(TABLE).iloc[rows]
    for name in "fitted", "residual", "leverage", "studentized", "cooks_d":
        assert_close(table[name], case[name])
    assert_close(fit.dfbetas(TABLE).iloc[rows, ~np.isnan(fit.coef)], case["dfbetas"])
    checks = fit.checks(TABLE)
    for name in "breusch_pagan", "durbin_watson", "jarque_bera", "leave_one_out":
        assert_close(getattr(checks, name), case[name])
    for kind in "prediction", "confidence":
        table = fit.predict_interval(TABLE.iloc[rows], kind=kind, level=0.9)
        assert_close(table[["prediction", "lower", "upper"]], case[kind])
    if case["vif"]:
        assert_close(fit.vif()["vif"], case["vif"])
