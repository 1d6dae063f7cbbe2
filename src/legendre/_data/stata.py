"""Stata files, which pandas reads whole."""

import warnings
from dataclasses import replace

from legendre._data.frames import from_pandas
from legendre._data.source import Source
from legendre._data.storage import Stored
from legendre._messages import remark
from legendre.errors import DataError, MissingExtraError


def open_stata(stored: Stored) -> Source:
    try:
        import pandas
    except ImportError as error:
        raise MissingExtraError(
            f"{stored.name} is a Stata file, which needs: pip install 'legendre[stata]'"
        ) from error
    try:
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            frame = pandas.read_stata(stored.path, compression=None)
    except Exception as error:  # A damaged file fails in pandas in any number of ways.
        reason = " ".join(str(error).split())[:200]
        raise DataError(f"cannot read {stored.name} as a Stata file: {reason}") from error
    for message in dict.fromkeys(" ".join(str(warning.message).split()) for warning in caught):
        remark(f"{stored.name}: {message}")
    frame = frame.mask(frame.eq(""))  # Stata's missing value for text.
    return replace(from_pandas(frame), from_table=lambda table: table)
