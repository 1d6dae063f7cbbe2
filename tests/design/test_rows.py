"""Types, missing values and weights."""

import re

import numpy as np
import pandas as pd
import polars as pl
import pytest

import legendre as lg
from legendre.errors import DataError, ModelError, OptionError
from tests.exact import assert_exact, digits, rational, root, solve
from tests.samples import e, g, i, k, z


def with_value(values, row, value):
    return np.where(i == row, value, values)


def test_zero_weights_are_as_if_the_rows_were_absent():
    weights = np.where(i % 3 == 0, k, 0)
    used = weights > 0
    exact = solve([z[used]], e[used], k[used])
    data = {"y": e, "z": np.where(used, z, np.inf), "w": weights}
    for fit in lg.fit("y ~ z", data, weights="w"), lg.fit_arrays(z, e, weights=weights):
        assert_exact(fit, exact)
        assert (fit.nobs, fit.df_resid, fit.dropped) == (20, 18, {"zero weight": 40})


def test_frequencies_are_as_if_the_rows_were_repeated():
    fit = lg.fit_arrays(z, e, frequency=k)
    assert_exact(fit, solve([np.repeat(z, k)], np.repeat(e, k)))
    assert fit.nobs == k.sum()


def test_a_transform_learns_only_from_the_rows_used():
    fit = lg.fit("y ~ center(x)", {"x": with_value(z, 3, np.nan), "y": with_value(e, 9, np.nan)})
    x, y = rational(np.delete(z, [3, 9])), np.delete(e, [3, 9])
    assert_exact(fit, solve([x - x.sum() / 58], y))
    assert (fit.nobs, fit.dropped) == (58, {"missing": 2})


def test_scaling_keeps_its_digits_under_a_large_offset():
    x = rational(1.7e12 + k)
    centred = x - x.sum() / 60
    fit = lg.fit("y ~ scale(x)", {"x": 1.7e12 + k, "y": e})
    assert_exact(fit, solve([centred / root(centred @ centred / 59)], e))


def test_both_kinds_of_missing_are_dropped_and_counted():
    x, y, labels = k.tolist(), e.tolist(), g.tolist()
    x[0], labels[1], y[2], y[3] = None, None, np.nan, None
    frames = [
        pd.DataFrame({"x": pd.array(x, "Int64"), "g": pd.array(labels, "string"), "y": y}),
        pl.DataFrame({"x": x, "g": labels, "y": y}),
    ]
    exact = solve([k[4:], g[4:] == "b", g[4:] == "c"], e[4:])
    for frame in frames:
        fit = lg.fit("y ~ x + g", frame)
        assert_exact(fit, exact)
        assert fit.dropped == {"missing": 4}


def test_a_date_has_one_slope_per_day():
    data = {"day": np.datetime64("2020-01-01") + i, "y": e + i}
    assert_exact(lg.fit("y ~ day", data), solve([18262 + i], data["y"]))
    assert_exact(lg.fit("y ~ I(day >= '2020-02-01')", data), solve([i >= 31], data["y"]))


def test_levels_are_in_declared_else_numeric_else_code_point_order():
    frame = pd.DataFrame(
        {
            "y": e,
            "size": pd.Categorical(g, categories=["unused", "c", "a", "b"]),
            "n": np.array([10, 9, -1.5, 100])[i % 4],
            "word": np.array(["b", "B", "é", "a", "Z"])[i % 5],
        }
    )
    assert lg.fit("y ~ size", frame).names[1:] == ("size[a]", "size[b]")
    assert lg.fit("y ~ C(n)", frame).names[1:] == ("C(n)[9]", "C(n)[10]", "C(n)[100]")
    assert lg.fit("y ~ C(n, base=10)", frame).names[1] == "C(n, base=10)[-1.5]"
    assert lg.fit("y ~ word", frame).names[1:] == ("word[Z]", "word[a]", "word[b]", "word[é]")


@pytest.mark.parametrize("first", [2**60, -(2**60) - 2])
def test_a_baseline_may_be_an_integer_that_float64_cannot_hold(first):
    data = {"y": [1, 3, 10, 30, 100, 300], "id": first + np.repeat([0, 1, 2], 2)}
    assert lg.fit(f"y ~ C(id, base={first + 1})", data).coef.tolist() == [20, -18, 180]


def test_a_level_whose_rows_were_all_dropped_is_unused():
    fit = lg.fit("y ~ g", {"y": np.where(g == "a", np.nan, e), "g": g})
    assert fit.names == ("Intercept", "g[c]")


def test_a_category_with_one_level_is_pointed_out():
    with pytest.warns(lg.LegendreWarning, match="g is 'a' in every row used"):
        fit = lg.fit("y ~ z + g", {"y": e, "z": z, "g": ["a"] * 60})
    assert_exact(fit, solve([z], e))


def test_r2_is_centred_whenever_a_constant_is_spanned():
    data = {"y": e + 5, "g": g, "z": z}
    exact = solve([g == "b", g == "c"], data["y"])
    assert digits(lg.fit("y ~ 0 + g", data).r2, 1 - exact.rss / exact.tss) >= 15
    assert "uncentred" in str(lg.fit("y ~ 0 + z", data))


def test_a_constant_response_has_no_r2():
    fit = lg.fit_arrays(z, np.full(60, 0.1))
    assert fit.coef.tolist() == [0.1, 0]
    assert np.isnan([fit.r2, fit.adj_r2, fit.f]).all()


def test_a_model_of_nothing():
    fit = lg.fit("y ~ 0 + offset(z)", {"y": e, "z": z})
    assert digits(fit.rss, ((rational(e) - rational(z)) ** 2).sum()) >= 15
    assert np.array_equal(fit.predict({"z": z}), z)
    assert "60 degrees of freedom" in str(fit)


@pytest.mark.parametrize(
    ("formula", "changes", "options", "message"),
    [
        (
            "y ~ x",
            {"x": with_value(k, 4, np.inf)},
            {},
            "column 'x' is infinite or undefined in row 5",
        ),
        ("y ~ log(z)", {}, {}, "'log(z)' is infinite or undefined in row 1"),
        ("sqrt(y) ~ x", {}, {}, "'sqrt(y)' is infinite or undefined in row 1"),
        ("y ~ I(log(z) > 0)", {}, {}, "undefined in row 1"),
        ("y ~ x:z", {"x": k * 1e200, "z": k * 1e200}, {}, "'x:z' is infinite"),
        (
            "y ~ x",
            {"x": np.full(60, np.nan)},
            {},
            "no usable rows; all were left out: 60 rows (missing)",
        ),
        ("y ~ scale(x)", {"x": np.full(60, np.nan)}, {}, "no usable rows"),
        ("y ~ x", {"x": with_value(k, 6, np.nan)}, {"missing": "error"}, "'x' is missing in row 7"),
        ("y ~ x", {}, {"weights": "y"}, "must not be negative, but row 1 holds -0.5"),
        ("y ~ x", {"z": with_value(k, 1, np.inf)}, {"weights": "z"}, "must be finite"),
        ("y ~ x", {}, {"frequency": "z"}, "must be a whole number, but row 2"),
        ("y ~ x", {}, {"weights": "zz"}, "did you mean 'z'"),
        ("g ~ x", {}, {}, "'g'"),
        ("y ~ x", {"x": k[:59]}, {}, "59"),
    ],
)
def test_bad_data_is_named_and_placed(formula, changes, options, message):
    with pytest.raises(DataError, match=re.escape(message)):
        lg.fit(formula, {"y": e, "x": k, "z": z, "g": g} | changes, **options)


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("y ~ poly(I(x > 5), 2)", "a degree of at most 1"),
        ("y ~ scale(I(0 * x + 0.1))", "its variable is constant"),
        ("y ~ C(g, base='d')", "has no level 'd'"),
        ("y ~ bs(x, knots=[50])", "strictly inside the boundary"),
    ],
)
def test_terms_that_the_data_cannot_support(formula, message):
    with pytest.raises(ModelError, match=message):
        lg.fit(formula, {"y": e, "x": k, "g": g})


def test_a_huge_category_is_named():
    data = {"y": np.zeros(90_000), "id": np.arange(90_000), "g": np.resize(g, 90_000)}
    with pytest.raises(ModelError, match=r"category 'C\(id\)' has at least .* 5,000 columns"):
        lg.fit("y ~ g * C(id)", data)


@pytest.mark.parametrize(
    "options", [{"weights": k}, {"missing": "omit"}, {"threads": 0}, {"solver": "newton"}]
)
def test_bad_options(options):
    with pytest.raises(OptionError, match=next(iter(options))):
        lg.fit("y ~ x", {"y": e, "x": k}, **options)
