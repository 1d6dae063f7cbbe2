"""Small tables that many tests share."""

import numpy as np

import legendre as lg

i = np.arange(60)
e = (7 * i % 11 - 5) / 10
z = (5 * i % 13) / 13
k = 1 + 17 * i % 23
g = np.array(list("abc"))[i % 3]
h = np.array(list("uv"))[i // 3 % 2]


def until(table, year):
    return {name: values[table["year"] <= year] for name, values in table.items()}


def marathon_to_2012():
    return until(lg.datasets.olympic_marathon(), 2012)


def conditioned(seed, condition, rows=40, columns=5):
    """A matrix with that condition number, in units that differ wildly."""
    rng = np.random.default_rng(seed)
    left = np.linalg.qr(rng.normal(size=(rows, columns))).Q
    right = np.linalg.qr(rng.normal(size=(columns, columns))).Q
    units = 10.0 ** rng.uniform(-8, 8, columns)
    return (left * np.geomspace(1, 1 / condition, columns)) @ right * units, units, rng
