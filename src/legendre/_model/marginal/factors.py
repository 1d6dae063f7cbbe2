"""The things with levels that a model can be asked about, and rows in which they are set."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, fields, replace

import numpy as np

from legendre._data.source import ColumnType
from legendre._design.columns import Coded
from legendre._design.expressions import Rows
from legendre._formula.syntax import Name, Node, label
from legendre._kernels.double_double import DoubleDouble, Floats, Integers


@dataclass(frozen=True, eq=False)
class Factor:
    """A column with some levels, or an expression with some, such as `x > 0` or a call of cut()."""

    node: Node
    levels: tuple[str, ...]
    baseline: int = 0

    @property
    def name(self) -> str:
        return label(self.node)

    def within(self, node: Node) -> bool:
        """Whether the value of `node` depends on this factor."""
        return any(inner.text == self.node.text for inner in node.walk())


@dataclass(frozen=True)
class FixedRows(Rows):
    """Rows in which some expressions have given levels, whatever their columns hold."""

    fixed: Mapping[str, Coded] = field(default_factory=dict)
    """The levels, by the text of the expression."""

    def evaluate(self, node: Node) -> DoubleDouble:
        if node.text not in self.fixed:
            return super().evaluate(node)
        codes, levels = self.fixed[node.text]
        return DoubleDouble(np.array(levels, dtype=np.float64)[codes])

    def coded(self, node: Node) -> Coded:
        return self.fixed.get(node.text) or super().coded(node)


def with_levels(rows: Rows, settings: Mapping[Factor, Integers]) -> Rows:
    """The `rows`, with some factors set to the level that each row's code names."""
    numbers, labels, fixed = dict(rows.numbers), dict(rows.labels), {}
    for factor, codes in settings.items():
        if not isinstance(factor.node, Name):
            fixed[factor.node.text] = codes, factor.levels
            continue
        labels[factor.name] = codes, factor.levels
        if (column := rows.types[factor.name]).kind != "text":
            numbers[factor.name] = DoubleDouble(_numbers(factor.levels, column)[codes])
    rows = replace(rows, numbers=numbers, labels=labels)
    return FixedRows(**{f.name: getattr(rows, f.name) for f in fields(Rows)}, fixed=fixed)


def _numbers(levels: tuple[str, ...], column: ColumnType) -> Floats:
    """The numbers that the levels of a numeric column stand for."""
    codes = {text: code for code, text in column.value_labels}
    try:
        spelled = [codes.get(level, level) for level in levels]
        return np.array(spelled, np.float32 if column.float32 else np.float64).astype(np.float64)
    except ValueError:
        elapsed = np.array([np.datetime64(level, "us") for level in levels]) - np.datetime64(0, "D")
        return np.asarray(elapsed / np.timedelta64(1, "D"))
