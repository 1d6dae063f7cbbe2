"""Real files, against a reading of each that is told everything about it."""

import io

import numpy as np
import pandas as pd
import pytest

from legendre._data.file import File
from tests.data.reading import read


def told(**options):
    return lambda path: pd.read_csv(path, **options)


def numbered(columns):
    return [f"V{i + 1}" for i in range(columns)]


def beer(path):
    frame = told()(path)
    return frame.assign(Data=["-".join(day.split("-")[::-1]) for day in frame["Data"]])


def traffic(path):
    lines = [line.split(",,")[0] for line in path.read_text().splitlines()]
    return told(sep=";", decimal=",")(io.StringIO("\n".join(lines)))


FILES = {
    "wild/DadosExemploRLS.csv": ((140, 2), told(sep=";", decimal=",")),
    "wild/sao_paulo_traffic.csv": ((135, 18), traffic),
    "wild/Consumo_cerveja.csv": ((365, 7), beer),
    "wild/gdp_per_capita.csv": (
        (189, 7),
        told(sep="\t", encoding="cp1252", thousands=",", nrows=189),
    ),
    "wild/API_SP.DYN.LE00.IN_DS2_en_csv_v2_988752.csv": (
        (264, 64),
        told(skiprows=4, usecols=range(64)),
    ),
    "wild/co2_mm_mlo.txt": ((719, 7), told(sep=r"\s+", skiprows=72, names=numbered(7))),
    "wild/GLB.Ts+dSST.csv": ((143, 19), told(skiprows=1, na_values="***")),
    "wild/auto-mpg.data": ((398, 9), told(sep=r"\s+", names=numbered(9), na_values="?")),
    "wild/mesquite.dat": ((46, 8), told(sep=r"\s+")),
    "wild/large_beaker_1.txt": ((61, 3), told(sep="\t")),
    "wild/ENB2012_data.xlsx": ((768, 10), lambda path: pd.read_excel(path, engine="openpyxl")),
    "wild/pollution.dta": ((60, 16), pd.read_stata),
    "lecture/meatspec.csv": ((215, 101), told()),
    "lecture/Advertising.csv": ((200, 4), told(index_col=0)),
    "lecture/male100.csv": ((28, 2), told(names=numbered(2))),
}


@pytest.mark.parametrize("name", FILES)
def test_every_value_is_right_without_options(shared, name):
    shape, reference = FILES[name]
    frame = reference(shared / name)
    assert frame.shape == shape
    assert read(shared / name) == {
        column: [None if pd.isna(value) else value for value in frame[column].tolist()]
        for column in frame
    }


def test_the_co2_file_needs_its_mark_named(shared, caplog):
    path = shared / "wild/co2_mm_mlo.txt"
    read(path, {"V4": "any"})
    assert "pass --na -99.99" in caplog.text
    assert read(File(path, na="-99.99"))["V4"].count(None) == 7


def test_nist_files_read_with_skip(shared):
    paths = sorted(shared.glob("nist*/*.dat"))
    assert len(paths) == 22
    for path in paths:
        columns = list(read(File(path, skip=60)).values())
        assert columns == np.loadtxt(path, skiprows=60).T.tolist(), path.name
