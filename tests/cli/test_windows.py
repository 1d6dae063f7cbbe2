"""Windows has no shell that expands patterns, so the command expands those of files alone."""

import json
import os
import sys
from types import SimpleNamespace

import pytest

import legendre as lg
from legendre.__main__ import run


@pytest.fixture
def on_windows(tmp_path, monkeypatch, capsys):
    """Run the command with a Click that takes itself to be on Windows, and return its JSON."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("click.core.os", SimpleNamespace(**vars(os) | {"name": "nt"}))
    monkeypatch.setattr("legendre.__main__.gc", SimpleNamespace(set_threshold=int, freeze=int))
    (tmp_path / "a.csv").write_text("y,x\n1,0\n3,1\n9,*\n")
    (tmp_path / "b.csv").write_text("y,x\n5,2\n7,3\n")

    def printed(*arguments):
        monkeypatch.setattr(sys, "argv", ["legendre", *arguments])
        with pytest.raises(SystemExit) as exited:
            run()
        output, errors = capsys.readouterr()
        assert exited.value.code == 0, errors
        return json.loads(output)

    return printed


def test_a_star_for_missing_stays_a_star_while_a_pattern_finds_its_files(on_windows):
    fit = on_windows("fit", "*.csv", "y ~ x", "--na", "*", "--json")
    assert [row["coef"] for row in fit["coefficients"]] == [1, 2]
    assert (fit["nobs"], fit["dropped"]) == (4, {"missing": 1})


def test_a_pattern_finds_saved_models(on_windows):
    for name in "first", "second":
        lg.fit("pace ~ year", "example:marathon").save(f"{name}.json")
    shown = on_windows("show", "*.json", "--format", "json")
    assert [model["model"] for model in shown] == ["first", "second"]
