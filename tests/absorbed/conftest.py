import pytest

from legendre._problem.absorb import demeaning, sparse_factor
from legendre._problem.absorb.schur import SchurComplement


@pytest.fixture
def iterating(monkeypatch):
    """Small tables are treated as large and entangled ones, whose effects are never factored."""
    monkeypatch.setattr(SchurComplement, "formed", lambda self, most_work: None)


@pytest.fixture
def partly_factored(monkeypatch):
    """Only the rows of least degree are eliminated, which leaves a core to conjugate gradients."""
    factor = sparse_factor.SparseSymmetric.factor
    monkeypatch.setattr(sparse_factor, "_CHEAP_DEGREE", 4)
    monkeypatch.setattr(sparse_factor.SparseSymmetric, "factor", lambda s, d, _: factor(s, d, 0))


@pytest.fixture
def large(monkeypatch):
    """Small tables are treated as large ones, which start with conjugate gradients."""
    monkeypatch.setattr(demeaning, "_FEW_CELLS", 0)
