"""What legendre raises, warns of and remarks on.

Every error derives from `LegendreError` and from the built-in that fits it, so that
``except ValueError`` keeps working. A message names the thing, the place and the way out.
"""

import difflib
import inspect
import logging
import warnings
from collections.abc import Hashable, Iterable, Sequence
from numbers import Real
from typing import Any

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
    """The functions below, which word the messages, are not public."""
    return __all__


class LegendreError(Exception):
    """The root of every error that legendre raises on purpose."""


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


def warn(message: str) -> None:
    """Issue a `LegendreWarning` that points at the caller's own line."""
    frame, level = inspect.currentframe(), 1
    while (
        frame
        and frame.f_globals.get("__package__", "")
        and (frame.f_globals["__package__"].partition(".")[0] == __package__)
    ):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, LegendreWarning, stacklevel=level)


def remark(message: str) -> None:
    """Say what was assumed or why there is a wait: on standard error, unless logging is set up."""
    logging.getLogger("legendre").warning("%s", message)


def did_you_mean(word: str, known: Iterable[str]) -> str:
    """The clause that offers the known word nearest to a mistyped one, or nothing."""
    by_folded = {name.casefold(): name for name in known}
    nearest = difflib.get_close_matches(word.casefold()[:200], by_folded, n=1)
    return f"; did you mean {by_folded[nearest[0]]!r}?" if nearest else ""


def listing(items: Iterable[object], most: int = 6) -> str:
    """Items joined as in a sentence, with a count in place of those past `most`."""
    words = [str(item) for item in items]
    if len(words) > most:
        words[most - 1 :] = [f"{len(words) - most + 1:,} more"]
    return " and ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))


def counted(number: float, noun: str) -> str:
    """A number and its noun: '1 row', '1,204 rows'."""
    return f"{number:,.15g} {noun}{'' if number == 1 else 's'}"


def require_choice(option: str, value: object, choices: Sequence[object]) -> None:
    """Refuse a `value` that is none of the `choices`."""
    if not isinstance(value, Hashable) or value not in choices:
        allowed = " or ".join(map(repr, choices))
        raise OptionError(f"{option} must be {allowed}, not {value!r:.60}")


def require_level(level: object) -> None:
    """Refuse what cannot be the coverage of an interval."""
    if not (isinstance(level, Real) and 0 < float(level) < 1):
        raise OptionError(f"level must lie between 0 and 1, as in 0.95, but it is {level!r}")
