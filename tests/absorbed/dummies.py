"""The model with a column for each absorbed effect, in rational arithmetic."""

from types import SimpleNamespace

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


def solve(table, regressors, factors, weights=None):
    """The exact fit. The effects are taken out of every column by Gram–Schmidt."""
    weights = exact.rational(table[weights] if weights else np.ones(len(table["y"])))
    basis = []

    def within(column):
        left = exact.rational(column)
        for rows, values, dual in basis:
            shared = left[rows].astype(bool)
            if multiple := dual[shared] @ left[rows[shared]]:
                left[rows] -= multiple * values
        return left

    for left in map(within, effect_columns(table, factors)):
        if len(rows := np.flatnonzero(left)):
            weighted = weights[rows] * left[rows]
            basis.append((rows, left[rows], weighted / (weighted @ left[rows])))
    columns = [within(table[name]) for name in regressors]
    solved = exact.solve(columns, within(table["y"]), weights, intercept=False)
    df = len(weights) - len(basis) - len(columns)
    stderr = [exact.root(solved.rss / df * entry) for entry in solved.bread.diagonal()]
    fitted = exact.rational(table["y"]) - solved.residuals
    return SimpleNamespace(coef=solved.coef, stderr=stderr, fitted=fitted, df=df, within=solved)


def formula(regressors, factors):
    return f"y ~ {' + '.join(regressors)} | {' + '.join(factors)}"
