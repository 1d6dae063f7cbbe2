"""Fits on a Dask cluster of two worker processes."""

import os
import signal
from datetime import date
from decimal import Decimal

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster

import legendre as lg
from legendre.errors import DataError, SourceTypeError
from tests.scale.clusters import FORMULA, PARTS, TABLE, OnAnyCluster, assert_same


@pytest.fixture(scope="module", autouse=True)
def client():
    # Even with no dashboard, the scheduler would serve HTTP on port 8787. Port 0 is any free one.
    quiet = {"dashboard_address": "127.0.0.1:0", "silence_logs": 50}
    with (
        LocalCluster(host="127.0.0.1", n_workers=2, threads_per_worker=1, **quiet) as cluster,
        Client(cluster) as client,
    ):
        yield client


@pytest.fixture(scope="module")
def scatter():
    return lambda parts: dd.from_map(lambda part: part, parts, meta=parts[0][:0])


@pytest.fixture(scope="module")
def collect():
    return lambda lazy: pd.DataFrame(lazy.compute())


class TestDask(OnAnyCluster):
    pass


def test_a_worker_killed_in_the_midst_of_a_fit_changes_no_bit(client, scatter, tmp_path):
    fuse, driver = tmp_path / "fuse", os.getpid()

    def deadly(part):
        if len(part) == len(PARTS[-2]) and fuse.exists() and os.getpid() != driver:
            fuse.unlink()
            os.kill(os.getpid(), signal.SIGKILL)
        return part

    frame = scatter(PARTS).map_partitions(deadly, meta=TABLE[:0])
    calm = lg.fit(FORMULA, frame, cluster="firm")
    workers = set(client.run(os.getpid).values())
    fuse.touch()
    shaken = lg.fit(FORMULA, frame, cluster="firm")
    client.wait_for_workers(2)
    assert len(workers - set(client.run(os.getpid).values())) == 1
    assert shaken.coef.tobytes() + shaken.cov.tobytes() == calm.coef.tobytes() + calm.cov.tobytes()


def test_rows_that_differ_between_passes_are_an_error_though_their_number_stays(scatter):
    def noisy(part):
        return part.assign(y=np.random.default_rng().permutation(part.y.tolist()))

    frame = scatter(PARTS).map_partitions(noisy, meta=TABLE[:0])
    with pytest.raises(DataError, match=r"changed between two passes.*persist"):
        lg.fit(FORMULA, frame, cov="HC1")
    kept = frame.persist()
    assert_same(*(lg.fit(FORMULA, data, cov="HC1") for data in (kept, kept.compute())), errors=10)


def test_rows_that_only_come_in_another_order_are_the_same_rows(scatter):
    frame = scatter(PARTS).map_partitions(lambda part: part.sample(frac=1), meta=TABLE[:0])
    assert_same(*(lg.fit(FORMULA, data, cov="HC1") for data in (frame, TABLE)), errors=10)


def test_the_columns_of_each_partition_are_matched_by_name(scatter):
    def jumbled(*columns):
        return scatter([TABLE[:150][[*columns]], TABLE[150:][[*reversed(columns)]]])

    fit = lg.fit("y ~ t + w", jumbled("y", "t", "w"))
    assert_same(fit, lg.fit("y ~ t + w", TABLE))
    np.testing.assert_array_equal(fit.predict(jumbled("t", "w")).compute(), fit.predict(TABLE))
    with pytest.raises(DataError, match="no column 'w' in partition 1"):
        lg.fit("t ~ w", scatter([TABLE[["t", "w"]], TABLE[["t"]]]))


def test_a_prediction_can_be_assigned_to_its_frame():
    table = TABLE.set_axis(TABLE.t * 3)
    frame, fit = dd.from_pandas(table, npartitions=4), lg.fit(FORMULA, table)
    assert isinstance(fit.predict(frame), dd.Series)
    result = frame.assign(fitted=fit.predict(frame)).compute()
    np.testing.assert_array_equal(result.fitted, fit.predict(table))


def test_declared_levels_keep_their_order_and_unknown_ones_are_sorted():
    table = TABLE.astype({"g": pd.CategoricalDtype(list("dcbaz"))})
    assert_same(lg.fit(FORMULA, dd.from_pandas(table, npartitions=3)), lg.fit(FORMULA, table))
    unknown = dd.from_pandas(TABLE, npartitions=3).astype({"g": "category"})
    assert_same(lg.fit(FORMULA, unknown), lg.fit(FORMULA, TABLE))


def test_columns_of_python_objects_are_what_their_first_values_are():
    days = [None] * 100 + [date(2020, 1, 1 + n % 28) for n in range(200)]
    table = pd.DataFrame({"y": TABLE.y, "day": days, 7: [Decimal(n % 9) for n in range(300)]})
    with dask.config.set({"dataframe.convert-string": False}):
        fit = lg.fit("y ~ day + `7`", dd.from_pandas(table, npartitions=3))
    assert_same(fit, lg.fit("y ~ day + `7`", table))


def test_the_local_schedulers_do_as_well(tmp_path):
    TABLE.to_parquet(tmp_path / "table", partition_cols=["year"])
    with dask.config.set(scheduler="threads"):
        assert_same(lg.fit(FORMULA, dd.read_parquet(tmp_path / "table")), lg.fit(FORMULA, TABLE))


def test_distributed_columns_are_not_gathered_unasked(scatter):
    frame = scatter(PARTS)
    with pytest.raises(SourceTypeError, match="X is distributed"):
        lg.fit_arrays(frame[["t"]].values, TABLE.y)
    with pytest.raises(DataError, match="column 'y' is distributed"):
        lg.fit("y ~ t", {"y": frame.y, "t": frame.t})


def test_a_categorized_frame_gives_its_columns_in_any_order():
    frame = dd.from_pandas(TABLE, 3).categorize(["g"])
    fit = lg.fit("y ~ t + x", frame)
    assert_same(fit, lg.fit("y ~ t + x", TABLE))
    np.testing.assert_array_equal(fit.predict(frame).compute(), fit.predict(TABLE))
