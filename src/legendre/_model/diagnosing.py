"""Diagnostics for each row of the data that were fitted, in time linear in the rows."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from legendre._design.block import Block
from legendre._design.schema import Schema
from legendre._engine.stream import Stream
from legendre._inference.influence import Influence
from legendre._inference.whitening import Whitening
from legendre._kernels.double_double import Floats
from legendre._messages import counted, warn
from legendre._model.prediction import Predictor, Results
from legendre._model.reading import NewData, read_new
from legendre._problem.effects import LevelLeverage, Within, sums_by_level
from legendre._problem.problem import fold_counting
from legendre._report.table import Table
from legendre.errors import DataError, ModelError, OptionError

if TYPE_CHECKING:
    from legendre._model.fit import Fit

COLUMNS = ("fitted", "residual", "leverage", "studentized", "cooks_d")


@dataclass(frozen=True)
class Examiner:
    """Works on blocks in the fit's own levels."""

    fit: Fit
    predictor: Predictor
    whitening: Whitening
    within: Callable[[Block], Block] | None

    def influences(self, block: Block) -> Iterator[Influence]:
        block = block if self.within is None else self.within(block)
        return (Influence(part, self.fit._statistics) for part in self.whitening.pieces(block))

    def diagnostics(self, block: Block) -> Floats:
        """The `COLUMNS`, as rows."""
        with np.errstate(all="ignore"):
            parts = [
                [i.leverage.high, i.studentized(), i.cooks_distance()]
                for i in self.influences(block)
            ]
        return np.vstack(
            [self.predictor.means(block), self.predictor.residuals(block), np.hstack(parts)]
        )

    def dfbetas(self, block: Block) -> Floats:
        with np.errstate(all="ignore"):
            return np.hstack([influence.dfbetas() for influence in self.influences(block)])


def read_fitted(fit: Fit, data: Any, y: Any, weights: Any, frequency: Any = None) -> NewData:
    """The rows that were fitted, with their weights and without the singletons."""
    schema = fit._schema
    if fit._effects is not None and isinstance(schema, Schema):
        schema = replace(schema, singletons=fit._effects.factors)
    arrays = {"y": y, "weights": weights, "frequency": frequency}
    return read_new(schema, fit._design, data, response=True, weighted=True, **arrays)


def require_frequency(fit: Fit, frequency: Any) -> None:
    if not fit.formula and fit._schema.frequency and frequency is None:
        raise OptionError("this fit counted its rows more than once; pass its frequency=")


def mismatch(fit: Fit) -> DataError:
    return DataError(f"this needs the very {counted(fit._tally.rows, 'row')} that were fitted")


def has_leverage(fit: Fit) -> bool:
    return len(fit.absorbed) < 2


def examine(fit: Fit, blocks: Stream[Block]) -> Examiner:
    """With an absorbed factor, this takes a pass for the columns' means by level."""
    fit._require_errors()
    if not has_leverage(fit):
        raise ModelError(
            "leverage is not known with several absorbed factors; absorb the largest and write the "
            "others as C() terms, or use residuals()"
        )
    design, predictor = fit._design, fit._predictor()
    if fit._effects is None:
        return Examiner(fit, predictor, Whitening.of(design, fit._statistics), None)
    factors = fit._effects.factors
    known = blocks.map(lambda block: predictor.with_known_levels(block)[0])
    fold = partial(fold_counting, known, fit._tally.rows, mismatch(fit))
    (sums,) = sums_by_level(design, factors, fold)
    weights = sums[:, -1] + (sums.high[:, -1] == 0).astype(np.float64)
    nothing = np.zeros(len(design) + 1, dtype=np.bool_)
    within = Within(design, factors, (sums[:, :-1] / weights[:, None],), nothing)
    whitening = Whitening.of(
        design.written_out(), fit._statistics, LevelLeverage(factors[0], weights.high)
    )
    return Examiner(fit, predictor, whitening, within)


@dataclass(frozen=True)
class Diagnosed(Results):
    squares: float
    """The rows' weighted sum of squared residuals, over σ²."""


def diagnosed(
    fit: Fit, data: Any, y: Any = None, weights: Any = None, *, dfbetas: bool = False
) -> tuple[Stream[Diagnosed], NewData]:
    """The `COLUMNS`, or the DFBETAS, batch by batch, with NaN for a row that was left out."""
    new = read_fitted(fit, data, y, weights)
    examiner = examine(fit, new.blocks)
    compute, predictor = examiner.dfbetas if dfbetas else examiner.diagnostics, examiner.predictor
    sigma = fit.sigma or math.nan

    def diagnose(block: Block) -> Diagnosed:
        results = predictor.evaluate(compute, block, bounded=False)
        roots = block.root_weights()
        residuals = predictor.residuals(predictor.with_known_levels(block)[0]) / sigma
        residuals = residuals if roots is None else residuals * roots.high
        return Diagnosed(**vars(results), squares=float(np.einsum("i,i", residuals, residuals)))

    return new.blocks.map(diagnose), new


def as_fitted(fit: Fit, parts: Stream[Diagnosed]) -> Iterator[Results]:
    """Pass `parts` on, and warn at their end if they cannot be the rows that were fitted."""
    rows, squares = 0, 0.0
    for part in parts:
        rows, squares = rows + part.rows, squares + part.squares
        yield part
    caution = "what is said of leaving a row out holds only for rows that were fitted"
    # A fit of arrays is not given its frequencies again.
    comparable = isinstance(fit._schema, Schema) or not fit._schema.frequency
    if rows != fit._tally.rows:
        used = counted(fit._tally.rows, "row")
        warn(f"the fit used {used} and these data have {rows:,}; {caution}")
    elif comparable and abs(squares - fit.df_resid) > 1e-6 * fit.df_resid:
        warn(f"these data leave other residuals than the fit's; {caution}")


def diagnostic_tables(fit: Fit, data: Any, *, dfbetas: bool) -> Iterator[Any]:
    """`diagnosed` as Arrow batches, with nulls where there is no result."""
    import pyarrow as pa

    from legendre._data.buffers import wrap

    names = list(fit.names if dfbetas else COLUMNS)
    for part in diagnosed(fit, data, dfbetas=dfbetas)[0]:
        yield pa.record_batch([wrap(row, np.isnan(row)) for row in part.values], names=names)


def influential_rows(fit: Fit, data: Any, count: int = 5) -> Table:
    """The rows with the largest Cook's distance."""
    best: list[tuple[Floats, Callable[[], str]]] = []
    for part in diagnosed(fit, data)[0]:
        distances = np.nan_to_num(part.values[-1], nan=-1)
        rows = [row for row in np.argsort(-distances)[:count].tolist() if distances[row] >= 0]
        best += [(part.values[:, row].copy(), partial(part.place, row)) for row in rows]
        best = sorted(best, key=lambda entry: -entry[0][-1])[:count]
    columns = {name: [values[k] for values, _ in best] for k, name in enumerate(COLUMNS)}
    places = {"most influential": [place() for _, place in best]}
    return Table(places | columns, digits=dict.fromkeys(COLUMNS, 4))
