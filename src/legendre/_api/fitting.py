"""`fit` and `fit_arrays`."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from inspect import signature
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from legendre._api.arrays import BoundArrays, as_codes, response_names
from legendre._api.problems import bound
from legendre._api.routing import fitted, responses
from legendre._api.solving import all_announced, announced, completed, require_compatible, solved
from legendre._data.indexes import warn_if_reordered
from legendre._data.source import require_names
from legendre._design.screening import Missing
from legendre._formula.syntax import Targets, label
from legendre._inference.request import Request
from legendre._model.fit import Fit
from legendre._problem.folds import Folding
from legendre._problem.penalty import Penalty, Restraint, Validation
from legendre.errors import ModelError, OptionError
from legendre.solvers import Default, Solver, _resolve

_RESERVED = {"X", "y", "weights", "frequency", "time", *signature(BoundArrays.of).parameters}


def fit(
    formula: str,
    data: Any,
    *,
    weights: str | None = None,
    frequency: str | None = None,
    cov: str | None = None,
    cluster: str | Sequence[str] | None = None,
    lags: int | None = None,
    time: str | None = None,
    solver: str | Solver = "default",
    penalty: Penalty | None = None,
    nonnegative: bool = False,
    cv: Validation | None = None,
    folds: str | None = None,
    missing: Missing = "drop",
    threads: int | None = None,
    progress: bool = True,
) -> Fit | Any:
    """Fit a linear model to a table by least squares.

    Args:
        formula: The model, as in R: ``"y ~ x + I(x^2) + g"``. Factors after a ``|`` are absorbed.
            ``"cbind(y1, y2) ~ x"`` gives a dict with a `Fit` for each response.
        data: A path, a `File`, ``"example:marathon"``, a dict of arrays, a pandas, Polars or
            Arrow table, or any Arrow stream. Files are read in batches, never whole.
        weights: The column of inverse variances. A row of weight zero is left out.
        frequency: The column that counts how often each row occurred.
        cov: The standard errors: ``"classical"``; ``"HC0"`` to ``"HC3"``; ``"CR1"`` or ``"CR3"``
            with `cluster`; ``"NW"`` with `lags`. By default, the first that suits those two.
        cluster: The column, or columns, within whose groups the rows may be correlated.
        lags: How many rows apart the noise may be correlated, for Newey–West errors.
        time: The column that orders the rows for those. Without it, they are taken as they come.
        solver: A name from `solvers.NAMES`, or a configured value from `solvers`.
        penalty: A `Ridge`, `Lasso` or `ElasticNet`. It never touches the intercept.
        nonnegative: Whether all coefficients but the intercept are held at or above zero.
        cv: The number of folds that choose the penalty's alpha, by default 5; or for ridge,
            ``"loo"`` for leave-one-out.
        folds: In place of `cv`, the column whose values are the folds.
        missing: ``"drop"`` leaves out and counts the rows that lack a value that the model uses;
            ``"error"`` refuses them.
        threads: How many to use; by default, one per processor. It cannot change the result.
        progress: Whether long work shows a bar, which it does only on a terminal.
    """
    algorithm = _resolve(solver)
    clusters: Sequence[Any] = (
        [] if cluster is None else cluster if isinstance(cluster, list | tuple) else [cluster]
    )
    if not all(isinstance(name, str) for name in clusters):
        raise OptionError("cluster must name columns, so that it stays in line with the rows")
    request = Request.of(
        cov, clusters, lags, timed=time is not None, repeated=frequency is not None
    )
    restraint = Restraint.of(penalty, nonnegative, cv, folded=folds is not None)
    require_compatible(restraint, algorithm, request)
    require_names(folds=folds)
    ready = bound(
        formula,
        data,
        weights=weights,
        frequency=frequency,
        keys=request.clusters if folds is None else [folds],
        time=time,
        missing=missing,
        threads=threads,
        progress=progress,
        replay=request.robust or cv == "loo" or not isinstance(algorithm, Default),
        several=True,
    )
    if restraint and restraint.validation and ready.schema.formula.absorbed:
        raise ModelError(
            "absorbed effects are fitted to all rows, which would leak into cross-validation; "
            "give a single alpha, or write the factors as C() terms"
        )
    if request.kind in ("HC2", "HC3") and len(ready.schema.formula.absorbed) > 1:
        raise ModelError(
            f"{request.kind} needs each row's leverage, which is not known with several absorbed "
            "factors; use HC1, or write all but the largest as C() terms"
        )
    fits = {
        label(schema.formula.response): solved(
            schema, problem, algorithm, request, absorption, restraint
        )
        for schema, problem, absorption in ready.posed(Folding.of(restraint, folds))
    }
    if isinstance(ready.schema.formula.response, Targets):
        return all_announced(fits)
    return announced(*fits.values())


def fit_arrays(
    X: Any,
    y: ArrayLike,
    *,
    intercept: bool = True,
    weights: ArrayLike | None = None,
    frequency: ArrayLike | None = None,
    cov: str | None = None,
    cluster: ArrayLike | Mapping[str, ArrayLike] | None = None,
    lags: int | None = None,
    time: ArrayLike | None = None,
    solver: str | Solver = "default",
    penalty: Penalty | None = None,
    nonnegative: bool = False,
    cv: Validation | None = None,
    folds: ArrayLike | None = None,
    missing: Missing = "error",
    threads: int | None = None,
    progress: bool = True,
) -> Fit | Any:
    """Fit y ≈ Xβ by least squares, reading X where it lies, in any order and of any real type.

    The columns are named ``Intercept, x1, x2, ...``, and a one-dimensional X is a single column.
    X may be a SciPy sparse matrix, which is never made dense. A two-dimensional y gives a dict with
    a `Fit` for each of its columns. `weights`, `frequency`, `cluster`, `time` and `folds` are
    arrays here, and several clusterings are a dict of arrays. The rest is as for `fit`.
    """
    algorithm = _resolve(solver)
    if isinstance(cluster, list | tuple) and cluster and np.ndim(cluster[0]):
        raise OptionError('give several clusterings by name, as in cluster={"firm": f, "year": t}')
    named = cluster if isinstance(cluster, Mapping) else {"cluster": cluster}
    vectors = {"y": y, "weights": weights, "frequency": frequency, "time": time, "folds": folds}
    warn_if_reordered({"X": X, **vectors, **named})
    keys = {str(n): as_codes(str(n), v, labels=True) for n, v in named.items() if v is not None}
    for name in keys.keys() & _RESERVED:
        raise OptionError(f"{name!r} is the name of an argument; give that clustering another")
    request = Request.of(cov, [*keys], lags, timed=time is not None, repeated=frequency is not None)
    keys |= {} if time is None else {"time": as_codes("time", time, labels=False)}
    restraint = Restraint.of(penalty, nonnegative, cv, folded=folds is not None)
    require_compatible(restraint, algorithm, request)
    keys |= {} if folds is None else {"folds": as_codes("folds", folds, labels=True)}
    ready = BoundArrays.of(
        X,
        y,
        intercept=intercept,
        weights=weights,
        frequency=frequency,
        missing=missing,
        threads=threads,
        progress=progress,
        several=True,
        **keys,
    )
    plain = restraint is None and isinstance(algorithm, Default) and not request.robust
    if plain and (found := ready.rounded()):
        return announced(completed(ready.schema, *found, request))
    folding = Folding.of(restraint, None if folds is None else "folds")
    fits = [fitted(r, restraint) for r in responses(ready, restraint, folding, algorithm, request)]
    if ready.arrays.vectors["y"].ndim == 1:
        return announced(*fits)
    return all_announced(dict(zip(response_names(y, len(fits)), fits, strict=True)))
