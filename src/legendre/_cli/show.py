"""`legendre show`."""

from collections.abc import Sequence
from pathlib import Path

import click

from legendre._cli.console import print_json
from legendre._cli.options import level_option, refuse_unless_default
from legendre._data.file import File
from legendre._data.paths import discover_files


@click.command()
@click.argument("models", metavar="MODEL...", nargs=-1, required=True)
@click.option(
    "--format",
    "form",
    type=click.Choice(["text", "markdown", "html", "latex", "json"]),
    default="text",
    help="By default, text. LaTeX needs the booktabs package.",
)
@level_option
@click.option(
    "--digits",
    type=click.IntRange(1, 17),
    default=4,
    metavar="N",
    help="Significant digits in a table of several models; 4 by default.",
)
@click.option("--stars/--no-stars", default=True, help="Whether that table marks small p-values.")
def show(models: Sequence[str], form: str, level: float, digits: int, stars: bool) -> None:
    """Print the summary of a saved MODEL, or several side by side, headed by their files' names.

    \b
    Examples:
      legendre show model.json
      legendre show plain.json controls.json effects.json --format latex > table.tex
    """
    from legendre._model.comparison import compare
    from legendre._model.result import load, state_of

    # No shell expands a pattern on Windows.
    models = [str(found.file.path) for found in discover_files(map(File, models))]
    if len(models) == 1 or form == "json":
        refuse_unless_default({"digits", "stars"}, "is for a table of several models")
    else:
        refuse_unless_default({"level"}, "is for one model, as a table of several has no intervals")
    fits = dict(zip(_headings(models), map(load, models), strict=True))
    first, *others = fits.values()
    if all(state_of(fit).unavailable for fit in fits.values()):
        refuse_unless_default({"level"}, "is for a model that has standard errors")
    if form == "json":
        each = [{"model": heading, **fit.to_dict(level=level)} for heading, fit in fits.items()]
        print_json(each if others else first.to_dict(level=level))
        return
    report = compare(fits, digits=digits, stars=stars) if others else first.summary(level=level)
    text = str(report) if form == "text" else getattr(report, f"to_{form}")()
    # Part of a page cannot declare its encoding.
    click.echo(text.encode("ascii", "xmlcharrefreplace") if form == "html" else text)


def _headings(paths: Sequence[str]) -> Sequence[str]:
    """The shortest names that tell the files apart."""
    for names in [Path(path).stem for path in paths], paths:
        if len(set(names)) == len(paths):
            return names
    return [f"({number})" for number in range(1, len(paths) + 1)]
