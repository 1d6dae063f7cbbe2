"""The restricted wild cluster bootstrap from sums by cluster, after Roodman and others (2019).

Let the estimate less its true value be Σ a·noise over the rows, with Σ a² = 1. If the hypothesis
lies δ from the estimate, the residuals of the fit that obeys it are u = e + δa. A draw multiplies
those of each cluster g by a sign v_g. Its estimate is then Σ v_g·n_g, where n_g is the cluster's
sum of a·u, and the score of cluster h is v_h·n_h less what the refit takes from that: the sum over
h of a times the projection of v·u on the columns and effects. Both are linear in δ, so five numbers
give a draw's t statistic under every hypothesis. CR1's factor is the same for all, and cancels.
"""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from legendre._inference.crossing_effects import CrossingEffects
from legendre._kernels.double_double import Floats
from legendre._kernels.interrupt import stop_if_abandoned

_VALUES_AT_ONCE = 2**18
_MOST_SQUARE = 1024  # Up to this many clusters, a matrix with a row and a column for each is small.
_TIE = 1e-11
_GRID = np.concatenate([np.arange(0, 8, 1 / 8), 8 * 1.25 ** np.arange(54)])
"""The t statistics among which a limit is first sought. The last is past a million."""


class ClusterScores(NamedTuple):
    """The sums of z·e and of z·a, for whitened rows z, with a row for each cluster."""

    direction: Floats
    """The unit vector c for which a = cᵀz."""
    of_residuals: Floats
    of_contrast: Floats
    effects: CrossingEffects | None

    @property
    def stderr(self) -> float:
        """The estimate's clustered error without any factor, in units of the classical one."""
        return float(np.linalg.norm(self.of_residuals @ self.direction))

    @property
    def effective_clusters(self) -> float:
        """Carter, Schnepel and Steigerwald's number: 1 over the sum of the squared shares."""
        return float(1 / ((self.of_contrast @ self.direction) ** 2).sum())

    def drawn(self, signs: Floats) -> tuple[Floats, Floats]:
        """The clusters' scores after a refit to e, and to a, times each row of `signs`."""
        scores = []
        for sums in self.of_residuals, self.of_contrast:
            scores.append(signs * (sums @ self.direction))
            scores[-1] -= (signs @ sums) @ self.of_contrast.T
        if self.effects:
            projected = self.effects.projected(np.ascontiguousarray(signs.T))
            for score, part in zip(scores, projected, strict=True):
                score -= part.T
        return scores[0], scores[1]


@dataclass(frozen=True)
class Draws:
    """The draws' t statistics as functions of t, the sample's own under the hypothesis."""

    estimates: Floats
    """Two rows: each draw's estimate is the first plus t times the second."""
    variances: Floats
    """Three rows: its variance is the first, plus 2t times the second, plus t² times the third."""
    count: int
    """The draws that these stand for. The rest have all signs equal, and so tie with the sample."""

    @staticmethod
    def of(scores: ClusterScores, draws: int, seed: int) -> Draws:
        """All patterns of signs, if there are no more than `draws`; otherwise that many at random.

        Opposite patterns give the same statistic, so half of them are listed. Random ones are
        counted together with the sample itself, which gives the test its exact size.
        """
        clusters, stderr = len(scores.of_residuals), scores.stderr
        width = max(clusters, scores.effects.width if scores.effects else 0)
        size, listed = max(_VALUES_AT_ONCE // width, 8), can_list(clusters, draws)
        drawn = scores.drawn
        if scores.effects and clusters <= min(draws, _MOST_SQUARE):
            parts = map(drawn, np.array_split(np.eye(clusters), -(-clusters // size)))
            drawn = partial(_multiplied, *map(np.vstack, zip(*parts, strict=True)))
        sums = np.stack([scores.of_residuals / stderr, scores.of_contrast]) @ scores.direction
        found = []
        for bits in _listed(clusters, size) if listed else _random(clusters, size, draws, seed):
            stop_if_abandoned()
            signs = (1 - 2 * bits[bits.min(1) < bits.max(1)].astype(np.int8)).astype(np.float64)
            first, second = drawn(signs)
            pairs = (first, first), (first, second), (second, second)
            found.append(np.vstack([sums @ signs.T, *(np.einsum("ij,ij->i", *p) for p in pairs)]))
        values = np.hstack(found)
        variances = values[2:] / np.array([[stderr**2], [stderr], [1.0]])
        return Draws(values[:2], variances, 2 ** (clusters - 1) if listed else draws + 1)

    def p_value(self, t: float) -> float:
        """The share of draws whose statistic is at least as far from zero as `t`."""
        (first, second), (constant, linear, square) = self.estimates, self.variances
        errors = np.sqrt(np.maximum(constant + t * (2 * linear + t * square), 0.0))
        nearer = np.abs(first + t * second) < abs(t) * errors - _TIE * (1 + abs(t)) * abs(t)
        return (self.count - int(np.count_nonzero(nearer))) / self.count

    def limit(self, level: float, side: int) -> float:
        """The t on this `side` of zero that is furthest from it and yet is not rejected."""

        def accepted(distance: float) -> bool:
            return self.p_value(side * distance) > (1 - level) * (1 + 1e-12)

        last = next((k for k in reversed(range(len(_GRID))) if accepted(_GRID[k])), 0)
        if last == len(_GRID) - 1:
            return side * math.inf
        inside, outside = _GRID[last : last + 2].tolist()
        while outside - inside > 1e-13 * max(outside, 1.0):
            middle = (inside + outside) / 2
            inside, outside = (middle, outside) if accepted(middle) else (inside, middle)
        return float(side * inside)


def can_list(clusters: int, draws: int) -> bool:
    """Whether there are no more patterns of signs than `draws`."""
    return clusters < draws.bit_length()


def _multiplied(first: Floats, second: Floats, signs: Floats) -> tuple[Floats, Floats]:
    return signs @ first, signs @ second


def _listed(clusters: int, size: int) -> Iterator[np.ndarray]:
    """Each pattern of bits that ends in zero, as rows, `size` at a time."""
    count = 2 ** (clusters - 1)
    for start in range(0, count, size):
        yield np.arange(start, min(start + size, count))[:, None] >> np.arange(clusters) & 1


def _random(clusters: int, size: int, draws: int, seed: int) -> Iterator[np.ndarray]:
    """Rows of random bits. They are the generator's raw output, which NumPy never changes."""
    generator, words = np.random.PCG64(seed), -(-clusters // 64)
    for start in range(0, draws, size):
        raw = generator.random_raw((min(size, draws - start), words)).astype("<u8")
        yield np.unpackbits(raw.view(np.uint8), axis=1, count=clusters, bitorder="little")
