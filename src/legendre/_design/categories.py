"""Which variables are categories, and the order of their levels."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from decimal import Decimal

import numpy as np

from legendre._data.columns import number_label
from legendre._data.source import ColumnType, typo_hint
from legendre._design.expressions import Rows, constant
from legendre._formula.syntax import Call, Chain, Name, Node, Text, Vector, is_call, label
from legendre._formula.terms import Formula
from legendre._kernels.double_double import Integers
from legendre._messages import listing
from legendre.errors import ModelError

_NUMBER = ColumnType("number")
_WHOLE = re.compile(r"-?[0-9]{1,20}")


@dataclass(frozen=True)
class Category:
    """A text column, or a call of C() or i()."""

    name: str
    source: Node
    type: ColumnType
    base: str | None = None
    omitted: tuple[str, ...] = ()
    """The reference levels of i(), which have no column whatever the other terms are."""

    @staticmethod
    def of(variable: Node, types: Mapping[str, ColumnType]) -> Category | None:
        """The category that a variable is, if it is one."""
        called = isinstance(variable, Call) and variable.function in ("C", "i")
        options = variable.arguments if isinstance(variable, Call) and called else {}
        source = options.get("x", variable)
        column = types.get(source.name, _NUMBER) if isinstance(source, Name) else _NUMBER
        if not options and column.kind != "text":
            return None
        base = _level(options["base"]) if "base" in options else None
        name = label(source if is_call(variable, "i") else variable)
        return Category(name, source, column, base, references(options))

    @property
    def column(self) -> str | None:
        """The column that it is, unless it is computed."""
        return self.source.name if isinstance(self.source, Name) else None

    def coded(self, rows: Rows) -> tuple[Integers, tuple[str, ...]]:
        """The category on some rows, with only the levels that occur in them."""
        codes, labels = rows.coded(self.source)
        used = np.bincount(codes, minlength=len(labels)) > 0
        if used.all():
            return codes.astype(np.int64, copy=False), labels
        return (np.cumsum(used) - 1)[codes], tuple(labels[k] for k in np.flatnonzero(used))

    def ordered(self, seen: Sequence[str]) -> tuple[str, ...]:
        """The levels in declared order, else numeric or code-point order, the baseline first."""
        levels = sorted(seen)
        if self.type.kind in ("number", "boolean"):
            codes = {text: code for code, text in self.type.value_labels}
            levels.sort(key=lambda level: Decimal(codes.get(level) or level))
        if self.type.levels:
            places = {level: place for place, level in enumerate(self.type.levels)}
            levels.sort(key=lambda level: places.get(level, len(places)))
        for level in self.omitted if self.base is None else [self.base]:
            if level not in levels:
                hint = typo_hint(level, levels) or f"; it has {listing(map(repr, levels))}"
                raise ModelError(f"{self.name} has no level {level!r} in the rows used{hint}")
        return tuple(sorted(levels, key=lambda level: level != self.base))

    def column_name(self, level: str) -> str:
        return f"{self.name}[{level}]"


def references(options: Mapping[str, Node]) -> tuple[str, ...]:
    """The labels of the levels that the option `ref` names: one, or a list."""
    given = options.get("ref")
    items = () if given is None else given.operands if isinstance(given, Vector) else (given,)
    return tuple(dict.fromkeys(map(_level, items)))


def _level(node: Node) -> str:
    """The label of the level that an option names."""
    if isinstance(node, Text):
        return node.value
    if _WHOLE.fullmatch(node.text) and abs(int(node.text)) < 2**64:
        return str(int(node.text))  # Rounded to float64, a long identifier might be another's.
    return number_label(constant(node))


def column_uses(formula: Formula, columns: Collection[str]) -> dict[str, set[str]]:
    """How a formula uses each column: as a "number", as a "category", or as "any" that it is."""
    uses = uses_in([formula.response], [], columns)
    for name, more in uses_in(formula.offsets, formula.variables, columns).items():
        uses.setdefault(name, set()).update(more)
    return uses


def uses_in(
    numbers: Iterable[Node], variables: Iterable[Node], columns: Collection[str]
) -> dict[str, set[str]]:
    """How each column is used by some expressions that must be `numbers`, and by `variables`."""
    uses: dict[str, set[str]] = {}
    pending = [(node, "number") for node in numbers] + [(node, "any") for node in variables]
    for node, use in pending:
        match node:
            case Name(name=name) if name in columns:
                uses.setdefault(name, set()).add(use)
            case Call(function="sunab", arguments=arguments):
                pending += [(arguments["cohort"], "number"), (arguments["period"], "number")]
            case Call(function=function, arguments=arguments):
                pending.append((arguments["x"], "category" if function in ("C", "i") else "number"))
            case Chain(operators=("==" | "!=",), operands=sides):
                textual = any(isinstance(side, Text) for side in sides)
                named = all(isinstance(side, Name) for side in sides)
                use = "category" if textual else "any" if named else "number"
                pending.extend((side, use) for side in sides)
            case _:
                pending.extend((child, "number") for child in node.children)
    return uses
