"""The files that a pattern, a folder or a list stands for, and what their folders' names say."""

import glob
import os
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from legendre._data.file import File, expanded
from legendre.errors import DataError, FileError, MissingFileError

_BOOKKEEPING = re.compile(r"_(SUCCESS|temporary|(common_)?metadata|(committed|started)_\w+)")
_TABLE_LOGS = {
    "a Delta": "_delta_log",
    "a Hudi": ".hoodie",
    "an Iceberg": "metadata/[v0-9]*.metadata.json*",
}
_HIVE_NULL = "__HIVE_DEFAULT_PARTITION__"


@dataclass(frozen=True)
class PartitionedFile:
    file: File
    keys: Mapping[str, str | None]
    """The columns that folders such as ``year=2020`` give it, as Hive and Spark write them."""


def as_files(data: Any) -> list[File] | None:
    """A path, a `File` or a list of either, as a list; None for anything else."""
    given = data if isinstance(data, list | tuple) else [data]
    if not all(isinstance(one, str | os.PathLike | File) for one in given):
        return None
    return [one if isinstance(one, File) else File(one) for one in given]


def is_multi_file(path: str | os.PathLike[str]) -> bool:
    """Whether a path is a folder or a pattern. A file with ``[`` or ``*`` in its name is not."""
    if path == "-":
        return False
    if os.path.lexists(expanded(path)):
        return os.path.isdir(expanded(path))  # noqa: PTH112 (Path's raises for some faults)
    return re.search(r"[*?]|\[.+\]", os.fsdecode(path)) is not None


def discover_files(files: Iterable[File]) -> Iterator[PartitionedFile]:
    """List files in the order given, and those of a folder or pattern by name, 2 before 10."""
    for file in files:
        if not is_multi_file(file.path):
            yield PartitionedFile(file, _partition_keys(expanded(file.path)))
            continue
        name, given = os.fsdecode(file.path), expanded(file.path)
        if given.is_dir():
            root, paths, nothing = given, set(_walk(given)), f"the folder {name!r} has no files"
        else:
            root, paths, nothing = None, set(_matches(given)), f"no file matches {name!r}"
        if not paths:
            raise MissingFileError(nothing)
        for path in sorted(paths, key=_natural_key):
            yield PartitionedFile(
                replace(file, path=path), _partition_keys(path.relative_to(root) if root else path)
            )


def require_plain_folders(paths: Iterable[str | os.PathLike[str]]) -> None:
    """Refuse files inside a Delta, Hudi or Iceberg table, where only a log says which are live."""
    parents = {expanded(path).parent for path in paths}
    for folder in sorted({f for p in parents for f in (p.resolve(), *p.resolve().parents)}):
        for kind, log in _TABLE_LOGS.items():
            if glob.glob(log, root_dir=folder):  # noqa: PTH207 (Path's raises for some faults)
                raise DataError(
                    f"{folder} is {kind} table, whose files also hold rows that were deleted or "
                    "replaced; load it with a reader for that format, as Spark, Polars and DuckDB "
                    "have, and pass the frame"
                )


def _matches(pattern: Path) -> Iterator[Path]:
    for path in map(Path, glob.iglob(str(pattern), recursive=True)):  # noqa: PTH207 (absolute too)
        if not any(map(_BOOKKEEPING.fullmatch, set(path.parts) - set(pattern.parts))):
            yield from _walk(path) if path.is_dir() else [path]


def _walk(folder: Path) -> Iterator[Path]:
    """List the files at any depth, except hidden ones and the writing program's metadata."""
    try:
        entries = list(folder.iterdir())
    except OSError as error:
        raise FileError(f"cannot read {str(folder)!r}: {error.strerror or error}") from error
    for entry in entries:
        if entry.name.startswith((".", "_")) and not re.match(r"_[^=]*=", entry.name):
            continue
        yield from _walk(entry) if entry.is_dir() else [entry]


def _natural_key(path: Path) -> list[tuple[list[str | int], str]]:
    def pieces(part: str) -> list[str | int]:
        return [int(p) if i % 2 else p for i, p in enumerate(re.split("([0-9]+)", part))]

    return [(pieces(part), part) for part in path.parts]


def _partition_keys(path: Path) -> dict[str, str | None]:
    pairs = (part.split("=", 1) for part in path.parent.parts if "=" in part[1:])
    return {
        unquote(key): None if text in ("", _HIVE_NULL) else unquote(text) for key, text in pairs
    }
