"""The restrictions that the three types of analysis of variance test, a set for each term."""

from __future__ import annotations

import math
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction
from itertools import product

import numpy as np

from legendre._design.block import Levels
from legendre._design.coding import Coding, Product
from legendre._formula.terms import Term
from legendre._inference.covariance import Covariance
from legendre._inference.wald import Restrictions
from legendre._kernels.double_double import DoubleDouble
from legendre._kernels.elimination import RANK_TOLERANCE, eliminate
from legendre._problem.moments import Gram
from legendre.solvers._solution import Solution


@dataclass(frozen=True)
class Analysis:
    """Columns are numbered as in `gram`, where the constant follows the design's."""

    gram: Gram
    solution: Solution
    covariance: Covariance

    def vanishing(self, rows: DoubleDouble, given: int = 0) -> Restrictions:
        return Restrictions.of(self.covariance, rows, rows @ self.solution.coef, given)

    @property
    def full_rank(self) -> bool:
        return not self.solution.unidentified.any()

    def zero(self, columns: Sequence[int], given: int = 0) -> Restrictions:
        """That these coefficients vanish. It rests on the refined factor, so it has every digit."""
        rows = np.zeros((len(columns), len(self.solution.coef)))
        rows[np.arange(len(columns)), columns] = 1.0
        return self.vanishing(DoubleDouble(rows), given)

    def adding(
        self, tested: Sequence[int], before: Sequence[int], after: Sequence[int] = ()
    ) -> Restrictions:
        """That the `tested` columns add nothing to those `before`.

        A robust test also allows for the columns `after`, as R's car package does.
        """
        size = len(self.solution.coef)
        if len(before) + len(tested) + len(after) == size and self.full_rank:
            return self.zero([*after, *tested], len(after))
        order = np.array([*before, *tested, *after], dtype=np.int64)
        matrix = self.gram.matrix
        mix, _, kept = eliminate(matrix[np.ix_(order, order)], len(order), RANK_TOLERANCE)
        # Each restriction says that the fitted values are orthogonal to what a column adds.
        ends = len(before), len(before) + len(tested)
        own, later = np.split(np.flatnonzero(kept), np.searchsorted(np.flatnonzero(kept), ends))[1:]
        rows = DoubleDouble.zeros(len(later) + len(own), len(matrix))
        rows[:] = mix[np.concatenate([later, own])] @ matrix[order]
        rows[:, order[: len(before)]] = 0.0
        return self.vanishing(rows[:, :size].ldexp(self.gram.exponents[:size]), len(later))

    def overall(self, *, intercept: bool) -> Restrictions:
        """That all coefficients vanish, but for a constant."""
        size = len(self.solution.coef)
        if intercept:
            return self.adding(range(1, size), [0])
        if not self.solution.centred:
            return self.adding(range(size), [])
        return self.adding(range(size), [size])


def sequential(analysis: Analysis, terms: Sequence[Term]) -> Iterator[tuple[Term, Restrictions]]:
    """Type I: each term after those before it. `terms` has each column's."""
    size = len(terms)
    backwards = analysis.zero(range(size)[::-1]) if analysis.full_rank else None
    for term in filter(None, dict.fromkeys(terms)):
        own = [j for j, other in enumerate(terms) if other == term]
        if backwards is None or backwards.count < size:
            yield term, analysis.adding(own, range(own[0]))
        else:
            yield term, backwards.only(slice(size - 1 - own[-1], size - own[0]))


def marginal(analysis: Analysis, terms: Sequence[Term]) -> Iterator[tuple[Term, Restrictions]]:
    """Type II: each term after all others but those that contain it."""
    for term in filter(None, dict.fromkeys(terms)):
        own = [j for j, other in enumerate(terms) if other == term]
        above = [j for j, other in enumerate(terms) if set(term) < set(other)]
        yield term, analysis.adding(own, sorted({*range(len(terms))} - {*own, *above}), above)


def sum_to_zero(
    analysis: Analysis, coding: Coding, levels: Levels
) -> Iterator[tuple[Term, Restrictions]]:
    """Type III: each term after all others, had the categories been coded to sum to zero.

    Such a coefficient is a contrast among the term's own levels, averaged evenly over the levels
    of the other categories, where the other numeric variables are zero.
    """
    columns = [chosen for _, chosen, _ in coding.columns(levels)]
    counts = dict(zip(coding.categories, map(len, levels), strict=True))
    for term, contrasted in coding.contrasted.items():
        if term:
            choices = (range(v in contrasted, counts.get(v) or coding.widths[v] or 1) for v in term)
            targets = [dict(zip(term, choice, strict=True)) for choice in product(*choices)]
            weights = [_weight(c, t, contrasted, counts) for t in targets for c in columns]
            flat, shape = DoubleDouble.nearest(weights), (len(targets), len(columns))
            rows = DoubleDouble(flat.high.reshape(shape), flat.remainder.reshape(shape))
            yield term, analysis.vanishing(rows)


def _weight(
    column: Product,
    target: Mapping[int, int],
    contrasted: Collection[int],
    counts: Mapping[int, int],
) -> Fraction:
    chosen = dict(column)
    if any(chosen.get(v) != target.get(v) for v in {*chosen, *target} if v not in counts):
        return Fraction(0)
    if not all(v in chosen for v in contrasted):
        return Fraction(0)
    factors = (
        (k == target[v]) - (k == 0 and v in contrasted) if v in target else Fraction(1, counts[v])
        for v, k in chosen.items()
        if v in counts
    )
    return Fraction(math.prod(factors))
