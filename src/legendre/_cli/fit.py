"""`legendre fit`."""

from typing import Any

import click

import legendre
from legendre._cli.console import print_json
from legendre._cli.options import json_option, level_option, model_options, reads_data


@click.command()
@click.argument("data")
@click.argument("formula")
@model_options
@click.option("--solver", default="default", metavar="NAME", help="The algorithm; see 'solvers'.")
@level_option
@json_option
@reads_data
def fit(data: Any, formula: str, level: float, as_json: bool, **options: Any) -> None:
    """Fit FORMULA to the table in DATA and print a summary.

    DATA is a file, '-' for standard input, example:marathon or example:sprint.

    \b
    Examples:
      legendre fit example:marathon "pace ~ year"
      legendre fit houses.csv "log(price) ~ area + I(area^2) + district"
      legendre fit trial.parquet "y ~ dose * group" --weights precision --json
    """
    result = legendre.fit(formula, data, **options)
    if as_json:
        print_json(result.to_dict(level=level))
    else:
        click.echo(result.summary(level=level))
