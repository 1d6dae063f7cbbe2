"""The bar shows on a terminal, for work that lasts, and nowhere else."""

import io
import math
import sys

import numpy as np
import pytest

import legendre as lg
from legendre._engine import progress
from legendre.solvers import SGD, CoordinateDescent

IN_TWO_BATCHES = {k: np.tile(v, 2500) for k, v in lg.datasets.olympic_marathon().items()}


@pytest.fixture
def shown(monkeypatch):
    """What a fit writes to standard error."""

    def fit(terminal=True, patience=-1, **options):
        screen = io.StringIO()
        screen.isatty = lambda: terminal
        monkeypatch.setenv("TERM", "xterm")
        monkeypatch.setattr(sys, "stderr", screen)
        monkeypatch.setattr(progress, "_DELAY", patience)
        lg.fit("pace ~ year", IN_TWO_BATCHES, **options)
        return screen.getvalue()

    return fit


def test_a_long_pass_shows_a_bar_and_gives_the_cursor_back(shown):
    written = shown()
    assert "reading rows" in written
    assert written.count("\x1b[?25l") == written.count("\x1b[?25h") > 0


@pytest.mark.parametrize("solver", [SGD(), CoordinateDescent(steps=3)], ids=lambda s: s.name)
def test_a_long_descent_shows_a_bar(shown, solver):
    assert f"{solver.name} solver" in shown(solver=solver)


@pytest.mark.parametrize(
    "options", [{"terminal": False}, {"progress": False}, {"patience": math.inf}], ids=str
)
def test_otherwise_nothing_is_written(shown, options):
    assert shown(solver="sgd", **options) == ""
