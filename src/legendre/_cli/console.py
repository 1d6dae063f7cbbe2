"""How errors, warnings and notes reach the terminal: as plain sentences on standard error."""

import io
import json
import logging
import sys
import warnings
from typing import Any

import click

from legendre._report.grid import printable
from legendre.errors import LegendreError, LegendreWarning, OptionError


def tell(kind: str, message: object) -> None:
    lines = (printable(line) for line in f"{kind}: {message}".split("\n"))
    click.echo("\n".join(lines), err=True)


def print_json(value: object) -> None:
    click.echo(json.dumps(value, indent=2, allow_nan=False))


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
            with warnings.catch_warnings():
                warnings.simplefilter("always", LegendreWarning)
                warnings.showwarning = lambda message, *_, **__: tell("warning", message)
                return super().invoke(ctx)
        except LegendreError as error:
            tell("error", error)
            ctx.exit(2 if isinstance(error, OptionError) else 1)
        except MemoryError:
            tell("error", "there is not enough memory; try fewer columns, or --threads 1")
            ctx.exit(1)
        except KeyboardInterrupt:
            ctx.exit(130)
        finally:
            logger.removeHandler(notes)
