"""CR2 against clubSandwich, and CR1 against sandwich; reference/few_clusters.R stores theirs."""

import json
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import legendre as lg
from legendre.errors import LegendreWarning

REFERENCE = Path(__file__).parents[1] / "reference"
RESULTS = json.loads((REFERENCE / "few_clusters.json").read_text())


def _table():
    table = pd.read_csv(REFERENCE / "table.csv")
    firm = table.firm.str[1:].astype(int)
    return table.assign(
        region=firm % 7,
        by_firm=1 + firm % 5,
        spread=table.w**4,
        treated=1.0 * ((firm == 3) & (table.year > 2004)),
        pair=table.time // 2,
    )


TABLE = _table()


def cases(*groups):
    found = [case for group in groups for case in RESULTS[group]]
    keys = "formula", "cluster", "weights", "frequency"
    names = [" ".join(str(case[key]) for key in keys if key in case) for case in found]
    return pytest.mark.parametrize("case", found, ids=names)


def fitted(case, **options):
    options |= {key: case[key] for key in ("cluster", "weights", "frequency") if key in case}
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", LegendreWarning)
        return lg.fit(case["formula"], TABLE, singletons="keep", **options)


def assert_close(ours, theirs):
    np.testing.assert_allclose(ours, theirs, rtol=1e-9)


def assert_same_covariance(fit, expected):
    kept, errors = ~np.isnan(fit.coef), np.sqrt(np.diagonal(expected))
    assert np.abs((fit.cov[kept][:, kept] - expected) / np.outer(errors, errors)).max() < 1e-9


def assert_same_test(test, expected):
    assert_close([test.f, *test.df, test.p], [expected["f"], *expected["df"], expected["p"]])


@cases("cr2", "instrumented")
def test_cr2_errors_and_tests(case):
    fit = fitted(case, cov="CR2")
    assert_same_covariance(fit, case["cov"])
    table, kept = fit.tidy(level=0.9), ~np.isnan(fit.coef)
    for name in "p", "lower", "upper":
        assert_close(np.array(table[name])[kept], case[name])
    combined = fit.combine("2 * x - z", level=0.9)
    for name, value in case["combined"].items():
        assert_close(combined[name], [value])
    assert_same_test(fit.test("x + z = 0, z = 0"), case["joint"])
    assert any("CR2 errors of" in text and "are too" in text for text in fit.warnings) == (
        "biased" in case
    )


@cases("cr2", "instrumented")
def test_a_test_of_one_restriction_is_the_t_test(case):
    fit = fitted(case, cov="CR2")
    known = [name for name, coef in fit.params.items() if not np.isnan(coef)]
    test, j = fit.test("z = 0"), fit.names.index("z")
    assert_close([test.f, test.p], [fit.t[j] ** 2, fit.p[j]])
    assert_close(test.df, [1, case["df"][known.index("z")]])


@cases("whole")
def test_cr2_tests_of_the_whole_and_of_terms_and_its_intervals(case):
    fit = fitted(case, cov="CR2")
    assert_close([fit.f, fit.f_p], [case["overall"]["f"], case["overall"]["p"]])
    assert_same_test(fit.test(fitted(case | {"formula": "y ~ 1"}, cov="CR2")), case["overall"])
    for kind in 2, 3:
        table = fit.anova(type=kind)
        for name in "f", "p":
            assert_close(table[name][:-1], [term[name] for term in case["terms"]])
        assert_close(table["df_denom"][:-1], [term["df"][1] for term in case["terms"]])
    means = fit.predict_interval(TABLE[:5], kind="confidence")
    for name, values in case["means"].items():
        assert_close(means[name], values)


@cases("sandwich")
def test_cr1_with_the_factor_of_sandwich(case):
    assert_same_covariance(fitted(case, small_sample="sandwich"), case["cov"])


def test_petersen_by_firm_and_year(shared):
    path, both = shared / "studies" / "petersen.csv", ["firm", "year"]
    fit = lg.fit("y ~ x", path, cluster=both, small_sample="sandwich")
    assert fit.stderr[1] == pytest.approx(0.053558022945, abs=5e-13)


@cases("whole")
def test_the_summary_states_the_degrees_of_freedom_of_its_f_test(case):
    count, left = case["overall"]["df"]
    assert f"on {count} and {left:,.2f} degrees" in str(fitted(case, cov="CR2"))
