"""Nonlinear functions of linear expressions, replaced by their tangents for the delta method."""

import math
from collections.abc import Callable, Mapping, Sequence
from decimal import Context, Decimal, localcontext
from fractions import Fraction

CONSTANT = -1
Linear = dict[int, Fraction]
"""The multiple of each coefficient, by its column, and under `CONSTANT` the number added."""

Point = Callable[[int], Fraction]
"""The estimate of each coefficient, by its column."""

Rule = Callable[..., tuple[Decimal, ...]]
"""From its operands, a function's value and then its derivative with respect to each."""

# So many digits survive any cancellation that estimates of 31 digits can show.
_CONTEXT = Context(prec=80, Emin=-400, Emax=400)


def _in_floats(function: Callable[[float], float], x: Decimal) -> Decimal:
    return Decimal(function(float(x)))


def _logarithm(base: int) -> Rule:
    return lambda x: (x.ln() / Decimal(base).ln(), 1 / (x * Decimal(base).ln()))


FUNCTIONS: Mapping[str, Rule] = {
    "exp": lambda x: (x.exp(), x.exp()),
    "expm1": lambda x: (x.exp() - 1, x.exp()),
    "log": lambda x: (x.ln(), 1 / x),
    "ln": lambda x: (x.ln(), 1 / x),
    "log1p": lambda x: ((1 + x).ln(), 1 / (1 + x)),
    "log2": _logarithm(2),
    "log10": _logarithm(10),
    "sqrt": lambda x: (x.sqrt(), 1 / (2 * x.sqrt())),
    "abs": lambda x: (abs(x), x / abs(x)),
    "sin": lambda x: (_in_floats(math.sin, x), _in_floats(math.cos, x)),
    "cos": lambda x: (_in_floats(math.cos, x), -_in_floats(math.sin, x)),
    "tan": lambda x: (_in_floats(math.tan, x), 1 + _in_floats(math.tan, x) ** 2),
    "atan": lambda x: (_in_floats(math.atan, x), 1 / (1 + x * x)),
    "sinh": lambda x: (_in_floats(math.sinh, x), _in_floats(math.cosh, x)),
    "cosh": lambda x: (_in_floats(math.cosh, x), _in_floats(math.sinh, x)),
    "tanh": lambda x: (_in_floats(math.tanh, x), 1 / _in_floats(math.cosh, x) ** 2),
    "asinh": lambda x: (_in_floats(math.asinh, x), 1 / (1 + x * x).sqrt()),
}

OPERATORS: Mapping[str, Rule] = {
    "*": lambda a, b: (a * b, b, a),
    "/": lambda a, b: (a / b, 1 / b, -a / b / b),
    "^": lambda a, b: (a**b, b * a ** (b - 1), a**b * a.ln()),
}


def fixed_power(exponent: Fraction) -> Rule:
    """The rule of a power whose exponent is a number, and whose base may thus be negative."""

    def rule(base: Decimal) -> tuple[Decimal, Decimal]:
        power = _decimal(exponent)
        return base**power, power * base ** (power - 1)

    return rule


def is_number(linear: Linear) -> bool:
    return set(linear) == {CONSTANT}


def value_at(linear: Linear, point: Point) -> Fraction:
    terms = (
        value * (1 if column == CONSTANT else point(column)) for column, value in linear.items()
    )
    return sum(terms, Fraction(0))


def tangent(rule: Rule, operands: Sequence[Linear], values: Sequence[Fraction]) -> Linear:
    """The linear expression that touches a function of `operands` where they have these `values`.

    It raises an `ArithmeticError` if the function or its derivative is not finite there.
    """
    with localcontext(_CONTEXT):
        points = [_decimal(value) for value in values]
        value, *derivatives = rule(*points)
        found = {CONSTANT: value}
        for operand, point, derivative in zip(operands, points, derivatives, strict=True):
            found[CONSTANT] -= derivative * point
            for column, multiple in operand.items():
                found[column] = found.get(column, 0) + derivative * _decimal(multiple)
        return {column: Fraction(multiple) for column, multiple in found.items()}


def _decimal(value: Fraction) -> Decimal:
    return Decimal(value.numerator) / value.denominator
