"""How many threads to use, and a pool that works a few items ahead and delivers in order."""

import math
import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from functools import cache, partial
from pathlib import Path
from threading import Event
from typing import TypeVar

from legendre._kernels.interrupt import abandoned

T = TypeVar("T")
U = TypeVar("U")

_LIMIT_VARIABLES = (
    "OMP_NUM_THREADS",
    "OMP_THREAD_LIMIT",
    "OPENBLAS_NUM_THREADS",
    "MKL_NUM_THREADS",
    "VECLIB_MAXIMUM_THREADS",
    "NUMBA_NUM_THREADS",
)
"""joblib, Dask and Ray set some of these in their workers, to share the processors among them."""

_MEMBERSHIPS, _CGROUPS = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")


def processors() -> int:
    """Count the threads to use by default: the least that the system and the environment allow."""
    limits = [_system_limit()]
    for name in _LIMIT_VARIABLES:
        with suppress(KeyError, ValueError):
            limits.append(int(os.environ[name].partition(",")[0]))  # OpenMP lists nested levels.
    return min(limit for limit in limits if limit > 0)


def may_use_arrow_pool() -> bool:
    """Whether Arrow's own pool of threads is within our limit, so that a reader may use it."""
    import pyarrow as pa

    # The pool is the whole program's. So it is cut only to the processors that it could ever get.
    if pa.cpu_count() > (limit := _system_limit()):
        pa.set_cpu_count(limit)
    return bool(pa.cpu_count() <= processors())


def _system_limit() -> int:
    affinity = getattr(os, "sched_getaffinity", None)
    return min([len(affinity(0)) if affinity else os.cpu_count() or 1, *_cpu_quotas()])


@cache
def _cpu_quotas() -> list[int]:
    """Read the quotas, in whole processors, of this process's control groups and those above."""
    quotas = []
    for line in _MEMBERSHIPS.read_text().splitlines() if _MEMBERSHIPS.exists() else ():
        _, controllers, group = line.split(":", 2)
        if controllers and "cpu" not in controllers.split(","):
            continue
        # Version 2 has one tree, whose line names no controller. Without a limit it says "max".
        tree = _CGROUPS / "cpu" if controllers else _CGROUPS
        names = ("cpu.cfs_quota_us", "cpu.cfs_period_us") if controllers else ("cpu.max",)
        own = Path(group.lstrip("/"))
        for folder in own, *own.parents:
            with suppress(OSError, ValueError):
                quota, period = " ".join((tree / folder / n).read_text() for n in names).split()
                quotas.append(math.ceil(int(quota) / int(period)))
    return [quota for quota in quotas if quota > 0]  # Version 1 says -1 for no limit.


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
