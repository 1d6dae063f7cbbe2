"""On well-scaled data, where scikit-learn is right, the answers are its own."""

import numpy as np
import pytest
import sklearn
from scipy import sparse
from sklearn import linear_model
from sklearn.metrics import make_scorer, mean_absolute_error
from sklearn.model_selection import (
    GroupKFold,
    KFold,
    LeaveOneOut,
    RepeatedKFold,
    ShuffleSplit,
    TimeSeriesSplit,
)

import legendre as lg
from tests.penalties.optimum import sample

X, y = sample(rows=83)
rng = np.random.default_rng(1)
Y = np.column_stack([y, rng.normal(size=83), X[:, 0] + rng.normal(size=83)])
WEIGHTS = rng.uniform(0.2, 3, 83)
TIGHT = {"tol": 1e-15, "max_iter": 100_000}
ALPHAS = [3, 0.01, 100, 0.3, 3, 20]
ATTRIBUTES = [
    *("coef_", "intercept_", "alpha_", "alphas_", "mse_path_", "l1_ratio_"),
    *("best_score_", "cv_results_", "rank_", "singular_", "n_features_in_"),
]
SPLITTERS = [
    3,
    KFold(4, shuffle=True, random_state=0),
    TimeSeriesSplit(3),
    ShuffleSplit(1, random_state=0),
    RepeatedKFold(n_splits=2, n_repeats=2, random_state=0),
    [(rng.integers(0, 60, 70), np.arange(-20, 0)), (y > y.mean(), y <= y.mean())],
]

weighted = pytest.mark.parametrize("weights", [None, WEIGHTS], ids=["plain", "weighted"])
centred = pytest.mark.parametrize("fit_intercept", [True, False])
targets = pytest.mark.parametrize("y", [y, y[:, None], Y], ids=["vector", "column", "matrix"])


def assert_agrees(name, X, y, weights=None, metadata=None, form=np.asarray, apart=(), **options):
    options |= TIGHT if name.startswith(("Lasso", "Elastic")) else {}
    arguments = {"sample_weight": weights, **(metadata or {})}
    ours = getattr(lg.sklearn, name)(**options).fit(form(X), y, **arguments)
    theirs = getattr(linear_model, name)(**options).fit(X, y, **arguments)
    wanted = (a for a in ATTRIBUTES if hasattr(theirs, a) and a not in apart)
    pairs = {a: (getattr(ours, a), getattr(theirs, a)) for a in wanted}
    for attribute, pair in {**pairs, "predict": (ours.predict(X), theirs.predict(X))}.items():
        assert np.shape(pair[0]) == np.shape(pair[1]), attribute
        np.testing.assert_allclose(*pair, rtol=1e-9, atol=1e-11, err_msg=attribute)
    return ours


@weighted
@centred
@targets
@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("LinearRegression", {}),
        ("LinearRegression", {"positive": True}),
        ("Ridge", {"alpha": 7}),
        ("Lasso", {"alpha": 0.1}),
        ("Lasso", {"alpha": 0.1, "positive": True}),
        ("ElasticNet", {"alpha": 0.2, "l1_ratio": 0.3}),
    ],
)
def test_a_given_penalty(name, options, y, fit_intercept, weights):
    assert_agrees(name, X, y, weights, fit_intercept=fit_intercept, **options)


@weighted
@pytest.mark.parametrize("name", lg.sklearn.__all__)
@pytest.mark.parametrize("form", [sparse.csr_array, sparse.csc_matrix, sparse.dok_array])
def test_sparse_input_gives_the_dense_answer(name, form, weights):
    assert_agrees(name, np.where(abs(X) > 1.5, X, 0), y, weights, form=form)


@centred
@pytest.mark.parametrize("rows", [83, 5])
def test_dependent_columns_get_the_least_norm_without_a_warning(rows, fit_intercept):
    dummies = np.arange(83)[:, None] % 3 == np.arange(3)
    whole = np.column_stack([X, 2 * X[:, 1], dummies, np.full(83, 4.0), np.zeros(83)])
    assert_agrees("LinearRegression", whole[:rows], y[:rows], fit_intercept=fit_intercept)


@pytest.mark.parametrize(("form", "weights"), [(np.asarray, None), (sparse.csr_array, WEIGHTS)])
@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("LinearRegression", {}),
        ("Ridge", {}),
        ("RidgeCV", {"store_cv_results": True}),
        ("RidgeCV", {"cv": 2, "alphas": [1, 100]}),
        ("Lasso", {"alpha": 0.2}),
        ("ElasticNetCV", {"alphas": 4, "eps": 0.3, "cv": 3, "l1_ratio": [0.5, 1]}),
    ],
)
def test_very_many_columns(name, options, form, weights):
    wide = sparse.random_array((83, 2100), density=0.1, rng=0).toarray()
    apart = {"rank_", "singular_", "mse_path_"}
    model = assert_agrees(name, wide, y, weights, form=form, apart=apart, **options)
    if hasattr(model, "mse_path_"):  # On this route a path promises about 8 digits.
        theirs = linear_model.ElasticNetCV(**options, **TIGHT).fit(wide, y, weights)
        np.testing.assert_allclose(model.mse_path_, theirs.mse_path_, rtol=1e-7)
    assert model.result_.converged


def test_an_alpha_for_each_target():
    assert_agrees("Ridge", X, Y, alpha=np.array([0.1, 10, 100]))


def test_one_weight_for_all_rows():
    assert_agrees("Ridge", X, y, 2.5, alpha=10)


@weighted
@centred
@targets
@pytest.mark.parametrize("scoring", [None, "neg_mean_absolute_error"])
@pytest.mark.parametrize("apart", [False, True])
def test_ridge_by_leave_one_out(apart, scoring, y, fit_intercept, weights):
    options = {"scoring": scoring, "fit_intercept": fit_intercept, "store_cv_results": True}
    apart = apart and np.size(y) > len(y)
    assert_agrees("RidgeCV", X, y, weights, alphas=ALPHAS, alpha_per_target=apart, **options)


def test_leave_one_out_with_rows_of_no_weight():
    weights = WEIGHTS * (np.arange(83) % 4 > 0)
    assert_agrees("RidgeCV", X, y, weights, alphas=ALPHAS, store_cv_results=True)
    model = lg.sklearn.RidgeCV([2.0], scoring="r2", store_cv_results=True).fit(X, y, weights)
    np.testing.assert_allclose(model.cv_results_[::4, 0], model.predict(X[::4]), rtol=1e-12)


@weighted
@pytest.mark.parametrize("cv", SPLITTERS)
def test_ridge_by_any_splitter(cv, weights):
    assert_agrees("RidgeCV", X, Y, weights, alphas=ALPHAS, cv=cv)


@weighted
@pytest.mark.parametrize(
    "scoring",
    ["r2", "neg_mean_squared_error", "neg_root_mean_squared_error", "neg_mean_absolute_error"],
)
def test_ridge_by_any_score(scoring, weights):
    assert_agrees("RidgeCV", X, Y, weights, alphas=[30, 0, 1], cv=3, scoring=scoring)


def test_ridge_with_a_constant_fold():
    assert_agrees("RidgeCV", X, np.where(np.arange(83) < 30, 1.0, y), cv=3)


@weighted
@pytest.mark.parametrize("cv", [None, LeaveOneOut(), *SPLITTERS])
def test_the_lasso_by_any_splitter(cv, weights):
    model = assert_agrees("LassoCV", X, y, weights, alphas=12, cv=cv)
    np.testing.assert_allclose(model.result_.path.error, model.mse_path_.reshape(12, -1).mean(1))
    assert model.result_.penalty == lg.Lasso(model.alpha_)


@centred
@pytest.mark.parametrize(
    "options",
    [
        {"l1_ratio": [0.2, 1, 0.7], "alphas": 10, "eps": 0.01},
        {"l1_ratio": [0.2, 0.9], "alphas": ALPHAS},
        {"positive": True, "alphas": 10},
        {"alphas": [0.1]},
    ],
)
@pytest.mark.parametrize("y", [y, -y])
def test_the_elastic_nets_grids(y, options, fit_intercept):
    assert_agrees("ElasticNetCV", X, y, fit_intercept=fit_intercept, **options)


@weighted
@pytest.mark.parametrize("name", ["RidgeCV", "LassoCV", "RidgeCV with a scorer"])
def test_groups_are_routed_to_the_splitter(name, weights):
    with sklearn.config_context(enable_metadata_routing=True):
        scorer = make_scorer(mean_absolute_error, greater_is_better=False)
        options = {"scoring": scorer.set_score_request(sample_weight=True)} if " " in name else {}
        groups = {"groups": np.arange(83) % 7}
        assert_agrees(name.split()[0], X, y, weights, groups, cv=GroupKFold(3), **options)
