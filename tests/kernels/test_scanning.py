"""The one-sweep reader gives the nearest float64 and the very bytes, or declines."""

import csv
import io
import math
from decimal import Decimal, localcontext

import numpy as np
import pytest

from legendre._data.text import delimited
from legendre._kernels.csv_scanner import scan
from tests.data.reading import read


def numbers(cells):
    found = scan("".join(f"{cell}\n" for cell in cells).encode(), ",", ".", 1, [0], [])
    return found and found.numbers[0]


@pytest.mark.parametrize("style", ["{!r}", "{:.6f}", "{:.15e}", "{:.17E}", "{:.3g}"])
def test_every_number_is_the_nearest_float64(style):
    rng = np.random.default_rng(0)
    values = rng.normal(size=50_000) * 10.0 ** rng.integers(-35, 10, 50_000)
    cells = [*map(style.format, values.tolist()), "0", "-0.0", "007", "5.", "1e22", "1e+60"]
    assert numbers(cells).tobytes() == np.array(list(map(float, cells))).tobytes()


def test_a_number_near_a_tie_is_right_or_declined():
    rng = np.random.default_rng(1)
    cells = ["9007199254740993", "9007199254740995", "4503599627370497.5", "1e23"]
    for value in (rng.uniform(1, 2, 2000) * 2.0 ** rng.integers(-60, 60, 2000)).tolist():
        with localcontext(prec=200):
            cells.append(f"{(Decimal(value) + Decimal(math.nextafter(value, 0))) / 2:.17e}")
    found = {cell: numbers([cell]) for cell in cells}
    taken = {cell: values[0] for cell, values in found.items() if values is not None}
    assert len(taken) > 1500
    assert taken == {cell: float(cell) for cell in taken}


@pytest.mark.parametrize(
    "cell",
    [
        *("-", "-NA", "NAN", "N", "1e", "1e+", "1.2.3", "1 ", " 1", "1,2", '"1"', "inf", "0x10"),
        *("1e61", "1e-400", "1" * 19, "0." + "1" * 19, "1e" + "9" * 30, "1\r2"),
    ],
)
def test_any_other_number_is_declined(cell):
    assert numbers(["1", cell, "2"]) is None


def test_whatever_it_takes_of_random_text_it_reads_as_pythons_csv_does():
    rng, taken = np.random.default_rng(2), 0
    pieces = ["1", "-2.5", "NA", "", "", "a b", '"', '"x,y"', '""', ",", "\n", "\r\n", "e3", "é"]
    for _ in range(20_000):
        cells = ["".join(rng.choice(pieces, rng.integers(1, 3))) for _ in range(2)]
        text = f"1,a\n{cells[0]},{cells[1]}\n"
        if found := scan(text.encode(), ",", ".", 2, [0], [1]):
            first, second = zip(*csv.reader(io.StringIO(text, newline="")), strict=True)
            expected = [math.nan if cell in ("", "NA") else float(cell) for cell in first]
            np.testing.assert_array_equal(found.numbers[0], expected)
            offsets, content = found.texts[0]
            assert [bytes(cell).decode() for cell in np.split(content, offsets[1:-1])] == [*second]
            taken += 1
    assert taken > 1000


@pytest.mark.parametrize(
    "line", ['{x},"a, {n}",unused,{n}\n', "{x};é {n};;{n}\r\n", "  {x}  g{n}  b {n}\n"]
)
def test_a_file_reads_the_same_with_and_without_it(line, tmp_path, monkeypatch):
    xs = [f"{n / 7:.5f}".replace(".", "," if ";" in line else ".") for n in range(500)]
    rows = (line.format(x="NA" if n % 9 == 8 else x, n=n) for n, x in enumerate(xs))
    (path := tmp_path / "table.csv").write_bytes("".join(rows).encode())
    wanted, scans = {"V4": "number", "V2": "any", "V1": "any"}, []
    by_arrow, scan_chunk = read(path, wanted), delimited._Parser._scan

    def watched(*arguments):
        scans.append(scan_chunk(*arguments))
        return scans[-1]

    monkeypatch.setattr(delimited, "_SCANNED_BYTES", 0)
    monkeypatch.setattr(delimited._Parser, "_scan", watched)
    assert read(path, wanted) == by_arrow
    assert [table.num_rows for table in scans] == [500]
