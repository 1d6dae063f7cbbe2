"""What the rank rule found, in the data's own units and in words."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from legendre._design.block import Block
from legendre._design.design import Design
from legendre._kernels.double_double import DoubleDouble, Floats
from legendre._kernels.ldl import RANK_TOLERANCE
from legendre._messages import counted, listing
from legendre._problem.estimate import Factor
from legendre._problem.problem import Problem

_FLOAT32_TOLERANCE = 4 * float(np.finfo(np.float32).eps)
_MOST_EXPLAINED = 5


@dataclass(frozen=True, eq=False)
class NullSpace:
    """The combinations of columns that vanish on every fitted row."""

    vectors: DoubleDouble
    slack: Floats
    """How far from zero each may be on a fitted row."""

    @staticmethod
    def of(problem: Problem) -> NullSpace:
        factor, exponents = problem.factor, problem.gram.exponents
        if factor.kept.all():
            return NullSpace(DoubleDouble.zeros(0, len(factor.kept)), np.zeros(0))
        root_mean_weight = np.ldexp(factor.norms[-2], exponents[-2]) / problem.tally.rows**0.5
        slack = RANK_TOLERANCE * (np.abs(factor.dependencies.high) @ factor.sizes[:-2])
        return NullSpace(factor.dependencies.ldexp(-exponents[:-2]), slack / root_mean_weight)

    def violated(self, design: Design, block: Block) -> NDArray[np.bool_]:
        """The rows that break a dependency, so that the fit says nothing about their mean."""
        if not len(self.vectors):
            return np.zeros(block.rows, dtype=np.bool_)
        found = []
        for piece in block.pieces(design.layout.dense + len(self.vectors)):
            sizes = design.combine(piece.magnitudes(), abs(self.vectors)).high
            allowed = 4 * (RANK_TOLERANCE * sizes + self.slack[:, None])
            found.append((np.abs(design.combine(piece, self.vectors).high) > allowed).any(axis=0))
        return np.concatenate(found)


def involvement(factor: Factor) -> NDArray[np.bool_]:
    """For each aliased column, the columns without which its dependency would not hold."""
    whitener = factor.basis.high / np.sqrt(factor.squares.high[:-2][factor.kept])[:, None]
    vectors = np.abs(factor.dependencies.high)
    noise = RANK_TOLERANCE * (vectors @ factor.sizes[:-2])
    involved: NDArray[np.bool_] = vectors > noise[:, None] * np.linalg.norm(whitener, axis=0)
    return involved


def describe_dependencies(problem: Problem) -> str:
    """Which columns depend on which: 'c is a combination of a and b'."""
    names, clauses = problem.design.names, []
    aliased = np.flatnonzero(~problem.factor.kept)
    for column, involved in zip(
        aliased[:_MOST_EXPLAINED], involvement(problem.factor), strict=False
    ):
        others = [names[j] for j in np.flatnonzero(involved) if j != column]
        if problem.shrinkage is not None:
            others.append("the absorbed effects")
        relation = "a combination of" if len(others) > 1 else "a multiple of"
        cause = f"{relation} {listing(others, most=8)}" if others else "zero in every row"
        if problem.shrinkage is not None and len(others) == 1:
            cause = "accounted for by the absorbed effects"
        clauses.append(f"{names[column]} is {cause}")
    if len(aliased) > _MOST_EXPLAINED:
        clauses.append(f"likewise {counted(len(aliased) - _MOST_EXPLAINED, 'more column')}")
    return "; ".join(clauses)


def float32_warnings(problem: Problem) -> list[str]:
    """About kept columns that may differ from a dependency only by single-precision rounding."""
    factor, design = problem.factor, problem.design
    if not design.float32:
        return []
    reach = np.abs(factor.combinations.high) @ factor.sizes
    close = factor.independent & (factor.squares.high <= (_FLOAT32_TOLERANCE * reach) ** 2)
    names = [design.names[j] for j in sorted(design.float32) if close[j]]
    message = (
        f"within float32 rounding, earlier columns account for {listing(names)}; "
        "these are kept, but their coefficients may reflect that rounding alone"
    )
    return [message] if names else []
