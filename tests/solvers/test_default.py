"""The default solver against exact rational arithmetic."""

import numpy as np
import pytest

import legendre as lg
from legendre._estimators.driver import fit_states
from legendre._estimators.ols import LeastSquares
from legendre._frames.arrays import ArrayFrame
from legendre._frames.frame import MomentsFrame
from tests.exact import assert_exact, digits, rational, solve
from tests.samples import conditioned, e, g, i, k, z


def random_problem(seed, condition, noise, weighted):
    X, units, rng = conditioned(seed, condition)
    y = X @ (rng.normal(size=5) / units) + noise * rng.normal(size=len(X))
    return X, y, rng.lognormal(0, 1, len(X)) if weighted else None


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("noise", [0, 1e-8, 1])
@pytest.mark.parametrize("condition", [1, 1e4, 1e6, 1e8, 1e10, 1e12])
def test_fourteen_digits_up_to_a_condition_of_1e12(condition, noise, weighted):
    for seed in range(4):
        X, y, weights = random_problem(seed, condition, noise, weighted)
        fit = lg.fit_arrays(X, y, intercept=False, weights=weights)
        assert_exact(fit, solve(X.T, y, weights, intercept=False), least=14)
        assert fit.digits >= 14


@pytest.mark.parametrize("small", [1e-2, 1e-4, 1e-5, 1e-6])
@pytest.mark.parametrize("condition", [1e11, 1e12])
def test_a_coefficient_that_one_pass_cannot_tell_from_zero_costs_no_digits(condition, small):
    for seed in range(4):
        X, units, _ = conditioned(seed, condition)
        y = X @ ([1, small, 1, 1, 1] / units)
        fit = lg.fit_arrays(X, y, intercept=False)
        exact = solve(X.T, y, intercept=False)
        assert digits(fit.stderr, exact.stderr) >= 14
        assert digits(fit.coef, exact.coef) >= max(14, fit.digits)


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("condition", [1, 1e6, 1e8, 1e10, 1e12])
def test_a_single_pass_never_claims_more_digits_than_it_has(condition, weighted):
    for seed in range(6):
        X, y, weights = random_problem(seed, condition, 10.0**-seed, weighted)
        (problem,) = ArrayFrame.of(X, y, intercept=False, weights=weights).problems()
        fit = lg.Fit(*fit_states(MomentsFrame([problem.moments]), LeastSquares()))
        actual = digits(fit.coef, solve(X.T, y, weights, intercept=False).coef)
        assert min(actual, 16) - 7 < fit.digits <= actual
        assert condition < 1e12 or "read only once" in fit.warnings[0]


@pytest.mark.parametrize("columns", [(1e7 * k, z), (k, 1e-6 * z), (1e200 * k, 1e-200 * z)])
def test_units_do_not_decide_the_rank(columns):
    y = k + 50 * z + e
    assert_exact(lg.fit_arrays(np.column_stack(columns), y), solve(columns, y))


@pytest.mark.parametrize("scale", [1e-200, 1e200])
def test_extreme_responses_and_weights(scale):
    y, weights = (k + e) * scale, k / scale
    assert_exact(lg.fit_arrays(z, y), solve([z], y))
    assert_exact(lg.fit_arrays(z, y, weights=weights), solve([z], y, weights))


def test_a_coefficient_out_of_range_is_an_error():
    with pytest.raises(lg.LegendreError, match="x1 lies outside float64's range"):
        lg.fit_arrays(z * 1e200, e * 1e-200)


@pytest.mark.parametrize(("x", "slope"), [(1.7e9 + i, 0.500542), (1.7e12 + 8.64e7 * i, 5.7933e-9)])
def test_large_offsets(x, slope):
    y = 3 + i / 2 + e
    fit = lg.fit_arrays(x, y)
    assert_exact(fit, solve([x], y))
    assert fit.coef[1] == pytest.approx(slope, rel=1e-5)


def test_a_response_with_a_large_offset():
    y = 1e12 + e + (g == "b")
    assert_exact(lg.fit("y ~ g", {"y": y, "g": g}), solve([g == "b", g == "c"], y))


@pytest.mark.parametrize("offset", [1e9, 1e12])
@pytest.mark.parametrize("formula", ["y ~ x + g", "y ~ 0 + x + g", "y ~ x | g"])
def test_r2_when_the_response_and_a_column_both_have_large_offsets(formula, offset):
    data = {"x": offset + z, "y": offset + z + e, "g": g, "w": k}
    exact = solve([data["x"], g == "b", g == "c"], data["y"], k)
    assert digits(lg.fit(formula, data, weights="w").r2, 1 - exact.rss / exact.tss) >= 15


def test_a_raw_polynomial_in_calendar_years_and_its_fitted_values():
    data = {"x": 1970 + i, "y": e + z}
    exact = solve([rational(data["x"]) ** power for power in range(1, 6)], data["y"])
    fit = lg.fit("y ~ x + I(x^2) + I(x^3) + I(x^4) + I(x^5)", data)
    assert_exact(fit, exact)
    assert digits(fit.predict(data), exact.fitted) >= 15
    assert digits(fit.residuals(data), exact.residuals) >= 15


def test_ill_conditioning_with_categories_and_weights():
    x, y = 1.7e9 + i + z, e + k
    dummies = [g == "b", g == "c"]
    exact = solve([x, *dummies, *(x * dummy for dummy in dummies)], y, k)
    assert_exact(lg.fit("y ~ x * g", {"x": x, "y": y, "g": g, "w": k}, weights="w"), exact)


def test_float32_is_exact_for_the_widened_values():
    rng = np.random.default_rng(0)
    a = (2000 + 10 * rng.normal(size=5000)).astype(np.float32)
    b = (a + 0.01 * rng.normal(size=5000)).astype(np.float32)
    y = (a - b + rng.normal(size=5000)).astype(np.float32)
    exact = solve([a, b], y)
    assert_exact(lg.fit_arrays(np.column_stack([a, b]), y), exact)
    assert_exact(lg.fit("y ~ a + b", {"a": a, "b": b, "y": y}), exact)


def test_integers_do_not_overflow():
    x, w = (30000 + 1000 * i).astype(np.int32), (90000 + 1000 * k).astype(np.int32)
    fit = lg.fit("y ~ I(x^2) + x:w", {"x": x, "w": w, "y": e})
    assert_exact(fit, solve([rational(x) ** 2, rational(x) * rational(w)], e))


def test_an_exact_line_has_exact_zeros():
    fit = lg.fit_arrays(np.column_stack([k, z]), 2 * k)
    assert (fit.coef.tolist(), fit.rss, fit.r2, fit.digits) == ([0, 2, 0], 0, 1, 15.9)
    assert "The fit is perfect" in str(fit)


def test_a_coefficient_that_is_zero_by_symmetry_is_zero():
    x = np.arange(-5, 6) / 10
    assert lg.fit_arrays(x, np.cos(x)).coef[1] == 0


def test_a_tiny_coefficient_is_not_mistaken_for_zero():
    y = np.where(g == "a", 1e-40, 1.0) * (1 + z)
    exact = solve([g == level for level in "abc"], y, intercept=False)
    assert digits(lg.fit("y ~ 0 + g", {"y": y, "g": g}).coef, exact.coef) >= 15


def test_the_condition_number_is_that_of_unit_length_columns():
    X = np.column_stack([np.ones(60), 1e6 * k, z])
    expected = np.linalg.cond(X / np.linalg.norm(X, axis=0))
    assert lg.fit_arrays(X[:, 1:], e).condition == pytest.approx(expected, rel=1e-12)


@pytest.mark.parametrize("code", [1e30, 9.96921e36, 1e200])
@pytest.mark.parametrize("columns", [1, 3])
def test_rows_that_an_outlier_swamps_do_not_pass_for_a_perfect_fit(code, columns):
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(40, columns)), rng.normal(size=40) + 5
    X[7, 0] = y[7] = code
    with pytest.warns(lg.LegendreWarning, match="correct digits"):
        fit = lg.fit_arrays(X, y)
    assert fit.digits <= max(digits(fit.coef, solve(X.T, y).coef), 0)


def test_a_perfect_fit_whose_coefficients_float64_cannot_hold_is_still_perfect():
    y = np.arange(-9.0, 10)
    fit = lg.fit("y ~ x", {"x": 3 * y, "y": y})
    assert (fit.coef.tolist(), fit.rss, fit.digits) == ([0, 1 / 3], 0, 15.9)
