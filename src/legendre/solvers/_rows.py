"""The rows written out in float64, and the two summaries of them that the textbook uses."""

from collections.abc import Callable
from functools import reduce

import numpy as np
from scipy.linalg import lapack

from legendre._design.block import Block
from legendre._design.design import Design
from legendre._kernels.double_double import Floats
from legendre._problem.problem import Problem

_PANEL = 8


def written_out(design: Design, piece: Block) -> Floats:
    """A new matrix [X y]."""
    rows = np.empty((piece.rows, len(design) + 1))
    rows[:, :-1], rows[:, -1] = design.columns(piece).high.T, piece.target.high
    return rows


def weighted(rows: Floats, piece: Block) -> Floats:
    """`rows`, each multiplied in place by the root of its weight."""
    for weights in piece.weights, piece.frequency:
        if weights is not None:
            rows *= np.sqrt(weights)[:, None]
    return rows


def cross_products(problem: Problem) -> Floats:
    """[X y]ᵀ[X y], in the units of `Problem.gram`."""
    return _folded(problem, lambda rows: rows.T @ rows, np.add)


def triangular_factor(problem: Problem) -> Floats:
    """R of [X y] = QR, in the units of `Problem.gram`. It has no more rows than the data."""
    return _folded(problem, triangle, lambda a, b: triangle(np.vstack([a, b])))


def triangle(matrix: Floats) -> Floats:
    """R of matrix = QR, by Householder's reflections."""
    size = min(matrix.shape)
    if not size:
        return matrix[:0]
    reflected: Floats = lapack.dgeqrt(min(_PANEL, size), matrix)[0]
    return np.triu(reflected[:size])


def _folded(
    problem: Problem,
    summarise_rows: Callable[[Floats], Floats],
    merge: Callable[[Floats, Floats], Floats],
) -> Floats:
    design = problem.design
    # Powers of two change no rounding. They only keep squares in range.
    scales = np.ldexp(1.0, -np.delete(problem.gram.exponents, -2))

    def summarise_piece(piece: Block) -> Floats:
        rows = written_out(design, piece)
        rows *= scales
        return summarise_rows(weighted(rows, piece))

    def summarise(block: Block) -> Floats:
        return reduce(merge, map(summarise_piece, block.pieces(len(design) + 1)))

    return problem.fold(summarise, merge)
