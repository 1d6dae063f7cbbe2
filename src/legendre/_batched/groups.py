"""A triangle for each group, in a summary that merges and grows with the groups, not the rows.

A triangle has a column for every slot of the levels seen so far, in sorted order. A later level
then only inserts a zero row and column, and the design picks its columns at the end.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa

from legendre._batched.batched_qr import BatchedFits, WeightedRows, arrangement, slot_count, union
from legendre._batched.group_keys import KeyedBatch, index, joined
from legendre._batched.range_merging import of_runs
from legendre._data.buffers import wrap
from legendre._data.source import Batch
from legendre._design.block import Levels, Tally, positions
from legendre._design.design import Design
from legendre._design.formula_encoder import FormulaEncoder
from legendre._design.layout import Layout
from legendre._kernels.double_double import Floats, Integers
from legendre._kernels.givens import COUNT, ENTRIES, size
from legendre._kernels.sorting import counting_sort

_FEW_VALUES = 2**21


@dataclass(frozen=True)
class Run:
    """Distinct keys, and a triangle for each, or else the rows as they came."""

    layout: Layout
    levels: Levels
    keys: pa.Table
    triangles: Floats
    owners: Integers | None = None
    """Where the triangles are single rows: the place of each one's key."""

    @staticmethod
    def of(layout: Layout, levels: Levels, keys: pa.Table, rows: Floats) -> Run:
        """Rows are kept if their triangles would be larger, as when many groups are shuffled."""
        groups, columns = index(keys), slot_count(layout, levels)
        keys = keys.take(wrap(groups.firsts))
        if len(groups) * size(columns) > rows.size:
            return Run(layout, levels, keys, rows, groups.codes)
        return Run(layout, levels, keys, of_runs(columns, [rows], *counting_sort(groups.codes)))

    @staticmethod
    def merged(runs: Sequence[Run]) -> Run:
        """With one triangle for each key."""
        layout, levels = runs[0].layout, union(run.levels for run in runs)
        keys, columns = joined([run.keys for run in runs]), slot_count(layout, levels)
        groups = index(keys)
        ends = np.cumsum([len(run.keys) for run in runs])
        wholes, whole_codes, rows, row_codes = [], [], [], []
        for run, codes in zip(runs, np.split(groups.codes, ends[:-1]), strict=True):
            if run.owners is None:
                wholes.append(run.widened(levels))
                whole_codes.append(codes)
            else:
                rows.append(run.widened(levels))
                row_codes.append(codes[run.owners])
        if rows:
            members, lengths = counting_sort(np.concatenate(row_codes))
            wholes.append(of_runs(columns, rows, members, lengths[lengths > 0]))
            whole_codes.append(np.flatnonzero(lengths))
        triangles = of_runs(columns, wholes, *counting_sort(np.concatenate(whole_codes)))
        return Run(layout, levels, keys.take(wrap(groups.firsts)), triangles)

    def widened(self, levels: Levels) -> Floats:
        """The triangles for more levels, which are in sorted order too."""
        if levels == self.levels:
            return self.triangles
        columns, whole = slot_count(self.layout, levels), self.owners is None
        moved = self.layout.renumbering(self.levels, levels)
        old = np.triu_indices(len(moved))
        places = _places(columns)[moved[old[0]], moved[old[1]]] if whole else moved
        wider = np.zeros((len(self.triangles), size(columns, whole=whole)))
        wider[:, :ENTRIES] = self.triangles[:, :ENTRIES]
        _entries(wider)[:, places] = _entries(self.triangles)[:, : len(places)]
        return wider

    def fits(self, design: Design, groups: Integers) -> BatchedFits:
        """The fits of some of the groups."""
        triangles, count = self.triangles[groups], slot_count(self.layout, self.levels)
        nobs = triangles[:, COUNT]
        wanted = self.layout.renumbering(design.levels, self.levels)[arrangement(design)]
        if not np.array_equal(wanted, np.arange(count)):
            # The rows of R stand for the group's own, so any of their columns can be merged anew.
            places = _places(count)[:, wanted]
            rows = np.zeros((len(groups), count, size(len(wanted), whole=False)))
            rows[:, 0, :ENTRIES] = triangles[:, :ENTRIES]
            picked = np.where(places < 0, 0, _entries(triangles)[:, places])
            _entries(rows)[..., : len(wanted)] = picked
            parts = rows.reshape(-1, rows.shape[-1])
            lengths = np.full(len(groups), count)
            triangles = of_runs(len(wanted), [parts], np.arange(len(parts)), lengths)
        return BatchedFits.of(design, triangles, nobs)


def _entries(triangles: Floats) -> np.ndarray:
    """A view with one element for both parts of each entry."""
    return triangles[..., ENTRIES:].view(np.complex128)


def _places(columns: int) -> Integers:
    """Where each entry of R is among a triangle's entries, or −1 below the diagonal."""
    places = np.full((columns, columns), -1)
    places[np.triu_indices(columns)] = np.arange(columns * (columns + 1) // 2)
    return places


@dataclass(frozen=True)
class Groups:
    tally: Tally
    keyless: int
    """The rows that belong to no group, since they lack a key."""
    runs: tuple[Run, ...]

    @staticmethod
    def of(encoder: FormulaEncoder, batch: Batch) -> Groups:
        placed = KeyedBatch.of(encoder, batch)
        block, keys = placed.block, placed.keys
        levels = tuple(tuple(sorted(labels)) for labels in block.levels)
        triples = zip(block.codes, block.levels, levels, strict=True)
        codes = tuple(positions(old, new)[codes] for codes, old, new in triples)
        stack = WeightedRows.of(encoder.layout, replace(block, codes=codes, levels=levels))
        if not placed.known.all():
            keys, stack = keys.filter(wrap(placed.known)), stack[np.flatnonzero(placed.known)]
        rows = stack.triangles(response=encoder.layout.dense)
        runs = (Run.of(encoder.layout, levels, keys, rows),) if len(keys) else ()
        return Groups(block.tally(), batch.rows - len(keys), runs)

    def merge(self, other: Groups) -> Groups:
        tally, keyless = self.tally.merge(other.tally), self.keyless + other.keyless
        both = Groups(tally, keyless, self.runs + other.runs)
        # Runs wait until they outweigh the first, so that all merging takes linear time.
        sizes = [run.triangles.size for run in both.runs]
        due = sum(sizes[1:]) > max(2 * sum(sizes[:1]), _FEW_VALUES)
        return both.settled() if due else both

    def settled(self) -> Groups:
        """With no rows waiting."""
        return replace(self, runs=(self.result(),)) if self.runs else self

    def result(self) -> Run:
        """Each group once. There must be one."""
        done = len(self.runs) == 1 and self.runs[0].owners is None
        return self.runs[0] if done else Run.merged(self.runs)
