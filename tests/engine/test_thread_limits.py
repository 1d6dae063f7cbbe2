"""By default a pass starts no more threads than the environment and the system allow."""

import os
import subprocess
import sys
import threading
from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest
from joblib import Parallel, delayed, parallel_config
from pyarrow import feather, parquet

import legendre as lg

VARIABLES = [
    "OMP_NUM_THREADS",
    "OMP_THREAD_LIMIT",
    "OPENBLAS_NUM_THREADS",
    "MKL_NUM_THREADS",
    "VECLIB_MAXIMUM_THREADS",
    "NUMBA_NUM_THREADS",
]


def threads_started(**options):
    """The names of the threads that a fit of several partitions starts."""
    x, y = np.random.default_rng(0).normal(size=(2, 2_000_000))
    names = set()
    threading.setprofile(lambda *_: names.add(threading.current_thread().name))
    try:
        lg.fit_arrays(x, y, **options)
    finally:
        threading.setprofile(None)
    return names


@pytest.fixture(autouse=True)
def _large_machine(monkeypatch):
    lg.fit_arrays([0, 1, 2], [1, 3, 4])  # Numba reads its own variable as it starts.
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(64), raising=False)
    for name in VARIABLES:
        monkeypatch.delenv(name, raising=False)


@pytest.mark.parametrize("name", VARIABLES)
def test_a_limit_of_one_starts_no_thread_unless_threads_are_asked_for(monkeypatch, name):
    monkeypatch.setenv(name, "1")
    assert not threads_started()
    assert threads_started(threads=2)


def test_the_workers_of_joblib_keep_to_their_share():
    with parallel_config("loky", inner_max_num_threads=1):
        assert Parallel(2)(delayed(threads_started)() for _ in range(2)) == [set(), set()]


@pytest.fixture
def processors(tmp_path, monkeypatch):
    """Count the processors in a made-up tree of control groups."""
    from legendre import _threads

    def count(memberships=None, files=None):
        for name, text in (files or {}).items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(f"{text}\n")
        if memberships:
            (tmp_path / "memberships").write_text(memberships)
        return _threads.processors()

    monkeypatch.setattr(_threads, "_MEMBERSHIPS", tmp_path / "memberships")
    monkeypatch.setattr(_threads, "_CGROUPS", tmp_path)
    _threads._cpu_quotas.cache_clear()
    yield count
    _threads._cpu_quotas.cache_clear()


@pytest.mark.parametrize(
    ("value", "expected"),
    [("3", 3), (" 3 ", 3), ("4,2", 4), ("500", 64), ("0", 64), ("-1", 64), ("", 64), ("all", 64)],
)
def test_how_a_variable_is_read(processors, monkeypatch, value, expected):
    monkeypatch.setenv("OMP_NUM_THREADS", value)
    assert processors() == expected


VERSION_1 = "5:cpuset:/\n4:cpu,cpuacct:/docker/abc\n0::/\n"
PERIOD = {"cpu/cpu.cfs_period_us": 100_000}


@pytest.mark.parametrize(
    ("memberships", "files", "expected"),
    [
        ("0::/\n", {"cpu.max": "200000 100000"}, 2),
        ("0::/\n", {"cpu.max": "250000 100000"}, 3),
        ("0::/\n", {"cpu.max": "10000 100000"}, 1),
        ("0::/\n", {"cpu.max": "max 100000"}, 64),
        ("0::/a/b\n", {"a/cpu.max": "400000 100000", "a/b/cpu.max": "max 100000"}, 4),
        ("0::/a/b\n", {"a/cpu.max": "400000 100000", "a/b/cpu.max": "100000 50000"}, 2),
        ("0::/a\n", {"b/cpu.max": "100000 100000"}, 64),
        (VERSION_1, PERIOD | {"cpu/cpu.cfs_quota_us": 300_000}, 3),
        (VERSION_1, PERIOD | {"cpu/cpu.cfs_quota_us": -1}, 64),
    ],
)
def test_the_least_quota_of_the_control_groups_counts(processors, memberships, files, expected):
    assert processors(memberships, files) == expected


def test_arrows_pool_is_cut_to_a_quota_but_not_to_a_variable(processors, monkeypatch, tmp_path):
    parquet.write_table(pa.table({"x": [0, 1, 2], "y": [1, 3, 4]}), tmp_path / "t.parquet")
    processors("0::/\n", {"cpu.max": "300000 100000"})
    monkeypatch.setenv("MKL_NUM_THREADS", "1")
    before = pa.cpu_count()
    pa.set_cpu_count(64)
    try:
        lg.fit("y ~ x", tmp_path / "t.parquet")
        assert pa.cpu_count() == 3
    finally:
        pa.set_cpu_count(before)


@pytest.mark.skipif(not Path("/proc/self/task").is_dir(), reason="threads are counted in /proc")
@pytest.mark.parametrize("write", [parquet.write_table, feather.write_feather])
def test_arrow_starts_no_thread_under_a_limit_that_it_does_not_know(tmp_path, write):
    x, y = np.random.default_rng(0).normal(size=(2, 10_000))
    write(pa.table({"x": x, "y": y}), tmp_path / "table", compression="zstd")
    feather.write_feather(pa.table({"x": [0]}), tmp_path / "other")
    script = """
import os, legendre as lg, pyarrow as pa
pa.set_io_thread_count(1)
pa.ipc.open_file(pa.OSFile("other"))  # It starts the thread that only waits for the disk.
lg.fit("y ~ x", pa.table({"x": [0, 1, 2], "y": [1, 3, 4]}))
before = set(os.listdir("/proc/self/task"))
lg.fit("y ~ x", "table")
print(len(set(os.listdir("/proc/self/task")) - before))
"""
    environment = os.environ | {"MKL_NUM_THREADS": "1"}
    command = [sys.executable, "-c", script]
    assert subprocess.check_output(command, cwd=tmp_path, env=environment) == b"0\n"
