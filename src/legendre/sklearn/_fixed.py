"""The estimators whose penalty is given, and which can therefore learn batch by batch."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from sklearn import linear_model

from legendre._api.arrays import response_names
from legendre._api.continuing import continued
from legendre._api.routing import fitted, responses
from legendre._kernels.double_double import Floats
from legendre._messages import counted, warn
from legendre._model.fit import Fit
from legendre._problem import penalty
from legendre._problem.penalty import Restraint
from legendre.errors import DataError, OptionError
from legendre.sklearn._adapter import Adapter, Descent
from legendre.solvers._penalised.quadratic import Quadratic
from legendre.solvers._penalised.ridge import Spectrum

_USUAL_TOL = 1e-6


class _Fixed(Adapter):
    def _penalties(self, targets: int) -> Sequence[penalty.Penalty | None]:
        raise NotImplementedError

    def _restraints(self, y: Floats) -> list[Restraint | None]:
        penalties = self._penalties(y.size // len(y))
        return [Restraint.of(each, bool(self.positive), None) for each in penalties]

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit the model in one pass over X, which is neither copied nor changed."""
        with self._reading(X, y, sample_weight) as ready:
            restraints = self._restraints(values := ready.arrays.vectors["y"])
            fits = [
                fitted(response, restraint) if restraint else response.fit(response.shortest())
                for response, restraint in zip(
                    responses(ready, restraints[0]), restraints, strict=True
                )
            ]
            self._adopt(fits, response_names(y, len(fits)) if values.ndim == 2 else None)
        return self

    def partial_fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Add rows to all those fitted so far. The result is that of one `fit` of them all."""
        earlier = self._fits() if hasattr(self, "result_") else []
        with self._reading(X, y, sample_weight, reset=not earlier) as ready:
            restraints = self._restraints(values := ready.arrays.vectors["y"])
            names = response_names(y, len(restraints)) if values.ndim == 2 else None
            if earlier:
                names = self._same_targets(names)
            self._adopt(continued(earlier, ready, restraints), names)
        return self

    def _same_targets(self, names: list[str] | None) -> list[str] | None:
        """The earlier targets' names, which new ones must match if both have any of their own."""
        known = None if isinstance(self.result_, Fit) else list(self.result_)
        count, before = len(names) if names else 1, len(self._fits())
        if count != before:
            raise DataError(f"y has {counted(count, 'column')}, but the earlier rows had {before}")
        nameless = None, response_names(None, count)
        if names != known and names not in nameless and known not in nameless:
            raise DataError(f"y has the columns {names}, but the earlier rows had {known}")
        return known


class LinearRegression(_Fixed, linear_model.LinearRegression):
    """Least squares, whatever the columns' units. Dependent columns get the least norm.

    The arguments and attributes are those of `sklearn.linear_model.LinearRegression`, but no
    singular value is cut off at `tol`. `result_` is the `Fit`, with standard errors.
    """

    def _penalties(self, targets: int) -> list[None]:
        return [None] * targets

    def _adopt(self, fits: Sequence[Fit], targets: Sequence[str] | None) -> None:
        super()._adopt(fits, targets)
        if targets is not None:
            self.coef_ = np.atleast_2d(self.coef_)
        if self.tol > _USUAL_TOL and not (
            getattr(fits[0]._schema, "sparse", False) or self.positive
        ):
            warn(
                f"tol={self.tol:g} is ignored: no singular value is cut off; Ridge damps small ones"
            )

    def _factored(self, attribute: str) -> Fit:
        fit = self._fits()[0]
        if fit._solution.no_errors:
            raise AttributeError(f"there is no {attribute}, as this fit did not factor all of X")
        return fit

    @property
    def rank_(self) -> int:
        """The rank of X, about its means if there is an intercept."""
        fit = self._factored("rank_")
        return fit._solution.rank - fit._design.intercept

    @property
    def singular_(self) -> Floats:
        """The singular values of the same. They are worked out when asked for."""
        fit = self._factored("singular_")
        found = Spectrum.of(Quadratic(fit._gram, fit._design.intercept, False)).singular
        return np.pad(found, (0, min(fit.nobs, self.n_features_in_) - len(found)))


class Ridge(_Fixed, linear_model.Ridge):
    """Minimise RSS + α‖w‖², as `sklearn.linear_model.Ridge` does. `result_` is the `Fit`."""

    def _penalties(self, targets: int) -> list[penalty.Ridge]:
        alphas = np.ravel(self.alpha).tolist()
        if len(alphas) not in (1, targets):
            raise OptionError(
                f"there are {len(alphas):,} alphas for {counted(targets, 'target')}; give one, or "
                "one for each, or let RidgeCV choose"
            )
        return [penalty.Ridge(alpha) for alpha in alphas] * (targets // len(alphas))

    def _adopt(self, fits: Sequence[Fit], targets: Sequence[str] | None) -> None:
        super()._adopt(fits, targets)
        self.n_iter_, self.solver_ = np.ones(len(fits), dtype=np.int32), "legendre"


class _FixedDescent(_Fixed, Descent):
    def _penalties(self, targets: int) -> list[penalty.Penalty]:
        return [elastic(self.alpha, self.l1_ratio)] * targets

    def fit(self, X: Any, y: Any, sample_weight: Any = None, check_input: bool = True) -> Self:
        """Fit the model. The input is checked whatever `check_input` says, as that is free."""
        return super().fit(X, y, sample_weight)


class ElasticNet(_FixedDescent, linear_model.ElasticNet):
    """`sklearn.linear_model.ElasticNet`, solved exactly. `result_` is the `Fit`."""


class Lasso(_FixedDescent, linear_model.Lasso):
    """`sklearn.linear_model.Lasso`, solved exactly. `result_` is the `Fit`."""


def elastic(alpha: float | None, l1_ratio: float) -> penalty.Penalty:
    return penalty.Lasso(alpha) if l1_ratio == 1 else penalty.ElasticNet(alpha, l1_ratio)
