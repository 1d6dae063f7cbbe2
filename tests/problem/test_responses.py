"""Several responses are each fitted as if alone, from one pass and one factorisation."""

import json

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from click.testing import CliRunner

import legendre as lg
from legendre._cli import main
from legendre._problem import factorization
from legendre.errors import DataError, FormulaError
from tests.exact import assert_exact, digits, solve
from tests.samples import e, g, h, i, k, z

DATA = {"a": k + e, "b c": 1e100 * (z + e), "d": 1.0 + k * z, "z": z, "g": g, "h": h, "w": k}
X = np.column_stack([z, 1e7 * k])


def test_each_response_is_exact_from_one_pass_and_one_factorisation(monkeypatch):
    calls, inverse_ldl = [], factorization.inverse_ldl

    def counting(*arguments, **options):
        calls.append(arguments)
        return inverse_ldl(*arguments, **options)

    monkeypatch.setattr(factorization, "inverse_ldl", counting)
    once = pa.table(DATA).to_reader(max_chunksize=7)
    fits = lg.fit("cbind(a, `b c`, log(d)) ~ z * g", once, weights="w")
    assert (list(fits), len(calls)) == (["a", "b c", "log(d)"], 1)
    columns = [z, g == "b", g == "c", z * (g == "b"), z * (g == "c")]
    for fit, y in zip(fits.values(), (DATA["a"], DATA["b c"], np.log(DATA["d"])), strict=True):
        assert_exact(fit, solve(columns, y, k))


@pytest.mark.parametrize(
    ("right", "options"),
    [
        ("z + g + h + z:h", {"cov": "HC3"}),
        ("poly(z, 2) + offset(w) | g + h", {"cluster": "w"}),
        ("z + g", {"solver": "qr"}),
        ("z + g", {"penalty": lg.Lasso(), "folds": "h"}),
        ("z + g", {"penalty": lg.Ridge(), "cv": "loo"}),
    ],
)
def test_every_kind_of_fit_is_as_if_alone_and_can_be_saved(right, options, tmp_path):
    for name, fit in lg.fit(f"cbind(a, scale(d)) ~ {right}", DATA, **options).items():
        alone = lg.fit(f"{name} ~ {right}", DATA, **options)
        assert str(fit) == str(alone)
        fit.save(tmp_path / "fit.json")
        residuals = lg.load(tmp_path / "fit.json").residuals(DATA)
        np.testing.assert_allclose(residuals, alone.residuals(DATA), rtol=1e-9)


def test_a_dot_leaves_out_every_response_and_a_gap_in_one_drops_the_row_from_all():
    data = {"a": np.where(i == 3, np.nan, k + e), "b": e, "z": z}
    fits = lg.fit("cbind(a, b) ~ .", data)
    assert (fits["b"].names, fits["b"].dropped) == (("Intercept", "z"), {"missing": 1})
    assert_exact(fits["b"], solve([z[i != 3]], e[i != 3]))


def test_a_matrix_of_responses():
    Y = np.random.default_rng(0).normal(size=(60, 520))
    fits = lg.fit_arrays(X, Y)
    for column in 0, 511, 512, 519:
        assert_exact(fits[f"y{column + 1}"], solve(X.T, Y[:, column]))
    assert list(lg.fit_arrays(X, Y[:, :1])) == ["y1"]
    assert list(lg.fit_arrays(X, pd.DataFrame({"u": e, "v": z + e}))) == ["u", "v"]
    Y[7, 2] = np.nan
    with pytest.raises(DataError, match=r"y3 of y .* index 7"):
        lg.fit_arrays(X, Y)


def test_a_shared_warning_comes_once():
    with pytest.warns(lg.LegendreWarning, match="^aliased") as caught:
        lg.fit("cbind(a, d) ~ z + I(2 * z)", DATA)
    assert len(caught) == 1


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("cbind(a, a) ~ z", "twice"),
        ("cbind(a, z) ~ z", "cannot be a predictor"),
        ("a ~ cbind(z, d)", "before the '~'"),
        ("log(cbind(a, d)) ~ z", "before the '~'"),
    ],
)
def test_misplaced_responses_are_refused(formula, message):
    with pytest.raises(FormulaError, match=message):
        lg.fit(formula, DATA)


def test_what_takes_one_response_says_so():
    for call in (
        lambda formula: lg.fit_groups(formula, DATA, by="g"),
        lambda formula: lg.compare_solvers(formula, DATA),
        lg.Accumulator,
    ):
        with pytest.raises(FormulaError, match="one response at a time"):
            call("cbind(a, d) ~ z")


def test_the_command_reports_each_response():
    arguments = ["fit", "example:marathon", "cbind(pace, log(pace)) ~ year"]
    values = json.loads(CliRunner().invoke(main, [*arguments, "--json"]).stdout)
    marathon = lg.datasets.olympic_marathon()
    coef = [row["coef"] for row in values["log(pace)"]["coefficients"]]
    assert digits(coef, solve([marathon["year"]], np.log(marathon["pace"])).coef) >= 15
    assert CliRunner().invoke(main, arguments).stdout.count(" ~ year") == 2
    assert CliRunner().invoke(main, [*arguments, "--save", "m.json"]).exit_code == 2
