"""Two-stage least squares against rational arithmetic, on easy and on hard designs."""

from dataclasses import dataclass

import numpy as np
import pytest

import legendre as lg
from tests.exact import digits, inverse, rational, root

pytestmark = pytest.mark.filterwarnings("ignore:the instruments of .* weak")

ROWS = 36
FIRM, YEAR = np.arange(ROWS) % 4, np.arange(ROWS) // 12


@dataclass
class TwoStage:
    coef: np.ndarray
    stderr: list
    hc0: list
    rss: object


def two_stage(exogenous, endogenous, instruments, y, weights):
    X, Z = (rational(np.column_stack([*exogenous, *more])) for more in (endogenous, instruments))
    y, w = rational(y), rational(weights)
    projected = Z @ (inverse((Z.T * w) @ Z) @ ((Z.T * w) @ X))
    bread = inverse((projected.T * w) @ projected)
    coef = bread @ ((projected.T * w) @ y)
    residuals = y - X @ coef
    rss = w @ residuals**2
    classical = bread.diagonal() * rss / (len(y) - len(coef))
    robust = ((bread @ projected.T * (w * residuals)) ** 2).sum(axis=1)
    return TwoStage(coef, list(map(root, classical)), list(map(root, robust)), rss)


def design(seed):
    """Columns with wild units and offsets, instruments from strong to very weak, and weights."""
    rng = np.random.default_rng(seed)

    def disguised(values):
        return (values + rng.choice([0, 0, 1e3, 1e6])) * 10.0 ** rng.integers(-8, 9)

    x, z1, z2, z3, v1, v2, u = rng.normal(size=(7, ROWS))
    z2 = z1 + rng.choice([1, 1, 1e-6]) * z2
    weights = 10 ** rng.uniform(-1, 1, ROWS) if seed % 3 else 10 ** rng.uniform(-6, 6, ROWS)
    others = np.column_stack([np.eye(4)[FIRM], np.eye(3)[YEAR], x, z1, z2, z3])
    roots = np.sqrt(weights)  # With what they explain taken out of v1, only z1 predicts d1.
    v1 = v1 - others @ np.linalg.lstsq(others * roots[:, None], v1 * roots, rcond=None)[0]
    d1, d2 = rng.choice([1, 1e-2, 1e-5]) * z1 + x + v1, z3 - z2 + v2
    y = 1 + x - d1 + d2 + FIRM + rng.choice([1, 1e-9]) * (u + v1)
    table = {"x": x, "z1": z1, "z2": z2, "z3": z3, "d1": d1, "d2": d2, "y": y}
    return {name: disguised(values) for name, values in table.items()} | {"w": weights}


@pytest.mark.parametrize("absorbed", [False, True])
@pytest.mark.parametrize("seed", range(16))
def test_every_digit_is_right_and_none_is_overclaimed(seed, absorbed):
    table = design(seed) | {"firm": FIRM, "year": YEAR}
    dummies = [*np.eye(4)[FIRM].T, *np.eye(3)[YEAR].T[1:]] if absorbed else [np.ones(ROWS)]
    columns = ([table[name] for name in names] for names in (("d1", "d2"), ("z1", "z2", "z3")))
    exact = two_stage([*dummies, table["x"]], *columns, table["y"], table["w"])
    formula = f"y ~ x {'| firm + year' if absorbed else ''} | d1 + d2 ~ z1 + z2 + z3"
    fit, robust = (lg.fit(formula, table, weights="w", cov=cov) for cov in (None, "HC0"))
    own = slice(-len(fit.coef), None)
    assert digits(fit.coef, exact.coef[own]) >= max(14, fit.digits)
    assert digits(fit.stderr, exact.stderr[own]) >= 13
    assert digits(fit.rss, exact.rss) >= 13
    assert digits(robust.stderr, exact.hc0[own]) >= 9


@pytest.mark.parametrize("seed", range(8))
@pytest.mark.filterwarnings("ignore:.*correct digits")
def test_an_accumulator_overclaims_no_digit_of_its_single_pass(seed):
    table = design(seed)
    exact = two_stage(
        [np.ones(ROWS), table["x"]],
        [table["d1"]],
        [table["z1"], table["z2"]],
        table["y"],
        table["w"],
    )
    sums = lg.Accumulator("y ~ x | d1 ~ z1 + z2", weights="w")
    for rows in slice(20), slice(20, None):
        sums.update({name: values[rows] for name, values in table.items()})
    fit = sums.fit()
    assert digits(fit.coef, exact.coef) >= fit.digits


def test_a_perfect_fit_has_its_exact_coefficients_and_no_noise():
    i = np.arange(20.0)
    table = {"x": i % 3, "z": i, "d": i + i % 5, "y": 3 * (i + i % 5) - 2}
    fit = lg.fit("y ~ x | d ~ z", table)
    assert fit.coef.tolist() == [-2, 0, 3]
    assert (fit.rss, fit.r2, fit.digits) == (0, 1, 15.9)


def test_card_has_fourteen_digits(study):
    table = study("card")
    exogenous = ["exper", "expersq", "black", "smsa", "south", "smsa66"]
    exogenous += [f"reg66{k}" for k in range(2, 10)]
    W, y = table[exogenous].assign(one=1).to_numpy(), rational(table.lwage)
    X, Z = (np.column_stack([W, table[name]]) for name in ("educ", "nearc4"))
    # The columns are small whole numbers, so their products are exact.
    coef = inverse(rational(Z.T @ X)) @ (Z.T.astype(object) @ y)
    fit = lg.fit(f"lwage ~ {' + '.join(exogenous)} | educ ~ nearc4", table)
    assert digits(fit.coef, [coef[-2], *coef[:-2], coef[-1]]) >= max(14, fit.digits)
