"""The format that a file's name asks for. It is checked early, before a long fit."""

import os
from pathlib import Path

from legendre.errors import OptionError

_FORMATS = "png", "svg", "pdf", "jpg", "jpeg", "gif"


def figure_format(path: str | os.PathLike[str]) -> str:
    """The format that a name asks for."""
    suffix = _suffix(path)
    if suffix not in _FORMATS:
        raise OptionError(
            f"cannot tell the format of the figure {os.fsdecode(path)!r}; end its name in .png, "
            ".svg, .pdf or .jpg, or in .gif for an iterative solver's descent"
        )
    return suffix


def still_format(path: str | os.PathLike[str]) -> str:
    """The format that a name asks for, of a figure that is not animated."""
    if (suffix := _suffix(path)) not in _FORMATS[:-1]:
        raise OptionError(
            f"end the name of the figure {os.fsdecode(path)!r} in .png, .svg, .pdf or .jpg"
        )
    return suffix


def require_gif(path: str | os.PathLike[str]) -> None:
    if _suffix(path) != "gif":
        raise OptionError(f"the descent is a GIF, so end the name {os.fsdecode(path)!r} in .gif")


def require_page(path: str | os.PathLike[str]) -> None:
    if _suffix(path) not in ("html", "htm", ""):
        raise OptionError(
            f"the report is a web page, so end the name {os.fsdecode(path)!r} in .html; "
            "a browser can print it as a PDF"
        )


def _suffix(path: str | os.PathLike[str]) -> str:
    return Path(path).suffix.lower().removeprefix(".")
