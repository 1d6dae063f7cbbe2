import math

import numpy as np
import pytest

import legendre as lg
from legendre.errors import DataError, OptionError
from tests import exact
from tests.samples import e, i, k, marathon_to_2012, z

MARATHON = marathon_to_2012()


@pytest.fixture(scope="module")
def objective():
    return lg.Objective(MARATHON["year"], MARATHON["pace"], intercept=True)


def test_the_marathon_at_its_minimum(objective):
    w = lg.fit("pace ~ year", MARATHON).coef
    assert f"{objective.value(w):.9f}" == "1.979983769"
    assert f"{objective.variance(w):.10f}" == "0.0733327322"
    assert f"{objective.loglik(w):.9f}" == "-3.039239442"
    assert objective.cost(w) == pytest.approx(1.979983769 / 54)


def test_the_marathon_far_from_its_minimum(objective):
    assert f"{objective.value([80, -0.4]):,.2f}" == "13,463,632.03"


def test_the_derivatives_match_finite_differences(objective):
    w, h = np.array([80, -0.4]), 1e-3 * np.eye(2)
    for function, derivative in [
        (objective.value, objective.gradient(w)),
        (objective.gradient, objective.hessian()),
    ]:
        assert (function(w + h) - function(w - h)) / 2e-3 == pytest.approx(derivative, rel=1e-8)


def test_nothing_cancels_near_a_close_fit():
    X, y, weights = np.column_stack([1 + 0 * i, 1e6 + i]), 3 + i / 2 + 1e-6 * e, 1 + z
    truth = exact.solve(X.T, y, weights, intercept=False)
    objective, w = lg.Objective(X, y, weights=weights), truth.coef.astype(float)
    residuals = exact.rational(y) - truth.X @ exact.rational(w)
    assert exact.digits(objective.value(w), truth.weights @ residuals**2) >= 15
    assert exact.digits(objective.gradient(w), -2 * truth.X.T @ (truth.weights * residuals)) >= 12
    assert exact.digits(objective.hessian(), 2 * (truth.X.T * truth.weights) @ truth.X) >= 15


def test_the_likelihood_is_the_product_of_the_densities():
    weights, w, variance = 1 + z, 0.9, 0.3
    densities = np.sqrt(weights / (2 * math.pi * variance)) * np.exp(
        -weights * (k + e - w * k) ** 2 / (2 * variance)
    )
    objective = lg.Objective(k, k + e, weights=weights)
    assert objective.loglik(w, variance) == pytest.approx(np.log(densities).sum(), rel=1e-13)
    around = objective.loglik(w, objective.variance(w) * np.array([0.99, 1, 1.01]))
    assert around.max() == around[1] == pytest.approx(objective.loglik(w))


def test_a_grid_of_coefficients_with_dependent_columns():
    X = np.column_stack([k, 2 * k])
    grid = np.stack(np.meshgrid([-1, 0, 1], [0.5, 2]), axis=-1)
    objective, residuals = lg.Objective(X, e), e - grid @ X.T
    assert objective.value(grid) == pytest.approx((residuals**2).sum(axis=-1), rel=1e-13)
    assert objective.gradient(grid) == pytest.approx(-2 * residuals @ X, rel=1e-12)


def test_the_extremes():
    objective = lg.Objective(k, 2 * k)
    assert (objective.value(2), objective.loglik(2)) == (0, math.inf)
    assert (objective.value(1e200), objective.loglik(1e200, 1)) == (math.inf, -math.inf)
    assert lg.Objective(k, 1e-200 * k).value(1) == (k**2).sum()
    assert math.isnan(objective.value(math.nan))


def test_bad_input_is_named(objective):
    with pytest.raises(OptionError, match="2 coefficients: Intercept and x1"):
        objective.value([1, 2, 3])
    with pytest.raises(OptionError, match="real numbers"):
        objective.gradient(["a", "b"])
    with pytest.raises(OptionError, match="variance must be positive"):
        objective.loglik([1, 2], 0)
    with pytest.raises(OptionError, match="variance has the shape"):
        objective.loglik(np.ones((3, 2)), [1, 2])
    with pytest.raises(DataError, match="missing"):
        lg.Objective([1, math.nan], [1, 2])
