"""Work done a few items ahead by a pool of threads, and delivered in order."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from threading import Event
from typing import TypeVar

from legendre._kernels.interrupt import abandoned

T = TypeVar("T")
U = TypeVar("U")


def processors() -> int:
    """The number of processors that this process may run on."""
    affinity = getattr(os, "sched_getaffinity", None)
    return len(affinity(0)) if affinity else os.cpu_count() or 1


def map_ahead(function: Callable[[T], U], items: Iterable[T], threads: int) -> Iterator[U]:
    """Like `map`, but `threads` workers run ahead. They stop when the caller stops reading."""
    # A pool of its own for each pass is safe after a fork and among the caller's threads.
    over = Event()
    pool = ThreadPoolExecutor(threads, "legendre", partial(abandoned.set, over))
    running: deque[Future[U]] = deque()
    try:
        for item in items:
            running.append(pool.submit(function, item))
            if len(running) > threads + 1:
                yield running.popleft().result()
        while running:
            yield running.popleft().result()
    finally:
        over.set()
        pool.shutdown(cancel_futures=True)
