"""Euclidean lengths in double-double, whatever their magnitude."""

import math

import numpy as np

from legendre._kernels.arithmetic import multiply_add, square_root
from legendre._kernels.compiler import kernel
from legendre._kernels.double_double import DoubleDouble, Floats


def row_norms(rows: DoubleDouble) -> DoubleDouble:
    """The length of each row of a matrix. It is fastest for the transpose of a contiguous one."""
    high, low = np.zeros(len(rows)), np.zeros(len(rows))
    _lengths(*rows.T.parts(), np.zeros(len(rows)), high, low)
    return DoubleDouble(high, low)


@kernel
def _lengths(values: Floats, lows: Floats, scales: Floats, high: Floats, low: Floats) -> None:
    for i in range(len(values)):
        for j in range(len(high)):
            size = abs(values[i, j])
            scales[j] = size if size > scales[j] else scales[j]
    for j in range(len(high)):
        exponent = math.frexp(scales[j])[1]
        scales[j] = math.ldexp(1.0, -exponent if exponent > -1000 else 1000)
    for i in range(len(values)):
        for j in range(len(high)):
            value = values[i, j] * scales[j], lows[i, j] * scales[j]
            high[j], low[j] = multiply_add(value, value, (high[j], low[j]))
    for j in range(len(high)):
        root = square_root((high[j], low[j]))
        high[j], low[j] = root[0] / scales[j], root[1] / scales[j]
