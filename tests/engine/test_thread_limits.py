"""By default a pass starts no more threads than the environment and the system allow."""

import os
import threading

import numpy as np
import pytest
from joblib import Parallel, delayed, parallel_config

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
