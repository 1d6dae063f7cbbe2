from concurrent.futures import CancelledError
from threading import Event

import numpy as np
import pytest

import legendre as lg
from legendre._engine.stream import Stream
from legendre._kernels.bursts import abandoned
from legendre._kernels.double_double import DoubleDouble
from legendre._kernels.gram import gram


@pytest.mark.parametrize("cov", ["classical", "HC3"])
def test_the_length_of_a_burst_changes_no_bit(monkeypatch, cov):
    monkeypatch.setattr("legendre._api.arrays.LEAST_COLUMNS", 1)
    rng = np.random.default_rng(0)
    X, y, weights = rng.normal(size=(1700, 19)), rng.normal(size=1700), rng.random(1700)
    whole = lg.fit_arrays(X, y, weights=weights, cov=cov)
    monkeypatch.setattr("legendre._kernels.bursts.BURST", 1)
    assert lg.fit_arrays(X, y, weights=weights, cov=cov).to_dict() == whole.to_dict()


def test_an_interrupted_pass_stops_the_partitions_in_progress():
    started, stopped = Event(), Event()

    def interrupt():
        started.wait(60)
        raise KeyboardInterrupt

    def work():
        started.set()
        abandoned.get().wait(60)
        with pytest.raises(CancelledError):
            gram([DoubleDouble(np.ones((2, 9)))])
        stopped.set()

    with pytest.raises(KeyboardInterrupt):
        list(Stream(lambda: [(interrupt, None), (work, None)], threads=2))
    assert stopped.is_set()
