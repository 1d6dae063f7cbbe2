"""Sums by key, in a summary that merges and whose size grows with the levels, not the rows."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from legendre._design.keys import Index, Key
from legendre._kernels.double_double import DoubleDouble
from legendre._kernels.hashing import sums_by_code

Run = tuple[tuple[Key, ...], DoubleDouble]
"""Distinct combinations of some keys, and a row of sums for each."""

_FEW_VALUES = 2**19


@dataclass(frozen=True)
class Totals:
    """Sums by key. A key may stand in several of the runs, until `result` merges them."""

    runs: tuple[Run, ...]

    @staticmethod
    def of(keys: Sequence[Key], columns: DoubleDouble) -> Totals:
        """The sums of `columns`, whose last axis runs over the rows, by combination of `keys`."""
        index = Index(keys)
        levels = tuple(key[index.firsts] for key in keys)
        return Totals(((levels, sums_by_code(columns, index.codes, len(index))),))

    def merge(self, other: Totals) -> Totals:
        # Runs wait until they outweigh the first, so that all merging takes linear time.
        merged = Totals(self.runs + other.runs)
        first, *later = (sums.high.size for _, sums in merged.runs)
        return Totals((merged.result(),)) if sum(later) > max(2 * first, _FEW_VALUES) else merged

    def by_code(self, count: int) -> DoubleDouble:
        """A row of sums for each of `count` codes, if the only key is such a code."""
        codes = np.concatenate([key.values for (key,), _ in self.runs])
        return sums_by_code(
            DoubleDouble.concatenate([sums for _, sums in self.runs]).T, codes, count
        )

    def result(self) -> Run:
        """Each combination once, in order of first appearance, and its sums."""
        if len(self.runs) == 1:
            return self.runs[0]
        levels, sums = zip(*self.runs, strict=True)
        keys = [Key.concatenate(column) for column in zip(*levels, strict=True)]
        return Totals.of(keys, DoubleDouble.concatenate(sums).T).runs[0]
