"""The tree of a parsed formula, and the functions that a formula may call."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import NoReturn

from legendre.errors import FormulaError

ELEMENTARY = ("log", "log1p", "log2", "log10", "exp", "sqrt", "abs", "sin", "cos", "tanh", "asinh")
SHIFTING = ("lag", "lead", "diff")

FUNCTIONS: Mapping[str, tuple[str, ...]] = {
    **dict.fromkeys(("I", "offset", "scale", *ELEMENTARY, "floor", "ceiling", "is.na"), ("x",)),
    "log": ("x", "base="),
    "round": ("x", "digits="),
    **dict.fromkeys(("pmin", "pmax"), ("x", "y", "...")),
    "ifelse": ("test", "yes", "no"),
    **dict.fromkeys(SHIFTING, ("x", "k=")),
    "center": ("x", "weighted="),
    "cut": ("x", "breaks", "labels=", "include.lowest=", "right=", "dig.lab="),
    "seq": ("from", "to", "by="),
    "C": ("x", "base="),
    "i": ("x", "var=", "ref="),
    "sunab": ("cohort", "period", "ref.c=", "ref="),
    "poly": ("x", "degree", "raw="),
    "bs": ("x", "df=", "knots=", "degree=", "intercept=", "boundary="),
    "ns": ("x", "df=", "knots=", "intercept=", "boundary="),
    "rbf": ("x", "count=", "centers=", "width="),
    "fourier": ("x", "period", "order="),
}
"""Each function's parameters in order. Those that end in '=' may be left out; '...' is any more."""

COMPARISONS = ("==", "!=", "<", "<=", ">", ">=")

R_CONSTANTS: Mapping[str, float] = {"T": 1.0, "F": 0.0, "Inf": math.inf, "NA": math.nan}
"""These could as well be a column that the data lack, so they cannot make a term by themselves."""

CONSTANTS: Mapping[str, float] = {
    **R_CONSTANTS,
    "pi": math.pi,
    "np.pi": math.pi,
    "np.inf": math.inf,
    "np.nan": math.nan,
    **dict.fromkeys(("True", "TRUE", "true"), 1.0),
    **dict.fromkeys(("False", "FALSE", "false"), 0.0),
}
"""Names that stand for a number, unless the data have a column of that name."""


@dataclass(frozen=True)
class Span:
    """A place in the text of a formula."""

    source: str
    start: int

    def refuse(self, problem: str) -> NoReturn:
        """Raise `problem`, above the neighbouring text and a caret."""
        first = max(0, self.start - 50)
        excerpt = "".join(c if c.isprintable() else " " for c in self.source[first : first + 76])
        raise FormulaError(f"{problem}\n  {excerpt}\n  {' ' * (self.start - first)}^")


@dataclass(frozen=True, eq=False)
class Node:
    """An expression. Two that are spelled alike, give or take spaces, have the same `text`."""

    text: str
    span: Span = field(repr=False)

    @property
    def children(self) -> tuple[Node, ...]:
        return ()

    def walk(self) -> Iterator[Node]:
        """This node and all below it, from left to right."""
        pending: list[Node] = [self]
        while pending:
            node = pending.pop()
            yield node
            pending.extend(reversed(node.children))


@dataclass(frozen=True, eq=False)
class Number(Node):
    value: float


@dataclass(frozen=True, eq=False)
class Text(Node):
    value: str


@dataclass(frozen=True, eq=False)
class Name(Node):
    name: str


@dataclass(frozen=True, eq=False)
class Dot(Node):
    """All the columns that have no other part to play."""


@dataclass(frozen=True, eq=False)
class Compound(Node):
    operands: tuple[Node, ...]

    @property
    def children(self) -> tuple[Node, ...]:
        return self.operands


@dataclass(frozen=True, eq=False)
class Parentheses(Compound):
    """An expression in round brackets."""


@dataclass(frozen=True, eq=False)
class Multiplier(Parentheses):
    """The number that multiplies the dummies of i(). It is a variable of that call alone."""


@dataclass(frozen=True, eq=False)
class Vector(Compound):
    """A list for an option, written [1, 2] or c(1, 2)."""


@dataclass(frozen=True, eq=False)
class Targets(Compound):
    """Several responses, written cbind(y1, y2)."""


@dataclass(frozen=True, eq=False)
class Slopes(Compound):
    """An absorbed factor and then the variables that it has slopes on, written firm[year]."""


@dataclass(frozen=True, eq=False)
class Instrumented(Compound):
    """A right-hand side with a second '~': what stands before that, and the instruments."""


@dataclass(frozen=True, eq=False)
class BasisColumn(Compound):
    """One column of a basis, written poly(x, 2)[1]."""

    index: int
    """It counts from 1."""


@dataclass(frozen=True, eq=False)
class Unary(Compound):
    operator: str


@dataclass(frozen=True, eq=False)
class Chain(Compound):
    """Operands joined by operators of one precedence. It is flat, so a long sum is not deep."""

    operators: tuple[str, ...]

    def links(self) -> Iterator[tuple[str, Node]]:
        """Each operand after the first, with the operator before it."""
        return zip(self.operators, self.operands[1:], strict=True)


@dataclass(frozen=True, eq=False)
class Call(Node):
    function: str
    arguments: Mapping[str, Node]

    @property
    def children(self) -> tuple[Node, ...]:
        return tuple(self.arguments.values())

    @property
    def inputs(self) -> tuple[Node, ...]:
        """The arguments that are evaluated on the rows, where the others are fixed options."""
        if self.function in ("ifelse", "pmin", "pmax"):
            return self.children
        names = ("cohort", "period") if self.function == "sunab" else ("x",)
        return tuple(self.arguments[name] for name in names if name in self.arguments)


def is_call(node: Node, function: str) -> bool:
    return isinstance(node, Call) and node.function == function


def label(node: Node) -> str:
    """What a variable is called in results: its text, but a column without its backticks."""
    if isinstance(node, Multiplier):
        return label(node.operands[0])
    return node.name if isinstance(node, Name) else node.text


def squeezed(text: str) -> str:
    """A term's text without spaces and with one kind of quote, to match it as a user typed it."""
    return "".join(text.split()).replace("'", '"')
