"""`legendre margins`."""

from collections.abc import Sequence
from typing import Any

import click

from legendre._cli.answers import print_answers
from legendre._cli.options import (
    data_argument,
    json_option,
    level_option,
    model_and_data,
    reads_data,
    refuse_unless_default,
)


@click.command()
@click.argument("model")
@data_argument
@click.option(
    "--slopes", multiple=True, metavar="COLUMN", help="Its average marginal effect; repeatable."
)
@click.option(
    "--means", multiple=True, metavar="COLUMN", help="The mean at each level; repeat it to cross."
)
@click.option("--pairs", multiple=True, metavar="COLUMN", help="The differences of those means.")
@click.option("--by", multiple=True, metavar="COLUMN", help="For each of its levels; repeatable.")
@click.option(
    "--adjust",
    type=click.Choice(["tukey", "bonferroni", "holm", "none"], case_sensitive=False),
    default="tukey",
    help="How --pairs allows for their number; by default, tukey.",
)
@level_option
@json_option
@reads_data
def margins(
    model: str,
    data: Any,
    slopes: Sequence[str],
    means: Sequence[str],
    pairs: Sequence[str],
    by: Sequence[str],
    adjust: str,
    level: float,
    as_json: bool,
) -> None:
    """Print the saved MODEL's marginal effects or means in DATA.

    Without --slopes, --means or --pairs, it gives the average marginal effect of every column.

    \b
    Examples:
      legendre margins model.json wages.csv
      legendre margins model.json wages.csv --slopes age --by region
      legendre margins model.json looms.csv --means tension --pairs tension --by wool
    """
    if not pairs:
        refuse_unless_default({"adjust"}, "needs --pairs")
    fit, source = model_and_data(model, data)
    shared: dict[str, Any] = {"by": list(by) or None, "level": level}
    found = {}
    if slopes or not (means or pairs):
        found["slopes"] = fit.slopes(source, list(slopes) or None, **shared)
    if means:
        found["means"] = fit.means(source, list(means), **shared)
    if pairs:
        found["pairs"] = fit.pairs(source, list(pairs), adjust=adjust, **shared)
    print_answers(found, as_json=as_json)
