"""Bases that R has no counterpart of, against their definitions."""

import numpy as np
import pytest

import legendre as lg
from tests.samples import e, i, k, z

DATA = {"x": k + z, "y": e, "t": i}
NEW = np.array([-3.0, 5.5, 40.0])


def assert_basis(formula, basis, variable="x"):
    fit = lg.fit(formula, DATA)
    X, new = (np.column_stack([np.ones(len(x)), *basis(x)]) for x in (DATA[variable], NEW))
    coef = np.linalg.lstsq(X, e)[0]
    np.testing.assert_allclose(fit.coef, coef, rtol=1e-10)
    np.testing.assert_allclose(fit.predict({variable: NEW}), new @ coef, rtol=1e-10)


def test_bumps_are_spread_over_the_fitted_range():
    centres, gap = np.linspace(DATA["x"].min(), DATA["x"].max(), 4, retstep=True)
    assert_basis("y ~ rbf(x, 4)", lambda x: [np.exp(-((x - c) ** 2) / 2 / gap**2) for c in centres])


def test_bumps_at_given_centres():
    formula = "y ~ rbf(x, centers=[5, 15], width=3)"
    assert_basis(formula, lambda x: [np.exp(-((x - c) ** 2) / 18) for c in (5, 15)])


def test_fourier_series():
    def basis(x):
        return [f(2 * np.pi * order * x / 7.5) for order in (1, 2) for f in (np.sin, np.cos)]

    assert_basis("y ~ fourier(x, period=7.5, order=2)", basis)


def test_a_sine_sampled_only_at_its_zeros_is_aliased_rather_than_noise():
    with pytest.warns(lg.LegendreWarning, match="zero in every row"):
        fit = lg.fit("y ~ fourier(t, 12, 6)", DATA)
    assert fit.aliased == ("fourier(t, 12, 6)[11]",)


def test_a_linear_spline_with_fixed_knots():
    def basis(x):
        return [np.where(x < 10, x / 10, (30 - x) / 20), np.maximum(x - 10, 0) / 20]

    assert_basis("y ~ bs(x, knots=10, degree=1, boundary=[0, 30])", basis)
