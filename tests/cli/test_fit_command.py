import json
import os
import subprocess
import sys

import pytest
from click.testing import CliRunner

from legendre._cli import main


def run(*arguments, **options):
    return CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False, **options)


def test_the_summary_of_the_marathon():
    result = run("fit", "example:marathon", "pace ~ year")
    assert (result.exit_code, result.stderr) == (0, "")
    rows = {line.split()[0]: line.split()[1:] for line in result.stdout.splitlines() if line}
    assert (rows["Intercept"][0], rows["year"][0]) == ("26.2436", "-0.0116114")


def test_json_has_every_digit_and_null_for_nan():
    result = run("fit", "example:marathon", "pace ~ year + I(2 * year)", "--json")
    printed = json.loads(result.stdout)
    intercept, year, aliased = printed["coefficients"]
    assert (round(intercept["coef"], 9), round(year["coef"], 12)) == (26.243625014, -0.011611397165)
    assert aliased == {"term": "I(2 * year)"} | dict.fromkeys(
        ["coef", "stderr", "t", "p", "lower", "upper"]
    )
    assert (printed["nobs"], printed["df_resid"], printed["aliased"]) == (30, 28, ["I(2 * year)"])
    assert result.stderr.startswith("warning: aliased")


@pytest.mark.parametrize(
    ("text", "formula", "message"),
    [
        ("x,y\n1,2\n2,3\n", "y ~ xx", "did you mean 'x'?"),
        ("x,y\n1,2\n2,3\n", "y ~ x +* 2", "\n  y ~ x +* 2\n         ^"),
        ("x,y\n1,2\n2,3\n3,5\noops,4\n5,1\n", "y ~ x", "line 5 holds 'oops'"),
        ("x,y\n1,2\n2,3\ninf,5\n", "y ~ x", "infinite or undefined in line 4"),
        ("x,y\n1,\n,3\n", "y ~ x", "no usable rows"),
    ],
)
def test_bad_input_gets_a_sentence_and_status_1(tmp_path, text, formula, message):
    (tmp_path / "t.csv").write_text(text)
    result = run("fit", tmp_path / "t.csv", formula)
    assert (result.exit_code, result.stdout) == (1, "")
    assert message in result.stderr


def test_a_missing_file_is_status_1_and_a_bad_command_line_2(tmp_path):
    assert run("fit", tmp_path / "absent.csv", "y ~ x").exit_code == 1
    assert run("fit", "example:marathon").exit_code == 2
    assert run("fit", "example:marathon", "pace ~ year", "--solver", "newton").exit_code == 2


def test_options_reach_the_reader_and_the_model():
    text = "junk\nx|y|n\n0|1|1\n1|-9|1\n1|2|3\n1|6|1\n"
    options = "--skip", 1, "--sep", "|", "--na", "-9", "--frequency", "n", "--json"
    printed = json.loads(run("fit", "-", "y ~ x", *options, input=text).stdout)
    assert [row["coef"] for row in printed["coefficients"]] == [1, 2]
    assert (printed["nobs"], printed["dropped"]) == (5, {"missing": 1})


@pytest.mark.parametrize("arguments", ["--help", "--version", "fit --help"])
def test_help_does_not_wait_for_numba(arguments):
    command = [sys.executable, "-X", "importtime", "-m", "legendre", *arguments.split()]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "legendre" in result.stdout
    assert "numba" not in result.stderr


def test_only_the_first_run_says_that_it_compiles(tmp_path):
    command = [sys.executable, "-m", "legendre", "fit", "example:sprint", "seconds ~ year"]
    environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}
    first, second = (
        subprocess.run(command, capture_output=True, text=True, check=True, env=environment)
        for _ in range(2)
    )
    assert (first.stderr.count("compiling"), second.stderr) == (1, "")
    assert first.stdout == second.stdout
