"""p-values and intervals that hold for a whole family of pairwise differences at once."""

import math

import numpy as np

from legendre._inference.distributions import t_multiplier, t_p_values
from legendre._inference.studentized_range import tukey_multiplier, tukey_p_value
from legendre._kernels.double_double import Floats

ADJUSTMENTS = ("tukey", "bonferroni", "holm", "none")


def adjusted(method: str, t: Floats, df: Floats, level: float) -> tuple[Floats, Floats]:
    """Each difference's p-value, and how many standard errors its interval reaches.

    A difference whose t is NaN is no part of the family. Holm's method has no intervals, so it gets
    Bonferroni's.
    """
    count = max(int(np.count_nonzero(~np.isnan(t))), 1)
    if method == "tukey":
        means = (1 + math.sqrt(1 + 8 * count)) / 2  # So many have `count` pairs.
        distinct, places = np.unique(df, return_inverse=True)
        multipliers = np.array([tukey_multiplier(level, means, d) for d in distinct.tolist()])
        tests = zip(t.tolist(), df.tolist(), strict=True)
        return np.array([tukey_p_value(x, means, d) for x, d in tests]), multipliers[places]
    p = t_p_values(t, df)
    if method == "holm":
        order = np.argsort(p)
        p[order] = np.maximum.accumulate(p[order] * (count - np.arange(len(p))))
    else:
        p = p * count
    return np.minimum(p, 1), t_multiplier(1 - (1 - level) / count, df)
