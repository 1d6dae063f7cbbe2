import json

import pyarrow as pa
import pytest
from click.testing import CliRunner

import legendre as lg
from legendre._cli import main
from legendre.errors import OptionError
from tests.samples import e, k, marathon_to_2012


def test_every_solver_has_a_row_even_from_a_one_shot_stream():
    marathon = pa.table(marathon_to_2012())
    stream = pa.RecordBatchReader.from_batches(marathon.schema, iter(marathon.to_batches()))
    table = lg.compare_solvers("pace ~ year", stream)
    assert tuple(table["solver"]) == lg.solvers.NAMES
    assert list(table["status"]) == ["solved"] * 5 + ["converged"] * 4
    assert table["objective"] == pytest.approx(1.979983769, rel=1e-3)
    assert (table["seconds"] > 0).all()
    for row in pa.table(table).to_pylist():
        fit = lg.fit("pace ~ year", marathon, solver=row["solver"])
        assert (row["digits"], row["steps"]) == (fit.digits, fit.trace and fit.trace.steps[-1])


def test_a_solver_that_does_not_get_there_says_why():
    chosen = ["normal", lg.solvers.GradientDescent(rate=9), lg.solvers.SGD(steps=2), "qr"]
    table = lg.compare_solvers("y ~ k + I(2 * k)", {"y": k + e, "k": k}, solvers=chosen)
    assert list(table["solver"]) == ["normal", "gradient(rate=9)", "sgd(steps=2)", "qr"]
    assert list(table["status"]) == ["failed", "diverged", "stopped short", "solved"]
    causes = "aliased", "singular", "stable rate", "stopped short"
    assert all(cause in note for cause, note in zip(causes, table.notes, strict=True))


@pytest.mark.parametrize("solvers", [[], ["gr"], 3])
def test_solvers_must_be_named(solvers):
    with pytest.raises(OptionError, match="solver"):
        lg.compare_solvers("pace ~ year", "example:marathon", solvers=solvers)


def test_the_command_prints_the_table_and_its_help_lists_the_solvers():
    for arguments in ["example:marathon", "pace ~ year"], ["--help"]:
        result = CliRunner().invoke(main, ["solvers", *arguments])
        assert result.exit_code == 0
        assert set(lg.solvers.NAMES) <= set(result.stdout.split())


def test_the_command_prints_json():
    model = "example:marathon", "pace ~ year + I(2 * year)"
    result = CliRunner().invoke(
        main, ["solvers", *model, "--solver=normal", "--solver=qr", "--json"]
    )
    normal, qr = json.loads(result.stdout)["solvers"]
    assert (normal["status"], normal["objective"]) == ("failed", None)
    assert qr["digits"] > 10
