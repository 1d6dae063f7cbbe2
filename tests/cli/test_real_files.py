"""From a file as someone saved it to a fit and its predictions, by the command line."""

import json
import re

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import legendre as lg
from legendre._data import open_source
from tests.cli.test_fit_command import run
from tests.data.test_wild import FILES
from tests.exact import digits, solve

# The file, its response and a predictor, and the rows that have both.
WILD = [
    ("DadosExemploRLS.csv", 1, 0, 140),
    ("sao_paulo_traffic.csv", 17, 0, 135),
    ("Consumo_cerveja.csv", 6, 1, 365),
    ("gdp_per_capita.csv", 5, 6, 187),
    ("API_SP.DYN.LE00.IN_DS2_en_csv_v2_988752.csv", 61, 4, 235),
    ("co2_mm_mlo.txt", 4, 2, 719),
    ("GLB.Ts+dSST.csv", 14, 0, 142),
    ("auto-mpg.data", 0, 3, 392),
    ("mesquite.dat", 7, 2, 46),
    ("large_beaker_1.txt", 1, 0, 61),
    ("ENB2012_data.xlsx", 8, 0, 768),
    ("pollution.dta", 15, 0, 60),
]


def fitted(*arguments, **options):
    result = run("fit", *arguments, "--json", **options)
    assert result.exit_code == 0, result.stderr
    printed = json.loads(result.stdout)
    return printed, [row["coef"] for row in printed["coefficients"]]


@pytest.mark.parametrize(("name", "response", "predictor", "nobs"), WILD)
def test_a_wild_file_fits_and_predicts(shared, tmp_path, name, response, predictor, nobs):
    path = shared / "wild" / name
    frame = FILES[f"wild/{name}"][1](path).iloc[:, [response, predictor]].astype(float)
    formula = "`{}` ~ `{}`".format(*frame.columns)
    y, x = frame.dropna().to_numpy().T
    exact = solve([x], y)

    printed, coef = fitted(path, formula)
    assert (printed["nobs"], sum(printed["dropped"].values())) == (nobs, len(frame) - nobs)
    assert digits(coef, exact.coef) >= 15

    lg.fit(formula, path).save(tmp_path / "model.json")
    run("predict", tmp_path / "model.json", path, "--keep", ".", "-o", tmp_path / "out.csv")
    expected = float(exact.coef[0]) + float(exact.coef[1]) * frame.iloc[:, 1]
    np.testing.assert_allclose(pd.read_csv(tmp_path / "out.csv")["prediction"], expected, 1e-10)

    described = json.loads(run("columns", path, "--json").stdout)
    assert (described["rows"], len(described["columns"])) == FILES[f"wild/{name}"][0]
    assert described["columns"][predictor]["missing"] == frame.iloc[:, 1].isna().sum()


def test_a_note_names_the_option_that_mends_the_co2_file(shared):
    arguments = shared / "wild/co2_mm_mlo.txt", "V4 ~ V3"
    option = re.search(r"pass (--na \S+)", run("fit", *arguments).stderr)[1]
    assert fitted(*arguments, *option.split())[0]["dropped"] == {"missing": 7}


@pytest.mark.parametrize(
    ("name", "formula"),
    [("Norris", "V1 ~ V2"), ("NoInt2", "V1 ~ 0 + V2"), ("Filip", "V1 ~ poly(V2, 10, raw=True)")],
)
def test_a_nist_file_gives_its_certified_values(shared, name, formula):
    path = shared / f"nist/{name}.dat"
    certified = re.findall(r"^ +B\d+ +(\S+)", path.read_text(), re.MULTILINE)
    assert digits(fitted(path, formula, "--skip", 60)[1], list(map(float, certified))) >= 13


def test_standard_input_can_serve_twice(monkeypatch, tmp_path):
    (tmp_path / "t.csv").write_text("x,y\n0,0\n0,2\n1,3\n")
    with (tmp_path / "t.csv").open() as stream:
        monkeypatch.setattr("sys.stdin", stream)
        source = open_source("-")
    assert lg.fit("y ~ x", source).residuals(source).tolist() == [-1, 1, 0]


def test_columns_shows_what_was_understood_and_what_was_not():
    text = "when;price;kind;size\n31/01/2024;1.234,5;\x1b[2Ja;1\n01/02/2024;NA;b;2\n;7;b;big\n"
    result = run("columns", "-", "--encoding", "utf-8", input=text)
    assert result.exit_code == 0
    assert result.stdout.startswith("3 rows, 4 columns\n")
    assert [line.split(maxsplit=3) for line in result.stdout.splitlines()[4:]] == [
        ["when", "date", "1", "2024-01-31, 2024-02-01"],
        ["price", "number", "1", "1234.5, 7"],
        ["kind", "text", "0", r"'\x1b[2Ja', 'b'"],
        ["size", "unreadable"],
    ]
    assert "line 4 holds 'big'; pass --na big" in result.stderr


def packed(frame, path):
    with pa.output_stream(path, "zstd") as stream:
        stream.write(frame.to_csv(index=False).encode())


WRITERS = {
    "zstd": packed,
    "gzip": lambda frame, path: frame.to_csv(path, compression="gzip"),
    "german": lambda frame, path: frame.to_csv(path, sep=";", decimal=",", encoding="utf-16"),
    "aligned": lambda frame, path: path.write_text(frame.to_string(index=False, na_rep="?")),
    "parquet": pd.DataFrame.to_parquet,
    "arrow": pd.DataFrame.to_feather,
    "json lines": lambda frame, path: frame.to_json(path, orient="records", lines=True),
    "excel": lambda frame, path: frame.to_excel(path, index=False),
    "stata": lambda frame, path: frame.to_stata(path, write_index=False),
}


@pytest.mark.parametrize("form", WRITERS)
def test_every_format_fits_and_predicts_from_standard_input(tmp_path, form):
    frame = pd.DataFrame({"x": [0.5, 1.5, None, 2.5, 4.5], "g": [*"aabbb"], "y": [2, 4, 0, 16, 20]})
    WRITERS[form](frame, path := tmp_path / "table.xlsx")
    printed, coef = fitted("-", "y ~ x + g", input=path.read_bytes())
    assert (coef, printed["dropped"]) == ([1, 2, 10], {"missing": 1})
    lg.fit("y ~ x + g", frame).save(tmp_path / "model.json")
    result = run("predict", tmp_path / "model.json", "-", "--keep", "g,y", input=path.read_bytes())
    assert result.stdout == "g,y,prediction\na,2,2\na,4,4\nb,0,\nb,16,16\nb,20,20\n"
