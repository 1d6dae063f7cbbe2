"""What absorbed effects that cross the clusters take from each cluster's score in a refit.

With D for the effects' columns, and a_h and u_g for the parts of two vectors in clusters h and g,
that is (Dᵀa_h)ᵀ(DᵀD)⁺(Dᵀu_g). Both vectors are orthogonal to D, so a level that lies within one
cluster has sums of zero. All else is in sparse matrices with a column for each cluster.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from legendre._design.absorbed_factor import AbsorbedFactor, absorbed_terms
from legendre._design.block import Block
from legendre._design.keys import Index, Key
from legendre._kernels.double_double import DoubleDouble, Floats, Integers
from legendre._problem.absorb.demeaning import Demeaner
from legendre._problem.absorb.elimination import flattened
from legendre._problem.absorb.leverage import completely_factored
from legendre._problem.absorb.sparse_factor import SparseFactor
from legendre._problem.totals import Totals


def sums_by_level(
    factors: Sequence[AbsorbedFactor], block: Block, clusters: Sequence[Key], values: Floats
) -> list[Totals]:
    """For each absorbed term, the sums of its column times `values`, by level and cluster."""
    return [
        Totals.of([Key(codes), *clusters], DoubleDouble(values if x is None else values * x.high))
        for codes, x in absorbed_terms(factors, block.keys, block.slopes)
    ]


class _Sums(NamedTuple):
    """The sums of one vector, as SciPy matrices with a column for each cluster."""

    own: Any
    """Those on the largest factor's terms, once these are orthonormal."""
    rest: Any
    """What the largest factor leaves of those on the others, in the Schur complement's rows."""


@dataclass(frozen=True)
class CrossingEffects:
    """The sums of the residuals e and of the contrast a, by level and cluster."""

    residuals: _Sums
    contrast: _Sums
    factor: SparseFactor | None
    """That of the Schur complement, if there is more than one absorbed factor."""

    @staticmethod
    def of(
        demeaner: Demeaner, totals: Sequence[Totals], clusters: Index, places: Integers
    ) -> CrossingEffects | None:
        """Arrange the `sums_by_level` of e and a, or return None if all levels are nested.

        `places` gives the column of each of the `clusters`.
        """
        from scipy import sparse

        schur, elimination = demeaner.schur, demeaner.schur.elimination
        by_term = []
        for each, size in zip(totals, np.diff(elimination.starts), strict=True):
            (level, *keys), sums = each.result()
            crossing = np.bincount(level.values)[level.values] > 1
            at = level.values[crossing], places[clusters.find(keys)[crossing]]
            values = np.ldexp(sums.high[crossing], -schur.exponent)
            by_term.append([sparse.csr_array((v, at), (size, len(places))) for v in values.T])
        if not any(matrix.nnz for matrix, _ in by_term):
            return None
        levels = np.diff(by_term[elimination.own.start][0].indptr) > 0
        shared = np.flatnonzero(np.tile(levels, len(elimination.inverse_pivots)))
        formed = None
        if schur.size:
            formed = completely_factored(demeaner, "the bootstrap", "absorb fewer factors")

        def arranged(terms: list[Any]) -> _Sums:
            own: list[Any] = []
            for j, left in enumerate(terms[elimination.own]):
                for i, earlier in enumerate(own):
                    left = left - earlier * elimination.ratios.high[j * (j - 1) // 2 + i][:, None]
                own.append(left)
            stacked, rest = sparse.vstack(own).tocsr(), None
            inverses = flattened(elimination.inverse_pivots).high[:, None]
            if formed:
                shape = own[0].shape[0], schur.size
                parts = ((c.values.high, c.rows, c.starts) for c in formed.couplings)
                couplings = sparse.vstack([sparse.csr_array(part, shape) for part in parts])
                others = sparse.vstack([terms[term] for term, _ in elimination.other_terms])
                rest = (others - couplings.T @ (stacked * inverses)).tocsr()
            return _Sums((stacked * np.sqrt(inverses)).tocsr()[shared], rest)

        residuals, contrast = (arranged(list(terms)) for terms in zip(*by_term, strict=True))
        return CrossingEffects(residuals, contrast, formed.factor if formed else None)

    @property
    def width(self) -> int:
        """The most values that one draw needs at once."""
        return max(int(part.shape[0]) for part in self.contrast if part is not None)

    def projected(self, signs: Floats) -> list[Floats]:
        """By cluster, the sum of a times the effects' fit to e, and to a, times these `signs`."""
        found = []
        for sums in self.residuals, self.contrast:
            total = self.contrast.own.T @ (sums.own @ signs)
            if self.factor:
                total += self.contrast.rest.T @ self.factor.precondition(sums.rest @ signs)
            found.append(total)
        return found
