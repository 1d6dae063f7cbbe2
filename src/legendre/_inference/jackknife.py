"""CR3, the jackknife that leaves out each cluster in turn, from sums by cluster and no refit.

Absorbed effects that lie within a cluster leave with it. Any others would change, so they join the
whitened rows as further columns.
"""

from collections.abc import Callable, Sequence

import numpy as np

from legendre._design.block import Block
from legendre._inference.clusters import ClusterSums, crossings, with_clusters
from legendre._inference.covariance import OVERLAP
from legendre._inference.covariance_spec import CovarianceSpec
from legendre._inference.meat import Meat, Scores, outer, stacked
from legendre._inference.whitening import FULL_LEVERAGE, WhitenedRows
from legendre._kernels.double_double import Floats
from legendre._messages import listing
from legendre._problem.absorb.demeaning import Demeaner
from legendre._problem.absorb.leverage import EffectsWhitener, completely_factored
from legendre._problem.totals import Run
from legendre.errors import ModelError

_MOST_VALUES = 2**27  # in the sums by cluster, which is 2 GB
_MOST_EFFECTS = 300


def jackknife(scores: Scores, spec: CovarianceSpec) -> Meat:
    names, absorption, rank = spec.clusters, scores.absorption, scores.statistics.solution.rank
    factors = absorption.within.factors if absorption else ()
    width, effects = rank, None
    if absorption or scores.statistics.tally.rows * rank * (rank + 3) // 2 > _MOST_VALUES:
        # The clusters are counted first, so that a refusal comes before any memory is spent.
        counted = (absorption.whole if absorption else scores.problem).fold(
            lambda block: ClusterSums.of(names, factors, block, np.empty((0, block.rows))),
            ClusterSums.merge,
        )
        nested = counted.nested(factors, all)
        if absorption and len(nested) < len(factors):
            largest = factors[absorption.demeaner.schur.elimination.largest]
            count, effects = _effect_columns(absorption.demeaner, largest in nested)
            width += count
        if len(counted.totals[-1].result()[1]) * width * (width + 3) // 2 > _MOST_VALUES:
            raise ModelError("CR3 needs over 2 GB for so many clusters and columns; use CR1")
    i, j = np.tril_indices(width)

    def summarise(part: WhitenedRows) -> ClusterSums:
        rows = (
            part.rows.high if effects is None else np.vstack([part.rows.high, effects(part.block)])
        )
        products = rows * (part.residuals.high * part.repeats), rows[i] * rows[j] * part.repeats
        return ClusterSums.of(names, (), part.block, np.concatenate(products))

    runs = [
        totals.result()
        for totals in scores.fold(summarise, ClusterSums.merge, width + len(i)).totals
    ]
    meats = [_meat(c, run, rank, width) for c, run in zip(crossings(names), runs, strict=True)]
    return with_clusters(names, [len(sums) for _, sums in runs], meats)


def _effect_columns(
    demeaner: Demeaner, largest_is_nested: bool
) -> tuple[int, Callable[[Block], Floats]]:
    """How many whitened columns the effects add, and the function that gives them for a block."""
    elimination = demeaner.schur.elimination
    count = demeaner.schur.size if largest_is_nested else int(elimination.starts[-1])
    if count > _MOST_EFFECTS:
        raise ModelError(
            f"CR3 must fit the absorbed effects anew without each cluster, and {count:,} of them "
            f"do not leave with a cluster, past the limit of {_MOST_EFFECTS}; use CR1"
        )
    whitener = EffectsWhitener.of(demeaner.schur, completely_factored(demeaner, "CR3", "use CR1"))

    def columns(block: Block) -> Floats:
        levels, own, others = whitener.coordinates(block)
        rows = others.high
        if not largest_is_nested:
            spread = np.zeros((*elimination.inverse_pivots.shape, block.rows))
            spread[:, levels, np.arange(block.rows)] = own.high
            rows = np.vstack([*spread, rows])
        return rows if block.weights is None else rows * np.sqrt(block.weights)

    return count, columns


def _meat(names: Sequence[str], run: Run, rank: int, width: int) -> Meat:
    """Leaving out a cluster moves the whitened coefficients by (I − ZᵀZ)⁻¹Zᵀe, over its rows."""
    keys, sums = run[0], run[1].high
    i, j = np.tril_indices(width)
    rest = np.empty((len(sums), width, width))
    rest[:, i, j] = rest[:, j, i] = (i == j) - sums[:, width:]
    moves = np.empty((len(sums), width))
    light = np.trace(rest, axis1=1, axis2=2) > width - 0.5  # so surely not singular
    moves[light] = np.linalg.solve(rest[light], sums[light, :width, None])[..., 0]
    undefined: list[Floats] = []
    needed = []
    for cluster in np.flatnonzero(~light).tolist():
        values, vectors = np.linalg.eigh(rest[cluster])
        lost = values < FULL_LEVERAGE
        kept = vectors[:, ~lost]
        moves[cluster] = kept @ (sums[cluster, :width] @ kept / values[~lost])
        if (np.abs(directions := vectors[:rank, lost].T) > OVERLAP).any():
            undefined.append(directions)
            needed.append(":".join(key.label(cluster) for key in keys))
    warning = (
        f"some coefficients cannot be estimated without {':'.join(names)} {listing(needed)}, "
        "so CR3, which leaves out each cluster in turn, is undefined for them"
    )
    matrix = outer(moves[:, :rank].T) * ((len(sums) - 1) / len(sums))
    return Meat(matrix, stacked(undefined, rank), (warning,) if needed else ())
