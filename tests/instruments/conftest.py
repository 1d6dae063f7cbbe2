from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
import pytest


@pytest.fixture
def study(request):
    """Reads a table by name, with the columns that tests/reference/instruments.R adds."""

    def read(name):
        if name == "table":
            return pd.read_csv(Path(__file__).parents[1] / "reference" / "table.csv")
        return _study(request.getfixturevalue("shared") / "studies" / f"{name}.csv")

    return read


@cache
def _study(path):
    table = pd.read_csv(path).copy()
    if path.stem == "card":
        return table.assign(region=table.filter(like="reg66").to_numpy().argmax(axis=1))
    if path.stem == "organ_donations":
        return table.assign(ca=table.State == "California")
    cohort = table.sid.map(table[table.lag0 == 1].set_index("sid").year)
    since = np.nan_to_num(table.year - cohort, nan=-1000)
    return table.assign(cohort=cohort, since=since, treated=cohort.notna())
