"""The levels of the absorbed factors, and which of them are singletons.

A row that is alone at its level is fitted exactly by that level's effect, and says nothing about
the coefficients. Counting it would only make the standard errors look better than they are.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from legendre._data.source import Batch
from legendre._design.absorbed_factor import AbsorbedFactor
from legendre._design.formula_encoder import FormulaEncoder
from legendre._design.keys import Index, Key
from legendre._engine.stream import Stream
from legendre._kernels.double_double import DoubleDouble, Floats, Integers
from legendre._problem.problem import no_rows
from legendre._problem.totals import Totals


@dataclass(frozen=True, eq=False)
class FactorLevels:
    factors: tuple[AbsorbedFactor, ...]
    codes: tuple[Integers, ...]
    """With several factors, each one's level in each row that is used."""
    weights: DoubleDouble | None
    """Those rows' weights, times their frequencies."""

    @staticmethod
    def take(encoder: FormulaEncoder, batches: Stream[Batch]) -> FactorLevels:
        names, several = encoder.formula.absorbed_columns, len(encoder.formula.absorbed) > 1

        def summarise(batch: Batch) -> tuple[Counter[str], Any]:
            rows = encoder.rows(batch)
            keys = {name: rows.keys[name] for name in names}
            weights, counts = (
                rows.numbers.get(n or "") for n in (encoder.weights, encoder.frequency)
            )
            cells = _Cells(keys, None if counts is None else counts.high, weights)
            return Counter(rows.origin.dropped), [cells] if several else cells.totals()

        def merge(a: tuple[Counter[str], Any], b: tuple[Counter[str], Any]) -> Any:
            return a[0] + b[0], a[1] + b[1] if several else a[1].merge(b[1])

        if several:
            batches.require_local("absorbing several factors", "write all but one as C() terms")
        dropped, found = batches.map(summarise).fold(merge) or (Counter(), None)
        cells = found and (_Cells.concatenate(found) if several else _Cells.of_totals(names, found))
        if not cells:
            raise no_rows(dropped)
        return _Cells.factor_levels(cells, encoder)


@dataclass(frozen=True)
class _Cells:
    """Rows, or with a single factor its levels."""

    keys: Mapping[str, Key]
    counts: Floats | None
    weights: DoubleDouble | None

    def __len__(self) -> int:
        return len(next(iter(self.keys.values())))

    @staticmethod
    def concatenate(parts: Sequence[_Cells]) -> _Cells:
        counts = [part.counts for part in parts if part.counts is not None]
        weights = [part.weights for part in parts if part.weights is not None]
        return _Cells(
            {name: Key.concatenate([part.keys[name] for part in parts]) for name in parts[0].keys},
            np.concatenate(counts) if counts else None,
            DoubleDouble(DoubleDouble.concatenate(weights).high) if weights else None,
        )

    def totals(self) -> Totals:
        counts = np.ones(len(self)) if self.counts is None else self.counts
        return Totals.of(list(self.keys.values()), DoubleDouble(counts[None]))

    @staticmethod
    def of_totals(names: Sequence[str], totals: Totals) -> _Cells:
        keys, sums = totals.result()
        return _Cells(dict(zip(names, keys, strict=True)), sums.high[:, 0], None)

    def factor_levels(self, encoder: FormulaEncoder) -> FactorLevels:
        levels, codes = [], []
        for columns in encoder.formula.absorbed:
            index = Index([self.keys[name] for name in columns])
            distinct = [self.keys[name][index.firsts] for name in columns]
            numeric = (encoder.types[name].kind in ("number", "boolean") for name in columns)
            ranks = [key.ranks(numeric=n) for key, n in zip(distinct, numeric, strict=True)]
            order = np.lexsort(ranks[::-1])
            levels.append(tuple(key[order] for key in distinct))
            codes.append(np.argsort(order)[index.codes])

        used, counts = _without_singletons(codes, self.counts)
        factors = map(AbsorbedFactor, encoder.formula.absorbed, levels, counts)
        weights = self.weights
        if self.counts is not None:
            weights = DoubleDouble(self.counts) * (1.0 if weights is None else weights)
        if not used.all():
            codes, weights = [c[used] for c in codes], None if weights is None else weights[used]
        return FactorLevels(tuple(factors), tuple(codes), weights)


def _without_singletons(
    codes: Sequence[Integers], repeats: Floats | None
) -> tuple[np.ndarray, list[Integers]]:
    """The rows that remain, and the observations at each level. One's going can make another."""
    counts = [np.bincount(levels, repeats).astype(np.int64) for levels in codes]
    used = np.ones(len(codes[0]), dtype=np.bool_)
    while any((count == 1).any() for count in counts):
        alone = np.logical_or.reduce([(n == 1)[c] for n, c in zip(counts, codes, strict=True)])
        rows = np.flatnonzero(alone & used)
        used[rows] = False
        for count, levels in zip(counts, codes, strict=True):
            np.subtract.at(count, levels[rows], 1)
    return used, counts
