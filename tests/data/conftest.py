import pytest

from legendre._data.file import File
from legendre._data.text import decoding


@pytest.fixture
def saved(tmp_path):
    """Write text or bytes to a file, and give the `File` for it."""

    def save(content, **options):
        path = tmp_path / "table.csv"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return File(path, **options)

    return save


@pytest.fixture
def small_blocks(monkeypatch):
    """Make a few hundred kilobytes count as a long file."""
    monkeypatch.setattr(decoding, "BLOCK_BYTES", 2**16)
