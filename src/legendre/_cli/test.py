"""`legendre test`."""

from collections.abc import Sequence
from typing import Any

import click

from legendre._cli.answers import answers, print_answers, question_options
from legendre._cli.options import json_option, level_option, refuse_unless_default


@click.command()
@click.argument("model")
@click.argument("hypotheses", metavar="[HYPOTHESIS]...", nargs=-1)
@click.option("--against", metavar="MODEL", help="A saved model that lies within this one.")
@question_options
@level_option
@json_option
def test(
    model: str,
    hypotheses: Sequence[str],
    against: str | None,
    combine: Sequence[str],
    anova: int | None,
    level: float,
    as_json: bool,
) -> None:
    """Test each HYPOTHESIS about the saved MODEL, with the errors that it was fitted with.

    \b
    Examples:
      legendre test model.json "x = 0, g[b] = g[c]"
      legendre test model.json --against smaller.json
      legendre test model.json --anova 2 --combine "g[c] - g[b]"
    """
    from legendre._model.result import load

    if not (hypotheses or against or combine or anova):
        raise click.UsageError("give a HYPOTHESIS, --against, --combine or --anova")
    if not combine:
        refuse_unless_default({"level"}, "needs --combine")
    tests: list[Any] = [*hypotheses, *([] if against is None else [load(against)])]
    print_answers(answers(load(model), tests, combine, anova, level), as_json=as_json)
