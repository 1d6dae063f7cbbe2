"""Between NumPy and Arrow by way of their buffers.

PyArrow's own bridges (`pa.array`, `pa.scalar`, `Array.to_numpy`, and a Python value passed to a
compute function) import pandas if it is installed, which takes longer than a small fit.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import DTypeLike, NDArray

Mask = NDArray[np.bool_]


def view(array: pa.Array, dtype: DTypeLike) -> NDArray[Any]:
    """The values of a fixed-width array, read-only and without a copy; junk where it is null."""
    if not len(array):
        return np.empty(0, dtype)
    start = array.offset * np.dtype(dtype).itemsize
    values = np.frombuffer(array.buffers()[1], dtype, len(array), start)
    values.flags.writeable = False
    return values


def mask(flags: pa.Array) -> Mask:
    """Where a boolean array is true, which is not where it is null."""
    if not len(flags):
        return np.empty(0, np.bool_)
    bits = np.frombuffer(flags.buffers()[1], np.uint8)[flags.offset // 8 :]
    lead = flags.offset % 8
    true = np.unpackbits(bits, count=lead + len(flags), bitorder="little")[lead:].view(np.bool_)
    return true & present(flags) if flags.null_count else true


def matches(cells: pa.Array, pattern: str) -> Mask:
    """Where a regular expression is found in an array of text."""
    return mask(pc.match_substring_regex(cells, pattern))


def present(array: pa.Array) -> Mask:
    """Where an array is not null."""
    return mask(pc.is_valid(array))


def has_values(array: pa.Array) -> bool:
    """Whether anything in an array is neither null nor NaN."""
    return not mask(pc.is_null(array, nan_is_null=True)).all()


def wrap(values: NDArray[Any], missing: Mask | None = None, dtype: pa.DataType = None) -> pa.Array:
    """A vector of numbers or booleans as an Arrow array, sharing its memory if it can."""
    values = np.require(values, values.dtype.newbyteorder("="), ["C", "A"])
    data = _bits(values) if values.dtype == np.bool_ else pa.py_buffer(values)
    validity = _bits(~missing) if missing is not None and missing.any() else None
    dtype = pa.from_numpy_dtype(values.dtype) if dtype is None else dtype
    return pa.Array.from_buffers(dtype, len(values), [validity, data])


def strings(texts: Sequence[str | None]) -> pa.Array:
    """Python strings as an Arrow array."""
    encoded = [(text or "").encode(errors="replace") for text in texts]
    offsets = np.cumsum([0, *map(len, encoded)], dtype=np.int64)
    validity = _bits(np.array([text is not None for text in texts], np.bool_))
    buffers = [validity, pa.py_buffer(offsets), pa.py_buffer(b"".join(encoded))]
    return pa.Array.from_buffers(pa.large_string(), len(texts), buffers).cast(pa.string())


def without(array: pa.Array, missing: Mask) -> pa.Array:
    """The array, made null where `missing`."""
    if not missing.any():
        return array
    return pc.if_else(wrap(missing), pa.nulls(1, array.type)[0], array)


def whole(column: pa.Array | pa.ChunkedArray) -> pa.Array:
    """A column in one piece, copied only if it was in several."""
    if isinstance(column, pa.Array):
        return column
    if not column.num_chunks:
        return pa.nulls(0, column.type)
    return column.chunk(0) if column.num_chunks == 1 else pa.concat_arrays(column.chunks)


def _bits(flags: Mask) -> pa.Buffer:
    return pa.py_buffer(np.packbits(flags, bitorder="little"))
