"""Seeded hard designs: `digits` never overclaims, and nothing is lost against `C()` terms."""

import warnings
from functools import cache

import numpy as np
import pytest

import legendre as lg
from tests import exact
from tests.absorbed import dummies

ROWS = 48
REGRESSORS = ["x", "z"]


def levels(layout, count, rng):
    """The levels of `count` factors."""
    place = np.arange(ROWS) // 3
    if layout == "chain":
        return [(place + shift) // count for shift in range(count)]
    columns = [rng.integers(0, rng.integers(2, 6), ROWS) for _ in range(count)]
    return [column + 10 * (place % 2) * (layout == "islands") for column in columns]


@cache
def design(seed):
    """A table, its factors, its weights, and the exact fit."""
    rng = np.random.default_rng(seed)
    count, layout = 1 + seed % 3, ["random", "chain", "islands"][seed // 3 % 3]
    table = dict(zip("abc", levels(layout, count, rng), strict=False))
    factors = list(table)

    def effects():
        size = 10.0 ** rng.choice([0, 0, 4, 9])
        return sum(size * rng.normal(size=20)[table[name]] for name in factors)

    def offset():
        return rng.choice([0, 0, 1.7e6, 1.7e9, 1e12])

    for name in REGRESSORS:
        table[name] = rng.normal(size=ROWS) + effects() + offset()
    noise = rng.normal(size=ROWS) * rng.choice([1, 1, 1e-6, 1e-13])
    table["y"] = 0.7 * table["x"] - 1.3 * table["z"] + effects() + offset() + noise
    exponents = rng.uniform(-1, 1, ROWS) * rng.choice([1, 5, 10])
    table["w"] = 10 ** (exponents[np.arange(ROWS) // 3] if rng.random() < 0.5 else exponents)
    weights = "w" if rng.random() < 0.7 else None
    return table, factors, weights, dummies.solve(table, REGRESSORS, factors, weights)


def correct_digits(fit, table, solved, places):
    """Those of the coefficients, of their errors, and of the fitted values."""
    computed = map(np.nan_to_num, (fit.coef[places], fit.stderr[places], fit.predict(table)))
    return np.array([*map(exact.digits, computed, (solved.coef, solved.stderr, solved.fitted))])


def fits(seed):
    table, factors, weights, solved = design(seed)
    written_out = "y ~ x + z + " + " + ".join(f"C({name})" for name in factors)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", lg.LegendreWarning)
        formula = dummies.formula(REGRESSORS, factors)
        fit = lg.fit(formula, table, weights=weights, singletons="keep")
        peer = correct_digits(lg.fit(written_out, table, weights=weights), table, solved, [1, 2])
        return fit, correct_digits(fit, table, solved, [0, 1]), peer


@pytest.mark.parametrize("route", [None, "large"])
@pytest.mark.parametrize("seed", range(54))
def test_no_digit_is_overclaimed_or_lost(seed, route, request):
    if route:
        request.getfixturevalue(route)
    fit, found, peer = fits(seed)
    assert fit.converged
    assert fit.df_resid - len(fit.aliased) == design(seed)[-1].df
    assert fit.aliased or fit.digits <= found[0]
    assert (found >= np.minimum(14, peer - 1)).all()
    assert (found >= 14)[peer >= 14].all()


@pytest.mark.parametrize("route", ["iterating", "partly_factored"])
@pytest.mark.parametrize("seed", range(54))
def test_iteration_never_overclaims(seed, route, large, request):
    request.getfixturevalue(route)
    fit, found, _ = fits(seed)
    assert fit.aliased or fit.digits <= max(found[0], 0)
    assert fit.df_resid - len(fit.aliased) <= design(seed)[-1].df
