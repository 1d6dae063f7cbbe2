"""A triangle for each group, in a summary that merges and grows with the groups, not the rows.

A triangle has a column for every slot of the levels seen so far, in sorted order. A later level
then only inserts a zero row and column, and the design picks its columns at the end.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa

from legendre._batched.batched_qr import BatchedFits, WeightedRows, column_order, slot_count, union
from legendre._batched.group_keys import KeyedBatch, concatenate_keys, factorize
from legendre._batched.range_merging import merge_segments
from legendre._data.buffers import wrap
from legendre._data.source import Batch
from legendre._design.block import Levels, Tally, positions
from legendre._design.design import Design
from legendre._design.formula_encoder import FormulaEncoder
from legendre._design.layout import Layout
from legendre._kernels.double_double import Floats, Integers
from legendre._kernels.givens import COUNT, ENTRIES, triangle_size
from legendre._kernels.sorting import counting_sort

_FEW_VALUES = 2**21


@dataclass(frozen=True)
class GroupTriangles:
    """A run of distinct keys, with either a triangle for each key or their rows, still unmerged."""

    layout: Layout
    levels: Levels
    keys: pa.Table
    triangles: Floats
    key_codes: Integers | None = None
    """If the triangles are single rows, this is the index of each one's key."""

    @staticmethod
    def of(layout: Layout, levels: Levels, keys: pa.Table, rows: Floats) -> GroupTriangles:
        """Merge rows by key, unless that takes more room, as when many groups are shuffled."""
        groups, columns = factorize(keys), slot_count(layout, levels)
        keys = keys.take(wrap(groups.firsts))
        if len(groups) * triangle_size(columns) > rows.size:
            return GroupTriangles(layout, levels, keys, rows, groups.codes)
        triangles = merge_segments(columns, [rows], *counting_sort(groups.codes))
        return GroupTriangles(layout, levels, keys, triangles)

    @staticmethod
    def merged(runs: Sequence[GroupTriangles]) -> GroupTriangles:
        """Merge several runs into one that has a single triangle for each key."""
        layout, levels = runs[0].layout, union(run.levels for run in runs)
        keys, columns = concatenate_keys([run.keys for run in runs]), slot_count(layout, levels)
        groups = factorize(keys)
        ends = np.cumsum([len(run.keys) for run in runs])
        wholes, whole_codes, rows, row_codes = [], [], [], []
        for run, codes in zip(runs, np.split(groups.codes, ends[:-1]), strict=True):
            if run.key_codes is None:
                wholes.append(run.with_levels(levels))
                whole_codes.append(codes)
            else:
                rows.append(run.with_levels(levels))
                row_codes.append(codes[run.key_codes])
        if rows:
            members, lengths = counting_sort(np.concatenate(row_codes))
            wholes.append(merge_segments(columns, rows, members, lengths[lengths > 0]))
            whole_codes.append(np.flatnonzero(lengths))
        triangles = merge_segments(columns, wholes, *counting_sort(np.concatenate(whole_codes)))
        return GroupTriangles(layout, levels, keys.take(wrap(groups.firsts)), triangles)

    def with_levels(self, levels: Levels) -> Floats:
        """Return the triangles with zero rows and columns for the further, sorted `levels`."""
        if levels == self.levels:
            return self.triangles
        columns, whole = slot_count(self.layout, levels), self.key_codes is None
        moved = self.layout.renumbering(self.levels, levels)
        old = np.triu_indices(len(moved))
        packed = _packed_positions(columns)[moved[old[0]], moved[old[1]]] if whole else moved
        wider = np.zeros((len(self.triangles), triangle_size(columns, whole=whole)))
        wider[:, :ENTRIES] = self.triangles[:, :ENTRIES]
        _entries(wider)[:, packed] = _entries(self.triangles)[:, : len(packed)]
        return wider

    def fits(self, design: Design, groups: Integers) -> BatchedFits:
        """Solve the triangles of the `groups`, given by index."""
        triangles, count = self.triangles[groups], slot_count(self.layout, self.levels)
        nobs = triangles[:, COUNT]
        wanted = self.layout.renumbering(design.levels, self.levels)[column_order(design)]
        if not np.array_equal(wanted, np.arange(count)):
            # The rows of R stand for the group's own, so any of their columns can be merged anew.
            packed = _packed_positions(count)[:, wanted]
            rows = np.zeros((len(groups), count, triangle_size(len(wanted), whole=False)))
            rows[:, 0, :ENTRIES] = triangles[:, :ENTRIES]
            picked = np.where(packed < 0, 0, _entries(triangles)[:, packed])
            _entries(rows)[..., : len(wanted)] = picked
            parts = rows.reshape(-1, rows.shape[-1])
            lengths = np.full(len(groups), count)
            triangles = merge_segments(len(wanted), [parts], np.arange(len(parts)), lengths)
        return BatchedFits.of(design, triangles, nobs)


def _entries(triangles: Floats) -> np.ndarray:
    """View each entry of R, with its high and its low part, as one element."""
    return triangles[..., ENTRIES:].view(np.complex128)


def _packed_positions(columns: int) -> Integers:
    """Map each (row, column) of R to its index among a triangle's entries, or to −1 if below."""
    packed = np.full((columns, columns), -1)
    packed[np.triu_indices(columns)] = np.arange(columns * (columns + 1) // 2)
    return packed


@dataclass(frozen=True)
class GroupSummary:
    """The mergeable summary of a grouped fit: counts of rows, and runs of triangles by key."""

    tally: Tally
    keyless: int
    """This many rows belong to no group, since they lack a key."""
    runs: tuple[GroupTriangles, ...]

    @staticmethod
    def of(encoder: FormulaEncoder, batch: Batch) -> GroupSummary:
        keyed = KeyedBatch.of(encoder, batch)
        block, keys = keyed.block, keyed.keys
        levels = tuple(tuple(sorted(labels)) for labels in block.levels)
        triples = zip(block.codes, block.levels, levels, strict=True)
        codes = tuple(positions(old, new)[codes] for codes, old, new in triples)
        weighted = WeightedRows.of(encoder.layout, replace(block, codes=codes, levels=levels))
        if not keyed.known.all():
            keys, weighted = keys.filter(wrap(keyed.known)), weighted[np.flatnonzero(keyed.known)]
        rows = weighted.triangles(response=encoder.layout.dense)
        runs = (GroupTriangles.of(encoder.layout, levels, keys, rows),) if len(keys) else ()
        return GroupSummary(block.tally(), int(keyed.chosen.sum()) - len(keys), runs)

    def merge(self, other: GroupSummary) -> GroupSummary:
        tally, keyless = self.tally.merge(other.tally), self.keyless + other.keyless
        both = GroupSummary(tally, keyless, self.runs + other.runs)
        # Runs wait until they outweigh the first, so that all merging takes linear time.
        sizes = [run.triangles.size for run in both.runs]
        due = sum(sizes[1:]) > max(2 * sum(sizes[:1]), _FEW_VALUES)
        return both.compacted() if due else both

    def compacted(self) -> GroupSummary:
        """Return the summary with all its runs merged into one."""
        return replace(self, runs=(self.result(),)) if self.runs else self

    def result(self) -> GroupTriangles:
        """Return a single triangle for each group. There must be at least one group."""
        done = len(self.runs) == 1 and self.runs[0].key_codes is None
        return self.runs[0] if done else GroupTriangles.merged(self.runs)
