"""Figures draw the rows that were fitted, whatever lags or a condition left out."""

import pytest

import legendre as lg
from tests.design.test_lags import PANEL, SERIES


@pytest.mark.parametrize(
    ("formula", "where"), [("y ~ lag(x)", None), ("diff(y) ~ x", None), ("y ~ x", "lag(z) > 18")]
)
def test_there_is_a_point_for_each_row_fitted(formula, where):
    fit = lg.fit(formula, SERIES, where=where, **PANEL)
    drawn = lg.plot.fitted(fit, SERIES).collections
    assert max(len(points.get_offsets()) for points in drawn) == fit.nobs
