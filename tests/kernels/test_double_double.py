import operator

import numpy as np
import pytest

from legendre._kernels.double_double import DoubleDouble
from legendre._kernels.gram import gram
from legendre._kernels.ldl import RANK_TOLERANCE, inverse_ldl
from tests.exact import rational, solve
from tests.kernels.test_gram import exactly


def sample(seed, *shape):
    rng = np.random.default_rng(seed)
    return DoubleDouble(rng.uniform(0.5, 2, shape)) * rng.uniform(0.5, 2, shape)


@pytest.mark.parametrize("apply", [operator.add, operator.sub, operator.mul, operator.truediv])
def test_arithmetic_keeps_thirty_digits(apply):
    a, b = sample(0, 3, 100), sample(1, 100)
    assert abs(exactly(apply(a, b)) - apply(exactly(a), exactly(b))).max() < 1e-30


def test_roots_and_powers_keep_thirty_digits():
    a = sample(0, 100)
    assert abs(exactly(a.sqrt()) ** 2 / exactly(a) - 1).max() < 1e-30
    for power in -3, 0, 1, 10:
        assert abs(exactly(a**power) / exactly(a) ** power - 1).max() < 1e-30
    assert DoubleDouble(np.zeros(1)).sqrt()[0].fraction() == 0


def test_matrix_product_keeps_thirty_digits():
    a, b = sample(0, 2, 5), sample(1, 5, 300)
    assert abs(exactly(a @ b) / (exactly(a) @ exactly(b)) - 1).max() < 1e-30


def test_elimination_regresses_each_column_on_the_kept_ones():
    a, b, y = np.random.default_rng(0).normal(size=(3, 20))
    matrix = gram([DoubleDouble(np.array([a, 2 * a, b, y]))])
    combinations, squares, independent = inverse_ldl(matrix, 3, RANK_TOLERANCE)
    truth = solve([a, b], y, intercept=False)
    assert independent.tolist() == [True, False, True, True]
    assert abs(exactly(combinations[1]) - rational([-2, 1, 0, 0])).max() < 1e-29
    assert abs(exactly(combinations[3, [0, 2]]) + truth.coef).max() < 1e-29
    assert abs(squares[3].fraction() - truth.rss) < 1e-28
