"""The derivatives of a formula's expressions with respect to one column, by the chain rule.

Nothing is differenced, so they keep their digits at any scale and offset. A step function counts as
constant, so a row at a threshold takes the slope of the piece that it belongs to. At a kink, a row
takes the mean of the slopes on its two sides.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from legendre._design.basis_derivatives import transform_derivative
from legendre._design.expressions import Rows
from legendre._design.formula_encoder import FormulaEncoder
from legendre._design.functions import combine, select
from legendre._formula.syntax import BasisColumn, Call, Chain, Name, Node, Parentheses, Unary
from legendre._kernels.double_double import DoubleDouble, Operand

Passage = Literal["smooth", "kink", "step", "none"]
"""What becomes of a derivative at a node. It is "none" if the node has no rule for one."""

_SMOOTH: Mapping[str, Callable[[DoubleDouble], Operand]] = {
    "I": lambda x: 1.0,
    "log": lambda x: 1 / x,
    "log1p": lambda x: 1 / (1 + x),
    "log2": lambda x: 1 / x / math.log(2),
    "log10": lambda x: 1 / x / math.log(10),
    "exp": lambda x: np.exp(x.high),
    "sqrt": lambda x: 0.5 / x.sqrt(),
    "sin": lambda x: np.cos(x.high),
    "cos": lambda x: -np.sin(x.high),
    "tanh": lambda x: np.cosh(x.high) ** -2,
    "asinh": lambda x: 1 / np.hypot(1, x.high),
}
_PASSAGES: Mapping[str, Passage] = {
    **dict.fromkeys((*_SMOOTH, "center", "scale", "poly", "ns", "rbf", "fourier"), "smooth"),
    **dict.fromkeys(("abs", "pmin", "pmax", "bs"), "kink"),
    **dict.fromkeys(("C", "i", "cut", "floor", "ceiling", "round", "is.na"), "step"),
}
_ARITHMETIC = {"+", "-", "*", "/", "^"}


def _passage(node: Node, child: Node) -> Passage:
    match node:
        case Call(function="ifelse"):
            return "step" if child is node.arguments["test"] else "smooth"
        case Call():
            return _PASSAGES.get(node.function, "none")
        case Unary(operator="!"):
            return "step"
        case Chain():
            return "smooth" if _ARITHMETIC.issuperset(node.operators) else "step"
        case Parentheses() | Unary() | BasisColumn():
            return "smooth"
    return "none"


def routes(node: Node, column: str) -> Iterator[frozenset[Passage]]:
    """For each place where `column` stands in `node`, the kinds of node that lie above it."""
    if isinstance(node, Name) and node.name == column:
        yield frozenset()
    children = node.children
    if isinstance(node, Call) and node.function == "i":
        children = (node.arguments["x"],)  # Its multiplier is a variable of its own.
    for child in children:
        for route in routes(child, column):
            yield route | {_passage(node, child)}
            if _is_remainder(node, child):  # Between its steps, a remainder has a slope.
                yield route | {"smooth"}


def _is_remainder(node: Node, child: Node) -> bool:
    """Whether `node` takes a remainder of `child`, or by it, and no whole quotient after that."""
    if not isinstance(node, Chain):
        return False
    return set(node.operators[max(node.operands.index(child) - 1, 0) :]) == {"%%"}


def has_slope(node: Node, column: str) -> bool:
    """Whether `node` varies with `column` otherwise than by steps."""
    return any("step" not in route for route in routes(node, column))


class Slope(NamedTuple):
    values: DoubleDouble
    """The derivative, in the shape of the expression's own values."""
    kinked: NDArray[np.bool_]
    """The rows whose slopes to the left and to the right differ."""


def slope(encoder: FormulaEncoder, rows: Rows, node: Node, column: str) -> Slope:
    """The derivative of `node`, which `has_slope`. It is not finite where there is none."""
    rightwards = _Direction(encoder, rows, column, 1.0)
    with np.errstate(all="ignore"):
        right = rightwards.rate(node) * np.ones(rows.origin.rows)
        if not any("kink" in route for route in routes(node, column)):
            return Slope(right, np.zeros(rows.origin.rows, dtype=np.bool_))
        left = -replace(rightwards, sign=-1.0).rate(node) * np.ones(rows.origin.rows)
    return Slope((left + right) / 2, np.asarray(np.atleast_2d(left.high != right.high).any(0)))


@dataclass(frozen=True)
class _Direction:
    """One-sided derivatives, as `column` moves up if `sign` is 1 and down if it is −1."""

    encoder: FormulaEncoder
    rows: Rows
    column: str
    sign: float

    def rate(self, node: Node) -> DoubleDouble:
        if not has_slope(node, self.column):
            return DoubleDouble.of(0.0)
        match node:
            case Name():
                return DoubleDouble.of(self.sign)
            case Unary(operator="-", operands=(inner,)):
                return -self.rate(inner)
            case BasisColumn(operands=(call,)):
                return self.rate(call)[node.index - 1]
            case Chain(operators=("^",), operands=(base, exponent)):
                return self._power(base, exponent)
            case Chain():
                return self._arithmetic(node)
            case Call():
                return self._call(node)
        return self.rate(node.children[0])

    def _arithmetic(self, chain: Chain) -> DoubleDouble:
        value, rate = self.rows.evaluate(chain.operands[0]), self.rate(chain.operands[0])
        for symbol, operand in chain.links():
            other, its_rate = self.rows.evaluate(operand), self.rate(operand)
            if symbol == "*":
                value, rate = value * other, rate * other + value * its_rate
            elif symbol == "/":
                value = value / other
                rate = (rate - value * its_rate) / other
            elif symbol in ("%%", "%/%"):
                quotient = combine("%/%", value, other)
                rate = rate - quotient * its_rate if symbol == "%%" else DoubleDouble.of(0.0)
                value = combine(symbol, value, other)
            elif symbol == "+":
                value, rate = value + other, rate + its_rate
            else:
                value, rate = value - other, rate - its_rate
        return rate

    def _power(self, base: Node, exponent: Node) -> DoubleDouble:
        x, n = self.rows.evaluate(base), self.rows.evaluate(exponent)
        lower = combine("^", x, DoubleDouble.of(n.high - 1))
        power = np.power(x.high, n.high)
        growth = np.where(power == 0, 0.0, power * np.log(x.high))
        return _chained(lower, n * self.rate(base)) + _chained(growth, self.rate(exponent))

    def _call(self, call: Call) -> DoubleDouble:
        if call.function == "ifelse":
            test, yes, no = (call.arguments[name] for name in ("test", "yes", "no"))
            return select(self.rows.evaluate(test).high != 0, self.rate(yes), self.rate(no))
        if call.function in ("pmin", "pmax"):
            return self._extreme(call, 1.0 if call.function == "pmax" else -1.0)
        inner = call.arguments["x"]
        rate = self.rate(inner)
        if call.text in self.encoder.transforms:
            transform, learned = self.encoder.transforms[call.text][1], self.encoder.learned
            x, falling = self.rows.finite(inner), rate.high < 0
            return transform_derivative(transform, learned.get(call.text), x, falling) * rate
        x = self.rows.evaluate(inner)
        if call.function == "abs":
            return select(x.high == 0, abs(rate), rate * np.sign(x.high))
        return _chained(_SMOOTH[call.function](x), rate)

    def _extreme(self, call: Call, sign: float) -> DoubleDouble:
        """The rate of the largest operand, or the smallest. Of tied ones, the fastest counts."""
        first, *others = call.children
        value, rate = self.rows.evaluate(first), self.rate(first)
        for operand in others:
            other, its_rate = self.rows.evaluate(operand), self.rate(operand)
            lead, gain = sign * (other.high - value.high), sign * (its_rate.high - rate.high)
            ahead = (lead > 0) | ((lead == 0) & ~(gain <= 0))
            value, rate = select(ahead, other, value), select(ahead, its_rate, rate)
        return rate


def _chained(outer: Operand, inner: DoubleDouble) -> DoubleDouble:
    """The chain rule. Where the inner function is flat, the outer one may be infinitely steep."""
    return select(inner.high == 0, DoubleDouble.of(0.0), inner * outer)
