"""The levels of a factor whose effects are absorbed rather than given columns."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from legendre._design.keys import Index, Key
from legendre._kernels.double_double import DoubleDouble, Integers
from legendre._locks import cached_property


class AbsorbedTerm(NamedTuple):
    """A factor's intercepts, or one of its slopes, on some rows: a column for each level."""

    codes: Integers
    """Each row's level, which is the only one of these columns that is not zero there."""
    values: DoubleDouble | None
    """That column's value, or None where it is 1."""

    def times(self, effects: DoubleDouble) -> DoubleDouble:
        """Each row's share of the `effects`, whose last axis runs over the levels."""
        shares = effects[..., self.codes]
        return shares if self.values is None else shares * self.values


@dataclass(frozen=True, eq=False)
class AbsorbedFactor:
    """A factor after a formula's '|', with an intercept and perhaps some slopes for each level."""

    columns: tuple[str, ...]
    """One column, or several that are crossed."""
    levels: tuple[Key, ...]
    """For each of those, its value at each level. The levels are in order."""
    counts: Integers
    """The observations used at each level; 0 if they were all left out as singletons."""
    slopes: Mapping[str, DoubleDouble]
    """For each variable with a slope, its mean at each level, about which that slope is taken."""

    @property
    def name(self) -> str:
        """The factor's spelling in a formula: 'firm', 'state:year' or 'firm[year]'."""
        return ":".join(self.columns) + (f"[{', '.join(self.slopes)}]" if self.slopes else "")

    @property
    def used(self) -> int:
        """The number of levels that have an effect."""
        return int((self.counts > 0).sum())

    def __len__(self) -> int:
        return len(self.counts)

    @cached_property
    def _index(self) -> Index:
        return Index(self.levels)

    def find(self, keys: Mapping[str, Key]) -> Integers:
        """Each row's level, or −1 if it is none of them."""
        return self._index.find([keys[name] for name in self.columns])

    def terms(
        self, codes: Integers, variables: Mapping[str, DoubleDouble]
    ) -> Iterator[AbsorbedTerm]:
        """The factor's intercepts and then its slopes, on rows with these levels and values."""
        yield AbsorbedTerm(codes, None)
        for name, means in self.slopes.items():
            yield AbsorbedTerm(codes, variables[name] - means[codes])

    def __reduce__(self) -> tuple[Any, ...]:
        return AbsorbedFactor, (self.columns, self.levels, self.counts, self.slopes)


def absorbed_terms(
    factors: Sequence[AbsorbedFactor],
    keys: Mapping[str, Key],
    variables: Mapping[str, DoubleDouble],
) -> list[AbsorbedTerm]:
    """The terms of all the factors on some rows. An unknown level has the code −1."""
    return [term for factor in factors for term in factor.terms(factor.find(keys), variables)]
