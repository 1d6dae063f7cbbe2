"""The two formats, and the steps that bring what an earlier release stored up to date.

To change a format, append a function that turns the members of its last version into those of the
next. Files and pickles go through the same steps, so a step must accept arrays as well as lists.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

Members = dict[str, Any]


class Format(NamedTuple):
    kind: str
    flag: str
    """The flag of `legendre fit` that writes it."""
    migrations: tuple[Callable[[Members], Members], ...] = ()

    @property
    def version(self) -> int:
        return len(self.migrations) + 1

    def upgraded(self, members: Members) -> Members:
        for step in self.migrations[members["version"] - 1 :]:
            members = step(members)
        return members


MODEL = Format("model", "--save")
ACCUMULATOR = Format("accumulator", "--state")
