import io
import json

import click
import pandas as pd
import pytest

from legendre._cli.groups import fit_by
from legendre.errors import OptionError

LINES = [
    "firm,day,id,x,y",
    "=cmd,2024-01-02,9007199254740993,1,3",
    "=cmd,2024-01-02,9007199254740993,2,5",
    "=cmd,2024-01-02,9007199254740993,3,10",
    '"a,b",2024-01-01,9007199254740992,1,4',
]


@pytest.fixture
def path(tmp_path):
    (tmp_path / "firms.csv").write_text("\n".join(LINES))
    return str(tmp_path / "firms.csv")


def test_csv_in_which_text_stays_text(path, capsys):
    fit_by("y ~ x", path, by=["firm"])
    table = pd.read_csv(io.StringIO(capsys.readouterr().out))
    assert table["firm"].tolist() == ["'=cmd", "'=cmd", "a,b", "a,b"]
    assert table["coef"].dropna().tolist() == [-1, 3.5, 4]


def test_json_has_null_for_nan(path, capsys):
    fit_by("y ~ x", path, by=["day", "firm"], as_json=True)
    rows = json.loads(capsys.readouterr().out)
    known = {"day": "2024-01-01", "firm": "a,b", "term": "x", "nobs": 1, "status": "too few rows"}
    assert rows[1] == known | dict.fromkeys(["coef", "stderr", "t", "p", "r2"])
    assert rows[3]["coef"] == 3.5


def test_long_identifiers_stay_apart_in_parquet(path, tmp_path):
    fit_by("y ~ 1", path, by=["id"], output=str(tmp_path / "fits.parquet"))
    table = pd.read_parquet(tmp_path / "fits.parquet")
    assert list(map(int, table["id"])) == [2**53, 2**53 + 1]
    assert table["coef"].tolist() == [4, 6]


def test_refusals(path):
    with pytest.raises(OptionError, match="is an input"):
        fit_by("y ~ x", path, by=["firm"], output=path)
    with pytest.raises(click.UsageError, match="--json"):
        fit_by("y ~ x", path, by=["firm"], output="fits.csv", as_json=True)
