"""A syntax tree to the model's terms, in the order that R gives them."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import reduce
from operator import or_

from legendre._data.source import typo_hint
from legendre._formula.parser import parse, quoted
from legendre._formula.syntax import (
    COMPARISONS,
    CONSTANTS,
    Call,
    Chain,
    Dot,
    Name,
    Node,
    Number,
    Parentheses,
    Slopes,
    Targets,
    Unary,
    Vector,
    is_call,
    label,
)
from legendre._messages import listing
from legendre.errors import FormulaError

MAX_COLUMNS = 5_000
_MAX_RESPONSES = 1_000
_MAX_WORK = 2_000_000  # pairs of terms multiplied, which keeps any formula's expansion brief

Names = tuple[str, ...]
Term = tuple[int, ...]
"""A product of variables, by their places in `Formula.variables`. The intercept is ()."""


@dataclass(frozen=True, eq=False)
class Formula:
    """A formula with its shorthand expanded."""

    text: str
    response: Node
    variables: tuple[Node, ...]
    terms: tuple[Term, ...]
    offsets: tuple[Node, ...]
    dot: tuple[str, ...]
    """The columns that '.' stood for."""
    absorbed: tuple[tuple[str, ...], ...] = ()
    """The factors after the '|': each a column, or several that are crossed."""
    slopes: tuple[tuple[str, ...], ...] = ()
    """For each of those, the columns on which each of its levels has a slope."""

    @property
    def intercept(self) -> bool:
        """Whether there is a constant term. Absorbed effects hold one, in place of a column."""
        return () in self.terms[:1]

    @property
    def absorbed_columns(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(name for factor in self.absorbed for name in factor))

    @property
    def slope_columns(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(name for names in self.slopes for name in names))

    def term_label(self, term: Term) -> str:
        return ":".join(label(self.variables[v]) for v in term) or "Intercept"


def expand(
    sides: tuple[Node, Node], columns: Sequence[str], reserved: Collection[str] = ()
) -> Formula:
    """Expand a parsed formula for data with these `columns`; '.' leaves out the `reserved` ones."""
    response, right = sides
    known = {*columns, *CONSTANTS}
    for node in (*response.walk(), *right.walk()):
        if isinstance(node, Name) and node.name not in known:
            names = listing(map(repr, columns), most=12) or "no columns"
            hint = typo_hint(node.name, columns) or f"; the data have {names}"
            raise FormulaError(f"there is no column {node.name!r}{hint}")

    predictors, absorbed = _split(right, columns)
    for node in (*response.walk(), *predictors.walk()):
        if isinstance(node, Slopes):
            node.span.refuse("a factor with slopes goes after a '|', as in 'y ~ x | firm[year]'")
    taken = {node.name for node in response.walk() if isinstance(node, Name)}
    taken.update(reserved, *absorbed, *absorbed.values())
    uses_dot = any(isinstance(node, Dot) for node in predictors.walk())
    expansion = _Expansion([name for name in columns if uses_dot and name not in taken])
    products = sorted(expansion.terms(predictors), key=int.bit_count)

    places = {bit: place for place, bit in enumerate(_bits(reduce(or_, products, 0)))}
    variables = tuple(expansion.variables[bit] for bit in places)
    responses: set[str] = set()
    for target in response.operands if isinstance(response, Targets) else [response]:
        if target.text in responses:
            target.span.refuse(f"{label(target)!r} is a response twice")
        responses.add(target.text)
    if len(responses) > _MAX_RESPONSES:
        response.span.refuse(f"cbind() takes {_MAX_RESPONSES:,} responses at most")
    for variable in variables:
        if variable.text in responses:
            variable.span.refuse(
                f"{label(variable)!r} is the response, so it cannot be a predictor"
            )
    terms = [tuple(places[bit] for bit in _bits(product)) for product in products]
    return Formula(
        text=f"{response.text} ~ {right.text}",
        response=response,
        variables=variables,
        terms=((), *terms) if expansion.intercept or absorbed else tuple(terms),
        offsets=tuple(expansion.offsets.values()),
        dot=tuple(expansion.dot),
        absorbed=tuple(absorbed),
        slopes=tuple(absorbed.values()),
    )


def restored(text: str, dot: Sequence[str]) -> Formula:
    """A formula that was expanded before, without the data: '.' stood for the columns `dot`."""
    sides = parse(text)
    named = {node.name for side in sides for node in side.walk() if isinstance(node, Name)}
    others = named.difference(dot)
    return expand(sides, [*dot, *others], reserved=others)


def _split(right: Node, columns: Collection[str]) -> tuple[Node, dict[Names, Names]]:
    """What stands before the '|', and the factors after it with the columns of their slopes."""
    if not (isinstance(right, Chain) and right.operators[0] == "|"):
        return right, {}
    if len(right.operands) > 2:
        right.operands[2].span.refuse(
            "a formula has one '|' at most; absorbed factors follow it, joined by '+', and "
            "clusters are an option of the fit"
        )

    def parts(node: Node, operator: str) -> tuple[Node, ...]:
        joined = isinstance(node, Chain) and set(node.operators) == {operator}
        return node.children if joined else (node,)

    def column(node: Node) -> str:
        if is_call(node, "C"):
            node = node.children[0]
        if not (isinstance(node, Name) and node.name in columns):
            node.span.refuse("only columns can be absorbed, as in '| firm[year] + state:year'")
        return node.name

    spellings: dict[frozenset[str], Names] = {}
    factors: dict[Names, Names] = {}
    for factor in parts(right.operands[1], "+"):
        *crossed, last = _crossed(factor)
        last, *slopes = last.operands if isinstance(last, Slopes) else [last]
        if slopes and isinstance(slopes[0], Vector):
            written = last.text + slopes[0].text
            slopes[0].span.refuse(
                f"a slope is absorbed only with an effect for each level, as in {written}"
            )
        names = tuple(dict.fromkeys(map(column, [*crossed, last])))
        names = spellings.setdefault(frozenset(names), names)
        factors[names] = tuple(dict.fromkeys([*factors.get(names, ()), *map(column, slopes)]))
    return right.operands[0], factors


def _crossed(node: Node) -> list[Node]:
    """The columns of an absorbed factor, which ':' joins, or '^' as in R's fixest."""
    if isinstance(node, Chain) and set(node.operators) <= {":", "^"}:
        return [part for operand in node.operands for part in _crossed(operand)]
    return [node]


def _bits(product: int) -> Iterator[int]:
    while product:
        lowest = product & -product
        yield lowest.bit_length() - 1
        product ^= lowest


_Products = dict[int, None]  # an ordered set of terms, each a bit per variable


class _Expansion:
    """Works out a right-hand side, noting its variables, offsets and intercept on the way."""

    def __init__(self, dot: Sequence[str]) -> None:
        self.dot = dot
        self.variables: list[Node] = []
        self.offsets: dict[str, Node] = {}
        self.intercept = True
        self._places: dict[str, int] = {}
        self._work = 0

    def terms(self, node: Node, sign: int = 1) -> _Products:
        """The terms of `node`. `sign` is 1 where they are added, −1 removed and 0 multiplied."""
        match node:
            case Number(value=0 | 1) if sign:
                self.intercept = (node.value == 1) == (sign == 1)
                return {}
            case Call(function="offset"):
                if sign != 1:
                    node.span.refuse("an offset can only be added to the other terms")
                self.offsets[node.text] = node.arguments["x"]
                return {}
            case Dot():
                names = (Name(quoted(name), node.span, name) for name in self.dot)
                return self._collect(map(self._variable, names))
            case Parentheses(operands=(Chain(operators=(first, *_)),)) if first in COMPARISONS:
                return {self._variable(node.operands[0]): None}
            case Parentheses(operands=(inner,)) | Unary(operator="+", operands=(inner,)):
                return self.terms(inner, sign)
            case Unary(operator="-", operands=(inner,)):
                self.terms(inner, -sign)
                return {}
            case Chain(operators=("+" | "-", *_)):
                return self._sum(node, sign)
            case Chain(operators=("*" | "/" | ":", *_)):
                return self._product(node)
            case Chain(operators=("^",), operands=(base, exponent)):
                return self._power(node, base, exponent)
            case Chain(operators=("|", *_)):
                node.operands[1].span.refuse(
                    "'|' must follow all the terms, outside brackets; there are no random effects"
                )
            case Name() | Call():
                return {self._variable(node): None}
        return node.span.refuse("this is not a term; arithmetic goes inside I(), as in I(2 * x)")

    def _variable(self, node: Node) -> int:
        for inner in node.walk():
            if is_call(inner, "offset"):
                inner.span.refuse("an offset can only be added to the other terms")
        if node.text not in self._places:
            self._places[node.text] = len(self.variables)
            self.variables.append(node)
        return 1 << self._places[node.text]

    def _sum(self, chain: Chain, sign: int) -> _Products:
        total = self.terms(chain.operands[0], sign)
        for operator, operand in chain.links():
            if operator == "+":
                self._collect(self.terms(operand, sign), total)
            else:
                for product in self.terms(operand, -sign):
                    total.pop(product, None)
        return total

    def _product(self, chain: Chain) -> _Products:
        left = self.terms(chain.operands[0], 0)
        for operator, operand in chain.links():
            right = self.terms(operand, 0)
            if operator == "/":
                outer = reduce(or_, left, 0)
                left = self._collect((outer | b for b in right), left)
            else:
                crossed = self._collect(a | b for a in left for b in right)
                left = crossed if operator == ":" else self._collect([*left, *right, *crossed])
        return left

    def _power(self, node: Node, base: Node, exponent: Node) -> _Products:
        terms = self.terms(base, 0)
        if len(terms) < 2 and not any(isinstance(inner, Dot) for inner in base.walk()):
            node.span.refuse(
                f"'^' outside a function crosses terms; for a power write I({node.text[:60]})"
            )
        if not (isinstance(exponent, Number) and exponent.value >= 1 and exponent.value % 1 == 0):
            exponent.span.refuse("terms can only be crossed to a whole order, as in (a + b)^2")
        crossed = terms
        for _ in range(min(int(exponent.value), len(terms)) - 1):
            crossed = self._collect(a | b for a in terms for b in crossed)
        return crossed

    def _collect(self, products: Iterable[int], into: _Products | None = None) -> _Products:
        """Add `products` to a set, and stop as soon as it is too large."""
        found = {} if into is None else into
        for product in products:
            found[product] = None
            self._work += 1
            if len(found) > MAX_COLUMNS:
                raise FormulaError(f"the formula expands past the limit of {MAX_COLUMNS:,} columns")
            if self._work > _MAX_WORK:
                raise FormulaError("the formula crosses too many terms to expand; simplify it")
        return found
