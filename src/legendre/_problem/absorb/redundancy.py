"""Which absorbed effects follow from the others, and so cost no degree of freedom.

Two factors lose one effect for each connected component of their levels. A spanning tree of such
pairs finds all that there are of two factors, and most often of more. Probes show whether any is
left, and those are counted by the pivots of a factorisation, or else by the rank of more probes.
"""

from __future__ import annotations

from dataclasses import dataclass
from itertools import combinations
from typing import NamedTuple

import numpy as np

from legendre._kernels.compiler import readonly
from legendre._kernels.double_double import DoubleDouble, Floats, Integers
from legendre._kernels.graphs import connected_components
from legendre._problem.absorb.cells import Cells
from legendre._problem.absorb.demeaning import Demeaner

MOST_PROBES = 64
_PROBES = 8, MOST_PROBES
NEGLIGIBLE = 1e-6
"""Random effects of size 1 that add up to more than this in a row do not cancel there."""


class _Link(NamedTuple):
    """The connected components of two factors' levels."""

    components: int
    factors: tuple[int, int]
    labels: tuple[Integers, Integers]

    def reversed(self) -> _Link:
        return _Link(self.components, self.factors[::-1], self.labels[::-1])


@dataclass(frozen=True, eq=False)
class Redundancy:
    rank: int
    """The number of independent effects, or a number above it if it is not `exact`."""
    exact: bool
    null_vector: Floats
    """Random effects that add up to zero in every fitted row."""

    @staticmethod
    def of(demeaner: Demeaner, probe: DoubleDouble) -> Redundancy:
        """Count them, given what a `Demeaning` left of its probe."""
        schur, random = demeaner.schur, np.random.default_rng(0)
        elimination, factors = schur.elimination, schur.cells.factors
        intercepts = elimination.starts[np.cumsum([0, *(1 + len(f.slopes) for f in factors)])]
        spans = [
            slice(start, start + len(f)) for start, f in zip(intercepts, factors, strict=False)
        ]
        used = np.concatenate([f.counts > 0 for f in factors for _ in range(1 + len(f.slopes))])
        links, scales = _spanning_tree(schur.cells, elimination.largest), schur.scales()

        def beyond_links(probes: DoubleDouble) -> Floats:
            """Null vectors of S less their parts along the links, in units of their scales."""
            vectors = np.zeros((len(used), probes.shape[1]))
            vectors[elimination.others] = probes.high
            for _, (parent, child), labels in reversed(links):
                shifts = np.zeros((len(labels[0]) + len(labels[1]), vectors.shape[1]))
                shifts[labels[1]] = vectors[spans[child]]
                vectors[spans[child]] -= shifts[labels[1]]
                vectors[spans[parent]] += shifts[labels[0]]
            vectors *= (scales * used)[:, None]
            return vectors[elimination.others]

        # The largest factor's slopes may be undetermined within a level, whatever the others are.
        flat = elimination.inverse_pivots.high.ravel() == 0
        redundant, exact = sum(link.components for link in links), True
        others = np.zeros((schur.size, 1))
        simple = len(factors) <= 2 and len(used) == sum(map(len, factors))
        if not simple and np.abs(left := beyond_links(probe)).max(initial=0) > NEGLIGIBLE:
            others = left / scales[elimination.others, None]
            if demeaner.factorize() and demeaner.formed:
                dependent = demeaner.formed.factor.inverse_pivots.high == 0
                redundant = max(redundant, int((dependent & used[elimination.others]).sum()))
            else:
                for count in _PROBES:
                    found = demeaner.solve(
                        DoubleDouble.zeros(len(used), 0), DoubleDouble.zeros(0, 0), count
                    )
                    singular = np.linalg.svd(beyond_links(found.null_vectors), compute_uv=False)
                    extra = int((singular > 100 * NEGLIGIBLE).sum()) if found.converged else 0
                    if exact := found.converged and extra < count:
                        break
                redundant += extra

        first = DoubleDouble.zeros(len(flat), 1)
        if others.any():
            first = schur.residual(DoubleDouble.zeros(len(used), 1), DoubleDouble(others))[0]
        first = first + (flat * random.normal(size=len(flat)) / scales[elimination.span])[:, None]
        null_vector = np.zeros(len(used))
        null_vector[elimination.span] = elimination.original(first).high[:, 0]
        null_vector[elimination.others] = others[:, 0]
        for _, (parent, child), labels in links:
            shifts = random.normal(size=len(labels[0]) + len(labels[1]))
            null_vector[spans[child]] += shifts[labels[1]]
            null_vector[spans[parent]] -= shifts[labels[0]]
        rank = int(used.sum()) - int((flat & used[elimination.span]).sum()) - redundant
        return Redundancy(rank, exact, null_vector * used)


def _spanning_tree(cells: Cells, root: int) -> list[_Link]:
    """Links from the `root` outwards that join all factors, with the most components (Prim's)."""
    links = [_link(cells, *pair) for pair in combinations(range(len(cells.factors)), 2)]
    links += [link.reversed() for link in links]
    tree, joined = [], {root}
    while outward := [k for k in links if k.factors[0] in joined and k.factors[1] not in joined]:
        tree.append(max(outward, key=lambda link: link.components))
        joined.add(tree[-1].factors[1])
    return tree


def _link(cells: Cells, one: int, other: int) -> _Link:
    counts, size = cells.factors[one].counts, len(cells.factors[one])
    labels = np.arange(size + len(cells.factors[other]))
    connected_components(readonly(cells.codes[one]), readonly(cells.codes[other]), size, labels)
    count = int(((labels[:size] == np.arange(size)) & (counts > 0)).sum())
    return _Link(count, (one, other), (labels[:size], labels[size:]))
