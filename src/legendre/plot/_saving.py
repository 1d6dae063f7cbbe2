"""The one figure that suits a fit and a file's name."""

from __future__ import annotations

import os
from pathlib import Path
from typing import Any

from legendre._data import open_source
from legendre._data.writing import atomic_file, require_other_file
from legendre._model.fit import Fit
from legendre.errors import OptionError
from legendre.plot._animation import descent
from legendre.plot._canvas import file_figure
from legendre.plot._fitted import Scene
from legendre.plot._rows import Rows

_FORMATS = "png", "svg", "pdf", "jpg", "jpeg", "gif"
_MOST_SEGMENTS = 300  # More would hide the points.


def figure_format(path: str | os.PathLike[str]) -> str:
    """The format that a name asks for. Call it early to refuse a bad name before a long fit."""
    suffix = Path(path).suffix.lower().removeprefix(".")
    if suffix not in _FORMATS:
        raise OptionError(
            f"cannot tell the format of the figure {os.fsdecode(path)!r}; end its name in .png, "
            ".svg, .pdf or .jpg, or in .gif for an iterative solver's descent"
        )
    return suffix


def save_figure(fit: Fit, data: Any, path: str | os.PathLike[str], *, level: float = 0.95) -> None:
    """Write the data with the fitted curve; or the descent, if the name ends in .gif."""
    kind = figure_format(path)
    require_other_file(path, data)
    if kind == "gif":
        descent(fit, open_source(data), path)
        return
    with atomic_file(path) as file:
        scene, figure = Scene.of(Rows(fit, data)), file_figure()
        segments = len(scene.whole) <= _MOST_SEGMENTS and scene.curve is not None
        scene.draw(figure.add_subplot(), "confidence", level, segments)
        figure.savefig(file, format=kind, dpi=150)
