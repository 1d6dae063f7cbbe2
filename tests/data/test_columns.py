from datetime import date, datetime, timedelta
from decimal import Decimal
from fractions import Fraction

import numpy as np
import pyarrow as pa
import pytest

from legendre._data.columns import labels, number_label, numbers


def exact(array):
    high, low = numbers(array)
    low = np.zeros(len(high)) if low is None else low
    return [Fraction(h) + Fraction(r) for h, r in zip(high.tolist(), low.tolist(), strict=True)]


def spelled(array):
    codes, distinct = labels(array)
    assert len(set(distinct)) == len(distinct)
    return [distinct[code] if code >= 0 else None for code in codes]


def test_floats_are_not_copied():
    array = pa.array([1.0, 2.0, 3.0]).slice(1)
    high, low = numbers(array)
    assert high.ctypes.data == array.buffers()[1].address + 8
    assert low is None


@pytest.mark.parametrize(
    "dtype", [pa.int8(), pa.int64(), pa.uint64(), pa.float16(), pa.float32(), pa.bool_()], ids=str
)
def test_missing_is_nan_in_any_type_and_slice(dtype):
    array = pa.array([0.0] * 11 + [1.0, None, 0.0]).cast(dtype).slice(11)
    np.testing.assert_array_equal(numbers(array)[0], [1, np.nan, 0])
    assert spelled(array) == ["1", None, "0"]


@pytest.mark.parametrize(
    ("values", "dtype"),
    [([2**53 + 1, -(2**63), 2**63 - 1, 7], pa.int64()), ([2**64 - 1, 0], pa.uint64())],
)
def test_large_integers_are_exact(values, dtype):
    assert exact(pa.array(values, dtype)) == values
    assert spelled(pa.array(values, dtype)) == list(map(str, values))


def test_instants_are_days_to_27_digits():
    ticks = np.random.default_rng(0).integers(-(2**62), 2**62, 200).tolist()
    for got, tick in zip(exact(pa.array(ticks, pa.timestamp("ns"))), ticks, strict=True):
        assert abs(got * 86_400 * 10**9 / tick - 1) < 1e-27


def test_dates_and_durations_are_days():
    assert exact(pa.array([date(1970, 1, 11), date(1969, 12, 31)])) == [10, -1]
    assert exact(pa.array([timedelta(hours=36)])) == [1.5]


def test_decimals_are_correctly_rounded():
    texts = ["0.1", "1234567.891", "-99.99"]
    assert numbers(pa.array(map(Decimal, texts)))[0].tolist() == list(map(float, texts))


@pytest.mark.parametrize(
    ("value", "label"),
    [(4, "4"), (4.0, "4"), (-0.0, "0"), (0.1, "0.1"), (1e300, "1e+300"), (2**70, str(2**70))],
)
def test_number_labels(value, label):
    assert number_label(value) == label


def test_equal_values_share_a_label():
    assert spelled(pa.array([0.0, -0.0, np.nan, 2.5])) == ["0", "0", None, "2.5"]
    assert spelled(pa.array([0.1], pa.float32())) == ["0.1"]
    assert spelled(pa.array([date(2020, 1, 2)])) == ["2020-01-02"]
    moments = [datetime(2020, 1, 2), datetime(2020, 1, 2, 3, 4)]
    for unit in ("s", "ns"):
        assert spelled(pa.array(moments, pa.timestamp(unit))) == ["2020-01-02", "2020-01-02T03:04"]


@pytest.mark.parametrize("rows", [2, 5])
def test_a_dictionary_may_repeat_or_lack_values(rows):
    array = pa.DictionaryArray.from_arrays([2, None, 0, 1, 3], ["a", None, "a", "b"])
    assert spelled(array.slice(0, rows)) == ["a", None, "a", None, "b"][:rows]
