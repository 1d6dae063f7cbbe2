"""However text is cut into files, updates or pieces, no two parts of it are read at odds."""

from functools import reduce

import pytest

import legendre as lg
from legendre.errors import DataError

WHOLE, POINT, COMMA, EITHER = ["4", "8"], ["0.5", "1.5"], ["1.000,5", "1,5"], ["1.250", "2.750"]


@pytest.fixture
def files(tmp_path):
    def files(*parts):
        paths = [tmp_path / f"{number}.csv" for number in range(len(parts))]
        for path, cells in zip(paths, parts, strict=True):
            path.write_text("x,n\n" + "".join(f'"{cell}",{n}\n' for n, cell in enumerate(cells)))
        return paths

    return files


@pytest.fixture(params=["files", "updates", "merges", "files, then the last"])
def mean(request, tmp_path):
    """The mean of x in some files, by each way of putting them together."""

    def updated(total, data):
        total.update(data).save(tmp_path / "state.json")
        return lg.Accumulator.load(tmp_path / "state.json")

    def mean(paths):
        if request.param == "files":
            return lg.fit("x ~ 1", paths).coef[0]
        if request.param == "merges":
            apart = (lg.Accumulator("x ~ 1").update(path) for path in paths)
            return reduce(lg.Accumulator.merge, apart).fit().coef[0]
        days = paths if request.param == "updates" else [paths[:-1], paths[-1]]
        return reduce(updated, days, lg.Accumulator("x ~ 1")).fit().coef[0]

    return mean


@pytest.mark.parametrize(
    ("parts", "message"),
    [
        ([COMMA, EITHER], "do not show their decimal mark.* --decimal"),
        ([WHOLE, COMMA, EITHER], "do not show their decimal mark.* --decimal"),
        ([EITHER, WHOLE, COMMA], "'.', which was assumed.* --decimal"),
        ([["5%", "6%"], WHOLE], "no unit, but the unit '%'"),
        ([WHOLE, ["$5", "$6"], ["€5", "€6"]], "the unit '€', but the unit '[$]'"),
        ([WHOLE, ["5 kg", "6 kg"]], "the unit 'kg', but no unit"),
        ([["1 M", "2 M"], ["1 M", "5"]], "no unit, but the unit 'M'"),
        ([["5 kg", "6 kg"], ["5 g", "6 g"]], "the unit 'g', but the unit 'kg'"),
    ],
)
def test_parts_that_would_be_read_at_odds_are_refused(files, mean, parts, message):
    with pytest.raises(DataError, match=f"column 'x' .*{message}"):
        mean(files(*parts))


@pytest.mark.parametrize(
    ("parts", "expected"),
    [
        ([POINT, COMMA], 251),
        ([EITHER, POINT], 1.5),
        ([["$1", "$3"], WHOLE], 4),
        ([["1 K", "2000"], ["3 K", "4"]], 1501),
        ([["25%", "75%"], ["", "NA"], ["50%", "50%"]], 0.5),
    ],
)
def test_parts_may_differ_where_nothing_is_in_doubt(files, mean, parts, expected):
    assert mean(files(*parts)) == expected


def test_the_option_settles_it_and_is_not_forgotten(files, mean):
    comma, either, again = files(COMMA, EITHER, EITHER)
    assert mean([comma, lg.File(either, decimal=",")]) == 1250.5
    assert mean([either, lg.File(comma, decimal=",")]) == 251.5
    with pytest.raises(DataError, match="--decimal"):
        mean([lg.File(either, decimal=","), again])


def test_a_model_does_not_guess_against_the_file_that_it_was_fitted_to(files, tmp_path):
    fitted, either, point = files([*COMMA, "7"], EITHER, POINT)
    lg.fit("n ~ x", fitted).save(tmp_path / "model.json")
    fit = lg.load(tmp_path / "model.json")
    with pytest.raises(DataError, match="--decimal"):
        fit.predict(either)
    given = [lg.File(either, decimal=","), point]
    assert fit.predict(given).tolist() == fit.predict({"x": [1250, 2750, 0.5, 1.5]}).tolist()


def test_after_a_merge_of_two_orders_of_dates_new_ones_must_show_theirs(files):
    *days, doubtful = files(["13/02/2020"], ["02/13/2020"], ["02/03/2020"])
    ours, theirs = (lg.Accumulator("n ~ x").update(day) for day in days)
    with pytest.raises(DataError, match="--date-format"):
        ours.merge(theirs).update(doubtful)


@pytest.mark.parametrize("gap", ["", "9,,z\n"])
@pytest.mark.parametrize(("early", "late"), [("1", "01"), ("1.1", "1.10"), ("1.10", "1.1")])
def test_a_late_label_does_not_merge_with_the_number_that_it_looks_like(tmp_path, early, late, gap):
    path, filler = tmp_path / "long.csv", "z" * 200
    rows = f"1,{early},{filler}\n2,2,{filler}\n" * 6000
    path.write_text(f"y,g,note\n{rows}5,{late},z\n7,0,z\n{gap}")
    for formula, options in ("y ~ C(g)", {}), ("y ~ 1", {"cluster": "g"}):
        with pytest.raises(DataError, match=f"line 12,002 holds '{late}'.* --text g"):
            lg.fit(formula, path, **options)
    assert lg.fit("y ~ 0 + g", lg.File(path, text="g")).params[f"g[{late}]"] == 5
    path.write_text(path.read_text().replace(f"5,{late},", "2,2.0,"))
    assert lg.fit("y ~ 0 + C(g)", path).coef.tolist() == [7, 1, 2]
