"""Seeded properties: any input gives a result or a `LegendreError`; a valid one, the truth."""

import csv
import io
import os
import random

import pytest

from legendre._data import open_source
from legendre._data.source import ColumnType
from legendre.errors import LegendreError
from tests.data.reading import collect, read

ROUNDS = int(os.environ.get("LEGENDRE_FUZZ_ROUNDS", "400"))
PIECES = [
    *',,,;;\t  ||""\n\n\n\r#.-+%$(){}[]:\0\x1f\x0c\x85\xa0\ufeffé€٣',
    *("1", "23", "4.5", "1,234", "1e999", "1990", "x", "y", "NA", "true", "Total", "sep=;", "\r\n"),
    *("2020-01-31", "03/04/2020", "0000-13-45", "5 Jan 2020", " 25:61", '{"x":', "null", "\\ud800"),
]
MAGIC = [b"", b"PAR1\x15", b"ARROW1\0", b"PK\x03\x04", b"\x1f\x8b", b"<stata_dta>", b"\xff\xfe"]
OPTIONS = {
    "sep": [",", ";", "space", "tab", "."],
    "decimal": [","],
    "thousands": [".", " ", ""],
    "encoding": ["utf-8", "utf-8", "cp1252", "utf-16"],
    "skip": [0, 1, 50],
    "na": ["x", "1"],
    "header": [True, False],
    "date_format": ["%d/%m/%Y", "%Y"],
}
WANTS = ["any", "number", "category", "verbatim", *map(ColumnType, ["date", "text", "boolean"])]


def noise(rng):
    return rng.choice(MAGIC) + rng.randbytes(rng.randrange(200))


def soup(rng):
    return "".join(rng.choices(PIECES, k=rng.randrange(40)))


def damaged_table(rng):
    sep, kinds = rng.choice(",;\t "), rng.choices(PIECES[-21:], k=rng.randint(1, 4))
    rows = [list("abcd"[: len(kinds)])] + [kinds.copy() for _ in range(rng.randrange(6))]
    for row in rng.choices(rows, k=rng.randrange(4)):
        row[rng.randrange(len(row))] = "".join(rng.choices(PIECES, k=rng.randrange(3)))
    return "\n".join(map(sep.join, rows))


@pytest.mark.parametrize("make", [noise, soup, damaged_table])
def test_any_input_gives_a_result_or_our_error(saved, make):
    outcomes = set()
    for seed in range(ROUNDS):
        rng = random.Random(seed)
        options = {
            key: rng.choice(values) for key, values in OPTIONS.items() if rng.random() < 0.15
        }
        content = make(rng)
        try:
            source = open_source(saved(content, **options))
            collect(source.select({name: rng.choice(WANTS) for name in source.names}))
            outcomes.add("result")
        except LegendreError:
            outcomes.add("error")
        except Exception as error:
            error.add_note(f"seed {seed}: {content!r} with {options}")
            raise
    assert outcomes == {"result", "error"}


def test_what_the_csv_module_writes_comes_back(saved):
    for seed in range(ROUNDS // 4):
        rng = random.Random(seed)
        rows = range(rng.randint(3, 20))
        table = {
            "x": [rng.gauss(0, 1) for _ in rows],
            "g": [
                "a" + "".join(rng.choices(',;"\n\t #1b', k=rng.randrange(5))) + "z" for _ in rows
            ],
            "n": [rng.randrange(-50, 3000) for _ in rows],
        }
        names = rng.sample(list(table), 3)
        text = io.StringIO()
        quoting = rng.choice([csv.QUOTE_MINIMAL, csv.QUOTE_ALL, csv.QUOTE_NONNUMERIC])
        writer = csv.writer(text, delimiter=rng.choice(",;\t|"), quoting=quoting)
        writer.writerows([names, *zip(*(table[name] for name in names), strict=True)])
        assert read(saved(text.getvalue())) == table, text.getvalue()
