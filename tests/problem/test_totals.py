from collections import Counter
from fractions import Fraction
from functools import reduce

import numpy as np

from legendre._design.keys import Index, Key
from legendre._kernels.double_double import DoubleDouble
from legendre._problem import totals
from legendre._problem.totals import Totals


def test_an_index_numbers_combinations_by_first_appearance():
    rng = np.random.default_rng(0)
    a, b = rng.integers(-5, 5, 300) * 2**40, rng.integers(0, 9, 300)
    numbers = {pair: n for n, pair in enumerate(dict.fromkeys(zip(a, b, strict=True)))}
    index = Index([Key(a), Key(b)])
    assert index.codes.tolist() == [numbers[pair] for pair in zip(a, b, strict=True)]
    a, b = a[::-1], b + 3
    expected = [numbers.get(pair, -1) for pair in zip(a, b, strict=True)]
    assert index.find([Key(a), Key(b)]).tolist() == expected


def test_a_whole_number_and_its_label_are_one_level():
    numbers, labels = Key(np.array([7, 3])), Key(np.array([0, 1, 2]), ("2.5", "3", "7"))
    assert Index([numbers]).find([labels]).tolist() == [-1, 1, 0]
    assert Index([labels]).find([numbers]).tolist() == [2, 1]
    assert Index([Key.concatenate([numbers, labels])]).codes.tolist() == [0, 1, 2, 1, 0]


def test_totals_keep_what_float64_would_cancel(monkeypatch):
    monkeypatch.setattr(totals, "_FEW_VALUES", 1)
    rng = np.random.default_rng(1)
    keys, values = rng.integers(0, 50, (20, 30)), rng.normal(size=(20, 30)) * 1e10 ** rng.random(30)
    parts = (Totals.of([Key(k)], DoubleDouble(v[None])) for k, v in zip(keys, values, strict=True))
    (levels,), sums = reduce(Totals.merge, parts).result()
    exact = Counter()
    for key, value in zip(keys.ravel(), values.ravel(), strict=True):
        exact[key] += Fraction(value)
    assert levels.values.tolist() == list(exact)
    assert all(abs(sums[n, 0].fraction() - exact[key]) < 1e-19 for n, key in enumerate(exact))
