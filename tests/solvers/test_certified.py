"""The default solver against NIST's certified values and published fits."""

import re
from fractions import Fraction

import numpy as np
import pytest

import legendre as lg
from tests.exact import digits
from tests.samples import marathon_to_2012, until

NIST = {
    "Norris": "y ~ x1",
    "Pontius": "y ~ x1 + I(x1^2)",
    "NoInt1": "y ~ 0 + x1",
    "NoInt2": "y ~ x1 - 1",
    "Filip": "y ~ poly(x1, 10, raw=True)",
    "Longley": "y ~ .",
    **{f"Wampler{k}": "y ~ x1 + I(x1^2) + I(x1^3) + I(x1^4) + I(x1^5)" for k in range(1, 6)},
}


def nist_digits(path):
    """The correct digits of the worst coefficient, standard error, sigma and R²."""
    header = "\n".join(path.read_text().splitlines()[:60])
    estimates = re.findall(r"^\s+B\d+\s+(\S+)\s+(\S+)\s*$", header, re.MULTILINE)
    coef, stderr = ([Fraction(row[k]) for row in estimates] for k in (0, 1))
    sigma = Fraction(re.search(r"Residual\s+Standard Deviation\s+(\S+)", header)[1])
    r2 = Fraction(re.search(r"R-Squared\s+(\S+)", header)[1])
    y, *columns = np.loadtxt(path, skiprows=60).T
    fit = lg.fit(NIST[path.stem], {"y": y} | {f"x{j + 1}": x for j, x in enumerate(columns)})
    pairs = (fit.coef, coef), (fit.stderr, stderr), (fit.sigma, sigma), (fit.r2, r2)
    return [digits(*pair) for pair in pairs]


@pytest.mark.parametrize("name", NIST)
def test_nist_sets_reach_thirteen_digits(shared, name):
    assert min(nist_digits(shared / "nist" / f"{name}.dat")) >= 13


def test_olympic_trends():
    sprint = until(lg.datasets.olympic_100m(), 2008)
    for formula, data, (intercept, slope) in [
        ("pace ~ year", "example:marathon", (26.243625014, -0.011611397165)),
        ("pace ~ year", marathon_to_2012(), (28.895245737, -0.012980647746)),
        ("seconds ~ year", sprint, (36.416455903, -0.013330885711)),
    ]:
        fit = lg.fit(formula, data)
        assert (round(fit.coef[0], 9), round(fit.coef[1], 12)) == (intercept, slope)


def test_olympic_tables_match_the_published_ones(shared):
    for table, name in [
        (lg.datasets.olympic_marathon(), "olympicMarathonTimes"),
        (until(lg.datasets.olympic_100m(), 2012), "male100"),
    ]:
        published = np.loadtxt(shared / "lecture" / f"{name}.csv", delimiter=",")
        np.testing.assert_allclose(np.column_stack(list(table.values())), published, rtol=1e-14)


def test_film_ratings(shared):
    films = shared / "lecture" / "film-death-counts-Python.csv"
    fit = lg.fit("IMDB_Rating ~ Year + Body_Count + Length_Minutes", films)
    rounded = [float(f"{value:.9g}") for value in (*fit.coef, fit.r2)]
    assert rounded == [36.5083625, -0.0162799115, -0.000995311319, 0.0253863198, 0.246585684]
