"""From the arrays that the user gave to a `Problem` for each response."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from legendre._api.problems import check_options
from legendre._data import columns, open_source
from legendre._design.arrays import Arrays, ArraySchema, headings_of
from legendre._design.block import Block
from legendre._design.screening import Missing
from legendre._engine.stream import Stream
from legendre._formula.terms import MAX_COLUMNS
from legendre._kernels.double_double import DoubleDouble, Floats, Integers
from legendre._messages import require_choice
from legendre._model.reading import batches
from legendre._problem.folds import Folding
from legendre._problem.problem import Problem
from legendre._problem.targets import read_each
from legendre.errors import DataError, OptionError
from legendre.solvers._rounded import LEAST_COLUMNS, rounded_solution
from legendre.solvers._solution import Solution

_TOGETHER = 512  # responses to a pass, whose products with each other are formed but never used


@dataclass(frozen=True)
class BoundArrays:
    """Arrays that are checked for shape, and yet to be read."""

    arrays: Arrays
    schema: ArraySchema
    blocks: Stream[Block]
    """If y has two dimensions, so have their responses."""
    missing: Missing

    @staticmethod
    def of(
        X: Any,
        y: ArrayLike,
        *,
        intercept: bool,
        missing: Missing = "error",
        threads: int | None = None,
        progress: bool = False,
        several: bool = False,
        **vectors: ArrayLike | None,
    ) -> BoundArrays:
        """`several` and the `vectors` are as for `Arrays.of`."""
        check_options(missing, threads)
        require_choice("intercept", intercept, (True, False))
        if y is None:
            raise DataError("y must be an array with a value for each row of X, not None")
        arrays = Arrays.of(X, several=several, y=y, **vectors)
        blocks = Stream(partial(arrays.tasks, missing), threads, progress)
        return BoundArrays(arrays, arrays.schema(intercept=bool(intercept)), blocks, missing)

    def with_vectors(self, **vectors: NDArray[Any]) -> BoundArrays:
        arrays = replace(self.arrays, vectors={**self.arrays.vectors, **vectors})
        blocks = replace(self.blocks, tasks=partial(arrays.tasks, self.missing))
        return replace(self, arrays=arrays, blocks=blocks)

    def of_rows(self, rows: Integers) -> BoundArrays:
        """Only these, each as often as it comes."""
        counts = np.bincount(rows, minlength=self.arrays.matrix.shape[0])
        return self.with_vectors(frequency=counts * self.arrays.vectors.get("frequency", 1))

    def rounded(self) -> tuple[Problem, Solution] | None:
        """The default solver's solution from float64 moments, if those are faster and will do."""
        X, y = self.arrays.matrix, self.arrays.vectors["y"]
        rows, width = X.shape
        plain = (
            type(X) is type(y) is np.ndarray and y.ndim == 1 and object not in (X.dtype, y.dtype)
        )
        if not (plain and LEAST_COLUMNS <= width < min(rows // 8, MAX_COLUMNS)):
            return None
        step = rows // 256 + 1
        sample = np.column_stack([X[::step], y[::step]]).astype(np.float64)
        with np.errstate(all="ignore"):  # What is out of range is left to the exact kernel.
            centres = np.nan_to_num(sample).mean(axis=0) * self.schema.intercept
            return rounded_solution(self.schema, self.blocks, centres)

    def problems(self, folding: Folding | None = None) -> Iterator[Problem]:
        """One for each column of y."""
        schema, y = self.schema, self.arrays.vectors["y"]
        schema.require_narrow()
        if y.ndim == 1:
            yield Problem.read(schema, self.blocks, lambda: True, folding)
            return
        for first in range(0, y.shape[1], _TOGETHER):
            last = min(first + _TOGETHER, y.shape[1])
            blocks = self.blocks.map(partial(_with_responses, slice(first, last)))
            yield from read_each([schema] * (last - first), blocks, lambda: True, folding)


def _with_responses(responses: slice, block: Block) -> Block:
    return replace(block, response=block.target[responses])


def array_problem(X: Any, y: ArrayLike, **options: Any) -> tuple[ArraySchema, Problem]:
    """For a single response."""
    ready = BoundArrays.of(X, y, **options)
    return ready.schema, next(ready.problems())


def response_names(y: Any, count: int) -> list[str]:
    """The names of a frame's columns, or else y1, y2, ..."""
    return list(headings_of(y) or (f"y{k + 1}" for k in range(count)))


def as_codes(name: str, values: Any, *, labels: bool) -> ArrayLike:
    """Numbers in the order of some times or, with `labels`, equal where the values are.

    They are NaN where a value is missing. Values that float64 cannot tell apart stay apart.
    """
    if isinstance(values, str):
        raise OptionError(f"{name} must be an array with a value for each row of X, not a name")
    plain = isinstance(values, np.ndarray) and not isinstance(values, np.ma.MaskedArray)
    if plain and values.dtype.kind in "biu":
        exact = values.ndim != 1 or np.abs(values).max(initial=0) < 2**53
        return np.asarray(values) if exact else np.unique(values, return_inverse=True)[1]
    selection = open_source({name: values}).select({name: "category" if labels else "number"})
    parts = [batch.columns[name] for batch in batches(selection)]
    return (_label_codes if labels else _time_codes)(parts) if parts else np.empty(0)


def _label_codes(parts: Sequence[Any]) -> Floats:
    codes: dict[str, int] = {}
    coded = []
    for places, texts in map(columns.labels, parts):
        shared = [codes.setdefault(text, len(codes)) for text in texts]
        coded.append(np.array([*shared, np.nan])[places])
    return np.concatenate(coded)


def _time_codes(parts: Sequence[Any]) -> Floats:
    times = DoubleDouble.concatenate([DoubleDouble(*columns.numbers(part)) for part in parts])
    if not times.remainder.any() or (times.high[1:] > times.high[:-1]).all():
        return times.high
    # Complex numbers sort by their real parts, and then by the imaginary ones.
    ranks = np.unique(times.high + 1j * times.remainder, return_inverse=True)[1]
    return np.where(np.isfinite(times.high), ranks, times.high)
