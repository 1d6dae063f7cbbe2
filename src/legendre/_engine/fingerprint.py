"""A number that tells whether two passes saw the same rows, in whatever order or partitions."""

from zlib import crc32

import numpy as np
from numpy.typing import NDArray

from legendre._data import columns
from legendre._data.source import Batch

MODULUS = 2**64

_ODD = np.uint64(0x9E3779B97F4A7C15)  # 2^64 over the golden ratio
_HALF = np.uint64(32)


def fingerprint(batch: Batch, textual: frozenset[str]) -> int:
    """Sum a hash of each row. The fingerprints of several batches add, modulo `MODULUS`."""
    hashes = np.ones(batch.rows, dtype=np.uint64)
    for name, array in batch.columns.items():
        if name in textual:
            codes, labels = columns.labels(array)
            known = [crc32(label.encode(errors="replace")) + 1 for label in labels]
            _mix(hashes, np.array([*known, 0], dtype=np.uint64)[codes])
        else:
            high, low = columns.numbers(array)
            bits = high.view(np.uint64)
            _mix(hashes, bits if low is None else bits + (low + 0.0).view(np.uint64))
    _mix(hashes, _ODD)
    return int(hashes.sum())


def _mix(hashes: NDArray[np.uint64], bits: NDArray[np.uint64] | np.uint64) -> None:
    hashes ^= bits
    hashes *= _ODD
    hashes ^= hashes >> _HALF
