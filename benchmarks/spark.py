"""The same Spark frame, fitted by legendre and by MLlib's LinearRegression."""

import os
import sys
import tempfile
from pathlib import Path

import numpy as np
from pyarrow import parquet
from pyspark.ml.feature import RFormula, VectorAssembler
from pyspark.ml.regression import LinearRegression
from pyspark.sql import DataFrame, SparkSession

import legendre as lg
from benchmarks.files import NUMBERS, ROWS, rows
from benchmarks.harness import race, ratios, table

CORES = len(os.sched_getaffinity(0))


def session() -> SparkSession:
    os.environ.update(PYSPARK_PYTHON=sys.executable, SPARK_LOCAL_IP="127.0.0.1")
    settings = {
        "spark.driver.bindAddress": "127.0.0.1",
        "spark.driver.host": "127.0.0.1",
        "spark.driver.memory": "4g",
        "spark.log.level": "ERROR",
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
    }
    return SparkSession.builder.master(f"local[{CORES}]").config(map=settings).getOrCreate()


def compare(name: str, frame: DataFrame, *, category: bool) -> list[str]:
    """Each gives coefficients and standard errors, from the frame's own columns."""
    formula = f"y ~ {' + '.join(NUMBERS + ['g'] * category)}"

    def ours() -> list[float]:
        fit = lg.fit(formula, frame)
        return [fit.coef[1], fit.stderr[1]]

    def mllib() -> list[float]:
        if category:
            features = RFormula(formula=formula).fit(frame).transform(frame)
        else:
            features = VectorAssembler(inputCols=NUMBERS, outputCol="features").transform(frame)
        model = LinearRegression(labelCol="y", solver="normal").fit(features)
        return [model.coefficients[0], model.summary.coefficientStandardErrors[0]]

    np.testing.assert_allclose(ours(), mllib(), rtol=1e-8)
    times = race({"legendre": ours, "MLlib": mllib}, rounds=3, budget=30)
    model = "9 numbers" + " and 50 levels" * category
    return [name, model, *ratios(times), f"{ROWS / times['legendre'] / CORES / 1e6:.3g}M"]


def run() -> None:
    with tempfile.TemporaryDirectory() as folder, session() as spark:
        for part in range(CORES):
            parquet.write_table(rows(ROWS // CORES, part), Path(folder, f"{part}.parquet"))
        frame = spark.read.parquet(folder)

        def results():
            yield from (compare("Parquet", frame, category=c) for c in (False, True))
            frame.cache().count()
            yield from (compare("cached", frame, category=c) for c in (False, True))

        header = [f"{ROWS:,} rows", "model", "legendre", "MLlib", "our rows a second for each core"]
        table(header, results())
