"""What release 498e6dc saved goes on reading new data as it did, though a new fit would not.

The files in `files/498e6dc` are its fits of ``y ~ x`` to the data that each test describes.
"""

from datetime import timedelta
from pathlib import Path

import openpyxl
import pandas as pd
import pytest
from openpyxl.utils.datetime import CALENDAR_MAC_1904

import legendre as lg

# These fits are perfect, and an accumulator warns that it cannot confirm errors of zero.
pytestmark = pytest.mark.filterwarnings("ignore:the standard errors may have fewer")

FOLDER = Path(__file__).parent / "files" / "498e6dc"
DAYS = pd.date_range("2022-01-01", periods=3)


def test_a_suffix_that_was_dropped_is_still_dropped(saved):
    """x was 1 M, 2 M and 3, and y was 1, 2 and 3."""
    new = saved("y,x\n4,4 M\n5,5\n6,6 M\n")
    assert lg.load(FOLDER / "suffix.json").predict(new).tolist() == [4, 5, 6]
    total = lg.Accumulator.load(FOLDER / "suffix-state.json").update(new)
    assert total.update(saved("y,x\n7,7\n")).fit().coef.tolist() == [0, 1]


def test_a_category_stays_one(saved):
    """x was 5k, 10k and 1M, and y was 1, 2 and 3."""
    assert lg.load(FOLDER / "category.json").predict(saved("x\n1M\n5k\n")).tolist() == [3, 1]


def test_times_without_a_zone_are_still_utc():
    """x was DAYS in Tokyo, and y was 1, 2 and 3."""
    fit = lg.load(FOLDER / "zone.json")
    assert fit.predict({"x": DAYS}).tolist() == [1.375, 2.375, 3.375]
    assert fit.predict({"x": DAYS.tz_localize("Asia/Tokyo")}).tolist() == [1, 2, 3]


def test_times_of_day_with_a_pattern_are_still_dates(saved):
    """x was 06:00, 12:00 and 18:00, read by %H:%M, and y was 1, 2 and 3."""
    assert lg.load(FOLDER / "clock.json").predict(saved("x\n03:00\n")).tolist() == [0.5]


@pytest.mark.parametrize(
    ("name", "x", "options"),
    [
        ("labels", [20, 30, 89], {"value_labels": {"x": {89: "old"}}}),
        ("years", pd.to_datetime(["2001", "2002", "2003"]), {"convert_dates": {"x": "ty"}}),
    ],
)
def test_stata_columns_keep_their_kinds(tmp_path, name, x, options):
    """x was as here, and y was 1, 2 and 3."""
    pd.DataFrame({"x": x}).to_stata(tmp_path / "new.dta", **options)
    assert lg.load(FOLDER / f"{name}.json").predict(tmp_path / "new.dta").tolist() == [1, 2, 3]


def test_durations_in_a_workbook_that_counts_from_1904_are_still_dates(tmp_path):
    """x was 6, 12 and 18 hours in such a workbook, and y was 1, 2 and 3."""
    book = openpyxl.Workbook()
    book.epoch = CALENDAR_MAC_1904
    for cell in "x", timedelta(hours=3), timedelta(hours=24), timedelta(hours=-6):
        book.active.append([cell])
    book.save(tmp_path / "new.xlsx")
    assert lg.load(FOLDER / "durations.json").predict(tmp_path / "new.xlsx").tolist() == [
        0.5,
        4,
        -1,
    ]
