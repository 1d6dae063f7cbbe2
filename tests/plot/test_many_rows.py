"""However many the rows, every one is counted where it lies, in bounded memory."""

import tracemalloc
from functools import reduce

import numpy as np
import pytest
from scipy.special import ndtr

import legendre as lg
from legendre.plot._cloud import Cloud
from legendre.plot._influence import Influence
from legendre.plot._rows import Rows
from tests.plot.drawn import part, parts


def sample(rows):
    x, noise = np.random.default_rng(0).normal(size=(2, rows))
    return x, x + noise


@pytest.mark.parametrize(("centre", "unit"), [(0, 1), (1.7e12, 1e-3), (0, 1e200), (0, 1e-200)])
@pytest.mark.parametrize("pieces", [1, 3, 40])
def test_a_grid_is_the_histogram_of_all_points_however_they_were_split(centre, unit, pieces):
    x, y = sample(30_000)
    x = centre + unit * np.sort(x)  # Each piece has a range of its own.
    cloud = reduce(Cloud.merge, map(Cloud.of, np.split(x, pieces), np.split(y, pieces)))
    cells, counts = np.unique(np.floor([x, y] / cloud.sides[:, None]), axis=1, return_counts=True)
    assert np.floor(cloud.points / cloud.sides[:, None]).tolist() == cells.tolist()
    assert cloud.counts.tolist() == counts.tolist()
    assert cloud.sides.tolist() == Cloud.of(x, y).sides.tolist()


def test_a_lone_outlier_is_drawn_and_named():
    x, y = sample(400_000)
    x[333_333], y[333_333] = 2, 50
    table = {"x": x, "y": y, "id": np.arange(len(x)) + 10**6}
    fit = lg.fit("y ~ x", table)
    with pytest.warns(lg.LegendreWarning, match="at most 5,000 rows"):
        image = part(lg.plot.fitted(fit, table, residuals=True), "rows")
    counts, (left, right, _, top) = image.get_array(), image.get_extent()
    (column,) = np.flatnonzero(counts[-1].filled(0))
    assert (counts.sum(), counts[-1].sum()) == (400_000, 1)
    assert (left + (column + 0.5) / counts.shape[1] * (right - left), top) == pytest.approx(
        (2, 50), abs=0.5
    )
    for label, name in (None, "row 333,334"), ("id", "1333333"):
        panels = lg.plot.diagnostics(fit, table, label=label).axes[:4]
        assert [ax.texts[0].get_text() for ax in panels] == [name] * 4


def test_the_histogram_and_the_quantiles_of_many_rows_are_those_of_the_rows():
    x, y = sample(50_000)
    fit = lg.fit_arrays(x, y)
    residuals = y - np.polyval(np.polyfit(x, y, 1), x)
    bars = lg.plot.residuals(fit, x, y).patches
    edges = [bar.get_x() for bar in bars] + [bars[-1].get_x() + bars[-1].get_width()]
    assert [bar.get_height() for bar in bars] == np.histogram(residuals, edges)[0].tolist()

    scores, heights = part(lg.plot.diagnostics(fit, x, y).axes[1], "rows").get_offsets().data.T
    ranks = np.rint(ndtr(scores) * len(x) - 0.5).astype(int)
    assert heights == pytest.approx(np.sort(residuals)[ranks] / fit.sigma, abs=3e-3)
    assert (ranks.min(), ranks.max()) == (0, len(x) - 1)


def test_points_that_all_share_one_value_stay_visible():
    table = {"y": sample(6_000)[1] + 5}
    ax = lg.plot.fitted(lg.fit("y ~ 1", table), table)
    left, right, *_ = parts(ax, "rows")[0].get_extent()
    assert right - left > np.ptp(ax.get_xlim()) / 200


def test_memory_does_not_grow_with_the_rows(monkeypatch):
    monkeypatch.setattr("legendre._engine.stream.processors", lambda: 1)

    def peak(count):
        x, y = sample(count)
        rows = Rows(lg.fit_arrays(x, y), x, y)
        tracemalloc.start()
        Influence.of(rows)
        most = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return most

    assert peak(4_000_000) < 1.3 * peak(1_100_000)
