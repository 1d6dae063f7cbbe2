"""The libraries whose objects may be passed as data, but which legendre never loads itself."""

import sys
from importlib import import_module
from types import ModuleType


def if_imported(library: str) -> ModuleType | None:
    """The library if the program has imported it, once any thread that is doing so has finished."""
    return import_module(library) if sys.modules.get(library) else None


def made_by(data: object, library: str, *classes: str) -> bool:
    """Whether `data` is of one of a library's classes, found out without importing it."""
    module = if_imported(library)
    return module is not None and isinstance(data, tuple(getattr(module, c) for c in classes))
