"""Checks of `where`, `time` and `panel` that need only the text of the formula."""

from legendre._design.transforms import calls_in
from legendre._formula.parser import parse, parse_condition
from legendre._formula.shifts import first_shifting
from legendre._formula.syntax import Node
from legendre._formula.terms import names_in
from legendre.errors import OptionError


def checked_condition(where: str) -> Node:
    """The condition, which must be one that each row settles by itself and its lags."""
    condition = parse_condition(where)
    for call, _ in calls_in([condition], [condition]).values():
        call.span.refuse(
            f"where chooses the rows before {call.function}() sees any, so it cannot call that; "
            'compare the column with numbers, as in "x > 10 & x <= 20"'
        )
    if not any(names_in(condition)):
        condition.span.refuse('where must be a condition on the columns, such as "age >= 25"')
    return condition


def has_lags(formula: str, where: str | None) -> bool:
    """Whether a formula or its condition calls lag(), lead() or diff()."""
    conditions = [] if where is None else [parse_condition(where)]
    return first_shifting(*parse(formula, several=True), *conditions) is not None


def require_lags(formula: str, where: str | None, time: str | None, panel: str | None) -> None:
    """Refuse `time` and `panel` where lags are their only use, and there are none."""
    if (time is not None or panel is not None) and not has_lags(formula, where):
        raise OptionError(
            "time and panel are for lag(), lead() and diff(), and the formula has none of those"
        )
