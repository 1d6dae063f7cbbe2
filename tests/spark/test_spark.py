"""Fits on Spark with two local cores. `make test-spark` runs these, and `make test` does not."""

import os
import sys
from contextlib import contextmanager
from datetime import date
from decimal import Decimal

import numpy as np
import pyarrow as pa
import pytest
from pyspark.ml.feature import VectorAssembler
from pyspark.sql import SparkSession, functions
from pyspark.sql.pandas.types import from_arrow_schema

import legendre as lg
from legendre.errors import DataError, SourceTypeError
from tests.scale.clusters import FORMULA, PARTS, TABLE, OnAnyCluster, assert_same

pytestmark = pytest.mark.filterwarnings("ignore:PySpark does not yet fully support pandas")


@pytest.fixture(scope="module")
def spark():
    os.environ.update(PYSPARK_PYTHON=sys.executable, SPARK_LOCAL_IP="127.0.0.1")
    settings = {
        "spark.driver.bindAddress": "127.0.0.1",
        "spark.driver.host": "127.0.0.1",
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
        "spark.sql.shuffle.partitions": "2",
        "spark.sql.execution.arrow.maxRecordsPerBatch": "50",
    }
    session = SparkSession.builder.master("local[2]").config(map=settings).getOrCreate()
    yield session
    session.stop()


@pytest.fixture(scope="module")
def scatter(spark):
    def scatter(parts):
        tables = [pa.Table.from_pandas(part, preserve_index=False) for part in parts]
        rows = [[tuple(row.values()) for row in table.to_pylist()] for table in tables]
        partitions = spark.sparkContext.parallelize(rows, len(rows)).flatMap(iter)
        schema = from_arrow_schema(tables[-1].schema, prefer_timestamp_ntz=True)
        return spark.createDataFrame(partitions, schema).cache()

    return scatter


@pytest.fixture(scope="module")
def collect():
    return lambda lazy: lazy.toArrow().to_pandas()


class TestSpark(OnAnyCluster):
    pass


def test_rows_that_differ_between_passes_are_an_error_though_their_number_stays(scatter):
    frame = scatter(PARTS).withColumn("y", functions.expr("unix_micros(now()) % 999983 * w"))
    with pytest.raises(DataError, match=r"changed between two passes.*persist"):
        lg.fit(FORMULA, frame, cov="HC1")


def test_a_prediction_is_one_more_column_which_is_null_where_there_is_none(scatter):
    frame, fit = scatter(PARTS), lg.fit(FORMULA, TABLE)
    predicted = fit.predict(frame)
    assert predicted.columns == [*frame.columns, "prediction"]
    assert predicted.where("prediction is null").count() == fit.dropped["missing"]
    with pytest.raises(DataError, match="has a column 'prediction'"):
        fit.predict(predicted)


def test_odd_names_and_sparks_own_types(spark):
    n = range(40)
    table = pa.table(
        {
            "a.b": pa.array([Decimal(k * k % 17) / 4 for k in n], pa.decimal128(9, 2)),
            "x": pa.array([k % 7 for k in n], pa.int8()),
            "X": [k % 3 == 0 for k in n],
            "day": [date(2020, 1, 1 + k % 29) for k in n],
            "unused": [[k] for k in n],
        }
    )
    frame, formula = spark.createDataFrame(table), "`a.b` ~ x + X + day"
    fit = lg.fit(formula, frame)
    assert_same(fit, lg.fit(formula, table))
    np.testing.assert_array_equal(fit.predict(frame).toArrow()["prediction"], fit.predict(table))


def test_a_vector_column_and_a_stream_are_refused_with_the_way_out(spark, scatter):
    frame = VectorAssembler(inputCols=["t", "w"], outputCol="v").transform(scatter(PARTS))
    with pytest.raises(DataError, match="column 'v' holds vector"):
        lg.fit("y ~ v", frame)
    with pytest.raises(SourceTypeError, match="Accumulator"):
        lg.fit("value ~ 1", spark.readStream.format("rate").load())


def test_timestamps_and_intervals_of_months(spark):
    frame = spark.range(12).selectExpr(
        "3 * id + 1 as y",
        "timestamp_seconds(86400 * id) as t",
        "make_ym_interval(0, cast(3 * id as int)) as m",
        "array(timestamp_seconds(id)) as stamps",
    )
    assert lg.fit("y ~ t", frame).coef.tolist() == [1, 3]
    fit = lg.fit("y ~ m", frame)
    assert fit.coef.tolist() == [1, 1]
    predicted = fit.predict(frame)
    assert predicted.schema["m"].dataType == frame.schema["m"].dataType
    kept = predicted.where("prediction = y and m = make_ym_interval(0, cast(y - 1 as int))")
    assert kept.count() == 12
    with pytest.raises(DataError, match="'stamps' holds array<timestamp>"):
        lg.fit("y ~ stamps", frame)
    with pytest.raises(DataError, match="'c' holds interval"):
        lg.fit("y ~ c", frame.selectExpr("y", "make_interval(1, 1) as c"))


@contextmanager
def setting(spark, name, value):
    spark.conf.set(f"spark.sql.{name}", value)
    try:
        yield
    finally:
        spark.conf.unset(f"spark.sql.{name}")


def test_large_types_for_text_and_bytes(spark, scatter):
    with setting(spark, "execution.arrow.useLargeVarTypes", "true"):
        assert_same(lg.fit(FORMULA, scatter(PARTS)), lg.fit(FORMULA, TABLE))


@pytest.mark.parametrize("zone", ["Asia/Tokyo", "GMT+9"])
def test_timestamps_are_in_the_zone_of_the_session(spark, zone):
    with setting(spark, "session.timeZone", zone):
        days = "make_timestamp(2022, 1, cast(id as int), 0, 0, 0) as t", "int(id >= 6) as y"
        fit = lg.fit('y ~ I(t >= "2022-01-06")', spark.range(1, 11).selectExpr(*days))
    assert fit.coef.tolist() == [0, 1]
