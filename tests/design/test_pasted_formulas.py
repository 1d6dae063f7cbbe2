"""Formulas as other packages spell them; tests/reference/formulas.R regenerates R's results."""

import json
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import legendre as lg
from legendre.errors import DataError, FormulaError, ModelError

REFERENCE = Path(__file__).parents[1] / "reference"
CASES = json.loads((REFERENCE / "formulas.json").read_text())
TABLE = pd.read_csv(REFERENCE / "table.csv")


def spellings(kind):
    pairs = [
        (f, case) for case in CASES[kind] for f in (case["formula"], *case.get("spellings", ()))
    ]
    return pytest.mark.parametrize(("formula", "case"), pairs, ids=[f for f, _ in pairs])


def assert_as_in_r(fit, case):
    assert fit.nobs == case["nobs"]
    np.testing.assert_allclose(fit.coef, np.array(case["coef"], float), rtol=1e-9)
    np.testing.assert_allclose(fit.stderr, np.array(case["stderr"], float), rtol=1e-9)


def options_of(case):
    return {name: case[name] for name in ("where", "weights") if name in case}


@spellings("pasted")
def test_a_pasted_formula_gives_r_s_fit_and_survives_saving(formula, case, tmp_path):
    fit = lg.fit(formula, TABLE, **options_of(case))
    assert_as_in_r(fit, case)
    assert fit.nobs + sum(fit.dropped.values()) == len(TABLE)
    for ours, theirs in zip(fit.names[1:], case.get("names", ())[1:], strict=False):
        assert ours == "z" or theirs.endswith(ours[ours.index(")[") + 2 : -1])
    fit.save(tmp_path / "m.json")
    for copy in lg.load(tmp_path / "m.json"), pickle.loads(pickle.dumps(fit)):
        assert copy.checks(TABLE) == fit.checks(TABLE)


def test_a_spelling_keeps_its_own_text_in_the_names():
    fit = lg.fit("y ~ np.log(x) + factor(h)", TABLE)
    assert fit.names == ("Intercept", "np.log(x)", "factor(h)[v]")


def test_a_column_wins_over_a_constant_or_a_function_of_its_name():
    table = TABLE.rename(columns={"x": "T", "z": "d", "u": "lag"})
    fit = lg.fit("y ~ T + I(2 * d) + log(lag)", table)
    np.testing.assert_array_equal(fit.coef, lg.fit("y ~ x + I(2 * z) + log(u)", TABLE).coef)
    with pytest.raises(FormulaError, match="no column 'T'"):
        lg.fit("y ~ x + T", TABLE)


@pytest.mark.parametrize(
    ("formula", "hint"),
    [
        ("y ~ i.k", r"write C\(k\)"),
        ("y ~ L2.x", r"write lag\(x, 2\)"),
        ("y ~ g##h", r"a \* b"),
        ("y ~ data$x", "name the column alone"),
        ("y ~ x.shift(1)", r"write lag\(x, 1\)"),
        ("y ~ stats::lag(x)", r"write lag\(x, 1\)"),
        ("y ~ C(g, Sum)", r"anova\(type=3\)"),
        ("y ~ relevel(factor(k), 2)", "position of a level"),
        ("y ~ I(x > 1 and z > 1)", "write & for 'and'"),
        ("y ~ x + EntityEffects", "absorbed factors follow"),
        ("y ~ cut(x, c(1, 1))", "all different"),
    ],
)
def test_what_would_mean_something_else_is_refused_with_a_hint(formula, hint):
    with pytest.raises(FormulaError, match=hint):
        lg.fit(formula, TABLE)


def test_rows_outside_the_breaks_are_counted_or_refused():
    formula = "y ~ cut(x, c(2, 4, 8))"
    inside = (TABLE.x > 2) & (TABLE.x <= 8)
    fit = lg.fit(formula, TABLE)
    assert fit.dropped == {"outside the breaks": (~inside).sum()}
    np.testing.assert_array_equal(np.isnan(fit.predict(TABLE)), ~inside)
    with pytest.raises(DataError, match="outside the breaks"):
        lg.fit(formula, TABLE, missing="error")


def test_the_weighted_adjustment_of_the_nsw_experiment(shared):
    table = pd.read_csv(shared / "studies" / "nsw_mixtape.csv")
    table["w"] = 1 + table.age / 10 * (1 + table.marr)
    formula = "re78 ~ treat * (center(age, weighted=True) + center(educ, weighted=True))"
    fit = lg.fit(formula, table, weights="w", cov="HC2")
    assert [fit.coef[1], fit.stderr[1]] == pytest.approx([2024.45757825, 686.875307231], rel=1e-10)


@pytest.mark.parametrize("weighted", [False, True])
def test_a_centred_category_is_its_dummies_less_their_means(weighted, tmp_path):
    dummies = pd.get_dummies(TABLE.g, drop_first=True, dtype=float)
    dummies -= np.average(dummies, axis=0, weights=TABLE.w if weighted else None)
    by_hand = lg.fit(f"y ~ h * ({' + '.join(dummies)})", TABLE.join(dummies), weights="w")
    lg.fit(f"y ~ h * center(g, weighted={weighted})", TABLE, weights="w").save(tmp_path / "m")
    fit = lg.load(tmp_path / "m")
    np.testing.assert_allclose(fit.cov, by_hand.cov, rtol=1e-9)
    np.testing.assert_allclose(fit.coef, by_hand.coef, rtol=1e-12)
    some = TABLE.g == "b"
    np.testing.assert_allclose(fit.predict(TABLE[some]), by_hand.predict(TABLE.join(dummies)[some]))
    with pytest.raises((DataError, ModelError), match="'new'"):
        fit.predict({"h": ["u"], "g": ["new"]})
