"""Many files are one table: patterns, lists, folders and hive partitions."""

import gzip
import json
import logging
import os
from dataclasses import dataclass
from datetime import date

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.dataset
import pytest
from pyarrow import parquet

import legendre as lg
from legendre.errors import DataError, MissingFileError
from tests.cli.test_fit_command import run
from tests.exact import assert_exact, digits, solve
from tests.samples import e, g, i, z

FRAME = pd.DataFrame({"y": 3 + i / 2 + e, "x": i + z, "g": g, "year": 2020 + i // 20})
EXACT = solve([FRAME.x, g == "b", g == "c"], FRAME.y)
FORMULA = "y ~ x + g"


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write(**texts):
    for name, text in texts.items():
        with open(f"{name}.csv", "w") as file:  # noqa: PTH123
            file.write(text)


def split(folder):
    """Twelve files, whose columns come in different orders."""
    folder.mkdir(exist_ok=True)
    paths = [folder / f"part-{n}.csv" for n in range(12)]
    for n, path in enumerate(paths):
        FRAME[5 * n : 5 * n + 5][np.roll(FRAME.columns, n)].to_csv(path, index=False)
    return paths


@pytest.mark.parametrize("given", ["d/*.csv", "d/part-*", "**/*.csv", "**", "d", "d/", "list"])
def test_the_files_give_the_exact_fit_and_keep_their_order(tmp_path, given):
    paths = split(tmp_path / "d")
    (tmp_path / "d" / "_SUCCESS").touch()
    (tmp_path / "d" / ".part-0.csv.crc").write_bytes(b"\0\1")
    (tmp_path / "d" / "_temporary").mkdir()
    FRAME.to_csv("d/_temporary/part-0.csv", index=False)
    data = paths if given == "list" else given
    fit = lg.fit(FORMULA, data)
    assert_exact(fit, EXACT)
    assert digits(fit.predict(data), EXACT.fitted) >= 15


def test_formats_may_be_mixed_and_each_file_may_have_its_options(tmp_path):
    FRAME[:20].to_parquet("a.parquet")
    (tmp_path / "b.gz").write_bytes(gzip.compress(FRAME[20:40].to_csv(index=False).encode()))
    FRAME[40:].to_csv("c.txt", sep=":", decimal=",", index=False)
    files = ("a.parquet", tmp_path / "b.gz", lg.File("c.txt", sep=":", decimal=","))
    assert_exact(lg.fit(FORMULA, files), EXACT)


def test_the_number_of_threads_changes_no_bit(tmp_path):
    split(tmp_path)
    one, many = (lg.fit(FORMULA, "*.csv", cluster="year", threads=n) for n in (1, 4))
    assert (one.coef.tobytes(), one.cov.tobytes()) == (many.coef.tobytes(), many.cov.tobytes())
    assert digits(one.stderr, lg.fit(FORMULA, FRAME, cluster="year").stderr) >= 13


@pytest.mark.parametrize("given", ["table", "table/*/*/*.parquet", "table/year=*"])
def test_hive_partitions_are_columns(given):
    FRAME.to_parquet("table", partition_cols=["year", "g"])
    exact = solve([FRAME.x, g == "b", g == "c", FRAME.year], FRAME.y)
    assert_exact(lg.fit("y ~ x + g + year", given), exact)
    assert lg.fit("y ~ C(year)", given).names == ("Intercept", "C(year)[2021]", "C(year)[2022]")
    assert lg.fit_groups("y ~ x", given, by="year")["year"].to_pylist()[::2] == [2020, 2021, 2022]


def test_hive_values_may_be_missing_escaped_dates_or_spelled_like_na():
    places = np.array(["NA", "a/b c", None, "zed"], dtype=object)[i % 4]
    days = [date(2020, 1, 1 + int(n)) for n in i // 12]
    table = pa.table({"y": FRAME.y, "place": pa.array(places), "day": days})
    pyarrow.dataset.write_dataset(
        table, "t", format="parquet", partitioning=["place", "day"], partitioning_flavor="hive"
    )
    fit, kept = lg.fit("y ~ place + day", "t"), i % 4 != 2
    assert fit.names == ("Intercept", "place[a/b c]", "place[zed]", "day")
    columns = [column[kept] for column in (i % 4 == 1, i % 4 == 3, 18262 + i // 12)]
    assert_exact(fit, solve(columns, FRAME.y[kept]))
    assert fit.dropped == {"missing": 15}


@pytest.mark.parametrize("lacking", [0, 7])
def test_a_file_that_lacks_a_column_is_named_if_it_is_used(tmp_path, lacking):
    FRAME[:5].drop(columns="g").to_csv(split(tmp_path)[lacking], index=False)
    with pytest.raises(DataError, match=f"no column 'g' in part-{lacking}.csv, though"):
        lg.fit(FORMULA, "*.csv")
    assert lg.fit("y ~ x", "*.csv").nobs == 60


@pytest.mark.parametrize(
    ("second", "message"),
    [
        ("y,x\n1,2\n2,oops\n3,4\n", "b.csv: column 'x' is numeric, but line 3 holds 'oops'"),
        ("y,x\n1,a\n2,b\n", "b.csv: column 'x' is numeric, but line 2 holds 'a'"),
        ("y,x\n1,2\n2,inf\n", "undefined in line 3 of b.csv"),
        ("y,x\n1,2020-01-01\n", "b.csv: column 'x' holds dates from line 2 on, but numbers"),
    ],
)
def test_a_bad_cell_is_traced_to_its_file_and_line(second, message):
    write(a="y,x\n1,1\n2,3\n4,4\n", b=second)
    with pytest.raises(DataError, match=message):
        lg.fit("y ~ x", "*.csv")


def test_a_column_is_what_the_first_file_with_values_shows():
    write(a="y,g\n", b="y,g\n9,\n9,NA\n", c="y,g\n1,a\n1,a\n3,01\n", d="y,g\n5,01\n7,1\n", e="")
    fit = lg.fit("y ~ 0 + g", "*.csv")
    assert fit.params == {"g[01]": 4, "g[1]": 7, "g[a]": 1}
    assert fit.dropped == {"missing": 2}


def test_labels_that_stop_being_numbers_are_refused_with_the_way_out():
    write(a="y,g\n1,7\n2,8\n3,8\n", b="y,g\n5,007\n")
    with pytest.raises(DataError, match=r"b\.csv: column 'g' holds text .* --text"):
        lg.fit("y ~ 0 + C(g)", "*.csv")
    assert lg.fit("y ~ 0 + C(g)", lg.File("*.csv", text="g")).coef.tolist() == [5, 1, 2.5]


def test_a_later_file_may_show_which_part_of_a_date_is_the_day():
    write(a="y,day\n1,01/02/2020\n2,02/02/2020\n")
    with pytest.raises(DataError, match=r"a\.csv: .*--date-format"):
        lg.fit("y ~ day", "*.csv")
    write(b="y,day\n20,20/02/2020\n")
    assert lg.fit("y ~ day", "*.csv").params["day"] == 1


def test_namibia_is_a_level_in_a_file_of_its_own():
    write(a="y,country\n1,DE\n2,FR\n", b="y,country\n3,NA\n5,NA\n")
    assert lg.fit("y ~ 0 + country", "*.csv").params["country[NA]"] == 4


def test_a_mark_that_is_missing_in_one_file_is_missing_in_many():
    write(a="y,g\n1,red\n2,blue\n9,NA\n9,?\n", b="y,g\n3,red\n9,NA\n")
    fit = lg.fit("y ~ 0 + g", "*.csv")
    assert (fit.params, fit.dropped) == ({"g[blue]": 2, "g[red]": 2}, {"missing": 3})


def test_a_file_that_is_empty_once_unpacked_is_left_out(tmp_path, caplog):
    FRAME.to_csv("a.csv", index=False)
    (tmp_path / "b.csv.gz").write_bytes(gzip.compress(b""))
    write(c="\n")
    assert_exact(lg.fit(FORMULA, tmp_path), EXACT)
    assert "left out 2 empty files" in caplog.text


def test_levels_that_each_file_declares_for_itself_fall_into_their_usual_order():
    for name, rows in ("first", g != "a"), ("second", g == "a"):
        FRAME[rows].astype({"g": "category"}).to_parquet(f"{name}.parquet")
    assert_exact(lg.fit(FORMULA, "*.parquet"), EXACT)


def test_a_remark_is_made_once_for_all_files(caplog):
    write(**dict.fromkeys("abc", "y;x\n1,5;1\n2,5;3\n4,25;4\n"))
    with caplog.at_level(logging.WARNING):
        assert lg.fit("y ~ x", "*.csv", cov="HC1").nobs == 9
    assert sum("separated by semicolons" in message for message in caplog.messages) == 1
    assert sum(".csv: read ',' as the decimal" in message for message in caplog.messages) == 1


def test_a_file_that_is_reached_twice_is_pointed_out(tmp_path, caplog):
    FRAME.to_csv("a.csv", index=False)
    (tmp_path / "latest.csv").symlink_to("a.csv")
    assert lg.fit(FORMULA, "*.csv").nobs == 120
    assert "a.csv and latest.csv are the same file" in caplog.text


def test_a_name_with_brackets_is_a_file_before_it_is_a_pattern():
    FRAME.to_csv("data[1].csv", index=False)
    FRAME[:9].to_csv("data1.csv", index=False)
    assert lg.fit(FORMULA, "data[1].csv").nobs == 60


def test_nothing_to_read_is_an_error(tmp_path):
    (tmp_path / "bare").mkdir()
    with pytest.raises(MissingFileError, match=r"no file matches '\*\.csv'"):
        lg.fit(FORMULA, "*.csv")
    with pytest.raises(MissingFileError, match="the folder 'bare' has no files"):
        lg.fit(FORMULA, "bare")
    with pytest.raises(DataError, match="empty list"):
        lg.fit(FORMULA, [])


@pytest.mark.parametrize(
    ("log", "kind"), [("_delta_log/0.json", "Delta"), ("metadata/v1.metadata.json", "Iceberg")]
)
@pytest.mark.parametrize("given", ["t", ".", "t/**/*.parquet", "t/day=1", ["t/day=1/0.parquet"]])
def test_a_table_with_a_log_is_refused_as_its_files_hold_deleted_rows(tmp_path, log, kind, given):
    for path in tmp_path / "t" / log, tmp_path / "t/day=1/0.parquet":
        path.parent.mkdir(parents=True)
        path.write_text("{}")
    FRAME.to_parquet("t/day=1/0.parquet")
    with pytest.raises(DataError, match=f"{kind} table"):
        lg.fit(FORMULA, given)


@dataclass(frozen=True)
class Meddler(lg.solvers.Default):
    """Acts between the first pass and the second."""

    act: object

    def solve(self, problem):
        self.act()
        return super().solve(problem)


@pytest.mark.parametrize("given", ["part-3.csv", "*.csv"])
def test_a_file_that_changes_between_passes_is_an_error_though_its_size_stays(tmp_path, given):
    path = split(tmp_path)[3]

    def change():
        before = path.stat()
        path.write_text(path.read_text().replace("1", "2"))
        os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))

    with pytest.raises(DataError, match=r"part-3\.csv changed"):
        lg.fit("y ~ x", given, cov="HC1", solver=Meddler(change))


def test_a_file_that_turns_up_between_passes_takes_no_part(tmp_path):
    split(tmp_path)
    late = Meddler(lambda: FRAME.to_csv("part-99.csv", index=False))
    assert lg.fit(FORMULA, "*.csv", cov="HC1", solver=late).nobs == 60


def test_the_commands_take_a_pattern_whether_or_not_the_shell_expanded_it(tmp_path):
    paths = split(tmp_path / "d")
    for data in paths, ["d/*.csv"], ["d"]:
        printed = json.loads(run("fit", *data, FORMULA, "--json", "--sep", ",").stdout)
        assert digits([row["coef"] for row in printed["coefficients"]], EXACT.coef) >= 15
    assert "60 rows, 4 columns" in run("columns", *paths).stdout
    run("fit", *paths, FORMULA, "--save", "model.json")
    assert run("predict", "model.json", *paths, "--keep", "g", "-o", "p.parquet").exit_code == 0
    written = parquet.read_table("p.parquet")
    assert written["g"].to_pylist() == g.tolist()
    assert digits(written["prediction"].to_pylist(), EXACT.fitted) >= 15


@pytest.mark.parametrize("data", [["d/*.csv"], ["d"], ["d/part-0.csv", "d/part-1.csv"]])
def test_an_output_cannot_be_one_of_many_inputs(tmp_path, data):
    before = split(tmp_path / "d")[1].read_bytes()
    result = run("fit", *data, FORMULA, "--save", "d/part-1.csv")
    assert (result.exit_code, (tmp_path / "d/part-1.csv").read_bytes()) == (2, before)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [(["a.csv", "y", "~", "x"], "in quotes"), (["a.csv"], "give DATA and FORMULA")],
)
def test_a_formula_that_is_absent_or_unquoted_is_not_taken_for_files(arguments, message):
    result = run("fit", *arguments)
    assert result.exit_code == 2
    assert message in result.stderr
