"""The singular value decomposition in float64, and the solution of least norm."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from scipy import linalg

from legendre._kernels.ldl import RANK_TOLERANCE
from legendre._problem.problem import Problem
from legendre.solvers._grading import factored, undecided_rank
from legendre.solvers._minimum_norm import shortened, shortest_bowl
from legendre.solvers._rows import balanced, triangular_factor
from legendre.solvers._solution import Solution


@dataclass(frozen=True, kw_only=True)
class SVD:
    """Factor X = USVᵀ and take w = VS⁺Uᵀy. Choose it for dependent columns, or more than rows.

    Of all the solutions, it gives the one with the least Σw², the intercept included. The rank is
    judged with the columns scaled alike, so that their units cannot change it.
    """

    name: ClassVar[str] = "svd"

    def solve(self, problem: Problem) -> Solution:
        bowl, factor = shortest_bowl(problem), triangular_factor(problem, balanced(problem))
        left, singular, right = linalg.svd(factor[:, :-1])
        rank = bowl.best.rank
        rounding = RANK_TOLERANCE * singular.max(initial=0)
        # The rank rule says how many values count. Each must stand clear of float64's rounding.
        if (singular[:rank] <= rounding / 50).any():
            raise undecided_rank(self.name)

        whitener = right[:rank] / singular[:rank, None]
        vectors = np.vstack([whitener, factor[:, -1] @ left[:, :rank] @ whitener])
        if rank < len(right):
            units = np.ldexp(1.0, -bowl.exponents)
            null_vectors = right[rank:] * bowl.best.unidentified * units
            vectors = shortened(vectors * units, null_vectors) / units
        return factored(problem, bowl, self.name, vectors[-1], vectors[:-1])
