"""Masks are missing values, any sparse format predicts, and `n_jobs` sets the threads."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from scipy import sparse

from legendre.sklearn import ElasticNetCV, LassoCV, LinearRegression
from tests import exact
from tests.sklearn.test_exactness import ALL, FIXED, X, whole, y


def hidden(values):
    return np.ma.masked_where(np.indices(values.shape).sum(axis=0) == 4, values)


@pytest.mark.parametrize(
    ("kind", "method"), [(k, "fit") for k in ALL] + [(k, "partial_fit") for k in FIXED]
)
@pytest.mark.parametrize("form", [lambda masked: masked, list], ids=["array", "list"])
@pytest.mark.parametrize("name", ["X", "y", "sample_weight"])
def test_a_masked_value_is_refused_as_missing(kind, method, name, form):
    given = {"X": X, "y": y, "sample_weight": np.ones(len(y), dtype=int)}
    with pytest.raises(ValueError, match=f"Input {name} contains NaN"):
        getattr(kind(), method)(**given | {name: form(hidden(given[name]))})


@pytest.mark.parametrize("kind", ALL)
def test_a_masked_value_is_neither_predicted_from_nor_scored(kind):
    model = kind().fit(X, y)
    for call in lambda: model.predict(hidden(X)), lambda: model.score(X, hidden(y)):
        with pytest.raises(ValueError, match="contains NaN"):
            call()


def test_a_mask_that_hides_nothing_changes_nothing():
    model = LinearRegression().fit(np.ma.array(X, mask=False), np.ma.array(y))
    assert exact.digits(whole(model), exact.solve(X.T, y).coef) >= 15


@pytest.mark.parametrize("form", [sparse.dok_array, sparse.dok_matrix, sparse.lil_array])
def test_any_sparse_format_is_predicted_for(form):
    model, expected = LinearRegression().fit(form(X), y), exact.solve(X.T, y).fitted
    for predictor in model, model.result_:
        assert exact.digits(predictor.predict(form(X)), expected) >= 12


@pytest.mark.parametrize("kind", [LinearRegression, LassoCV, ElasticNetCV])
@pytest.mark.parametrize(
    ("n_jobs", "threads"), [(None, 6), (1, 1), (3, 3), (-1, 6), (-2, 5), (-9, 1)]
)
def test_n_jobs_sets_the_threads(kind, n_jobs, threads, monkeypatch):
    pools, make = set(), ThreadPoolExecutor.__init__

    def counting(pool, workers, *arguments):
        pools.add(workers)
        make(pool, workers, *arguments)

    monkeypatch.setattr(ThreadPoolExecutor, "__init__", counting)
    monkeypatch.setattr("os.environ", {})
    monkeypatch.setattr("os.sched_getaffinity", lambda _: range(6), raising=False)
    monkeypatch.setattr("legendre._threads._cpu_quotas", list)
    tall = np.random.default_rng(0).normal(size=(300_000, 4))
    kind(n_jobs=n_jobs).fit(tall[:, :3], tall[:, 3])
    assert pools == {threads} - {1}
