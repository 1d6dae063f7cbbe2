import pytest

from legendre._problem.absorb import demeaning
from legendre._problem.absorb.schur import SchurComplement


@pytest.fixture
def iterating(monkeypatch):
    """Small tables are treated as large and entangled ones, whose effects are never factored."""
    monkeypatch.setattr(SchurComplement, "formed", lambda self, most_work: None)


@pytest.fixture
def large(monkeypatch):
    """Small tables are treated as large ones, which start with conjugate gradients."""
    monkeypatch.setattr(demeaning, "_FEW_CELLS", 0)
