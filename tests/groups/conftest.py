import pytest

from legendre._data import typed


@pytest.fixture(params=["whole", "cut"])
def _either_way(request, monkeypatch):
    """Once as it is, and once with seven rows to a batch and the least work done at a time."""
    if request.param == "cut":
        monkeypatch.setattr(typed, "rows_at_once", lambda columns: 7)
        monkeypatch.setattr("legendre._batched.groups._FEW_VALUES", 0)
        monkeypatch.setattr("legendre._batched.batched_qr._DOUBLES_AT_ONCE", 0)
