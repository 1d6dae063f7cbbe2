"""Models as JSON files. docs/models.md describes the format.

`document` is the envelope and `fields` the checked values inside it. Neither knows of models, and
each other module writes and reads one part of a model.
"""

import os

from legendre._model.fit import Fit
from legendre._model.saving import document
from legendre._model.saving.fits import read_fit, write_fit

__all__ = ["load", "save"]


def save(fit: Fit, path: str | os.PathLike[str]) -> None:
    document.write(path, "model", write_fit(fit), read_fit)


def load(path: str | os.PathLike[str]) -> Fit:
    """Read a model that `Fit.save` wrote. It predicts and summarises exactly as the original did.

    Nothing in the file is run as code. One that is damaged, or in a newer format, is refused.
    """
    return document.read(path, "model", read_fit)
