"""The one figure that suits a fit and a file's name."""

from __future__ import annotations

import os
from typing import Any

from legendre._data import open_source
from legendre._data.writing import atomic_file, require_other_file
from legendre._model.fit import Fit
from legendre.plot._animation import descent
from legendre.plot._canvas import file_figure
from legendre.plot._fitted import Scene
from legendre.plot._formats import figure_format
from legendre.plot._rows import Rows

_MOST_SEGMENTS = 300  # More would hide the points.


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
