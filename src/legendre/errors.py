"""What legendre raises and warns with.

Every error derives from `LegendreError` and from the built-in that fits it, so that
``except ValueError`` keeps working. A message names the thing, the place and the way out.
"""

from typing import Any

from legendre._terminal import printable_lines

__all__ = [
    "DataError",
    "DivergenceError",
    "FileError",
    "FormulaError",
    "LegendreError",
    "LegendreWarning",
    "MissingExtraError",
    "MissingFileError",
    "ModelError",
    "OptionError",
    "SolverError",
    "SourceTypeError",
]


def __dir__() -> list[str]:
    return __all__


class LegendreError(Exception):
    """The root of every error that legendre raises on purpose."""

    def __str__(self) -> str:
        # A message may quote the user's data, and a traceback puts it on a terminal.
        return printable_lines(super().__str__())


class FormulaError(LegendreError, ValueError):
    """The formula does not parse, is too large, or does not suit the data's columns."""


class DataError(LegendreError, ValueError):
    """The data cannot be read, or hold a value that cannot be used."""


class ModelError(LegendreError, ValueError):
    """The model cannot be fitted or loaded, or cannot answer what was asked of it."""


class SolverError(LegendreError, ArithmeticError):
    """The chosen algorithm cannot solve this problem, though another may."""


class DivergenceError(SolverError):
    """A gradient method's steps grow instead of shrinking."""

    limit: float
    """The largest rate that is stable."""
    trace: Any
    """The `legendre.solvers.Trace` of the steps taken."""


class OptionError(LegendreError, ValueError):
    """An argument has a value that makes no sense."""


class SourceTypeError(LegendreError, TypeError):
    """The object given as data is not a kind of table."""


class FileError(LegendreError, OSError):
    """A file cannot be opened, written or fetched."""


class MissingFileError(FileError, FileNotFoundError):
    """A file does not exist."""


class MissingExtraError(LegendreError, ImportError):
    """An optional dependency is not installed."""


class LegendreWarning(UserWarning):
    """The result stands, but with a reservation that its reader should know."""
