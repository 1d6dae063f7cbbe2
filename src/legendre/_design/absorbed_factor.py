"""The levels of a factor whose effects are absorbed rather than given columns."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from legendre._design.keys import Index, Key
from legendre._kernels.double_double import Integers
from legendre._locks import cached_property


@dataclass(frozen=True, eq=False)
class AbsorbedFactor:
    columns: tuple[str, ...]
    """One column, or several that are crossed."""
    levels: tuple[Key, ...]
    """For each of those, its value at each level. The levels are in order."""
    counts: Integers
    """The observations used at each level; 0 if they were all left out as singletons."""

    @property
    def name(self) -> str:
        return ":".join(self.columns)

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

    def __reduce__(self) -> tuple[Any, ...]:
        return AbsorbedFactor, (self.columns, self.levels, self.counts)
