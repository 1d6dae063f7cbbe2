"""Marginal effects and means of rows that stay on a cluster."""

import dask.dataframe as dd
import pandas as pd

import legendre as lg
from tests.marginal.test_slopes import TABLE, assert_same
from tests.scale.test_dask import client  # noqa: F401


def test_a_cluster_gives_the_results_of_one_process():
    frame = pd.DataFrame(TABLE).sort_values("g")
    remote = dd.from_pandas(frame, npartitions=5, sort=False)
    fit = lg.fit("y ~ poly(x, 2) * g + abs(z - 0.5) + I(h == 'u') | firm", frame, weights="w")
    for method, name, by in (fit.slopes, None, "g"), (fit.pairs, "g", "h"):
        ours, theirs = method(remote, name, by=by), method(frame, name, by=by)
        assert_same(ours, theirs, 1e-15)
        assert (ours[by].tolist(), ours.notes) == (theirs[by].tolist(), theirs.notes)
