"""The fitted mean as a sum of parts, each of which depends on a few columns of the data.

A part is a term or an offset. Working part by part leaves out all that a change does not touch, and
keeps the reference grid as small as the largest interaction.
"""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from legendre._design.block import positions
from legendre._design.categories import Category
from legendre._design.design import Design
from legendre._design.expressions import Rows
from legendre._design.formula_encoder import FormulaEncoder
from legendre._formula.syntax import Node
from legendre._formula.terms import Term
from legendre._kernels.double_double import DoubleDouble, Integers
from legendre._kernels.hashing import sums_by_code
from legendre._messages import listing
from legendre._model.marginal.factors import FixedRows
from legendre.errors import DataError


@dataclass(frozen=True, eq=False)
class Part:
    """A product of some categories and some numeric variables, and the columns of X that it makes.

    The offsets count as one more column, after the last, whose coefficient is 1.
    """

    nodes: tuple[Node, ...]
    """Its variables, as the formula has them."""
    categories: tuple[tuple[Category, tuple[str, ...]], ...]
    """Each category, with its levels in the fit."""
    numbers: tuple[Node, ...]
    columns: Integers
    places: Integers
    """Each column's place among all combinations of the levels and then of the bases' columns."""

    def values(self, rows: Rows) -> DoubleDouble:
        """The product of the numeric variables, in a row for each combination of their columns."""
        return outer([rows.finite(node) for node in self.numbers], rows.origin.rows)

    def sums(self, rows: Rows, values: DoubleDouble, groups: Integers, count: int) -> DoubleDouble:
        """A row for each of `count` groups, with its sum of each column that `values` make."""
        cells, size = groups, math.prod(len(levels) for _, levels in self.categories)
        for category, levels in self.categories:
            cells = cells * len(levels) + _codes(category, levels, rows)
        sums = sums_by_code(values, cells, count * size)
        cell, column = np.divmod(self.places, len(values))
        return sums[np.arange(count)[:, None] * size + cell, column]


def outer(factors: Sequence[DoubleDouble], rows: int) -> DoubleDouble:
    """The products of a column from each factor, in the order in which the last varies fastest."""
    product = DoubleDouble(np.ones((1, rows)))
    for factor in factors:
        columns = factor if len(factor.shape) == 2 else factor[None]
        left, right = np.divmod(np.arange(len(product) * len(columns)), len(columns))
        product = product[left] * columns[right]
    return product


def parts_of(encoder: FormulaEncoder, design: Design) -> list[Part]:
    """The parts of a fitted formula. The intercept is one, unless it is absorbed."""
    coding, variables = encoder.coding, encoder.formula.variables
    levels = dict(zip(coding.categories, design.levels, strict=True))
    by_term: dict[Term, list[tuple[int, int]]] = defaultdict(list)
    for column, (term, chosen, _) in enumerate(coding.columns(design.levels)):
        place = 0
        for v, k in sorted(chosen, key=lambda choice: choice[0] not in levels):
            place = place * (len(levels[v]) if v in levels else coding.widths[v] or 1) + k
        by_term[term].append((column, place))
    parts = [
        Part(
            tuple(variables[v] for v in term),
            tuple((coding.categories[v], levels[v]) for v in term if v in levels),
            tuple(variables[v] for v in term if v not in levels),
            *np.array(found, dtype=np.int64).T,
        )
        for term, found in by_term.items()
    ]
    last, first = np.array([len(design)]), np.array([0])
    return parts + [Part((node,), (), (node,), last, first) for node in encoder.formula.offsets]


def _codes(category: Category, levels: tuple[str, ...], rows: Rows) -> Integers:
    """Each row's place among the fit's `levels`."""
    fixed = rows.fixed.get(category.source.text) if isinstance(rows, FixedRows) else None
    codes, labels = fixed or category.coded(rows)
    places: Integers = positions(labels, levels)[codes]
    if (places < 0).any():
        row = int(places.argmin())
        raise DataError(
            f"{category.name} is {labels[codes[row]]!r} in {rows.origin.place(row)}, a level that "
            f"the fit never saw; it saw {listing(map(repr, levels))}"
        )
    return places
