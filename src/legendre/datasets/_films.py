"""Deaths on screen in 421 films. The table states no licence, so it is fetched, not shipped."""

import csv
import hashlib
import io
import os
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from legendre.errors import DataError, FileError, MissingFileError

_NAME = "film-death-counts-Python.csv"
_FOLDER = (
    "https://github.com/sjmgarnier/R-vs-Python/raw/73e33c1623/Deadliest%20movies%20scrape/code/"
)
_SHA256 = "c52a4d4f1b499ebeabc952a3886d11488090db87b0bdac91657a8995608b0832"
_NUMBERS = {"Year": int, "Body_Count": int, "Length_Minutes": int, "IMDB_Rating": float}


def movie_body_count(
    path: str | os.PathLike[str] | None = None, *, download: bool = True
) -> dict[str, NDArray[Any]]:
    """421 films, collected by Simon Garnier and Randy Olson from MovieBodyCounts.com and IMDb.

    `Year`, `Body_Count`, `Length_Minutes` and `IMDB_Rating` are numbers. `Film`, `MPAA_Rating`,
    `Genre`, `Director` and `Actors` are text, None where it is missing; the last three are lists
    joined by ``|``. The rows are as published, with seven exact duplicates.

    The file is downloaded once, checked against its SHA-256 sum, and kept in the user's cache
    folder, or in the folder that the environment variable ``LEGENDRE_CACHE`` names.

    Args:
        path: A copy of the file to read instead.
        download: If false, a file that is not in the cache is a `MissingFileError`.
    """
    file = _cached(download) if path is None else Path(path).expanduser()
    try:
        content = file.read_bytes()
    except FileNotFoundError:
        raise MissingFileError(f"there is no file {str(file)!r}; {_by_hand(file)}") from None
    except OSError as error:
        raise FileError(f"cannot read {str(file)!r}: {error.strerror}") from error
    if hashlib.sha256(content).hexdigest() != _SHA256:
        raise DataError(f"{str(file)!r} does not have the film table's checksum; {_by_hand(file)}")
    rows = csv.reader(io.StringIO(content.decode(), newline=""))
    return {name: _column(name, cells) for name, *cells in zip(*rows, strict=True)}


def _cached(download: bool) -> Path:
    import pooch

    file = Path(os.environ.get("LEGENDRE_CACHE") or pooch.os_cache("legendre")).expanduser() / _NAME
    try:
        if download:
            pooch.retrieve(_FOLDER + _NAME, f"sha256:{_SHA256}", fname=_NAME, path=file.parent)
    except (OSError, ValueError) as error:  # The second is pooch's word for a wrong checksum.
        raise FileError(
            f"cannot download the film table. If you are offline, {_by_hand(file)}, or pass the "
            f"path of a copy. The cause: {error}"
        ) from error
    return file


def _by_hand(file: Path) -> str:
    return f"fetch {_FOLDER}{_NAME} and save it as {str(file)!r}"


def _column(name: str, cells: list[str]) -> NDArray[Any]:
    if name in _NUMBERS:
        return np.array([_NUMBERS[name](cell) for cell in cells])
    return np.array([cell or None for cell in cells], dtype=object)
