"""The `Transform` interface, for the functions in a formula that have options or state."""

from typing import Any, Protocol, Self

from legendre._design.expressions import constant
from legendre._formula.syntax import Call
from legendre._kernels.double_double import DoubleDouble, Floats


class Summary(Protocol):
    """What a `Learner` keeps of some rows. The summaries of two sets of rows merge."""

    def merge(self, other: Any) -> Self: ...


class Transform(Protocol):
    """A function of one variable, which gives a plain variable or a basis of several columns."""

    @property
    def width(self) -> int | None:
        """The number of columns in a basis, or None for a plain variable."""

    @property
    def size(self) -> int:
        """How many numbers it learns from the data. If there are any, it is a `Learner`."""

    def apply(self, learned: DoubleDouble, x: DoubleDouble) -> DoubleDouble: ...


class Learner(Transform, Protocol):
    """A transform that must see all rows first. It learns by a fold."""

    def summarise(self, x: DoubleDouble, frequency: Floats | None) -> Summary: ...

    def learn(self, summary: Any) -> DoubleDouble: ...


def whole_option(call: Call, name: str, default: int, least: int, most: int) -> int:
    """An option of `call` that must be a whole number in a range."""
    if name not in call.arguments:
        return default
    value = constant(call.arguments[name])
    if not (value.is_integer() and least <= value <= most):
        call.arguments[name].span.refuse(f"{name} must be a whole number from {least} to {most:,}")
    return int(value)


def flag_option(call: Call, name: str, *, default: bool = False) -> bool:
    """An option of `call` that is true or false."""
    value = constant(call.arguments[name]) if name in call.arguments else default
    if value not in (0, 1):
        call.arguments[name].span.refuse(f"{name} must be True or False")
    return bool(value)
