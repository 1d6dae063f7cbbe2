"""Which reader a file needs, told by its content rather than by its name."""

from legendre._data import columnar
from legendre._data.file import File
from legendre._data.source import Source
from legendre._data.storage import Stored
from legendre.errors import DataError


def open_file(file: File) -> Source:
    stored = Stored.at(file.path)
    head = next(stored.blocks(4096), b"")
    if head.startswith(b"PAR1"):
        return columnar.open_parquet(stored.unpacked())
    if head.startswith((b"ARROW1", b"\xff\xff\xff\xff")):
        return columnar.open_ipc(stored.unpacked(), stream=not head.startswith(b"ARROW1"))
    raise DataError(f"{stored.name} is neither a Parquet nor an Arrow file")
