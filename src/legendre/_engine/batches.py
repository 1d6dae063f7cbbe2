"""A selection of columns as a stream of batches, in this process or on a cluster."""

from collections.abc import Iterator
from functools import partial

from legendre._data.source import Batch, Selection
from legendre._engine.stream import Stream, Task

_MOST_VALUES, _FEWEST_ROWS = 2**22, 4096  # in the block that a formula makes of a batch


def batches(
    selection: Selection, threads: int | None = None, progress: bool = False, width: int = 0
) -> Stream[Batch]:
    """Stream the selection, in smaller batches if each row is to grow to `width` numbers."""
    from legendre._data.remote.source import RemoteSelection
    from legendre._engine.distributed import DistributedStream

    grows = width > max(64, 2 * len(selection.types))
    size = max(_FEWEST_ROWS, _MOST_VALUES // width) if grows else None
    if isinstance(selection, RemoteSelection):
        return DistributedStream.of(selection, size)

    def tasks() -> Iterator[Task[Batch]]:
        return ((partition.load, partition.share) for partition in selection.partitions())

    whole = Stream(tasks, threads, progress)
    return whole if size is None else whole.split(partial(Batch.slices, size=size))
