"""`legendre fit --by`."""

import math
from collections.abc import Iterator, Sequence
from typing import Any

import click

from legendre._cli.console import print_csv, print_json
from legendre._data.writing import require_other_file

_ROWS_AT_ONCE = 65_536


def fit_by(
    formula: str,
    data: Any,
    *,
    by: Sequence[str],
    output: str = "-",
    as_json: bool = False,
    **options: Any,
) -> None:
    """Fit each group, and print the long table as CSV or JSON, or write it to `output`."""
    from legendre._api.groups import fit_groups
    from legendre._data.output import PARQUET, write_tables

    if as_json and output != "-":
        raise click.UsageError("--json prints to standard output, so it cannot go with --output")
    require_other_file(output, data)

    def tables(*, as_text: bool) -> Iterator[Any]:
        # Lazy, so that a file that cannot be written is refused before the data are read.
        table = fit_groups(formula, data, by=list(by), **options)
        for place in range(len(set(by))) if as_text else ():
            table = table.set_column(place, table.column_names[place], _briefest(table[place]))
        yield from table.to_batches(_ROWS_AT_ONCE)

    if as_json:
        print_json([row for table in tables(as_text=True) for row in _json_rows(table)])
    elif output != "-":
        write_tables(output, tables(as_text=not output.lower().endswith(PARQUET)))
    else:
        print_csv(tables(as_text=True))


def _briefest(keys: Any) -> Any:
    """Keys in the type that spells them all most briefly: 7 for 7.0, and a date for midnight."""
    import pyarrow as pa

    briefer = [pa.int64()] if pa.types.is_floating(keys.type) else []
    if pa.types.is_timestamp(keys.type):
        briefer = [pa.date32(), pa.timestamp("s", keys.type.tz)][bool(keys.type.tz) :]
    for dtype in briefer:
        if (brief := keys.cast(dtype, safe=False)).cast(keys.type, safe=False).equals(keys):
            return brief
    return keys


def _json_rows(table: Any) -> list[dict[str, Any]]:
    rows = zip(*map(_json_values, table.columns), strict=True)
    return [dict(zip(table.column_names, row, strict=True)) for row in rows]


def _json_values(column: Any) -> list[Any]:
    """Numbers and booleans as they are, with null for what is not finite; all else as text."""
    import pyarrow as pa

    from legendre._data.columns import labels

    if pa.types.is_floating(column.type):
        return [value if math.isfinite(value) else None for value in column.to_pylist()]
    if pa.types.is_integer(column.type) or pa.types.is_boolean(column.type):
        return list(column.to_pylist())
    if pa.types.is_timestamp(column.type):  # A label would not show the time zone.
        return [text.replace(" ", "T") for text in column.cast(pa.string()).to_pylist()]
    codes, texts = labels(column)
    return [texts[code] for code in codes.tolist()]
