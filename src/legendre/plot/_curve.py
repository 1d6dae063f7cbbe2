"""The model as a curve over its one numeric input, for each level of at most one category."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from legendre._data.buffers import strings, wrap
from legendre._data.source import Batch
from legendre._design.block import Block, Origin, ones
from legendre._design.categories import uses_in
from legendre._design.formula_encoder import FormulaEncoder
from legendre._kernels.double_double import DoubleDouble, Floats
from legendre._model.result import Fit, state_of
from legendre.errors import DataError
from legendre.plot._canvas import COLOURS

_MOST_LEVELS = 30


@dataclass(frozen=True)
class Curve:
    fit: Fit
    number: str | None
    """The numeric column along which it runs."""
    category: str | None = None
    levels: tuple[str, ...] = ("",)

    @staticmethod
    def of(fit: Fit) -> Curve | None:
        """None if the model has more inputs than a page can show, or none at all."""
        encoder = state_of(fit).encoder
        if not isinstance(encoder, FormulaEncoder):
            return Curve(fit, "x1") if encoder.layout.dense == 2 else None
        if fit.absorbed:
            return None
        uses = uses_in(encoder.formula.offsets, encoder.formula.variables, encoder.types)
        labelled = [n for n in uses if encoder.types[n].kind == "text" or "category" in uses[n]]
        numeric = [name for name in uses if name not in labelled]
        if len(numeric) > 1 or not uses:
            return None
        number = numeric[0] if numeric else None
        if not labelled:
            return Curve(fit, number)
        if labelled != [category.column for category in encoder.categories.values()]:
            return None
        levels, *more = state_of(fit).design.levels
        most = _MOST_LEVELS if number is None else len(COLOURS)
        column = encoder.types[labelled[0]]
        if more or len(levels) > most or column.kind == "date" or column.value_labels:
            return None
        return Curve(fit, number, labelled[0], levels)

    @property
    def dated(self) -> bool:
        encoder = state_of(self.fit).encoder
        return (
            isinstance(encoder, FormulaEncoder) and encoder.types[str(self.number)].kind == "date"
        )

    def block(self, x: Floats, level: str = "") -> Block:
        """Made-up rows. Those at which a term is undefined, as 1/x is at 0, count as missing."""
        try:
            return self._block(x, level)
        except DataError:
            return self._block(np.array([self._if_defined(value, level) for value in x]), level)

    def _if_defined(self, x: float, level: str) -> float:
        try:
            self._block(np.array([x]), level)
        except DataError:
            return np.nan
        return x

    def _block(self, x: Floats, level: str) -> Block:
        encoder = state_of(self.fit).encoder
        if not isinstance(encoder, FormulaEncoder):
            return Block((ones(len(x)), DoubleDouble(x[None])), None, Origin(len(x), str))
        columns = {self.number: wrap(x), self.category: strings([level] * len(x))}
        batch = Batch({name: c for name, c in columns.items() if name is not None}, len(x), str)
        return replace(encoder, missing="drop").block(batch, response=False)
