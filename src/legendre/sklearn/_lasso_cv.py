"""The lasso and the elastic net, with the alpha of the least mean error over the folds."""

from __future__ import annotations

from numbers import Integral
from typing import Any, Self

import numpy as np
from sklearn import linear_model

from legendre._api.routing import responses
from legendre._kernels.double_double import Floats
from legendre._problem.penalty import Restraint
from legendre.errors import DataError, OptionError
from legendre.sklearn._adapter import Descent
from legendre.sklearn._fixed import elastic
from legendre.sklearn._splitting import checked_alphas, distinct, routed, splits_of
from legendre.solvers._penalised.route import Route, chosen_solution, lasso_grid

_TOKEN_ALPHA = 1e-15  # scikit-learn's grid where no alpha leaves a coefficient


class _DescentCV(Descent):
    def fit(self, X: Any, y: Any, sample_weight: Any = None, **params: Any) -> Self:
        """Choose the penalty and fit. Folds that hold each row out once share one pass over X."""
        with self._reading(X, y, sample_weight) as ready:
            metadata = routed(self, ready.arrays.vectors.get("weights"), params)
            splits = splits_of(self.cv, ready, metadata["splitter"]["split"])
            restraints = [
                Restraint(elastic(None, ratio), bool(self.positive), len(splits))
                for ratio in np.ravel(getattr(self, "l1_ratio", 1)).tolist()
            ]
            if not restraints:
                raise OptionError("l1_ratio is empty; give at least one number from 0 to 1")
            (response,) = responses(ready, max(restraints, key=lambda r: r.l1_share), splits)
            grids = np.array([self._grid(response.route, each) for each in restraints])
            scores, errors = [], []
            for restraint, grid in zip(restraints, grids, strict=True):
                alphas, places = distinct(grid)
                scores.append(found := response.route.scores(restraint, alphas).evenly())
                errors.append(np.transpose(found.by_fold)[places])  # type: ignore[arg-type]
            means = np.mean(errors, axis=2)
            if not np.isfinite(means).any():
                raise DataError("no alpha has a finite held-out error; rescale y")
            ratio, best = np.unravel_index(np.nanargmin(means), means.shape)

            alphas, places = distinct(grids[ratio])
            solution = chosen_solution(
                response.route, restraints[ratio], alphas, scores[ratio], places[best]
            )
            self._adopt([response.fit(solution)], None)
            self.alpha_, self.mse_path_ = grids[ratio, best], np.squeeze(errors)
            several = len(grids) > 1 and isinstance(self.alphas, Integral)
            self.alphas_ = grids if several else grids[0]
            if hasattr(self, "l1_ratio"):
                self.l1_ratio_ = restraints[ratio].l1_share
        return self

    def _grid(self, route: Route, restraint: Restraint) -> Floats:
        if not isinstance(self.alphas, Integral):
            return np.sort(checked_alphas(self.alphas))[::-1]
        if not restraint.l1_share:
            raise OptionError("l1_ratio=0 has no natural grid of alphas; pass them as alphas=")
        if strongest := route.strongest(restraint):
            return lasso_grid(strongest, self.eps, int(self.alphas))
        return np.full(int(self.alphas), _TOKEN_ALPHA)


class LassoCV(_DescentCV, linear_model.LassoCV):
    """`sklearn.linear_model.LassoCV`, from the sums of each fold. `result_` is the `Fit`."""


class ElasticNetCV(_DescentCV, linear_model.ElasticNetCV):
    """`sklearn.linear_model.ElasticNetCV`, from the sums of each fold. `result_` is the `Fit`."""
