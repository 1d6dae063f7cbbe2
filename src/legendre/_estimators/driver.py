"""The driver, which every front end calls: choose a backend, estimate, and add the covariance."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from legendre._backends.backend import Backend, Needs
from legendre._backends.dual import open_dual
from legendre._backends.gram import open_gram
from legendre._backends.matrix_free.backend import open_matrix_free
from legendre._backends.mixed_precision import open_mixed_precision
from legendre._backends.select import BackendName, select_backend
from legendre._design.bases import quantiles
from legendre._estimators.absorbed import with_effects
from legendre._estimators.estimator import Estimator
from legendre._estimators.fit_state import FitState
from legendre._frames.frame import ModelFrame
from legendre._inference.covariance import Covariance, Unavailable
from legendre._inference.covariance_spec import CLASSICAL, CovarianceSpec
from legendre._inference.sandwich import estimate_covariance
from legendre._inference.statistics import FitStatistics
from legendre._kernels.double_double import DoubleDouble
from legendre._messages import Notice
from legendre._problem.problem import Problem
from legendre.errors import ModelError
from legendre.solvers import Default, Solver

_BACKENDS: Mapping[BackendName, Callable[[Any, Needs, Solver], Iterator[Backend]]] = {
    "gram": open_gram,
    "mixed_precision": open_mixed_precision,
    "matrix_free": open_matrix_free,
    "dual": open_dual,
}
_DEFAULT = Default()
_QUARTERS = np.linspace(0, 1, 5)
_QUARTILE_VALUES = 1_000_000  # Up to this many rows × columns, another pass goes unnoticed.


def fit_states(
    frame: ModelFrame,
    estimator: Estimator,
    solver: Solver = _DEFAULT,
    covariance: CovarianceSpec = CLASSICAL,
    backend: BackendName | None = None,
) -> list[FitState]:
    """Fit each response of a frame. The warnings are in the states, and have not been issued."""
    needs = estimator.needs._replace(rows=True) if covariance.robust else estimator.needs
    backends = open_backends(frame, needs, solver, backend)
    return [fit_state(each, estimator, covariance) for each in backends]


def open_backends(
    frame: ModelFrame, needs: Needs, solver: Solver = _DEFAULT, backend: BackendName | None = None
) -> Iterator[Backend]:
    """The first half of `fit_states`: a backend for each response, of the best kind by default."""
    return _BACKENDS[backend or select_backend(frame.shape, needs, solver)](frame, needs, solver)


def fit_state(backend: Backend, estimator: Estimator, spec: CovarianceSpec = CLASSICAL) -> FitState:
    """The second half: estimate one response, and add its effects, covariance and warnings."""
    if backend.equation.absorption and estimator.needs.rows and not estimator.needs.within:
        raise ModelError("this estimator cannot absorb effects; write the factors as C() terms")
    estimate = estimator.estimate(backend)
    equation, solution = estimate.equation, estimate.solution
    effects, absorption = None, equation.absorption
    if absorption:
        classical = isinstance(estimate.scores, Problem) and not spec.robust
        solution, effects = with_effects(solution, absorption, intervals=classical)
    notices = list(solution.notices)
    categories = equation.encoder.categories.values()
    for category, levels in zip(categories, equation.design.levels, strict=True):
        if len(levels) == 1:
            text = f"{category.name} is {levels[0]!r} in every row used, so it has no effect"
            notices.append(Notice("design", text))

    if isinstance(estimate.scores, Unavailable):
        covariance: Covariance | Unavailable = estimate.scores
    else:
        statistics = FitStatistics(solution, equation.tally, effects)
        covariance = estimate_covariance(estimate.scores, statistics, spec, absorption, notices)
    problem = equation.problem
    return FitState(
        encoder=equation.encoder,
        design=equation.design,
        tally=equation.tally,
        solution=replace(solution, notices=()) if solution.notices else solution,
        covariance=covariance,
        gram=problem.gram if problem else None,
        notices=tuple(notices),
        quartiles=_residual_quartiles(problem, solution.coef) if problem else (),
        effects=effects,
        regularization=estimate.regularization,
        path=estimate.path,
    )


def _residual_quartiles(problem: Problem, coef: DoubleDouble) -> tuple[float, ...]:
    """The extremes and quartiles of the weighted residuals, if another pass costs little."""
    few = problem.tally.rows * (len(coef) + 1) <= _QUARTILE_VALUES
    if not (few and problem.replayable and problem.blocks.local):
        return ()
    residuals, repeats = [], []
    for block in problem.blocks:
        values = problem.design.residuals(block, coef).high
        residuals.append(values if block.weights is None else values * np.sqrt(block.weights))
        if block.frequency is not None:
            repeats.append(block.frequency)
    values = np.concatenate(residuals)
    if repeats:
        order = np.argsort(values)
        return tuple(quantiles(values[order], np.concatenate(repeats)[order], _QUARTERS).tolist())
    values.sort()
    return tuple(np.interp(_QUARTERS * (len(values) - 1), np.arange(len(values)), values).tolist())
