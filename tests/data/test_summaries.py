"""Totals and means below a table are not observations, and observations are not taken for them."""

import numpy as np
import pytest

from tests.data.reading import read

TABLE = "shop,x,y\na,1,2.5\nb,2,4.1\nc,3,6.2\nd,4,7.9\ne,6,10.4\n"
X = [1, 2, 3, 4, 6]


@pytest.mark.parametrize(
    "below",
    [
        "Mean,3.2,6.22",
        "AVERAGE:,3,6.2",
        "Mean,,6.22",
        "\nMean,9,9",
        "Mean,3.2,6.22\nStd. dev.,1.9,3.1\nMin,1,2.5\nMax,6,10.4",
        "Total,16,31.1\nAverage,3.2,6.22",
        "Average,3.2,6.22\nTotal,16,31.1\n\nSource: us",
        "Total (5 shops),16,31.1",
        "All shops,16,6.22",
        ",16,31.1",
        "\nEurope,16,31.1",
    ],
)
@pytest.mark.parametrize("marks", [",.", ";,"])
def test_summaries_are_left_out_and_counted(saved, caplog, below, marks):
    content = (TABLE + below).translate(str.maketrans(",.", marks)).replace("Std, dev,", "SD")
    assert read(saved(content))["x"] == X
    assert f"left out {len([line for line in below.splitlines() if line])} line" in caplog.text
    assert "kept" not in caplog.text


def test_sums_are_recognised_through_currencies_and_thousands(saved):
    rows = 'shop,x,y\na,"$1,000.50",1\nb,($200.00),2\nc,"$3,000.00",4\n,"$3,800.50",7\n'
    assert read(saved(rows))["x"] == [1000.5, -200, 3000]


@pytest.mark.parametrize("last", ["Total Recall,7,9.5", ",7,9.5", ",3,6", "\nf,7,9.5", "f,16,1"])
def test_an_observation_stays_in_silence(saved, caplog, last):
    assert len(read(saved(f"{TABLE}{last}\n"))["x"]) == 6
    assert not caplog.messages


@pytest.mark.parametrize(
    ("below", "rows"),
    [
        ("Average,7,9.5", 6),
        ("Average,7,9.5\nTotal,23,40.6", 6),
        ("Max,7,9.5\nTotal,23,40.6", 6),
        ("Europe,16,31.1", 6),
        ("Subtotal,16,31.1\nf,1,1", 7),
        ("Total,16,31.1\nf,1,1\nTotal,16,31.1", 8),
    ],
)
def test_a_doubtful_row_stays_with_a_note(saved, caplog, below, rows):
    assert len(read(saved(TABLE + below))["x"]) == rows
    assert caplog.text.count(f"kept the row '{below.split(',')[0]} ") == 1


@pytest.mark.parametrize(
    ("top", "below", "rows", "said"),
    [
        ("", "Mean,5,5", 20_000, "left out 1 line below the table, from line 20,002"),
        ("", ",100000,100000", 20_001, "kept the row '100000 100000'"),
        ("Total,100000,100000\n", "", 20_001, "kept the row 'Total 100000 100000'"),
    ],
)
def test_long_tables(saved, caplog, small_blocks, top, below, rows, said):
    values = np.random.default_rng(0).integers(1, 10, (20_000, 2))
    lines = "".join(f"s{i},{x},{y}\n" for i, (x, y) in enumerate(values))
    assert len(read(saved(f"shop,x,y\n{top}{lines}{below}"))["x"]) == rows
    assert [message[: len(said)] for message in caplog.messages] == [said]


def test_an_ordinary_value_that_happens_to_be_the_sum_stays(saved):
    assert read(saved("g,x\na,5\nb,-2\nc,1\n,4\n"))["x"] == [5, -2, 1, 4]
