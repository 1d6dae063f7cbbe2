"""What each kind of robust error makes: the covariance of the whitened coefficients, over σ²."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import reduce
from typing import TypeVar

import numpy as np

from legendre._design.block import Block
from legendre._inference.whitening import Whitened, Whitening
from legendre._kernels.double_double import DoubleDouble, Floats
from legendre._kernels.gram import gram
from legendre._kernels.ldl import RANK_TOLERANCE, inverse_ldl
from legendre._problem.problem import Problem

S = TypeVar("S")


@dataclass(frozen=True)
class Scores:
    """Passes over a problem's whitened rows."""

    problem: Problem
    whitening: Whitening

    def fold(
        self, summarise: Callable[[Whitened], S], merge: Callable[[S, S], S], width: int = 0
    ) -> S:
        whitening = self.whitening

        def summarise_block(block: Block) -> S:
            return reduce(merge, map(summarise, whitening.pieces(block, width)))

        return self.problem.fold(summarise_block, merge)


@dataclass(frozen=True)
class Meat:
    matrix: DoubleDouble
    undefined: Floats | None = None
    warnings: tuple[str, ...] = ()

    def root(self) -> DoubleDouble:
        """S, such that SᵀS is the matrix."""
        combinations, squares, kept = inverse_ldl(self.matrix, len(self.matrix), RANK_TOLERANCE)
        return (combinations[kept] @ self.matrix) / squares[kept].sqrt()[:, None]


def outer(columns: Floats) -> DoubleDouble:
    """The sum of the outer products of a matrix's columns."""
    return gram([DoubleDouble(columns)])


def stacked(parts: list[Floats], width: int) -> Floats | None:
    """Directions from several places as the rows of one matrix, if there are any."""
    rows = np.concatenate([np.empty((0, width)), *parts])
    return rows if len(rows) else None
