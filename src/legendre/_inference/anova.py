"""The restrictions that the three types of analysis of variance test, a set for each term."""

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
from legendre._kernels.double_double import DoubleDouble, Floats
from legendre._kernels.gram import gram
from legendre._kernels.ldl import RANK_TOLERANCE, inverse_ldl
from legendre._locks import cached_property
from legendre._problem.gram import Gram
from legendre.solvers._solution import ROUNDING, Solution

_MOST_CORRECTIONS = 6


@dataclass(frozen=True)
class TermTests:
    """Builds the restrictions that test columns. The constant is numbered after the design's."""

    gram: Gram
    solution: Solution
    covariance: Covariance
    rows: int

    def vanishing(self, rows: DoubleDouble, given: int = 0) -> Restrictions:
        return Restrictions.of(self.covariance, rows, rows @ self.solution.coef, given)

    @property
    def full_rank(self) -> bool:
        return not self.solution.unidentified.any()

    def zero(self, columns: Sequence[int], given: int = 0) -> Restrictions:
        """Require these coefficients to vanish. The refined whitener gives it every digit."""
        rows = np.zeros((len(columns), len(self.solution.coef)))
        rows[np.arange(len(columns)), columns] = 1.0
        return self.vanishing(DoubleDouble(rows), given)

    def adding(
        self, tested: Sequence[int], before: Sequence[int], after: Sequence[int] = ()
    ) -> Restrictions:
        """Require the `tested` columns to add nothing to those `before`.

        A robust test also allows for the columns `after`, as R's car package does.
        """
        size = len(self.solution.coef)
        if len(before) + len(tested) + len(after) == size and self.full_rank:
            return self.zero([*after, *tested], len(after))
        order = np.array([*before, *tested, *after], dtype=np.int64)
        columns = self._coordinates[order]
        mix, _, kept = inverse_ldl(gram([columns]), len(order), RANK_TOLERANCE, self._sizes[order])
        # Each restriction says that the fitted values are orthogonal to what a column adds.
        directions = mix[kept] @ columns
        fitted = self.gram.in_units_of_x(self.solution.coef) @ self._coordinates[:size]
        every = Restrictions.whitened(directions, directions @ fitted)
        start, stop = (int(kept[:end].sum()) for end in (len(before), len(order) - len(after)))
        return every.only([*range(stop, every.count), *range(start, stop)], every.count - stop)

    @cached_property
    def _coordinates(self) -> DoubleDouble:
        """A row R for each column, in the whitened basis, so that F·R = I.

        The Gram matrix gives them with an error of κ² roundings. The whitener F has been refined,
        so Newton's steps for its inverse remove that.
        """
        size = len(self.solution.coef)
        whitener = self.gram.in_units_of_x(self.solution.whitener)
        found = whitener @ self.gram.matrix[:size, : size + 1]
        for _ in range(_MOST_CORRECTIONS):
            error = np.eye(len(whitener)) - whitener @ found[:, :size].T
            if np.abs(error.high).max(initial=0) < ROUNDING:
                break
            found = found + error.T @ found
        return found.T

    @cached_property
    def _sizes(self) -> Floats:
        """What each column's rounding is relative to: for an aliased one, its whole dependency."""
        null_space = self.solution.null_space
        sizes, root_mean_weight = self.gram.norms, self.gram.root_mean_weight(self.rows)
        aliased = [np.flatnonzero(vector)[-1] for vector in null_space.vectors.high]
        sizes[aliased] = null_space.slack * root_mean_weight / RANK_TOLERANCE
        return sizes

    def overall(self, *, intercept: bool) -> Restrictions:
        """Require all coefficients to vanish, but for a constant."""
        size = len(self.solution.coef)
        if intercept:
            return self.adding(range(1, size), [0])
        if not self.solution.centred:
            return self.adding(range(size), [])
        return self.adding(range(size), [size])


def sequential(tests: TermTests, terms: Sequence[Term]) -> Iterator[tuple[Term, Restrictions]]:
    """Type I: each term after those before it. `terms` has each column's."""
    size = len(terms)
    backwards = tests.zero(range(size)[::-1]) if tests.full_rank else None
    for term in filter(None, dict.fromkeys(terms)):
        own = [j for j, other in enumerate(terms) if other == term]
        if backwards is None or backwards.count < size:
            yield term, tests.adding(own, range(own[0]))
        else:
            yield term, backwards.only(range(size - 1 - own[-1], size - own[0]))


def marginal(tests: TermTests, terms: Sequence[Term]) -> Iterator[tuple[Term, Restrictions]]:
    """Type II: each term after all others but those that contain it."""
    for term in filter(None, dict.fromkeys(terms)):
        own = [j for j, other in enumerate(terms) if other == term]
        above = [j for j, other in enumerate(terms) if set(term) < set(other)]
        yield term, tests.adding(own, sorted({*range(len(terms))} - {*own, *above}), above)


def sum_to_zero(
    tests: TermTests, coding: Coding, levels: Levels
) -> Iterator[tuple[Term, Restrictions]]:
    """Type III: each term after all others, had the categories been coded to sum to zero.

    Such a coefficient is a contrast among the term's own levels, averaged evenly over the levels
    of the other categories, where the other numeric variables are zero. Dummies with reference
    levels of their own, as from i(), count as numeric.
    """
    columns = [chosen for _, chosen, _ in coding.columns(levels)]
    categories = zip(coding.categories.items(), levels, strict=True)
    counts = {v: len(labels) for (v, category), labels in categories if not category.omitted}
    for term, contrasted in coding.contrasted.items():
        if term:
            choices = coding.choices(term, levels)
            targets = [dict(zip(term, choice, strict=True)) for choice in product(*choices)]
            weights = [_weight(c, t, contrasted, counts) for t in targets for c in columns]
            flat, shape = DoubleDouble.nearest(weights), (len(targets), len(columns))
            rows = DoubleDouble(flat.high.reshape(shape), flat.remainder.reshape(shape))
            yield term, tests.vanishing(rows)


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
