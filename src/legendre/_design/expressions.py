"""The values of a formula's expressions on some rows. Arithmetic is double-double."""

import operator
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from typing import Any

import numpy as np
from numpy.typing import NDArray

from legendre._data.columns import number_label
from legendre._data.dates import time_zone
from legendre._data.source import ColumnType
from legendre._design.block import Origin
from legendre._design.keys import Key
from legendre._formula.syntax import (
    COMPARISONS,
    CONSTANTS,
    ELEMENTARY,
    BasisColumn,
    Call,
    Chain,
    Name,
    Node,
    Number,
    Parentheses,
    Text,
    Unary,
    label,
)
from legendre._kernels.double_double import DoubleDouble

Coded = tuple[NDArray[np.signedinteger[Any]], tuple[str, ...]]
"""A category on some rows: each row's code, and the labels that the codes count in."""

_ARITHMETIC = {"+": operator.add, "-": operator.sub, "*": operator.mul, "/": operator.truediv}
_LOGIC: Mapping[str, Callable[[Any, Any], Any]] = {
    "==": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
    "&": np.logical_and,
    "|": np.logical_or,
}
_LARGEST_EXACT_POWER = 1024


@dataclass(frozen=True)
class Rows:
    """The kept rows of a batch, on which expressions can be evaluated."""

    origin: Origin
    numbers: Mapping[str, DoubleDouble]
    labels: Mapping[str, Coded]
    transforms: Mapping[str, Callable[[DoubleDouble], DoubleDouble]]
    """The function behind each call that has options or has learned from the data, by its text."""
    keys: Mapping[str, Key] = field(default_factory=dict)
    types: Mapping[str, ColumnType] = field(default_factory=dict)

    def finite(self, node: Node) -> DoubleDouble:
        """The value of `node` in every row, which must be finite."""
        value = self.evaluate(node)
        if not value.shape:
            value = value * np.ones(self.origin.rows)
        if not isinstance(node, Name):  # Columns are checked as they are read.
            self.origin.require_finite(repr(label(node)), value.high)
        return value

    def coded(self, node: Node) -> Coded:
        """The values of `node`, taken as labels."""
        if isinstance(node, Name) and node.name in self.labels:
            codes, labels = self.labels[node.name]
            if given := dict(self.types[node.name].value_labels):
                labels = tuple(given.get(label, label) for label in labels)
            return codes, labels
        distinct, codes = np.unique(self.finite(node).high, return_inverse=True)
        return codes, tuple(map(number_label, distinct.tolist()))

    def evaluate(self, node: Node) -> DoubleDouble:
        match node:
            case Number():
                return DoubleDouble.of(node.value)
            case Name(name=name) if name in self.numbers:
                return self.numbers[name]
            case Name(name=name) if name in self.labels:
                node.span.refuse(f"column {name!r} holds text, which cannot be used as a number")
            case Name(name=name) if name in CONSTANTS:
                return DoubleDouble.of(CONSTANTS[name])
            case Parentheses(operands=(inner,)) | Unary(operator="+", operands=(inner,)):
                return self.evaluate(inner)
            case Unary(operator="-", operands=(inner,)):
                return -self.evaluate(inner)
            case Unary(operator="!", operands=(inner,)):
                return _logical("==", self.evaluate(inner), DoubleDouble.of(0.0))
            case Chain(operators=(symbol,), operands=(left, right)) if symbol in COMPARISONS:
                return self._compare(symbol, left, right)
            case Chain() if ":" not in node.operators:
                value = self.evaluate(node.operands[0])
                for symbol, operand in node.links():
                    value = _combine(symbol, value, self.evaluate(operand))
                return value
            case Call():
                return self._call(node)
            case BasisColumn(operands=(call,)):
                return self.evaluate(call)[node.index - 1]
        node.span.refuse(f"{node.text[:40]} cannot be used as a number here")
        return None

    def _call(self, call: Call) -> DoubleDouble:
        if call.text in self.transforms and "x" in call.arguments:
            return self.transforms[call.text](self.finite(call.arguments["x"]))
        if call.function not in ("I", *ELEMENTARY):
            call.span.refuse(f"{call.function}() cannot be used as a number here")
        value = self.evaluate(call.arguments["x"])
        match call.function:
            case "I":
                return value
            case "abs":
                return abs(value)
            case "sqrt":
                return value.sqrt()
        with np.errstate(all="ignore"):
            return DoubleDouble.of(getattr(np, call.function)(value.high))

    def _compare(self, symbol: str, left: Node, right: Node) -> DoubleDouble:
        names = (node.name for node in (*left.walk(), *right.walk()) if isinstance(node, Name))
        columns = (self.types[name] for name in names if name in self.types)
        dated = next((column for column in columns if column.zone or column.counts_years), None)
        if symbol in ("==", "!=") and not dated and (self._is_text(left) or self._is_text(right)):
            places: dict[str, int] = {}
            codes = []
            for side in left, right:
                code, labels = (0, (side.value,)) if isinstance(side, Text) else self.coded(side)
                shared = [places.setdefault(text, len(places)) for text in labels]
                codes.append(DoubleDouble.of(np.array(shared, dtype=np.float64)[code]))
            return _logical(symbol, *codes)
        sides = (
            _time(side, dated) if isinstance(side, Text) else self.evaluate(side)
            for side in (left, right)
        )
        return _logical(symbol, *sides)

    def _is_text(self, node: Node) -> bool:
        return isinstance(node, Text) or (
            isinstance(node, Name) and node.name not in self.numbers and node.name in self.labels
        )


def constant(node: Node) -> float:
    """The value of an option, such as a degree, which may not depend on the data."""
    for inner in node.walk():
        if isinstance(inner, Name) and inner.name not in CONSTANTS:
            inner.span.refuse("this option must be a fixed number, not a column")
    value = float(Rows(Origin(1, str), {}, {}, {}).evaluate(node))
    if not np.isfinite(value):
        node.span.refuse("this option must be a finite number")
    return value


def _combine(symbol: str, left: DoubleDouble, right: DoubleDouble) -> DoubleDouble:
    if symbol in _ARITHMETIC:
        result: DoubleDouble = _ARITHMETIC[symbol](left, right)
        return result
    if symbol != "^":
        return _logical(symbol, left, right)
    if not right.shape and abs(float(right)) <= _LARGEST_EXACT_POWER and float(right).is_integer():
        return left ** int(float(right))
    with np.errstate(all="ignore"):
        return DoubleDouble.of(np.power(left.high, right.high))


def _logical(symbol: str, left: DoubleDouble, right: DoubleDouble) -> DoubleDouble:
    """1 or 0, from the rounded operands; undefined where either is, lest that be missed."""
    defined = np.isfinite(left.high) & np.isfinite(right.high)
    return DoubleDouble.of(np.where(defined, _LOGIC[symbol](left.high, right.high), np.nan))


def _time(text: Text, column: ColumnType | None) -> DoubleDouble:
    """A date in a formula, in the unit and the time zone of the column that it is compared with."""
    try:
        moment = datetime.fromisoformat(text.value)
    except ValueError:
        text.span.refuse(
            'text can be compared by == and != only, unless it is a date: "2020-03-01"'
        )
    if column and column.counts_years:
        return DoubleDouble.of(moment.year + (moment.timetuple().tm_yday - 1) / 366)
    zone = moment.tzinfo or time_zone(column.zone if column else None)
    elapsed = moment.replace(tzinfo=zone) - datetime(1970, 1, 1, tzinfo=UTC)
    return DoubleDouble.of(elapsed / timedelta(days=1))
