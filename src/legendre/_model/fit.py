"""`Fit`: the face of a fitted model. The work is done in the modules that it calls."""

from __future__ import annotations

import math
import os
from dataclasses import dataclass, fields
from functools import cached_property, partial
from typing import Any

import numpy as np

from legendre._design.arrays import ArraySchema
from legendre._design.block import Tally
from legendre._design.design import Design
from legendre._design.schema import Schema
from legendre._formula.syntax import label
from legendre._inference.covariance import Covariance
from legendre._inference.distributions import f_p_value, t_multiplier, t_p_values
from legendre._inference.statistics import Statistics
from legendre._kernels.compiler import frozen
from legendre._kernels.double_double import Floats
from legendre._messages import require_choice
from legendre._model.checking import Checks, check
from legendre._model.columns import condition_number, inflation_factors, standardised
from legendre._model.delivering import as_table, as_vector
from legendre._model.describing import as_dict, summarise
from legendre._model.diagnosing import COLUMNS, as_fitted, diagnosed
from legendre._model.effects import effects_table
from legendre._model.nesting import test_nested
from legendre._model.prediction import INTERVAL_COLUMNS, Interval, Predictor, Unseen
from legendre._model.reading import read_new
from legendre._model.testing import FTest, anova, combinations, overall_f, test_hypotheses
from legendre._problem.effects import Effects
from legendre._problem.moments import Gram
from legendre._problem.penalty import Penalty
from legendre._report.summary import Summary
from legendre._report.table import Table
from legendre.errors import ModelError
from legendre.solvers import Path, Trace
from legendre.solvers._solution import Solution


@dataclass(frozen=True, eq=False, repr=False)
class Fit:
    """A fitted linear model, from `fit` or `fit_arrays`. It is frozen and holds no rows.

    Arrays are read-only and in the order of `names`, with NaN for an aliased column.
    """

    _schema: Schema | ArraySchema
    _design: Design
    _solution: Solution
    _tally: Tally
    _covariance: Covariance
    _products: Gram | None
    """None if the route that was taken forms no matrix of columns by columns."""
    _warnings: tuple[str, ...]
    _quartiles: tuple[float, ...] = ()
    _effects: Effects | None = None

    # The model

    @property
    def formula(self) -> str | None:
        """The formula in its standard spelling; None for a fit of arrays."""
        return self._schema.formula.text if isinstance(self._schema, Schema) else None

    @property
    def _response(self) -> str:
        return label(self._schema.formula.response) if isinstance(self._schema, Schema) else "y"

    @property
    def names(self) -> tuple[str, ...]:
        """Of the columns: "Intercept", "x", "g[b]", "x:g[b]"."""
        return self._design.names

    @property
    def aliased(self) -> tuple[str, ...]:
        """The columns that depend on earlier ones, and so have no coefficient."""
        return tuple(self.names[j] for j in np.flatnonzero(self._solution.aliased))

    @property
    def nobs(self) -> int:
        """The rows used, each counted as often as its frequency says."""
        return self._tally.nobs

    @property
    def dropped(self) -> dict[str, int]:
        """The rows left out, counted by reason: "missing", "zero weight" or "singleton"."""
        return dict(self._tally.dropped)

    @property
    def absorbed(self) -> dict[str, int]:
        """The number of levels of each factor after the formula's '|'."""
        return {f.name: f.used for f in self._effects.factors} if self._effects else {}

    def effects(self, factor: str | None = None) -> Any:
        """An Arrow table of an absorbed factor's levels, with the `effect` and `nobs` of each.

        The first factor's effects include the intercept; each later one's first level has 0.
        """
        return effects_table(self, factor)

    @property
    def warnings(self) -> tuple[str, ...]:
        """What the fit warned of when it was made."""
        return self._warnings

    # The coefficients

    @cached_property
    def coef(self) -> Floats:
        """The coefficients, each rounded to float64."""
        return frozen(np.where(self._solution.aliased, np.nan, self._solution.coef.high))

    @property
    def params(self) -> dict[str, float]:
        """Each coefficient by its name."""
        return dict(zip(self.names, self.coef.tolist(), strict=True))

    @cached_property
    def stderr(self) -> Floats:
        """For a penalised fit, or one of very many columns, it raises with the reason."""
        self._require_errors()
        errors = self._covariance.standard_errors()
        return frozen(np.where(self._solution.unidentified, np.nan, errors))

    def _require_errors(self) -> None:
        if self._solution.no_errors:
            raise ModelError(f"this fit has no standard errors: {self._solution.no_errors}")

    @property
    def _gram(self) -> Gram:
        if self._products is None:
            raise ModelError("this needs the columns' products, which are too many to be formed")
        return self._products

    @property
    def cov_type(self) -> str | None:
        """The kind of standard errors, as `cov=` names it; None if the fit has none."""
        return None if self._solution.no_errors else self._covariance.kind

    @property
    def clusters(self) -> dict[str, int]:
        """The number of clusters in each column that the errors are clustered by."""
        return dict(self._covariance.clusters)

    @cached_property
    def cov(self) -> Floats:
        """The covariance matrix of the coefficients, of the kind `cov_type`."""
        unknown = np.isnan(self.stderr)
        return frozen(np.where(unknown[:, None] | unknown, np.nan, self._covariance.matrix()))

    @cached_property
    def t(self) -> Floats:
        """Each coefficient over its standard error."""
        with np.errstate(all="ignore"):
            return frozen(self.coef / self.stderr)

    @cached_property
    def p(self) -> Floats:
        """Two-sided p-values of the t statistics."""
        return frozen(t_p_values(self.t, self._covariance.df))

    def conf_int(self, level: float = 0.95) -> Floats:
        """A row per coefficient: the lower and the upper confidence limit."""
        reach = self.stderr * t_multiplier(level, self._covariance.df)
        return frozen(np.column_stack([self.coef - reach, self.coef + reach]))

    def standardized(self) -> Table:
        """The coefficients, had the columns and the response a standard deviation of 1."""
        return standardised(self)

    def vif(self) -> Table:
        """How many times the other terms inflate the variance of each term's coefficients."""
        return inflation_factors(self)

    # Tests

    def test(self, hypothesis: str | Fit) -> FTest:
        """The F test of linear hypotheses, as in ``"x = 0, g[b] = g[c]"``, or of a nested fit."""
        if isinstance(hypothesis, Fit):
            return test_nested(self, hypothesis)
        return test_hypotheses(self, hypothesis)

    def combine(self, expressions: str, *, level: float = 0.95) -> Table:
        """Estimates, errors and intervals of combinations, as in ``"g[c] - g[b], 10 * x"``."""
        return combinations(self, expressions, level)

    def anova(self, type: int = 2) -> Table:
        """Each term's `df`, `sum_sq`, `f` and `p`, by analysis of variance of type 1, 2 or 3."""
        return anova(self, type)

    # The whole fit

    @property
    def _statistics(self) -> Statistics:
        return Statistics(self._solution, self._tally, self._effects)

    @property
    def _perfect(self) -> bool:
        """Whether the residuals are no more than the data's rounding."""
        return float(self._solution.residual_norm) <= 1e-14 * float(self._solution.total_norm)

    @property
    def df_resid(self) -> int:
        """The observations, less the independent columns and absorbed effects."""
        self._require_errors()
        return self._statistics.df_resid

    @property
    def rss(self) -> float:
        """The residual sum of squares, weighted if the fit was."""
        return self._statistics.rss

    @property
    def sigma(self) -> float:
        """The residual standard error, √(rss / df_resid)."""
        return float(self._statistics.sigma)

    @property
    def r2(self) -> float:
        """About the mean if the columns span a constant, and otherwise about zero."""
        return self._statistics.r2

    @property
    def adj_r2(self) -> float:
        """`r2`, adjusted for the degrees of freedom."""
        return self._statistics.adj_r2

    @property
    def within_r2(self) -> float:
        """The R² of what the absorbed effects leave; NaN if there are none."""
        return self._statistics.within_r2

    @cached_property
    def f(self) -> float:
        """The F statistic of all coefficients but a constant. With robust errors it is Wald's."""
        return overall_f(self)[0]

    @property
    def f_p(self) -> float:
        """The p-value of `f`."""
        return f_p_value(self.f, self._statistics.df_model, self._covariance.df)

    @property
    def loglik(self) -> float:
        """The greatest Gaussian log-likelihood."""
        return self._statistics.loglik

    @property
    def aic(self) -> float:
        """Akaike's criterion. As in R, σ² counts as a parameter."""
        return self._statistics.information_criterion(2)

    @property
    def bic(self) -> float:
        """Schwarz's criterion, with parameters counted as for `aic`."""
        return self._statistics.information_criterion(math.log(self.nobs))

    # The computation

    @property
    def solver(self) -> str:
        """The name of the algorithm, as `solver=` takes it."""
        return self._solution.solver

    @property
    def digits(self) -> float:
        """Correct digits of the least accurate coefficient, on the safe side; at most 15.9."""
        return self._solution.digits

    @cached_property
    def condition(self) -> float:
        """The condition number of the design, with unit-length columns and without aliased ones."""
        return condition_number(self)

    @property
    def converged(self) -> bool:
        """False if an iterative solver stopped short."""
        return self._solution.converged

    @property
    def trace(self) -> Trace | None:
        """The path of an iterative solver; None for a direct one."""
        return self._solution.trace

    @property
    def penalty(self) -> Penalty | None:
        """With the alpha that was used, whether it was given or chosen."""
        return self._solution.restraint.penalty if self._solution.restraint else None

    @property
    def path(self) -> Path | None:
        """The alphas that cross-validation chose from, with their coefficients and errors."""
        return self._solution.path

    # New rows

    def _predictor(self, unseen: Unseen = "error") -> Predictor:
        require_choice("unseen", unseen, ("error", "nan"))
        parts = self._schema, self._design, self._solution, self._covariance
        return Predictor(*parts, self._effects, unseen)

    def predict(self, data: Any, *, unseen: Unseen = "error") -> Any:
        """The fitted mean of the response, as the formula spells it, for each row of `data`.

        A row with a missing input gets NaN. So does one with a level that the fit never saw, if
        `unseen` is "nan". A fit of arrays takes a matrix.

        The result is an array. For a Dask frame it is a lazy series, and for a Spark frame it is
        that frame with a column `prediction`.
        """
        predictor = self._predictor(unseen)
        blocks = read_new(self._schema, self._design, data).blocks
        return as_vector("prediction", blocks.map(partial(predictor.evaluate, predictor.means)))

    def predict_interval(
        self,
        data: Any,
        *,
        kind: Interval = "prediction",
        level: float = 0.95,
        weights: Any = None,
        unseen: Unseen = "error",
    ) -> Any:
        """A table of `prediction`, `stderr`, `lower` and `upper`, with a row per row of `data`.

        The interval holds a new observation, or the mean if `kind` is "confidence"; `stderr` is
        that of the same thing. A new observation's noise depends on its weight, so a weighted fit
        reads its weight column from `data`, or the column that `weights` names. A fit of arrays
        takes `weights` as an array.
        """
        predictor = self._predictor(unseen)
        compute = partial(predictor.evaluate, predictor.intervals(kind, level))
        new = read_new(
            self._schema, self._design, data, weighted=kind == "prediction", weights=weights
        )
        return as_table(new, INTERVAL_COLUMNS, new.blocks.map(compute))

    def residuals(self, data: Any, y: Any = None, *, unseen: Unseen = "error") -> Any:
        """The response less its prediction, unweighted. A fit of arrays takes X and y."""
        predictor = self._predictor(unseen)
        blocks = read_new(self._schema, self._design, data, y, response=True).blocks
        return as_vector("residual", blocks.map(partial(predictor.evaluate, predictor.residuals)))

    # The rows that were fitted. A fit of arrays takes X, y and its weights again.

    def diagnostics(self, data: Any, y: Any = None, *, weights: Any = None) -> Any:
        """A table of `fitted`, `residual`, `leverage`, `studentized` and `cooks_d` for each row."""
        parts, new = diagnosed(self, data, y, weights)
        return as_table(new, COLUMNS, parts, partial(as_fitted, self))

    def dfbetas(self, data: Any, y: Any = None, *, weights: Any = None) -> Any:
        """A table of how far each row moves each coefficient, in its standard errors."""
        parts, new = diagnosed(self, data, y, weights, dfbetas=True)
        return as_table(new, self.names, parts, partial(as_fitted, self))

    def checks(
        self, data: Any, y: Any = None, *, weights: Any = None, frequency: Any = None
    ) -> Checks:
        """Breusch–Pagan, Durbin–Watson, Jarque–Bera and the leave-one-out error."""
        return check(self, data, y, weights, frequency)

    # Reports and files

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model as JSON that `load` reads. The file appears whole or not at all."""
        from legendre._model.saving import save

        save(self, path)

    def summary(self, *, level: float = 0.95) -> Summary:
        """The coefficients with intervals at `level`, measures of fit, and conventions used."""
        return summarise(self, level)

    def to_dict(self, *, level: float = 0.95) -> dict[str, Any]:
        """The results as plain values, as `--json` prints them: None for what is not finite."""
        return as_dict(self, level)

    def __repr__(self) -> str:
        return repr(self.summary())

    def _repr_html_(self) -> str:
        return self.summary()._repr_html_()

    def __reduce__(self) -> tuple[Any, ...]:
        return Fit, tuple(getattr(self, field.name) for field in fields(self))
