"""The root of the total sum of squares, which R² and F set the residuals against."""

from dataclasses import replace

import numpy as np

from legendre._kernels.double_double import DoubleDouble
from legendre._kernels.gram import GRAM_ERROR
from legendre._kernels.norms import lengths
from legendre._problem.factorization import Iterate
from legendre._problem.gram import COLUMNS, CONSTANT, RESPONSE, Gram
from legendre._problem.problem import Problem
from legendre.solvers._solution import ROUNDING

_OFFSET = 1024  # A response this many times longer than its spread gains from being centred.


def total_norm(problem: Problem, iterate: Iterate) -> DoubleDouble:
    """√(RSS + ESS) in Gram units, so exactly that even a tiny ESS keeps its digits.

    Unless ESS is large, it is summed from its pieces, so that nothing cancels. Its error then grows
    with the offsets of the response and of the columns together. Where that reaches the last digit,
    another pass takes the response's away first.
    """
    norms, gram = problem.factorization.reference_norms, problem.gram
    squares, size = gram.matrix[RESPONSE, RESPONSE], norms[RESPONSE]
    total_y, weight = gram.matrix[RESPONSE, CONSTANT], gram.matrix[CONSTANT, CONSTANT]
    if problem.factorization.spans_constant:
        squares = squares - total_y * total_y / weight
    doubt = 4 * GRAM_ERROR * size**2 + iterate.rss_error
    if doubt < ROUNDING / 64 * (float(squares) - float(iterate.rss) * (1 + 1e-12)):
        return squares.sqrt()

    explained = _explained(problem, iterate, gram)
    total = (iterate.rss + explained**2).sqrt()
    error = GRAM_ERROR * size * np.linalg.norm(np.abs(iterate.whitener.high) @ norms[COLUMNS])
    offset = size > _OFFSET * float(total) > 0
    if problem.replayable and offset and error > ROUNDING * float(explained):
        mean = gram.means()[-1]
        centred = problem.transformed(lambda block: replace(block, response=block.target - mean))
        explained = _explained(problem, iterate, centred.gram.rescaled(gram.exponents))
    return (iterate.rss + explained**2).sqrt()


def _explained(problem: Problem, iterate: Iterate, gram: Gram) -> DoubleDouble:
    """The root of the explained sum of squares."""
    products, norms, sums = gram.xy, gram.norms, gram.matrix[CONSTANT]
    if problem.factorization.spans_constant:
        products = products - sums[COLUMNS] * (gram.matrix[RESPONSE, CONSTANT] / sums[CONSTANT])
    if (np.abs(products.high) <= GRAM_ERROR * norms[COLUMNS] * norms[RESPONSE]).all():
        return DoubleDouble.of(0.0)
    return lengths((iterate.whitener @ products)[None])[0]
