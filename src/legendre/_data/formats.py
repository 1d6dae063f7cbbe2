"""Which reader a file needs, told by its content rather than by its name."""

import re
from dataclasses import fields

from legendre._data.file import File
from legendre._data.source import Source
from legendre._data.storage import Stored
from legendre.errors import DataError, OptionError

_CELL_OPTIONS = ("decimal", "thousands", "skip", "na", "date_format", "text")
_WORKBOOK = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_STATA = re.compile(rb"<stata_dta>|[\x66-\x73][\x01\x02]\x01")


def open_file(file: File, stored: Stored | None = None) -> Source:
    stored = stored or Stored.at(file.path)
    head = next(stored.blocks(4096), b"")
    if head.startswith(b"PAR1\x15"):
        from legendre._data.parquet_ipc import open_parquet

        _require_only(file, "a Parquet file")
        return open_parquet(stored.unpacked())
    if head.startswith((b"ARROW1\0", b"\xff\xff\xff\xff")):
        from legendre._data.parquet_ipc import open_ipc

        _require_only(file, "an Arrow file")
        return open_ipc(stored.unpacked(), stream=not head.startswith(b"ARROW1"))
    if head.startswith(_WORKBOOK):
        from legendre._data.workbook import open_workbook

        _require_only(file, "a workbook", *_CELL_OPTIONS, "header", "sheet")
        return open_workbook(stored.unpacked(), file)
    if _STATA.match(head):
        from legendre._data.stata import open_stata

        _require_only(file, "a Stata file")
        return open_stata(stored.unpacked())
    return _open_text(stored, file)


def _open_text(stored: Stored, file: File) -> Source:
    from legendre._data.text.decoding import TextFile

    text = TextFile.of(stored, file.encoding)
    head = next(text.blocks(file.skip or 0), b"")
    if file.sep is None and re.match(rb'\s*\[\s*\{\s*"', head):
        raise DataError(f"{stored.name} is a JSON array; save it as JSON Lines, an object a line")
    if file.sep is None and re.match(rb'\s*\{\s*["}]', head):
        from legendre._data.text.jsonl import open_jsonl

        _require_only(file, "JSON Lines", *_CELL_OPTIONS, "encoding")
        return open_jsonl(text, file)
    from legendre._data.text.delimited import open_delimited

    _require_only(file, "a text file", *_CELL_OPTIONS, "encoding", "header", "sep")
    return open_delimited(text, file)


def _require_only(file: File, kind: str, *options: str) -> None:
    """Refuse any other option: ``--na -99`` without effect would be a silent misreading."""
    for field in fields(file):
        if field.name not in ("path", *options) and getattr(file, field.name) != field.default:
            raise OptionError(f"--{field.name.replace('_', '-')} does not apply to {kind}")
