"""CR1 and CR3, for rows that are independent only between clusters.

Several clusterings are combined by inclusion and exclusion, after Cameron, Gelbach and Miller.
Small-sample factors are those of R's fixest.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import combinations

import numpy as np

from legendre._design.absorbed_factor import AbsorbedFactor
from legendre._design.block import Block
from legendre._design.keys import Index
from legendre._inference.covariance_spec import CovarianceSpec
from legendre._inference.meat import Meat, Scores, outer, stacked
from legendre._inference.whitening import FULL_LEVERAGE, WhitenedRows
from legendre._kernels.double_double import DoubleDouble, Floats
from legendre._messages import listing
from legendre._problem.totals import Run, Totals
from legendre.errors import ModelError

_MOST_VALUES = 2**27  # in the jackknife's sums, which is 2 GB


@dataclass(frozen=True)
class _Sums:
    by_cluster: list[Totals]
    """The sums of the scores, for each crossing of the clusterings."""
    memberships: list[Totals | None]
    """For each absorbed factor and clustering, the pairs seen; None once a level has straddled."""

    def merge(self, other: _Sums) -> _Sums:
        by_cluster = list(map(Totals.merge, self.by_cluster, other.by_cluster))
        pairs = zip(self.memberships, other.memberships, strict=True)
        return _Sums(by_cluster, [a and b and a.merge(b) for a, b in pairs])


def clustered(scores: Scores, spec: CovarianceSpec) -> Meat:
    statistics = scores.statistics
    names, jackknife, rank = spec.clusters, spec.kind == "CR3", statistics.solution.rank
    crossings = [c for size in range(len(names)) for c in combinations(names, size + 1)]
    factors = statistics.effects.factors if statistics.effects else ()
    doubtful = [(f, name) for f in factors if not set(names) & set(f.columns) for name in names]
    lower = np.tril_indices(rank if jackknife else 0)

    def summarise(part: WhitenedRows) -> _Sums:
        rows, keys = part.rows.high, part.block.keys
        columns = rows * (part.residuals.high * part.repeats)
        if jackknife:
            columns = np.concatenate([columns, rows[lower[0]] * rows[lower[1]] * part.repeats])
        totals = [Totals.of([keys[n] for n in c], DoubleDouble(columns)) for c in crossings]
        return _Sums(totals, [_membership(part.block, *pair) for pair in doubtful])

    def merge(ours: _Sums, theirs: _Sums) -> _Sums:
        merged = ours.merge(theirs)
        if jackknife and merged.by_cluster[-1].runs[0][1].high.size > _MOST_VALUES:
            raise ModelError("CR3 needs over 2 GB for so many clusters and columns; use CR1")
        return merged

    sums = scores.fold(summarise, merge, rank + len(lower[0]))
    runs = [totals.result() for totals in sums.by_cluster]
    counts = {name: len(run[1]) for name, run in zip(names, runs, strict=False)}
    nested = [f for f in factors if set(names) & set(f.columns)] + [
        factor
        for (factor, _), pairs in zip(doubtful, sums.memberships, strict=True)
        if pairs and len(pairs.result()[1]) == factor.used
    ]
    fewest = min(counts, key=counts.__getitem__)
    if counts[fewest] < 2:
        warning = f"there are no standard errors: all rows lie in a single cluster of {fewest}"
        return Meat(DoubleDouble.zeros(rank, rank), np.eye(rank), (warning,), 0, counts)

    if jackknife:
        if crossing := [f.name for f in factors if len(names) > 1 or f not in nested]:
            raise ModelError(
                f"CR3 leaves out one cluster at a time, which would change the absorbed effects of "
                f"{listing(crossing)} in the other clusters; write them as C() terms, or use CR1"
            )
        meats = [_jackknife(c, run, rank) for c, run in zip(crossings, runs, strict=True)]
    else:
        # Effects that lie within clusters cost no degrees of freedom, as the clusters are few.
        df = statistics.df_resid + sum(f.used - 1 for f in factors if f in nested)
        scale = counts[fewest] * (statistics.tally.nobs - 1) / ((counts[fewest] - 1) * df)
        meats = [Meat(outer(totals.high.T) * scale) for _, totals in runs]
    meat = _combined(meats, [len(crossing) % 2 == 1 for crossing in crossings])
    return replace(meat, df=counts[fewest] - 1, clusters=counts)


def _membership(block: Block, factor: AbsorbedFactor, cluster: str) -> Totals | None:
    levels = [block.keys[name] for name in factor.columns]
    pairs = Totals.of([*levels, block.keys[cluster]], DoubleDouble(np.ones((1, block.rows))))
    *distinct, clusters = pairs.result()[0]
    return pairs if len(Index(distinct)) == len(clusters) else None


def _jackknife(names: Sequence[str], run: Run, rank: int) -> Meat:
    """Leaving out a cluster moves the whitened coefficients by (I − ZᵀZ)⁻¹Zᵀe, over its rows."""
    keys, sums = run[0], run[1].high
    i, j = np.tril_indices(rank)
    rest = np.empty((len(sums), rank, rank))
    rest[:, i, j] = rest[:, j, i] = (i == j) - sums[:, rank:]
    moves = np.empty((len(sums), rank))
    light = np.trace(rest, axis1=1, axis2=2) > rank - 0.5  # so surely not singular
    moves[light] = np.linalg.solve(rest[light], sums[light, :rank, None])[..., 0]
    undefined: list[Floats] = []
    needed = []
    for cluster in np.flatnonzero(~light).tolist():
        values, vectors = np.linalg.eigh(rest[cluster])
        lost = values < FULL_LEVERAGE
        kept = vectors[:, ~lost]
        moves[cluster] = kept @ (sums[cluster, :rank] @ kept / values[~lost])
        if lost.any():
            undefined.append(vectors[:, lost].T)
            needed.append(":".join(key.label(cluster) for key in keys))
    warning = (
        f"some coefficients cannot be estimated without {':'.join(names)} {listing(needed)}, "
        "so CR3, which leaves out each cluster in turn, is undefined for them"
    )
    matrix = outer(moves.T) * ((len(sums) - 1) / len(sums))
    return Meat(matrix, stacked(undefined, rank), (warning,) if needed else ())


def _combined(meats: Sequence[Meat], added: Sequence[bool]) -> Meat:
    if len(meats) == 1:
        return meats[0]
    matrix = DoubleDouble.zeros(*meats[0].matrix.shape)
    for meat, add in zip(meats, added, strict=True):
        matrix = matrix + meat.matrix if add else matrix - meat.matrix
    warnings = [warning for meat in meats for warning in meat.warnings]
    values, vectors = np.linalg.eigh(matrix.high)
    if values.min(initial=0) < -1e-12 * np.abs(values).max(initial=0):
        warnings.append(
            "clustering in several ways gave some combination of the coefficients a negative "
            "variance, as happens with few clusters; it was repaired by setting that to zero"
        )
    if values.min(initial=1) <= 1e-12 * values.max(initial=0):
        positive = values > 1e-12 * values.max()
        matrix = outer(vectors[:, positive] * np.sqrt(values[positive]))
    undefined = stacked([m.undefined for m in meats if m.undefined is not None], len(matrix))
    return Meat(matrix, undefined, tuple(warnings))
