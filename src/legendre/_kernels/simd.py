"""The Gram kernel's inner loops, generated as explicit vector code.

They work on a block: columns of `BLOCK` doubles, `PITCH` bytes apart, given by integer address.

The product loop rests on one fact. If B bounds ‖a‖‖b‖ over the rows that a lane sees, every partial
dot product lies in [−B, B], so a sum `s` that starts just above 3B stays within a factor of two of
itself. Then s − t is exact for any two of its values, and four instructions add a product and
recover what was rounded away:

    t = fma(a, b, s);  low += fma(a, b, s − t);  s = t
"""

import itertools
import operator
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from legendre._kernels.arithmetic import Pair, add
from legendre._kernels.codegen import DOUBLE, LANES, VECTOR, Real, broadcast, fma, load

BLOCK = 512
PITCH = 8 * (BLOCK + LANES)  # Off a multiple of 4,096, or all columns would share cache sets.
TILE = 4
"""A tile holds the sums of TILE × TILE products: their high parts, then their low parts."""

STRIDE = 2 * LANES
"""Rows per iteration of the product loop. With two vectors, sums need not change registers."""

PREFETCHES = 3
"""How many runs of BLOCK doubles a tile prefetches while it works."""

_HEADROOM = 3.125
_Position = tuple[int, int]  # of a product within its tile


def instruction(returns: Any, count: int) -> Callable[[Callable[..., Any]], Any]:
    """Make a code generator callable from kernels, with a tuple of `count` integers."""

    def define(generator: Callable[..., Any]) -> Any:
        def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            result = generator(context, builder, *cgutils.unpack_tuple(builder, arguments[0]))
            return context.get_dummy_value() if result is None else result.value

        def typing(typing_context: Any, integers: Any) -> Any:
            return returns(types.UniTuple(types.int64, count)), generate

        return intrinsic(typing)

    return define


def _gather(builder: Any, addresses: Sequence[Any]) -> Real:
    """Load one vector from equal runs of adjacent doubles at several addresses."""
    run = ir.VectorType(DOUBLE, LANES // len(addresses))
    parts = [load(builder, address, run) for address in addresses]
    while len(parts) > 1:
        lanes = range(2 * LANES // len(parts))
        parts = [a.shuffle(b, lanes) for a, b in zip(parts[::2], parts[1::2], strict=True)]
    return parts[0]


def _prefetch(builder: Any, address: Any) -> None:
    """Prefetch a line of memory into the second-level cache. Any address is safe."""
    word, pointer = ir.IntType(32), builder.inttoptr(address, ir.IntType(8).as_pointer())
    shape = ir.FunctionType(ir.VoidType(), [pointer.type, word, word, word])
    function = cgutils.get_or_insert_function(builder.module, shape, "llvm.prefetch.p0")
    builder.call(function, [pointer, word(0), word(2), word(1)])


def offset_by(builder: Any, address: Any, offset: int) -> Any:
    return builder.add(address, address.type(offset))


def for_vectors(builder: Any, rows: Any, step: int = LANES) -> Any:
    """Generate a loop over the byte offsets of the vectors that cover `rows` doubles."""
    size = builder.mul(rows, rows.type(8))
    return cgutils.for_range_slice(builder, rows.type(0), size, rows.type(8 * step))


class Variable:
    """A vector that changes in a loop. LLVM keeps it in a register."""

    def __init__(self, initial: Real) -> None:
        self._builder = initial.builder
        self._slot = cgutils.alloca_once_value(initial.builder, initial.value)

    def get(self) -> Real:
        return Real(self._builder, self._builder.load(self._slot))

    def set(self, new: Real) -> None:
        self._builder.store(new.value, self._slot)


def deinterleave(vectors: Sequence[Real]) -> tuple[list[Real], list[Real]]:
    """Split `vectors`, laid end to end, into their even and their odd elements."""
    pairs = list(zip(vectors[::2], vectors[1::2], strict=True))
    evens = [a.shuffle(b, range(0, 2 * LANES, 2)) for a, b in pairs]
    return evens, [a.shuffle(b, range(1, 2 * LANES, 2)) for a, b in pairs]


def _reduce_lanes(combine: Callable[[Real, Real], Real], vectors: Sequence[Real]) -> Real:
    """A vector whose lane k combines all the lanes of `vectors[k]`."""
    while len(vectors) > 1:
        vectors = list(map(combine, *deinterleave(vectors)))
    return vectors[0]


@instruction(types.float64, 1)
def read(context: Any, builder: Any, address: Any) -> Real:
    """The double at `address`."""
    return load(builder, address, DOUBLE)


@instruction(types.none, 1)
def prefetch(context: Any, builder: Any, address: Any) -> None:
    """Prefetch the cache line at `address`. Any address is safe."""
    _prefetch(builder, address)


@instruction(types.none, 3)
def copy(context: Any, builder: Any, source: Any, rows: Any, column: Any) -> None:
    """Copy `rows` adjacent doubles, a whole number of vectors, into a column of the block."""
    with for_vectors(builder, rows) as (offset, _):
        load(builder, builder.add(source, offset)).store(builder.add(column, offset))


def _transposer(width: int) -> Any:
    """An instruction that copies `width` adjacent columns of rows `row_step` bytes apart."""

    @instruction(types.none, 4)
    def transpose(context: Any, builder: Any, *arguments: Any) -> None:
        source, row_step, rows, column = arguments
        with for_vectors(builder, rows) as (offset, index):
            first = builder.add(source, builder.mul(index, builder.mul(row_step, rows.type(LANES))))
            starts = [builder.add(first, builder.mul(row_step, rows.type(r))) for r in range(LANES)]
            each = LANES // width
            vectors = [_gather(builder, starts[r : r + each]) for r in range(0, LANES, each)]
            for _ in range(width.bit_length() - 1):
                evens, odds = deinterleave(vectors)
                vectors = evens + odds
            for place, vector in enumerate(vectors):
                vector.store(offset_by(builder, builder.add(column, offset), place * PITCH))

    return transpose


transpose_two, transpose_four = _transposer(2), _transposer(4)


@instruction(types.none, 3)
def lane_norms(context: Any, builder: Any, columns: Any, rows: Any, lengths: Any) -> None:
    """Write the largest norm of a lane, for each of TILE columns, to LANES doubles at `lengths`."""
    zero = Real(builder, VECTOR(None))
    sums = [Variable(zero) for _ in range(TILE)]
    with for_vectors(builder, rows) as (offset, _):
        for index, total in enumerate(sums):
            values = load(builder, offset_by(builder, builder.add(columns, offset), index * PITCH))
            total.set(fma(values, values, total.get()))
    by_lane = [total.get() for total in sums] + [zero] * (LANES - TILE)
    squares = _reduce_lanes(lambda a, b: a.call("maxnum", b), by_lane)
    # The constant covers squares that underflowed, so that the result is always a bound.
    (squares + zero.constant(2.0**-900)).call("sqrt").store(lengths)


def _resplit(high: Real, low: Real, start: Real) -> Pair:
    """Subtract a sum's start, and split it anew so that the lanes' high parts add up exactly."""
    total, shift = high - start, start * start.constant(LANES / 2)
    coarse = (total + shift) - shift
    return coarse, low + (total - coarse)


def has_avx512(context: Any) -> bool:
    """Whether the processor has registers for 32 vectors. Others have room for 8."""
    return "+avx512f" in context.codegen().magic_tuple()[2]


def _add_to_tile(builder: Any, tile: Any, results: Mapping[_Position, Pair]) -> None:
    zero = Real(builder, VECTOR(None))
    for first in range(0, TILE * TILE, LANES):
        pairs = [results.get(divmod(first + k, TILE), (zero, zero)) for k in range(LANES)]
        block = tuple(_reduce_lanes(operator.add, parts) for parts in zip(*pairs, strict=True))
        places = [offset_by(builder, tile, 8 * (first + part * TILE * TILE)) for part in (0, 1)]
        total = add(tuple(load(builder, place) for place in places), block)
        for part, place in zip(total, places, strict=True):
            part.store(place)


def _prefetch_tile(builder: Any, tile: Any) -> None:
    """Prefetch the tile, which with many columns has left the cache since the last block."""
    for offset in range(0, 16 * TILE * TILE + 1, 8 * LANES):
        _prefetch(builder, offset_by(builder, tile, offset))


def _tile(*, diagonal: bool, low_parts: bool) -> Any:
    """An instruction that adds the products of two sets of TILE columns to a tile.

    On the `diagonal` the sets are the same, and only the lower triangle is computed. With
    `low_parts`, each column's low part lies `low_offset` bytes after it. The last PREFETCHES
    arguments are addresses to prefetch.
    """
    # The left columns are in the first-level cache already, so the right ones come a few at a time.
    products = [(i, j) for j in range(TILE) for i in range(j if diagonal else 0, TILE)]

    @instruction(types.none, 7 + PREFETCHES)
    def add_tile(context: Any, builder: Any, *arguments: Any) -> None:
        left, right, left_lengths, right_lengths, low_offset, rows, tile, *upcoming = arguments
        zero = Real(builder, VECTOR(None))

        def start(i: int, j: int) -> Real:
            a = load(builder, offset_by(builder, left_lengths, 8 * i), DOUBLE)
            b = load(builder, offset_by(builder, right_lengths, 8 * j), DOUBLE)
            return broadcast(a * a.constant(_HEADROOM) * b)

        def operand(columns: Any, index: int, offset: Any) -> Pair:
            address = offset_by(builder, builder.add(columns, offset), index * PITCH)
            low = load(builder, builder.add(address, low_offset)) if low_parts else zero
            return load(builder, address), low

        def accumulate(i: int, j: int, offset: Any, high: Variable, low: Variable) -> None:
            a, a_low = operand(left, i, offset)
            b, b_low = operand(left if diagonal else right, j, offset)
            before = high.get()
            after = fma(a, b, before)
            lost = fma(a, b, before - after)
            if low_parts:
                lost = fma(a, b_low, fma(a_low, b, lost))
            high.set(after)
            low.set(low.get() + lost)

        def sweep(group: Sequence[_Position], addresses: Sequence[Any]) -> dict[_Position, Pair]:
            starts = {product: start(*product) for product in group}
            sums = {product: (Variable(starts[product]), Variable(zero)) for product in group}
            with for_vectors(builder, rows, STRIDE) as (turn, _):
                for offset in (
                    offset_by(builder, turn, 8 * row) for row in range(0, STRIDE, LANES)
                ):
                    for address in addresses:
                        _prefetch(builder, builder.add(address, offset))
                    for product, variables in sums.items():
                        accumulate(*product, offset, *variables)
            return {
                product: _resplit(high.get(), low.get(), starts[product])
                for product, (high, low) in sums.items()
            }

        _prefetch_tile(builder, tile)
        # Each product holds two vectors.
        per_sweep = (len(products) if diagonal else LANES) if has_avx512(context) else 2
        results: dict[_Position, Pair] = {}
        firsts = range(0, len(products), per_sweep)
        for turn, first in enumerate(firsts):
            results |= sweep(products[first : first + per_sweep], upcoming[turn :: len(firsts)])

        _add_to_tile(builder, tile, results)

    return add_tile


add_tile = _tile(diagonal=False, low_parts=False)
add_diagonal_tile = _tile(diagonal=True, low_parts=False)
add_low_tile = _tile(diagonal=False, low_parts=True)
add_low_diagonal_tile = _tile(diagonal=True, low_parts=True)


@instruction(types.none, 5)
def add_float64_tile(context: Any, builder: Any, *arguments: Any) -> None:
    """Add products to a tile as `add_tile` does, but sum each block in plain float64."""
    left, right, rows, tile, upcoming = arguments
    zero, size = Real(builder, VECTOR(None)), TILE if has_avx512(context) else 2
    results: dict[_Position, Pair] = {}
    _prefetch_tile(builder, tile)
    for top, side in itertools.product(range(0, TILE, size), repeat=2):
        square = itertools.product(range(top, top + size), range(side, side + size))
        sums = {product: Variable(zero) for product in square}
        with for_vectors(builder, rows) as (offset, _):
            _prefetch(builder, builder.add(upcoming, offset))
            for (i, j), total in sums.items():
                a = load(builder, offset_by(builder, builder.add(left, offset), i * PITCH))
                b = load(builder, offset_by(builder, builder.add(right, offset), j * PITCH))
                total.set(fma(a, b, total.get()))
        results |= {product: (total.get(), zero) for product, total in sums.items()}
    _add_to_tile(builder, tile, results)
