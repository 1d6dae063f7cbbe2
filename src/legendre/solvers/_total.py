"""The length of the response, which R² and F set the residuals against."""

from dataclasses import replace

import numpy as np

from legendre._design.block import Block
from legendre._kernels.double_double import DoubleDouble
from legendre._kernels.gram import GRAM_ERROR
from legendre._kernels.norms import lengths
from legendre._problem.estimate import Estimate
from legendre._problem.moments import Moments
from legendre._problem.problem import Problem
from legendre.solvers._solution import ROUNDING

_OFFSET = 1024  # A response this many times longer than its spread gains from being centred.


def total_norm(problem: Problem, estimate: Estimate) -> DoubleDouble:
    """√(RSS + ESS), so exactly that even a tiny ESS keeps its digits.

    Unless ESS is large, it is summed from its pieces, so that nothing cancels. Its error then grows
    with the offsets of the response and of the columns together. Where that reaches the last digit,
    another pass takes the response's away first.
    """
    sizes, matrix = problem.factor.sizes, problem.gram.matrix
    squares = matrix[-1, -1]
    if problem.factor.spans_constant:
        squares = squares - matrix[-1, -2] ** 2 / matrix[-2, -2]
    doubt = 4 * GRAM_ERROR * sizes[-1] ** 2 + estimate.rss_error
    if doubt < ROUNDING / 64 * (float(squares) - float(estimate.rss) * (1 + 1e-12)):
        return squares.sqrt()

    explained = _explained(problem, estimate, matrix)
    total = (estimate.rss + explained**2).sqrt()
    error = GRAM_ERROR * sizes[-1] * np.linalg.norm(np.abs(estimate.whitener.high) @ sizes[:-2])
    offset = sizes[-1] > _OFFSET * float(total) > 0
    if problem.replayable and offset and error > ROUNDING * float(explained):
        return (estimate.rss + _explained(problem, estimate, _about_mean(problem)) ** 2).sqrt()
    return total


def _explained(problem: Problem, estimate: Estimate, matrix: DoubleDouble) -> DoubleDouble:
    products, norms = matrix[-1, :-2], np.sqrt(matrix.high.diagonal())
    if problem.factor.spans_constant:
        products = products - matrix[-2, :-2] * (matrix[-1, -2] / matrix[-2, -2])
    if (np.abs(products.high) <= GRAM_ERROR * norms[:-2] * norms[-1]).all():
        return DoubleDouble.of(0.0)
    return lengths((estimate.whitener @ products)[None])[0]


def _about_mean(problem: Problem) -> DoubleDouble:
    """The Gram matrix, with the response less its mean or less its absorbed effects."""
    matrix, exponents = problem.gram.matrix, problem.gram.exponents
    mean = (matrix[-1, -2] / matrix[-2, -2]).ldexp(exponents[-1] - exponents[-2])

    def summarise(block: Block) -> Moments:
        return Moments.of(problem.moments.plan, replace(block, response=block.target - mean))

    return problem.fold(summarise, Moments.merge).gram(problem.design).rescaled(exponents).matrix
