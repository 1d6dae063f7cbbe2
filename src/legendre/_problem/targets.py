"""Several responses on the same columns, which share one pass and one factorisation.

All but the last ride along as further dense columns. The problem of each is then cut out of the
joint moments, and is like any other.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial

import numpy as np

from legendre._design.block import Block, Levels
from legendre._design.design import Design
from legendre._design.layout import Layout
from legendre._engine.stream import Stream
from legendre._problem.estimate import Factor
from legendre._problem.folds import Folding, Folds
from legendre._problem.moments import Gram, Moments, Plan
from legendre._problem.problem import Problem


@dataclass(frozen=True)
class _Joint:
    """A plan with `extra` dense columns after its own."""

    plan: Plan
    extra: int

    @property
    def layout(self) -> Layout:
        return replace(self.plan.layout, dense=self.plan.layout.dense + self.extra)

    def require_narrow(self, counts: Sequence[int]) -> None:
        self.plan.require_narrow(counts)

    def design(self, seen: Levels) -> Design:
        design, dense = self.plan.design(seen), self.plan.layout.dense
        moved = design.slots + self.extra * (design.slots > dense)
        slots = np.append(moved, dense + np.arange(self.extra))
        names = (*design.names, *["a response"] * self.extra)
        return replace(design, layout=self.layout, slots=slots, names=names)


def _side_by_side(block: Block) -> Block:
    return replace(block, dense=(*block.dense, block.target[:-1]), response=block.target[-1])


def _alone(target: int, block: Block) -> Block:
    return replace(block, response=block.target[target])


def _cut_out(joint: Moments, plan: Plan, target: int) -> Moments:
    dense, responses = plan.layout.dense, np.arange(plan.layout.dense, len(joint.dense.matrix))
    others = responses[responses != dense + target]
    kept = np.append(np.arange(dense), dense + target)
    gram = Gram(joint.dense.matrix[np.ix_(kept, kept)], joint.dense.exponents[kept])
    tables = tuple(table[:, np.delete(np.arange(table.shape[1]), others)] for table in joint.tables)
    return Moments(plan, joint.tally, joint.levels, gram, tables)


def read_each(
    plans: Sequence[Plan],
    blocks: Stream[Block],
    replayable: Callable[[], bool],
    folding: Folding | None = None,
) -> Iterator[Problem]:
    """A problem for each row of the blocks' responses. The plans must agree on their columns."""
    count = len(plans)
    joint = Problem.read(
        _Joint(plans[0], count - 1), blocks.map(_side_by_side), replayable, folding
    )
    columns = len(joint.design) - (count - 1)

    @cache
    def factor() -> Factor:
        order = np.r_[:columns, -2, columns : len(joint.design), -1]
        return Factor.of(joint.gram.matrix[np.ix_(order, order)], responses=count)

    def own_factor(target: int) -> Factor:
        return factor().of_response(columns, target)

    for target, plan in enumerate(plans):
        folds = joint.folds and Folds(
            {label: _cut_out(part, plan, target) for label, part in joint.folds.moments.items()},
            joint.tally,
        )
        yield Problem(
            _cut_out(joint.moments, plan, target),
            blocks.map(partial(_alone, target)),
            joint.replayable,
            folds=folds,
            shared_factor=partial(own_factor, target),
        )
