"""Linear expressions in a fit's coefficients, such as "x = 0, g[b] = g[c]".

Coefficients are named as the fit names them, whatever signs that takes, so this reads the longest
name that matches rather than tokens. Spaces within a name may be left out or added.
"""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from itertools import pairwise

from legendre._data.source import typo_hint
from legendre._formula.parser import MAX_DEPTH, MAX_LENGTH
from legendre._formula.syntax import Span
from legendre._messages import listing
from legendre.errors import FormulaError

CONSTANT = -1
Linear = dict[int, Fraction]
"""The multiple of each coefficient, by its column, and under `CONSTANT` the number added."""

_NUMBER = re.compile(r"(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]{1,3})?(?![\w.])")
_QUOTED = re.compile(r"`((?:[^`]|``)*)`")
_END = re.compile(r"\s*(?:[-+*/=,)]|$)")
_WORD = re.compile(r"[^-+*/=,]*")
_LARGEST_BITS = 4000


@dataclass(frozen=True)
class Statement:
    text: str
    difference: Linear
    """The left side less the right, if there is one."""


def parse_linear(source: str, names: Sequence[str], terms: Sequence[str]) -> list[Statement]:
    """The statements between the commas. A chain of equals signs, or a term, makes several."""
    if not isinstance(source, str) or len(source) > MAX_LENGTH:
        raise FormulaError(
            f"a hypothesis is text such as 'x = 0', within {MAX_LENGTH:,} characters"
        )
    parser = _HypothesisParser(source, names, terms)
    statements = parser.statement()
    while parser.accept(","):
        statements += parser.statement()
    if parser.rest():
        parser.span().refuse("expected '+', '-', '=' or ','")
    return statements


def _scaled(linear: Linear, factor: Fraction | int) -> Linear:
    return {column: value * factor for column, value in linear.items()}


def _added(left: Linear, right: Linear, sign: int) -> Linear:
    return left | {column: left.get(column, 0) + sign * value for column, value in right.items()}


def _equation(left: Statement, right: Statement) -> Statement:
    return Statement(f"{left.text} = {right.text}", _added(left.difference, right.difference, -1))


class _HypothesisParser:
    def __init__(self, source: str, names: Sequence[str], terms: Sequence[str]) -> None:
        self.source, self.names, self.terms = source, names, terms
        self.position = 0

    def rest(self) -> str:
        rest = self.source[self.position :].lstrip()
        self.position = len(self.source) - len(rest)
        return rest

    def span(self) -> Span:
        return Span(self.source, self.position)

    def accept(self, symbol: str) -> bool:
        found = self.rest().startswith(symbol)
        self.position += len(symbol) if found else 0
        return found

    def statement(self) -> list[Statement]:
        start = self.position
        sides = self._whole_term() or [self._side()]
        whole = len(sides)
        while self.accept("==") or self.accept("="):
            sides.append(self._side())
        if whole > 1 and len(sides) > whole + 1:
            self.span().refuse("a whole term can be set equal to one value only")
        if whole > 1 and len(sides) > whole:
            pairs = [(side, sides[-1]) for side in sides[:-1]]
        elif len(sides) > whole:
            pairs = list(pairwise(sides))
        else:
            return [self._checked(side, start) for side in sides]
        return [self._checked(_equation(left, right), start) for left, right in pairs]

    def _checked(self, statement: Statement, start: int) -> Statement:
        if not any(value for column, value in statement.difference.items() if column != CONSTANT):
            Span(self.source, start).refuse(
                "this involves no coefficient; one whose name is a number goes in `backticks`"
            )
        if any(abs(value) > 1e300 for value in statement.difference.values()):
            Span(self.source, start).refuse("a number here is too large")
        return statement

    def _whole_term(self) -> list[Statement]:
        """A term such as a category, standing alone for all its coefficients."""
        start = self.position
        term = self._longest([term for term in set(self.terms) if term not in self.names])
        if term is None or self.rest()[:1] not in ("", "=", ","):
            self.position = start
            return []
        columns = (j for j, other in enumerate(self.terms) if other == term)
        return [Statement(self.names[j], {j: Fraction(1)}) for j in columns]

    def _side(self) -> Statement:
        start = self.position
        linear = self._sum(0)
        return Statement(self.source[start : self.position].strip(), linear)

    def _sum(self, depth: int) -> Linear:
        total = self._product(depth)
        while (operator := self.rest()[:1]) in ("+", "-"):
            self.position += 1
            total = _added(total, self._product(depth), 1 if operator == "+" else -1)
        return total

    def _product(self, depth: int) -> Linear:
        left = self._factor(depth)
        while (operator := self.rest()[:1]) in ("*", "/"):
            span = self.span()
            self.position += 1
            right = self._factor(depth)
            if operator == "*" and set(left) == {CONSTANT}:
                left, right = right, left
            if set(right) != {CONSTANT} or (operator == "/" and not right[CONSTANT]):
                span.refuse("a coefficient can only be multiplied or divided by a number")
            left = _scaled(left, right[CONSTANT] if operator == "*" else 1 / right[CONSTANT])
            if any(max(map(abs, v.as_integer_ratio())) >> _LARGEST_BITS for v in left.values()):
                span.refuse("this number is too large or too small")
        return left

    def _factor(self, depth: int) -> Linear:
        rest = self.rest()
        if depth > MAX_DEPTH:
            self.span().refuse(f"this is nested more than {MAX_DEPTH} deep")
        if (number := _NUMBER.match(rest)) and _END.match(rest, number.end()):
            if number.end() > 400:
                self.span().refuse("this number has too many digits")
            self.position += number.end()
            return {CONSTANT: Fraction(number.group())}
        if (name := self._longest(self.names)) is not None:
            return {self.names.index(name): Fraction(1)}
        if (quoted := _QUOTED.match(rest)) and (name := quoted[1].replace("``", "`")) in self.names:
            self.position += quoted.end()
            return {self.names.index(name): Fraction(1)}
        if rest[:1] in ("+", "-"):
            self.position += 1
            return _scaled(self._factor(depth + 1), 1 if rest[0] == "+" else -1)
        if self.accept("("):
            inner = self._sum(depth + 1)
            if not self.accept(")"):
                self.span().refuse("expected ')'")
            return inner
        word = _WORD.findall(rest)[0].strip()[:80]
        hint = typo_hint(word, self.names) or f"; the fit has {listing(self.names, most=12)}"
        problem = f"there is no coefficient {word!r}{hint}" if word else "expected a coefficient"
        return self.span().refuse(problem)

    def _longest(self, names: Sequence[str]) -> str | None:
        """Read the longest of `names` that comes next, preferring one that is spelled exactly."""
        rest = self.rest()
        found = []
        for name in names:
            if name.strip()[:1] == rest[:1]:
                loose = re.match(r"\s*".join(map(re.escape, "".join(name.split()))), rest)
                if loose and _END.match(rest, loose.end()):
                    found.append((loose.end(), rest.startswith(name), name))
        if not found:
            return None
        length, exact, name = max(found)
        if not exact and sum(other == length for other, *_ in found) > 1:
            self.span().refuse("several coefficients differ from this by spaces alone")
        self.position += length
        return name
