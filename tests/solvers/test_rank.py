import numpy as np
import pytest

import legendre as lg
from tests.exact import digits, rational, solve
from tests.samples import e, g, i, k, z


def test_the_last_of_three_dummies_is_aliased_and_the_others_are_named():
    data = {level: g == level for level in "abc"} | {"y": e, "z": z}
    with pytest.warns(lg.LegendreWarning, match="c is a combination of Intercept, a and b$"):
        fit = lg.fit("y ~ a + b + c + z", data)
    exact = solve([data["a"], data["b"], z], e)
    assert (fit.aliased, fit.df_resid) == (("c",), 56)
    assert np.isnan([fit.coef[3], fit.stderr[3], fit.p[3], *fit.cov[3], *fit.conf_int()[3]]).all()
    assert digits(np.delete(fit.coef, 3), exact.coef) >= 15
    assert digits(np.delete(fit.stderr, 3), exact.stderr) >= 15
    assert digits(fit.predict(data), exact.fitted) >= 13


@pytest.mark.parametrize("units", [1, 1e-9, 1e150])
def test_a_rounded_sum_is_aliased_in_any_units(units):
    with pytest.warns(lg.LegendreWarning, match="x3 is a combination of x1 and x2$"):
        fit = lg.fit_arrays(np.column_stack([z, e, (z + e) * units]), k)
    assert fit.aliased == ("x3",)
    assert np.isfinite(fit.predict([[0, 0, 0], [100.1, 0.3, 100.4 * units]])).all()


@pytest.mark.parametrize("rows", [5, 512, 300_000])
def test_a_constant_is_aliased_however_many_rows_repeat_its_rounding(rows):
    rng = np.random.default_rng(rows)
    with pytest.warns(lg.LegendreWarning, match="x1 is a multiple of Intercept"):
        fit = lg.fit_arrays(np.ones((rows, 1)) * rng.random(30), rng.random(rows))
    assert len(fit.aliased) == 30


def test_a_covariate_that_is_constant_within_levels_is_aliased():
    rng = np.random.default_rng(0)
    codes = rng.integers(0, 3, 200_000)
    data = {
        "g": codes,
        "x": rng.random(3)[codes],
        "w": rng.random(3)[codes],
        "y": rng.random(200_000),
    }
    with pytest.warns(lg.LegendreWarning, match="aliased"):
        assert len(lg.fit("y ~ C(g) * x", data, weights="w").aliased) == 3


def test_a_column_of_zeros_is_aliased():
    with pytest.warns(lg.LegendreWarning, match="x1 is zero in every row"):
        assert lg.fit_arrays(np.column_stack([0 * z, z]), e).aliased == ("x1",)


def test_a_sixth_degree_polynomial_in_the_olympic_years_is_kept():
    data = lg.datasets.olympic_marathon()
    fit = lg.fit("pace ~ poly(year, 6, raw=True)", data)
    exact = solve([rational(data["year"]) ** power for power in range(1, 7)], data["pace"])
    assert digits(fit.coef, exact.coef) >= 14


def test_a_float32_near_dependency_is_kept_with_a_warning():
    a, b = z.astype(np.float32), e.astype(np.float32)
    with pytest.warns(lg.LegendreWarning, match="float32 rounding, earlier columns account for x3"):
        fit = lg.fit_arrays(np.column_stack([a, b, a + b]), k)
    assert digits(fit.coef, solve([a, b, a + b], k).coef) >= 15


def test_more_columns_than_rows():
    X = np.column_stack([z, k, e, i])[:3]
    with pytest.warns(lg.LegendreWarning) as caught:
        fit = lg.fit_arrays(X, [1.0, 4.0, 2.0])
    assert fit.aliased == ("x3", "x4")
    assert "no degrees of freedom" in str(caught[-1].message)
    assert digits(fit.coef[:3], solve(X.T[:2], [1, 4, 2]).coef) >= 15
