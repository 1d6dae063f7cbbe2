"""Figures draw the rows that were fitted, whatever lags or a condition left out."""

import pytest

import legendre as lg
from tests.design.test_lags import PANEL, SERIES


@pytest.mark.parametrize("draw", [lg.plot.fitted, lg.plot.residuals])
@pytest.mark.parametrize(
    ("formula", "where"), [("y ~ lag(x)", None), ("diff(y) ~ x", None), ("y ~ x", "lag(z) > 18")]
)
def test_there_is_a_point_for_each_row_fitted(draw, formula, where):
    fit = lg.fit(formula, SERIES, where=where, **PANEL)
    assert max(len(points.get_offsets()) for points in draw(fit, SERIES).collections) == fit.nobs
