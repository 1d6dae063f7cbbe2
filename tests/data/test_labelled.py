"""Stata, SPSS and SAS files, and the labels of their values."""

from datetime import date
from pathlib import Path

import numpy as np
import pandas as pd
import pyreadstat
import pytest

import legendre as lg
from tests.data.reading import read
from tests.exact import assert_exact, digits, solve

FRAME = pd.DataFrame(
    {
        "y": [1.0, 3, 2, 5, 7, 6, 11, 9],
        "age": np.array([25, 30, 30, 41, 57, 63, 89, 89], np.int8),
        "voted": np.array([0, 1, 0, 0, 1, 1, 1, 0], np.int8),
        "party": np.array([1, 2, 3, 1, 2, 3, 1, 2], np.int8),
    }
)
LABELS = {
    "age": {89: "89 or older"},
    "voted": {0: "no", 1: "yes"},
    "party": {1: "left", 2: "other", 3: "other"},
}


@pytest.fixture(params=["stata", "spss"])
def write(request, tmp_path):
    def write(*labelled, **labels):
        labels |= {name: LABELS[name] for name in labelled}
        if request.param == "stata":
            FRAME.to_stata(tmp_path / "survey", write_index=False, value_labels=labels)
        else:
            pyreadstat.write_sav(FRAME, tmp_path / "survey", variable_value_labels=labels)
        return tmp_path / "survey"

    return write


@pytest.mark.parametrize("labels", [LABELS["age"], {98: "refused", 99: "not known"}])
def test_a_partly_labelled_column_is_a_number(write, caplog, labels):
    assert_exact(lg.fit("y ~ age", write(age=labels)), solve([FRAME.age], FRAME.y))
    assert ("in which 89 is '89 or older'" in caplog.text) == (89 in labels)


def test_categories_and_comparisons_still_use_its_labels(write):
    path = write("age")
    assert lg.fit("y ~ 0 + C(age)", path).params["C(age)[89 or older]"] == 10
    assert lg.fit('y ~ I(age == "89 or older")', path).coef.tolist() == [4, 6]


def test_a_fully_labelled_column_is_a_category_unless_it_must_be_a_number(write):
    path = write("voted")
    assert lg.fit("y ~ voted", path).names == ("Intercept", "voted[yes]")
    assert_exact(lg.fit("voted ~ y", path), solve([FRAME.y], FRAME.voted))
    assert_exact(lg.fit("y ~ I(voted * age)", path), solve([FRAME.voted * FRAME.age], FRAME.y))


def test_a_repeated_label_neither_fails_the_file_nor_merges_its_codes(write):
    path = write("party")
    assert_exact(lg.fit("y ~ age", path), solve([FRAME.age], FRAME.y))
    assert read(path)["party"][:3] == ["left", "other (2)", "other (3)"]


@pytest.fixture
def yearly(tmp_path):
    years = pd.to_datetime([f"{year}-01-01" for year in range(2000, 2008)])
    frame = pd.DataFrame({"y": FRAME.y, "year": years, "day": years})
    frame.to_stata(tmp_path / "a.dta", write_index=False, convert_dates={"year": "ty", "day": "td"})
    return tmp_path / "a.dta"


def test_stata_years_are_years(yearly):
    assert_exact(lg.fit("y ~ year", yearly), solve([range(2000, 2008)], FRAME.y))
    assert read(yearly)["day"][0] == "2000-01-01"


def test_spss_dates_and_declared_missing_values(tmp_path):
    frame = pd.DataFrame({"x": [1.5, 99], "day": [date(2020, 1, 2), None]})
    pyreadstat.write_sav(frame, tmp_path / "a", missing_ranges={"x": [99]}, compress=True)
    assert read(tmp_path / "a") == {"x": [1.5, None], "day": ["2020-01-02", None]}


def test_sas_files(tmp_path):
    table = {"x": [1.5, None, 3], "g": ["a", "b", None]}
    # The readstat command converted this table from SPSS, since no Python library writes SAS's.
    assert read(Path(__file__).parent / "files" / "table.sas7bdat.gz") == table
    pyreadstat.write_xport(pd.DataFrame(table), tmp_path / "transport")
    assert read(tmp_path / "transport") == table


def test_a_column_may_be_used_by_its_numbers_and_by_its_labels_at_once(write, tmp_path):
    path = write("age", "party")
    lg.fit('y ~ age + I(age == "89 or older")', path).save(tmp_path / "model.json")
    fit, exact = lg.load(tmp_path / "model.json"), solve([FRAME.age, FRAME.age == 89], FRAME.y)
    assert_exact(fit, exact)
    assert digits(fit.predict(FRAME), exact.fitted) >= 15
    names = lg.fit("y ~ C(party) + I(party * age)", path).names
    assert names[1:3] == ("C(party)[other (2)]", "C(party)[other (3)]")


@pytest.mark.parametrize(
    ("comparison", "years"),
    [('>= "2005-01-01"', [5, 6, 7]), ('> "2005-06-30"', [6, 7]), ('== "2005-01-01"', [5])],
)
def test_stata_years_still_compare_with_dates(yearly, comparison, years):
    fit = lg.fit(f"y ~ I(year {comparison})", yearly)
    assert_exact(fit, solve([FRAME.index.isin(years)], FRAME.y))
