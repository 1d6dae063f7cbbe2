"""How errors, warnings and notes reach the terminal: as plain sentences on standard error."""

import io
import json
import logging
import os
import re
import signal
import sys
import threading
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, TextIO

import click

from legendre._terminal import printable, printable_lines
from legendre.errors import LegendreError, LegendreWarning, OptionError

_KEYWORD = re.compile(r'(?:(?<=pass )|(?<=with )|(?<= or )|(?<=use ))(\w+)=(?:"(\w+)"|(?![^\s,;]))')


def tell(kind: str, message: object) -> None:
    try:
        click.echo(printable_lines(f"{kind}: {message}"), err=True)
    except BrokenPipeError:  # Nobody reads the notes any more, but the work is still wanted.
        _discard(sys.stderr)


def _discard(stream: TextIO) -> None:
    """Send a failed stream nowhere, or Python would flush it again as it exits, and complain."""
    with suppress(OSError), Path(os.devnull).open("wb") as nowhere:
        os.dup2(nowhere.fileno(), stream.fileno())


def print_json(value: object) -> None:
    click.echo(json.dumps(value, indent=2, allow_nan=False))


def print_csv(tables: Iterable[Any]) -> None:
    """Arrow batches, each as it comes."""
    from legendre._data.output import csv_text

    for text in csv_text(tables, shown=printable if sys.stdout.isatty() else None):
        sys.stdout.buffer.write(text)
        sys.stdout.buffer.flush()


class _Notes(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        tell("note", record.getMessage())


class Commands(click.Group):
    """Runs a command so that nothing a user can cause ends in a traceback."""

    def invoke(self, ctx: click.Context) -> Any:
        if isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(errors="replace")
        logger, notes = logging.getLogger("legendre"), _Notes()
        logger.addHandler(notes)
        try:
            with warnings.catch_warnings(), _unwinding_when_terminated():
                warnings.simplefilter("always", LegendreWarning)
                warnings.showwarning = lambda message, *_, **__: tell("warning", message)
                return super().invoke(ctx)
        except LegendreError as error:
            tell("error", self._with_flags(str(error), ctx))
            ctx.exit(2 if isinstance(error, OptionError) else 1)
        except OSError as error:
            _discard(sys.stdout)
            if isinstance(error, BrokenPipeError):
                ctx.exit(0)
            tell("error", error)
            ctx.exit(1)
        except MemoryError:
            tell("error", "there is not enough memory; try fewer columns, or --threads 1")
            ctx.exit(1)
        except KeyboardInterrupt:
            ctx.exit(130)
        finally:
            logger.removeHandler(notes)

    def _with_flags(self, message: str, ctx: click.Context) -> str:
        """Advice to pass a keyword, such as ``unseen="nan"``, as the command's flag for it."""
        command = self.commands.get(ctx.invoked_subcommand or "", self)
        flags = {flag for parameter in command.params for flag in parameter.opts}

        def respell(advice: re.Match[str]) -> str:
            flag = f"--{advice[1].replace('_', '-')}"
            return f"{flag} {advice[2] or ''}".strip() if flag in flags else advice[0]

        return _KEYWORD.sub(respell, message)


@contextmanager
def _unwinding_when_terminated() -> Iterator[None]:
    """Let `kill` remove temporary and half-written files, as Ctrl-C does."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    previous = signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, previous)
