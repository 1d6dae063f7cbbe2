"""The degrees of freedom of CR2's tests, from the first two moments of the estimated covariance.

Under the working model, let P(g, h) be the covariance of the adjusted scores of clusters g and h,
for q contrasts that are standardised so that Σ P(g, g) = I. The estimate has as much variance in
all as a Wishart matrix with q(q + 1) / ΣΣ [tr(P)² + tr(P²)] degrees of freedom. For one contrast
those are Satterthwaite's, and for several they are those of Pustejovsky and Tipton's HTZ test.

Between clusters, P(g, h) = t(g)ᵀ·C·t(h), so the double sum needs only the `loadings` t.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from legendre._kernels.double_double import Floats

_BATCH_VALUES = 2**20


@dataclass(frozen=True, eq=False)
class Satterthwaite:
    """Gives the degrees of freedom of any contrasts. Its size is bounded, whatever the clusters.

    The last axis of each stack of matrices runs over the whitened coefficients.
    """

    middle: Floats
    """C."""
    loadings: Floats
    """t, for as many clusters as C has rows, largest first; then the rest, `_compressed`.

    The first are paired with others one by one. The rest are paired all at once, each with itself
    too, and that is taken off again. It would cancel badly for a cluster with a leverage near 1,
    but those are among the first.
    """
    self_pairs: Floats
    """tᵀCt for the rest, compressed."""
    variances: Floats
    """P(g, g) for all clusters, compressed."""
    mean: Floats
    """Σ P(g, g), which is the expected value of the meat."""

    @staticmethod
    def of(loadings: Floats, middle: Floats, variances: Floats) -> Satterthwaite:
        """Gather the `loadings` t and the `variances` P(g, g) of all clusters."""
        order = np.argsort(-np.einsum("gij,gij->g", loadings, loadings), kind="stable")
        first, rest = loadings[order[: len(middle)]], loadings[order[len(middle) :]]
        return Satterthwaite(
            middle,
            np.concatenate([first, _compressed(rest)]),
            _compressed(rest.swapaxes(1, 2) @ middle @ rest),
            _compressed(variances),
            variances.sum(axis=0),
        )

    def each(self, directions: Floats) -> Floats:
        """The degrees of freedom of each column of whitened `directions`; NaN if it has none."""
        with np.errstate(all="ignore"):
            directions = directions / np.abs(directions).max(axis=0)
            directions /= np.sqrt(np.einsum("ij,ij->j", directions, self.mean @ directions))
        size = (self.loadings.size + self.variances.size) // len(self.mean)
        step = max(_BATCH_VALUES // size, 1)
        sums = [
            self._total_variance(directions.T[start : start + step, None])
            for start in range(0, directions.shape[1], step)
        ]
        return 2 / np.concatenate([np.empty(0), *sums])

    def jointly(self, directions: Floats) -> float:
        """The degrees of freedom of Hotelling's T² for all the columns of `directions` at once."""
        directions = np.linalg.qr(directions)[0]
        values, vectors = np.linalg.eigh(directions.T @ self.mean @ directions)
        standard = (directions @ vectors / np.sqrt(values)).T
        return float(len(values) * (len(values) + 1) / self._total_variance(standard[None])[0])

    def _total_variance(self, tests: Floats) -> Floats:
        """ΣΣ [tr(P)² + tr(P²)] for each of some `tests`, which have a row for each contrast."""
        width = len(self.middle)
        loadings = _applied(tests, self.loadings)
        pulled = _applied(tests, self.middle @ self.loadings)
        total = _squares(_applied(tests, self.variances).swapaxes(1, 2) @ _across(tests))
        total -= _squares(_applied(tests, self.self_pairs).swapaxes(1, 2) @ _across(tests))
        for g in range(min(width, len(self.loadings))):
            later = loadings[:, :, g + 1 :].swapaxes(1, 2)
            total += 2 * _squares(later @ _across(pulled[:, :, g]))
        if len(self.loadings) > width:
            total += _all_pairs(loadings[:, :, width:], pulled[:, :, width:])
        return total


def _compressed(stack: Floats) -> Floats:
    """Matrices with the same sums of products of entries, but no more of them than entries."""
    entries = stack.shape[1] * stack.shape[2]
    if len(stack) <= entries:
        return stack
    triangle = np.asarray(np.linalg.qr(stack.reshape(-1, entries), mode="r"))
    return triangle.reshape(-1, *stack.shape[1:])


def _applied(tests: Floats, stack: Floats) -> Floats:
    """Each matrix times each contrast, by test, contrast, matrix and row."""
    rank = tests.shape[2]
    products = tests.reshape(-1, rank) @ stack.reshape(-1, rank).T
    return products.reshape(*tests.shape[:2], *stack.shape[:2])


def _across(matrices: Floats) -> Floats:
    """Each test's matrix transposed, ready to multiply a whole stack of that test's."""
    return matrices.swapaxes(1, 2)[:, None]


def _squares(covariances: Floats) -> Floats:
    """Σ [tr(P)² + tr(P²)] over each test's stack of matrices P."""
    traces = np.einsum("ngss->ng", covariances)
    total: Floats = np.einsum("ngst,ngts->n", covariances, covariances) + (traces**2).sum(axis=1)
    return total


def _all_pairs(loadings: Floats, pulled: Floats) -> Floats:
    """The same sum over all pairs of some clusters, in time that is linear in their number.

    With M(s, r) = Σ t·(Ct)ᵀ for the contrasts s and r, it is ΣΣ tr(M(s, r)·[M(s, r) + M(r, s)]).
    """
    total = np.zeros(len(loadings))
    for s in range(loadings.shape[1]):
        ours = loadings[:, s, None].swapaxes(2, 3) @ pulled
        theirs = loadings.swapaxes(2, 3) @ pulled[:, s, None]
        total += np.einsum("nrij,nrji->n", ours, ours + theirs)
    return total
