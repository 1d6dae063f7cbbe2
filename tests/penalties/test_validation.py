"""Cross-validation from moments gives the errors of fitting and predicting each fold in turn."""

import io

import numpy as np
import pyarrow as pa
import pytest

import legendre as lg
from legendre.errors import ModelError
from tests.exact import digits, rational
from tests.penalties.optimum import optimum, optimum_like, sample
from tests.samples import conditioned, e, g, i, k, z

ALPHAS = [3.0, 0.3, 0.01]


def exact_errors(X, y, weights, penalty, held, **options):
    """Each held-out row's squared error."""
    kept = {"weights": weights[~held], **options}
    fit = lg.fit_arrays(X[~held], y[~held], penalty=penalty, **kept)
    coef = optimum_like(fit, X[~held], y[~held], **kept)
    slopes, intercept = coef[-X.shape[1] :], coef[0] * options.get("intercept", True)
    return (rational(y[held]) - rational(X[held]) @ slopes - intercept) ** 2


@pytest.mark.parametrize("kind", [lg.Ridge, lg.Lasso, lg.ElasticNet])
@pytest.mark.parametrize("standardize", [False, True])
@pytest.mark.parametrize("options", [{}, {"nonnegative": True}, {"intercept": False}], ids=str)
def test_given_folds_are_as_if_fitted_apart(kind, standardize, options):
    X, y = sample(columns=4)
    X, weights, folds = X * [1e6, 1, 1e-3, 1], 1.0 + i % 4, k % 3
    penalty = kind(ALPHAS, standardize=standardize)
    fit = lg.fit_arrays(X, y, weights=weights, penalty=penalty, folds=folds, **options)
    expected = []
    for alpha, coef in zip(ALPHAS, fit.path.coef, strict=True):
        single = kind(alpha, standardize=standardize)
        sums = (
            rational(weights[held]) @ exact_errors(X, y, weights, single, held, **options)
            for held in (folds == fold for fold in range(3))
        )
        expected.append(sum(sums) / int(weights.sum()))
        whole = lg.fit_arrays(X, y, weights=weights, penalty=single, **options)
        assert digits(coef, optimum_like(whole, X, y, weights=weights, **options)) >= 8
    assert digits(fit.path.error, expected) >= 9
    assert fit.penalty.alpha == ALPHAS[np.argmin(expected)]
    assert digits(fit.coef, optimum_like(fit, X, y, weights=weights, **options)) >= 15


@pytest.mark.parametrize("seed", range(8))
def test_the_ridge_path_keeps_its_digits_in_wild_units(seed):
    X, units, rng = conditioned(seed, 100)
    y = X @ (rng.normal(size=5) / units) + 0.01 * rng.normal(size=len(X))
    alphas = 10.0 ** np.arange(12, -20, -4)
    path = lg.fit_arrays(X, y, penalty=lg.Ridge(alphas)).path
    for alpha, coef in zip(alphas, path.coef, strict=True):
        assert digits(coef, optimum(X, y, lg.Ridge(alpha))) >= 11


@pytest.mark.parametrize("intercept", [True, False])
def test_leave_one_out_is_as_if_each_row_were_left_out(intercept):
    X, y = sample(rows=14, columns=3)
    X, weights = X * [1e5, 1, 1e-2] + [0, 1e9 * intercept, 0], 1.0 + np.arange(14) % 3
    options = {"intercept": intercept}
    fit = lg.fit_arrays(X, y, weights=weights, penalty=lg.Ridge(ALPHAS), cv="loo", **options)
    for alpha, error, stderr in zip(ALPHAS, fit.path.error, fit.path.stderr, strict=True):
        rows = np.eye(14, dtype=bool)
        squares = [exact_errors(X, y, weights, lg.Ridge(alpha), row, **options)[0] for row in rows]
        mean = rational(weights) @ squares / int(weights.sum())
        assert digits(error, mean) >= 11
        scatter = (weights * (np.array(squares) - mean).astype(float)) ** 2
        assert stderr == pytest.approx(np.sqrt(scatter.sum() * 14 / 13) / weights.sum(), rel=1e-9)


def test_leave_one_out_leaves_out_one_of_a_row_that_repeats():
    X, y = sample(rows=14, columns=3)
    counts, options = 1 + np.arange(14) % 3, {"penalty": lg.Ridge(ALPHAS), "cv": "loo"}
    repeated = lg.fit_arrays(np.repeat(X, counts, axis=0), np.repeat(y, counts), **options).path
    counted = lg.fit_arrays(X, y, frequency=counts, **options).path
    np.testing.assert_allclose(counted.error, repeated.error, rtol=1e-12)
    np.testing.assert_allclose(counted.stderr, repeated.stderr, rtol=1e-10)


def test_folds_by_lot_do_not_depend_on_order_or_batches():
    table = pa.table({"y": k + z + e, "z": z, "k": i, "g": g})
    shuffled = table.take(np.random.default_rng(0).permutation(60))
    once = pa.RecordBatchReader.from_batches(table.schema, shuffled.to_batches(7))
    paths = [lg.fit("y ~ z + k + g", rows, penalty=lg.Lasso()).path for rows in (table, once)]
    assert len(paths[0]) == 100
    np.testing.assert_allclose(paths[0].error, paths[1].error, rtol=1e-9)


def test_equal_rows_are_dealt_to_all_folds():
    """Each fold then holds the same rows, so its error is that of the whole fit."""
    data = {"y": np.tile([0, 1, 1, 3], 50), "x": np.tile([0, 0, 1, 1], 50)}
    fit = lg.fit("y ~ x", data, penalty=lg.Lasso(0.01), cv=5)
    assert fit.path.error[0] == pytest.approx(fit.rss / 200, rel=1e-9)


def test_folds_by_lot_are_even_whatever_the_rows_period():
    rows = np.arange(20_000)
    from legendre._frames.arrays import ArrayFrame
    from legendre._problem.folds import FoldAssignment
    from legendre._problem.problem import read_folds

    frame = ArrayFrame.of(rows % 5, rows, intercept=True)
    for fold in read_folds(frame.encoder, frame.blocks, FoldAssignment(5)).ordered():
        assert fold.tally.rows == pytest.approx(4000, abs=250)
        assert fold.dense.matrix.high[0, 1] / fold.tally.rows == pytest.approx(2, abs=0.1)


def test_a_level_that_one_fold_holds_alone_is_predicted_as_the_baseline():
    level = np.where(i < 5, "rare", g)
    data = {"y": k + e, "z": z, "g": level, "site": i // 20}
    fit = lg.fit("y ~ z + g", data, penalty=lg.Ridge(ALPHAS), folds="site")
    X = np.column_stack([z, *(level == name for name in ("b", "c", "rare"))])
    errors = [exact_errors(X, k + e, np.ones(60), lg.Ridge(3), i // 20 == f) for f in range(3)]
    assert digits(fit.path.error[0], np.concatenate(errors).sum() / 60) >= 12


def test_the_default_grid_runs_from_no_coefficients_to_nearly_no_penalty():
    X, y = sample()
    lasso, ridge = (lg.fit_arrays(X, y, penalty=kind()).path for kind in (lg.Lasso, lg.Ridge))
    assert not lasso.coef[0, 1:].any()
    assert lasso.coef[1, 1:].any()
    plain = np.linalg.lstsq(np.column_stack([np.ones(60), X]), y)[0]
    np.testing.assert_allclose(ridge.coef[-1], plain, atol=0.005)
    assert np.linalg.norm(ridge.coef[0, 1:]) < 0.01 * np.linalg.norm(plain[1:])


def test_a_piped_file_is_read_once_for_folds_and_spooled_for_leave_one_out(monkeypatch):
    text = "y,z\n" + "".join(
        f"{a!r},{b!r}\n" for a, b in zip((k + e).tolist(), z.tolist(), strict=True)
    )
    for cv in 4, "loo":
        monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(text.encode())))
        piped = lg.fit("y ~ z", "-", penalty=lg.Ridge(ALPHAS), cv=cv)
        held = lg.fit("y ~ z", {"y": k + e, "z": z}, penalty=lg.Ridge(ALPHAS), cv=cv)
        np.testing.assert_allclose(piped.path.error, held.path.error, rtol=1e-13)


def test_one_fold_is_refused():
    with pytest.raises(ModelError, match="one fold"):
        lg.fit_arrays(z, e, penalty=lg.Ridge(), folds=np.zeros(60))


@pytest.fixture
def meat(shared):
    table = np.loadtxt(
        shared / "lecture" / "meatspec.csv", delimiter=",", skiprows=1, usecols=range(-101, 0)
    )
    return table[:, :100], table[:, 100]


def test_ridge_on_the_meat_spectra(shared, meat):
    """Against LAPACK's least squares on each training set, with the penalty as further rows."""
    X, y = meat
    alphas, folds = 10.0 ** np.arange(0, -10, -1), np.arange(215) % 5
    fit = lg.fit_arrays(X, y, penalty=lg.Ridge(alphas), folds=folds)
    expected = np.zeros(len(alphas))
    for held in (folds == fold for fold in range(5)):
        means, mean = X[~held].mean(axis=0), y[~held].mean()
        for place, alpha in enumerate(alphas):
            rows = np.vstack([X[~held] - means, alpha**0.5 * np.eye(100)])
            coef = np.linalg.lstsq(rows, np.append(y[~held] - mean, np.zeros(100)))[0]
            expected[place] += ((y[held] - mean - (X[held] - means) @ coef) ** 2).sum() / 215
    np.testing.assert_allclose(fit.path.error, expected, rtol=1e-7)
    assert fit.penalty.alpha == alphas[expected.argmin()]
    chosen = lg.fit("fat ~ .", shared / "lecture" / "meatspec.csv", penalty=lg.Ridge(), cv="loo")
    assert chosen.path.error.min() < min(chosen.path.error[-1] / 1.2, y.var() / 20)


def test_the_lasso_on_the_meat_spectra_meets_its_conditions_exactly(meat):
    X, y = meat
    fit = lg.fit_arrays(X, y, penalty=lg.Lasso([1e-2, 1e-3, 3e-4]))
    assert digits(fit.coef, optimum_like(fit, X, y)) >= 15
