"""The model with a column for each absorbed effect, in rational arithmetic."""

import numpy as np

from tests import exact


def effect_columns(table, factors):
    """A column for each level of each factor, which is written `a`, `a:b` or `a[x, z]`."""
    for factor in factors:
        crossed, _, slopes = factor.rstrip("]").partition("[")
        cells = list(zip(*(table[name] for name in crossed.split(":")), strict=True))
        for level in sorted(set(cells)):
            dummy = np.array([cell == level for cell in cells], dtype=int)
            yield dummy
            yield from (dummy * table[name] for name in filter(None, slopes.split(", ")))


def independent(columns):
    """Those that are no combination of the ones before them, by Gaussian elimination."""
    reduced = []
    for column in columns:
        left = exact.rational(column)
        for pivot, earlier in reduced:
            left = left - left[pivot] * earlier if left[pivot] else left
        if (pivots := np.flatnonzero(left)).size:
            reduced.append((pivots[0], left / left[pivots[0]]))
            yield column


def solve(table, regressors, factors, weights=None):
    """The exact fit. The coefficients of the `regressors` come first."""
    columns = [table[name] for name in regressors] + [*independent(effect_columns(table, factors))]
    return exact.solve(columns, table["y"], table.get(weights), intercept=False)


def formula(regressors, factors):
    return f"y ~ {' + '.join(regressors)} | {' + '.join(factors)}"
