"""Files of every format version still load."""

from pathlib import Path

import numpy as np
import pytest

import legendre as lg
from tests.exact import assert_exact, digits, solve
from tests.model.saved.make import DATA, FITS, X

FOLDER = Path(__file__).parent / "saved"
every_version = pytest.mark.parametrize("version", sorted(p.name for p in FOLDER.glob("version-*")))


def stored(version, name):
    return lg.load(FOLDER / version / f"{name}.json")


@every_version
def test_a_stored_model_has_the_exact_solution(version):
    exact = solve([DATA["x"], DATA["g"] == "b", DATA["g"] == "c"], DATA["y"], DATA["k"])
    fit = stored(version, "weighted")
    assert_exact(fit, exact)
    assert digits(fit.predict(DATA), exact.fitted) >= 15


@every_version
@pytest.mark.parametrize("name", FITS)
def test_a_stored_model_agrees_with_a_new_fit(version, name):
    old, new, data = stored(version, name), FITS[name](), X if name == "arrays" else DATA
    for fact in "formula", "names", "nobs", "cov_type", "clusters", "absorbed":
        assert getattr(old, fact) == getattr(new, fact)
    assert old.penalty == new.penalty
    for number in "coef", "r2", *(() if new.penalty else ("stderr", "p", "f")):
        np.testing.assert_allclose(getattr(old, number), getattr(new, number), rtol=1e-10)
    np.testing.assert_allclose(old.predict(data), new.predict(data), rtol=1e-10)


def test_stored_slopes_give_the_intervals_of_the_model_with_columns():
    peer = lg.fit("y ~ x + C(firm) * z + g", DATA, weights="k")
    ours, theirs = (fit.predict_interval(DATA) for fit in (stored("version-2", "slopes"), peer))
    for name in "prediction", "stderr":
        assert digits(ours[name], theirs[name]) >= 13
