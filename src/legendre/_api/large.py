"""The responses of arrays with too many columns for moments."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial, reduce

import numpy as np

from legendre._api.arrays import BoundArrays
from legendre._design.arrays import ArraySchema
from legendre._design.block import Block, Tally
from legendre._inference.covariance import Covariance
from legendre._inference.statistics import Statistics
from legendre._kernels.double_double import DoubleDouble, Floats, Integers
from legendre._messages import counted
from legendre._model.fit import Fit
from legendre._problem.folds import Folding, by_lot
from legendre._problem.matrix import Matrix, require_moderate
from legendre._problem.penalty import MOST_FOLDS, Restraint
from legendre._problem.problem import no_rows
from legendre.errors import ModelError
from legendre.solvers import Solver
from legendre.solvers._large.by_passes import ByPasses, no_leave_one_out
from legendre.solvers._large.by_rows import ByRows, Span
from legendre.solvers._large.regression import Regression
from legendre.solvers._solution import Solution

Split = tuple[Integers, Integers]
"""The indices of the rows to fit, and of the rows to predict. A row counts as often as it comes."""


@dataclass(frozen=True, eq=False)
class _Rows:
    """Those of the arrays that are fitted."""

    ready: BoundArrays
    kept: Integers
    tally: Tally

    @staticmethod
    def of(ready: BoundArrays) -> _Rows:
        def screened(block: Block) -> tuple[np.ndarray, Tally]:
            parts = [part.high for part in (*block.dense[1:], block.target)]
            parts += [] if block.sparse is None else [block.sparse.values]
            if block.explain and not all(np.isfinite(part).all() for part in parts):
                block.explain()
            return block.origin.spread(np.ones(block.rows)) == 1, block.tally()

        found = list(ready.blocks.map(screened))
        tally = reduce(Tally.merge, (tally for _, tally in found), Tally(0, 0, 0.0, {}))
        if not tally.rows:
            raise no_rows(tally.dropped)
        return _Rows(ready, np.flatnonzero(np.concatenate([used for used, _ in found])), tally)

    def vector(self, name: str) -> Floats | None:
        given = self.ready.arrays.vectors.get(name)
        return None if given is None else np.asarray(given[self.kept], dtype=np.float64)

    def matrix(self) -> Matrix:
        """It is a copy only if rows are left out, or if it is not float64 in the order of rows."""
        arrays = self.ready.arrays
        values = arrays.matrix[self.kept] if self.tally.dropped else arrays.matrix
        if arrays.sparse:
            values = values.astype(np.float64, copy=False)
        else:
            values = np.ascontiguousarray(values, dtype=np.float64)
        weights = DoubleDouble(np.ones(len(self.kept)))
        for factor in self.vector("weights"), self.vector("frequency"):
            weights = weights if factor is None else weights * factor
        require_moderate("the largest weight", weights.high.max(keepdims=True))
        return Matrix(values, weights, self.ready.schema.intercept, self.ready.blocks.threads)

    def splits(self, folds: Folding | Sequence[Split] | None) -> Iterator[tuple[Floats, Floats]]:
        assert folds is not None, "the responses were made without folds"
        if isinstance(folds, Folding):
            labels = self._labels(folds)
            distinct = np.unique(labels)
            if not 2 <= len(distinct) <= MOST_FOLDS:
                raise ModelError(
                    f"the rows fall in {counted(len(distinct), 'fold')}, but cross-validation "
                    f"takes from 2 to {MOST_FOLDS:,}"
                )
            yield from ((1.0 * (labels != k), 1.0 * (labels == k)) for k in distinct)
            return
        given = self.ready.arrays.matrix.shape[0]
        for split in folds:
            others, own = (
                np.bincount(rows, minlength=given)[self.kept].astype(float) for rows in split
            )
            if not (others.any() and own.any()):
                raise ModelError("a split leaves no usable row to fit, or none to predict")
            yield others, own

    def _labels(self, folding: Folding) -> np.ndarray:
        def lots(block: Block) -> Integers:
            response = block.target if block.target.high.ndim == 1 else block.target[-1]
            return by_lot(replace(block, response=response), folding.count)

        given = None if folding.key is None else self.vector(folding.key)
        return np.concatenate(list(self.ready.blocks.map(lots))) if given is None else given


@dataclass(frozen=True, eq=False)
class LargeResponse:
    route: ByPasses | ByRows
    rows: _Rows

    def shortest(self) -> Solution:
        return self.route.solve(None)

    plain = shortest

    def leave_one_out(self, restraint: Restraint, alphas: Floats) -> Floats:
        if isinstance(self.route, ByPasses):
            raise no_leave_one_out()
        errors = np.full((self.rows.ready.arrays.matrix.shape[0], len(alphas)), np.nan)
        errors[self.rows.kept] = self.route.reduced.left_out(restraint, alphas)
        return errors

    def fit(self, solution: Solution) -> Fit:
        schema: ArraySchema = self.rows.ready.schema
        passes = self.route if isinstance(self.route, ByPasses) else self.route.passes
        if passes.unsettled:
            doubt = (
                f"the path did not converge at {counted(len(passes.unsettled), 'alpha')}, from "
                f"{max(passes.unsettled):.3g} down, so its errors there may be off; try larger ones"
            )
            solution = replace(solution, converged=False, warnings=(*solution.warnings, doubt))
        tally = self.rows.tally
        covariance = Covariance.classical(Statistics(solution, tally, None))
        return Fit(schema, schema.design(), solution, tally, covariance, None, solution.warnings)


def large_responses(
    ready: BoundArrays,
    standardize: bool,
    folds: Folding | Sequence[Split] | None,
    solver: Solver,
    *,
    wide: bool,
) -> Iterator[LargeResponse]:
    rows = _Rows.of(ready)
    (matrix, origin), responses = rows.matrix().moved(), rows.vector("y")
    assert responses is not None
    span = None
    for y in np.ascontiguousarray(np.atleast_2d(responses.T)):
        require_moderate("y", np.abs(y).max(keepdims=True))
        regression = Regression(matrix, y, origin, standardize)
        route = ByPasses(regression, partial(rows.splits, folds), solver)
        span = span or Span(matrix, regression.units, standardize)
        by_rows = ByRows(route, span, rows.vector("weights"), rows.vector("frequency"))
        yield LargeResponse(by_rows if wide else route, rows)
