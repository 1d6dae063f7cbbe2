"""Long work cut into short calls, since Ctrl-C is heard only between them."""

from collections.abc import Iterator
from concurrent.futures import CancelledError
from contextvars import ContextVar
from threading import Event

BURST = 10**8
"""How many double-double products a kernel may take in one call."""

abandoned: ContextVar[Event | None] = ContextVar("abandoned", default=None)
"""No signal reaches a worker thread, so this event is set once its result is no longer wanted."""


def stop_if_abandoned() -> None:
    event = abandoned.get()
    if event is not None and event.is_set():
        raise CancelledError


def bursts(count: int, cost: int, multiple: int = 1) -> Iterator[tuple[int, int]]:
    """Yield spans that cover `count` items of `cost` products each, and start at a `multiple`."""
    step = (BURST // (cost * multiple + 1) + 1) * multiple
    for start in range(0, count or 1, step):
        stop_if_abandoned()
        yield start, min(start + step, count)
