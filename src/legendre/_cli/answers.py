"""Questions about a fit that `fit` and `test` share, and their answers as text or JSON."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from typing import TYPE_CHECKING, Any

import click

from legendre._cli.console import print_json
from legendre._cli.options import together

if TYPE_CHECKING:
    from legendre._model.result import Fit

question_options = together(
    click.option(
        "--combine",
        multiple=True,
        metavar="SUM",
        help='Estimate a combination with its interval: "g[c] - g[b]".',
    ),
    click.option(
        "--anova",
        type=click.IntRange(1, 3),
        metavar="TYPE",
        help="Analysis of variance, of type 1, 2 or 3.",
    ),
)


def answers(
    fit: Fit, tests: Sequence[str | Fit], combine: Sequence[str], anova: int | None, level: float
) -> dict[str, Any]:
    found: dict[str, Any] = {}
    if tests:
        found["tests"] = [fit.test(hypothesis) for hypothesis in tests]
    if combine:
        found["combinations"] = fit.combine(", ".join(combine), level=level)
    if anova:
        found["anova"] = fit.anova(anova)
    return found


def print_answers(found: Mapping[str, Any], *, as_json: bool) -> None:
    if as_json:
        print_json(plain(found))
        return
    texts = ("\n".join(map(str, a)) if isinstance(a, list) else str(a) for a in found.values())
    click.echo("\n\n".join(texts))


def plain(value: Any) -> Any:
    """Results as JSON's own types, with null for what is not finite."""
    from legendre._model.hypotheses import FTest
    from legendre._model.residual_checks import Checks
    from legendre._report.table import Table

    match value:
        case Table():
            return plain(value.rows())
        case FTest():
            return plain(asdict(value) | {"p": value.p})
        case Checks():
            return plain(asdict(value))
        case Mapping():
            return {name: plain(item) for name, item in value.items()}
        case list() | tuple():
            return list(map(plain, value))
    return None if isinstance(value, float) and not math.isfinite(value) else value
