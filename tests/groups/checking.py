"""What the tests of groups and of windows share."""

import numpy as np

from tests import exact


def columns_of(table):
    return {name: table[name].to_numpy() for name in table.column_names}


def assert_digits(coef, stderr, r2, columns, y, weights=None, nobs=None, intercept=True, least=15):
    """Compare one small fit with rational arithmetic."""
    truth = exact.solve(columns, y, weights, intercept)
    df = (len(y) if nobs is None else nobs) - len(truth.coef)
    errors = [exact.root(truth.rss / df * entry) for entry in truth.bread.diagonal()]
    assert exact.digits(coef, truth.coef) >= least
    assert exact.digits(stderr, errors) >= least
    assert exact.digits(r2, 1 - truth.rss / truth.tss) >= least


def same_bits(a, b):
    assert a.schema == b.schema
    for name, values in columns_of(a).items():
        np.testing.assert_array_equal(values, b[name].to_numpy(), err_msg=name)
