"""Several responses on the same columns, which share one pass and one factorisation.

All but the last are read as further dense columns. The problem of each response is then extracted
from the joint moments, and is like any other.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from legendre._design.block import Block, Levels
from legendre._design.coding import Coding
from legendre._design.design import Design
from legendre._design.encoder import DesignPlan
from legendre._design.layout import Layout
from legendre._engine.stream import Stream
from legendre._locks import cached_property
from legendre._problem.factorization import GramFactorization
from legendre._problem.folds import FoldAssignment, FoldMoments
from legendre._problem.gram import CONSTANT, RESPONSE, Gram
from legendre._problem.moments import Moments
from legendre._problem.problem import Problem, read_folds


@dataclass(frozen=True)
class _JointPlan:
    """A plan with `extra` dense columns after its own."""

    plan: DesignPlan
    extra: int

    @property
    def layout(self) -> Layout:
        return replace(self.plan.layout, dense=self.plan.layout.dense + self.extra)

    @property
    def coding(self) -> Coding | None:
        return self.plan.coding

    def design(self, seen: Levels) -> Design:
        design, dense = self.plan.design(seen), self.plan.layout.dense
        moved = design.slots + self.extra * (design.slots > dense)
        slots = np.append(moved, dense + np.arange(self.extra))
        names = (*design.names, *["a response"] * self.extra)
        return replace(design, layout=self.layout, slots=slots, names=names)


@dataclass(frozen=True, eq=False)
class _SharedFactorization:
    """Factors the joint Gram matrix once. Unlike a closure, it can be sent to a cluster."""

    gram: Gram
    responses: int

    @cached_property
    def _joint(self) -> GramFactorization:
        columns, end = len(self.gram.xy) + 1 - self.responses, len(self.gram.xy)
        order = np.r_[:columns, CONSTANT, columns:end, RESPONSE]
        return GramFactorization.of(self.gram.matrix.square(order), responses=self.responses)

    def of_response(self, response: int) -> GramFactorization:
        return self._joint.of_response(response)


def _as_columns(block: Block) -> Block:
    return replace(block, dense=(*block.dense, block.target[:-1]), response=block.target[-1])


def with_responses(chosen: int | slice, block: Block) -> Block:
    return replace(block, response=block.target[chosen])


def _extracted(joint: Moments, plan: DesignPlan, target: int) -> Moments:
    dense, responses = plan.layout.dense, np.arange(plan.layout.dense, len(joint.dense.matrix))
    others = responses[responses != dense + target]
    kept = np.append(np.arange(dense), dense + target)
    tables = tuple(table[:, np.delete(np.arange(table.shape[1]), others)] for table in joint.tables)
    return Moments(plan, joint.tally, joint.levels, joint.dense.take(kept), tables)


def read_responses(
    plans: Sequence[DesignPlan],
    blocks: Stream[Block],
    replayable: Callable[[], bool] | None = None,
    assignment: FoldAssignment | None = None,
) -> Iterator[Problem]:
    """Read a problem for each of the blocks' responses. The plans must agree on their columns."""
    count = len(plans)
    shared, stacked = _JointPlan(plans[0], count - 1), blocks.map(_as_columns)
    folds = assignment and read_folds(shared, stacked, assignment, count)
    joint = Problem(folds.total(), stacked) if folds else Problem.read(shared, stacked)
    factors = _SharedFactorization(joint.gram, count)
    again = replayable is None or replayable()
    for target, plan in enumerate(plans):
        moments, splits = _extracted(joint.moments, plan, target), None
        if folds:
            parts = {label: _extracted(part, plan, target) for label, part in folds.moments.items()}
            splits = partial(FoldMoments(parts, folds.tally).splits, plan.design(moments.levels))
        own = blocks.map(partial(with_responses, target))
        yield Problem(moments, own, again, None, splits, partial(factors.of_response, target))
