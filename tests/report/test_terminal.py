"""Whatever is printed can be encoded, and holds no control character for a terminal to obey."""

import io
import os
import subprocess
import sys
import warnings
from contextlib import redirect_stdout

import numpy as np
import pytest

import legendre as lg

ESCAPE = "x\x1b]0;title\x07\x9b2J"
SPELLED = r"x\x1b]0;title\x07\x9b2J"


def table(name):
    x, z, noise = np.random.default_rng(0).normal(size=(3, 40))
    return {name: x, "z": z, "y": x + noise}


def printed(name, encoding):
    """Everything that has a report of its own, as `print` writes it in an encoding."""
    data, formula = table(name), f"y ~ `{name}` + z"
    fit, lasso = lg.fit(formula, data), lg.fit(formula, data, penalty=lg.Lasso())
    reports = [
        fit,
        lasso,
        lg.fit(formula, data, cov="NW", lags=1),
        fit.anova(),
        fit.test(f"`{name}` = 0"),
        fit.checks(data),
        lg.compare([fit, lasso]),
        lg.compare_solvers(formula, data, solvers=["qr"]),
        lg.Accumulator(formula),
    ]
    with redirect_stdout(io.TextIOWrapper(io.BytesIO(), encoding, write_through=True)) as stream:
        print(*reports, sep="\n\n")
    return stream.buffer.getvalue().decode(encoding)


@pytest.mark.parametrize(
    ("encoding", "name", "r_squared"),
    [
        ("cp1252", r"é\u4f53\u91cd", "R²"),
        ("cp932", r"\xe9体重", "R^2"),
        ("ascii", r"\xe9\u4f53\u91cd", "R^2"),
        ("utf-8", "é体重", "R²"),
    ],
)
def test_only_what_an_encoding_lacks_is_spelled_out(encoding, name, r_squared):
    text = printed("é体重", encoding)
    assert name in text
    assert f"\n{r_squared}  " in text
    assert "?" not in text


def test_columns_stay_aligned_when_names_are_spelled_out():
    header, rule, *rows = printed("体重", "ascii").split("\n\n")[1].splitlines()
    assert set(rule) == {"-"}
    assert len({row.index(".") for row in rows}) == 1
    assert len(rule) == max(map(len, [header, *rows]))


@pytest.mark.parametrize("encoding", ["cp1252", "cp932"])
def test_the_command_loses_no_sign_in_a_code_page(tmp_path, encoding):
    (tmp_path / "t.csv").write_text("y,é体重\n1,2\n2,3\n4,4\n3,7\n", "utf-8")
    command = [sys.executable, "-m", "legendre", "fit", "t.csv", "y ~ . + I(2 * é体重)"]
    environment = os.environ | {"PYTHONIOENCODING": encoding}
    result = subprocess.run(command, capture_output=True, cwd=tmp_path, env=environment)
    assert result.returncode == 0
    assert "warning: " in result.stderr.decode(encoding)
    assert "?" not in result.stdout.decode(encoding)


def assert_harmless(text):
    assert SPELLED in text
    assert text.replace("\n", "").isprintable()


def test_reports_spell_out_control_characters():
    assert_harmless(printed(ESCAPE, "utf-8"))


def test_warnings_spell_out_control_characters():
    data = table("x")
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        fit = lg.fit("y ~ .", data | {ESCAPE: 2 * data["x"]})
    assert_harmless("".join(str(warning.message) for warning in caught))
    assert ESCAPE in fit.names[-1]


def test_notes_spell_out_control_characters(caplog):
    data = table(ESCAPE) | {"g": np.arange(40) % 2}
    lg.fit_groups(f"y ~ scale(`{ESCAPE}`)", data, by="g")
    assert_harmless("".join(caplog.messages))


def test_errors_spell_out_control_characters():
    with pytest.raises(lg.LegendreError) as raised:
        lg.fit_rolling(f"y ~ scale(`{ESCAPE}`)", table(ESCAPE), window=10)
    assert_harmless(str(raised.value))
