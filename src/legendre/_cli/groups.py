"""`legendre fit --by`."""

import math
import sys
from collections.abc import Sequence
from typing import Any

import click

from legendre._cli.console import print_json
from legendre._data.writing import require_other_file
from legendre._report.escaping import printable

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
    from legendre._data.output import csv_text, write_tables

    if as_json and output != "-":
        raise click.UsageError("--json prints to standard output, so it cannot go with --output")
    require_other_file(output, data)
    table = fit_groups(formula, data, by=list(by), **options)
    if as_json:
        columns = map(_json_values, table.columns)
        rows = zip(*columns, strict=True)
        print_json([dict(zip(table.column_names, row, strict=True)) for row in rows])
    elif output != "-":
        write_tables(output, table.to_batches(_ROWS_AT_ONCE))
    else:
        shown = printable if sys.stdout.isatty() else None
        sys.stdout.buffer.writelines(csv_text(table.to_batches(_ROWS_AT_ONCE), shown=shown))
        sys.stdout.buffer.flush()


def _json_values(column: Any) -> list[Any]:
    """Numbers and booleans as they are, with null for what is not finite; all else as text."""
    import pyarrow as pa

    from legendre._data.buffers import whole
    from legendre._data.columns import labels

    if pa.types.is_floating(column.type):
        return [value if math.isfinite(value) else None for value in column.to_pylist()]
    if pa.types.is_integer(column.type) or pa.types.is_boolean(column.type):
        return list(column.to_pylist())
    codes, texts = labels(whole(column))
    return [texts[code] for code in codes.tolist()]
