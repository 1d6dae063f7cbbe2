import json
import re

import numpy as np
import pyarrow as pa
import pytest

import legendre as lg
from legendre.errors import OptionError
from tests.cli.test_fit_command import run
from tests.exact import solve
from tests.model.saved.make import DATA
from tests.model.test_saving import quietly


@pytest.fixture(scope="module")
def fits():
    return {
        "plain": lg.fit("y ~ x", DATA),
        "panel": lg.fit("log(y) ~ z + x | firm", DATA, cluster=["firm"], weights="k"),
        "odd": quietly(lg.fit, "y ~ 0 + x + I(2 * x)", DATA, lags=1),
    }


def cells(table):
    lines = table.to_markdown().split("\n\n")[0].replace("\\", "").splitlines()
    return [[cell.strip() for cell in line.split("|")[1:-1]] for line in lines]


def test_estimates_stand_above_their_errors(fits):
    exact = solve([DATA["x"]], DATA["y"])
    header, _, response, *rows = cells(lg.compare(fits.values(), digits=3))
    assert (header, response) == (["", "(1)", "(2)", "(3)"], ["response", "y", "log(y)", "y"])
    assert [row[0] for row in rows[:7]] == ["Intercept", "", "x", "", "z", "", "I(2 * x)"]
    assert rows[0][1:] == [f"{float(exact.coef[0]):.2f}***", "", ""]
    assert rows[3][1] == f"({float(exact.stderr[1]):.5f})"
    assert rows[6][1:] == ["", "", "aliased"]
    assert "*" not in str(lg.compare([fits["plain"]], stars=False))


def test_rows_for_effects_clusters_and_fit(fits):
    rows = {title: row for title, *row in cells(lg.compare(fits))}
    assert rows["firm effects"] == ["no", "yes", "no"]
    assert rows["weights"] == ["", "k", ""]
    assert rows["standard errors"] == ["classical", "CR1", "Newey–West, 1 lag"]
    assert rows["firm clusters"] == ["", "10", ""]
    assert rows["observations"] == ["60"] * 3
    exact = solve([DATA["x"]], DATA["y"])
    assert rows["R²"][::2] == [f"{float(1 - exact.rss / exact.tss):.4f}", ""]
    assert list(map(bool, rows["within R²"] + rows["R² (uncentred)"])) == [0, 1, 0, 0, 0, 1]
    assert "odd warned: aliased" in str(lg.compare(fits))
    assert not re.search("effects|clusters|weights|within", str(lg.compare([fits["plain"]])))


def test_as_data_it_has_every_digit(fits):
    table = pa.table(lg.compare(fits))
    assert table["model"].to_pylist() == ["plain"] * 2 + ["panel"] * 2 + ["odd"] * 2
    np.testing.assert_array_equal(table["stderr"], np.hstack([f.stderr for f in fits.values()]))


@pytest.mark.parametrize("given", [[], "a.json", ["a.json"], None])
def test_what_is_not_some_fits_is_refused(given):
    with pytest.raises(OptionError, match="list of fits"):
        lg.compare(given)


def test_show_prints_one_summary_or_a_table_of_several(fits, tmp_path):
    paths = [tmp_path / f"{name}.json" for name in fits]
    for fit, path in zip(fits.values(), paths, strict=True):
        fit.save(path)
    for models, report in (paths[:1], fits["plain"].summary()), (paths, lg.compare(fits)):
        assert run("show", *models).stdout == f"{report}\n"
        assert run("show", *models, "--format", "latex").stdout == f"{report.to_latex()}\n"
        assert run("show", *models, "--format", "markdown").stdout == f"{report.to_markdown()}\n"
        assert ">R&#178;</td>" in run("show", *models, "--format", "html").stdout
    assert json.loads(run("show", paths[1], "--format", "json").stdout) == fits["panel"].to_dict()
    for unused in [paths[0], "--no-stars"], [paths[0], "--digits", 6], [*paths, "--level", 0.9]:
        result = run("show", *unused)
        assert (result.exit_code, " is for " in result.stderr) == (2, True)
    printed = json.loads(run("show", paths[0], paths[0], "--format", "json").stdout)
    assert [model["model"] for model in printed] == ["(1)", "(2)"]
