"""A least-squares problem: minimise Σ w·(y − xᵀβ)² over the rows of some blocks."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import TypeVar

from legendre._design.block import Block, Tally
from legendre._design.design import Design
from legendre._engine.stream import Stream
from legendre._kernels.double_double import DoubleDouble, Floats
from legendre._messages import counted, listing
from legendre._problem.estimate import Factor
from legendre._problem.folds import Folding, Folds
from legendre._problem.moments import Gram, Moments, Plan
from legendre.errors import DataError

S = TypeVar("S")


@dataclass(frozen=True, eq=False)
class Problem:
    moments: Moments
    blocks: Stream[Block]
    replayable: bool
    """Whether the blocks can be read again."""
    shrinkage: Floats | None = None
    """If effects were absorbed, how many times longer each column of `gram` was before."""
    folds: Folds | None = None
    shared_factor: Callable[[], Factor] | None = None
    """Gives the `factor`, if it is worked out for several responses at once."""

    @staticmethod
    def read(
        plan: Plan,
        blocks: Stream[Block],
        replayable: Callable[[], bool],
        folding: Folding | None = None,
    ) -> Problem:
        """Make the first pass, after which a source can say whether it allows another."""
        if folding is not None:
            folds = blocks.map(partial(Folds.of, plan, folding)).fold(Folds.merge)
            if folds is None or not folds.tally.rows:
                raise no_rows(folds.tally.dropped if folds else {})
            return Problem(folds.total(), blocks, replayable(), folds=folds)
        moments = blocks.map(partial(Moments.of, plan)).fold(Moments.merge)
        if moments is None or not moments.tally.rows:
            raise no_rows(moments.tally.dropped if moments else {})
        return Problem(moments, blocks, replayable())

    @property
    def tally(self) -> Tally:
        return self.moments.tally

    @cached_property
    def design(self) -> Design:
        return self.moments.plan.design(self.moments.levels)

    @cached_property
    def gram(self) -> Gram:
        """Of the design's columns, the constant and the response, each about one long."""
        return self.moments.gram(self.design)

    @cached_property
    def factor(self) -> Factor:
        if self.shared_factor is not None:
            return self.shared_factor()
        return Factor.of(self.gram.matrix, self.shrinkage)

    def fold(self, summarise: Callable[[Block], S], merge: Callable[[S, S], S]) -> S:
        """Make another pass over the rows."""
        changed = DataError("the data changed between two passes over them")
        return fold_counting(self.blocks, self.tally.rows, changed, summarise, merge)

    def gram_of_residuals(self, coefficients: DoubleDouble) -> Gram:
        """`gram` with y − Xβ as the response, from another pass."""
        plan, design = self.moments.plan, self.design

        def summarise(block: Block) -> Moments:
            return Moments.of(plan, replace(block, response=design.residuals(block, coefficients)))

        return self.fold(summarise, Moments.merge).gram(design)


def fold_counting(
    blocks: Stream[Block],
    rows: int,
    otherwise: Exception,
    summarise: Callable[[Block], S],
    merge: Callable[[S, S], S],
) -> S:
    """Fold blocks that must hold that many `rows`."""

    def counting(block: Block) -> tuple[int, S]:
        return block.rows, summarise(block)

    result = blocks.map(counting).fold(lambda a, b: (a[0] + b[0], merge(a[1], b[1])))
    if result is None or result[0] != rows:
        raise otherwise
    return result[1]


def no_rows(dropped: Mapping[str, int]) -> DataError:
    reasons = listing(f"{counted(count, 'row')} ({reason})" for reason, count in dropped.items())
    cause = f"all were left out: {reasons}" if dropped else "the data are empty"
    return DataError(f"there are no usable rows; {cause}")
