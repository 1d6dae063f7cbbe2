"""Rows are matched by position, where a user of pandas may expect them to be matched by label."""

from collections.abc import Mapping
from typing import Any

from legendre._data.libraries import if_imported
from legendre._messages import warn


def warn_if_reordered(columns: Mapping[str, Any]) -> None:
    """Warn about pandas objects that label the same rows in different orders."""
    if (pandas := if_imported("pandas")) is None:
        return
    kinds = pandas.Series, pandas.DataFrame
    indexes = [(name, one.index) for name, one in columns.items() if isinstance(one, kinds)]
    for name, index in indexes[1:]:
        first, reference = indexes[0]
        alike = len(index) == len(reference) and index.nlevels == reference.nlevels
        if alike and not index.equals(reference) and index.isin(reference).all():
            warn(
                f"{name} has the index of {first} in another order, but rows are matched by "
                "position; reindex it, or pass its to_numpy() if the order is right"
            )
