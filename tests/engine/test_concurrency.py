"""Fits from several threads at once, after a fork, and cut short by Ctrl-C."""

import importlib
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import legendre as lg
from legendre._data import made_by


def script(text):
    return subprocess.Popen([sys.executable, "-c", text], stdout=subprocess.PIPE, text=True)


def test_threads_that_fit_at_once_get_the_bits_that_each_would_alone():
    rng = np.random.default_rng(0)
    data = {name: rng.normal(size=200_000) for name in "xyz"} | {"g": rng.integers(9, size=200_000)}
    calls = [
        lambda: lg.fit("y ~ x * C(g)", data, cov="HC3"),
        lambda: lg.fit("y ~ poly(x, 3) | g", data, cluster="g"),
        lambda: lg.fit("y ~ x + z", data, penalty=lg.Lasso()),
        lambda: lg.fit_arrays(data["x"], data["y"], solver="qr"),
    ] * 3
    with ThreadPoolExecutor(6) as pool:
        together = list(pool.map(lambda call: call().to_dict(), calls))
    assert together == [call().to_dict() for call in calls[:4]] * 3


def test_a_forked_child_fits_as_its_parent_did():
    with script("""
import multiprocessing, numpy as np, legendre as lg
x, y = np.random.default_rng(0).normal(size=(2, 1_000_000))
def fits(_=None):
    return [lg.fit_arrays(x, y, threads=2).params, lg.fit("y ~ x", {"x": x, "y": y}).params]
before = fits()
with multiprocessing.get_context("fork").Pool(2) as pool:
    print(pool.map_async(fits, range(4)).get(timeout=100) == [before] * 4)
""") as child:
        assert child.stdout.read() == "True\n"


@pytest.mark.parametrize(
    "fit",
    [
        "lg.fit_arrays(np.broadcast_to(row, (10**11, 9)), np.broadcast_to(1.0, 10**11))",
        "lg.fit_arrays(*small, solver=lg.solvers.GradientDescent(steps=10**14))",
    ],
    ids=["a pass", "a descent"],
)
def test_ctrl_c_ends_a_fit_that_would_take_hours(fit):
    with script(f"""
import os, signal, threading, numpy as np, legendre as lg
signal.signal(signal.SIGINT, signal.default_int_handler)
row, small = np.arange(9.0), ([0, 1, 2], [1, 3, 4])
lg.fit_arrays(*small, solver="gradient")
threading.Timer(0.5, os.kill, (os.getpid(), {int(signal.SIGINT)})).start()
try:
    {fit}
except KeyboardInterrupt:
    print(sum(thread.name.startswith("legendre") for thread in threading.enumerate()))
""") as child:
        assert child.communicate(timeout=100)[0] == "0\n"


def test_a_library_that_another_thread_is_importing_is_waited_for(tmp_path, monkeypatch):
    (tmp_path / "slow_frames.py").write_text("import time\ntime.sleep(0.3)\nFrame = dict\n")
    monkeypatch.syspath_prepend(tmp_path)
    with ThreadPoolExecutor(1) as pool:
        importing = pool.submit(importlib.import_module, "slow_frames")
        while "slow_frames" not in sys.modules and not importing.done():
            time.sleep(0.001)
        assert made_by({}, "slow_frames", "Frame")
    del sys.modules["slow_frames"]
