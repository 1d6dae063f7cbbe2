"""The usual ways to fit a matrix with an intercept. Each gives its coefficients."""

from collections.abc import Callable
from importlib.util import find_spec

import numpy as np
import statsmodels.api as sm
from polars_ds.linear_models import LR
from sklearn.linear_model import LinearRegression

import legendre as lg


def contenders(X: np.ndarray, y: np.ndarray) -> dict[str, Callable[[], np.ndarray]]:
    """Only legendre and statsmodels also find standard errors. No peer is charged for the copy
    that adds a column of ones."""
    by_column = X.flags.f_contiguous
    with_ones = np.ones((len(X), X.shape[1] + 1), order="F" if by_column else "C")
    with_ones[:, 1:] = X

    def ours() -> np.ndarray:
        fit = lg.fit_arrays(X, y)
        return (fit.stderr, fit.coef)[1]

    def of_polars() -> np.ndarray:
        model = LR(has_bias=True).fit(X, y)  # Its expression on a frame takes about as long.
        return np.append(model.bias(), model.coeffs())

    def of_statsmodels() -> np.ndarray:
        fit = sm.OLS(y, with_ones).fit()
        return (fit.bse, fit.params)[1]

    def estimator(kind: type) -> Callable[[], np.ndarray]:
        def fit() -> np.ndarray:
            model = kind().fit(X, y)
            return np.append(model.intercept_, model.coef_)

        return fit

    intel = {}
    if find_spec("sklearnex"):
        import sklearnex.linear_model

        intel["scikit-learn-intelex"] = estimator(sklearnex.linear_model.LinearRegression)
    return {
        "legendre": ours,
        "NumPy, normal equations": lambda: np.linalg.solve(
            with_ones.T @ with_ones, with_ones.T @ y
        ),
        "polars-ds": of_polars,
        **intel,
        "NumPy, lstsq": lambda: np.linalg.lstsq(with_ones, y)[0],
        "scikit-learn": estimator(LinearRegression),
        "statsmodels": of_statsmodels,
    }
