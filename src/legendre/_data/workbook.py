"""A sheet of a workbook, written out as text: it has the same titles, notes and stray words."""

import io
import re
from dataclasses import replace
from functools import cache
from pathlib import Path

import fastexcel
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from legendre._data.buffers import mask, present, view, without, wrap
from legendre._data.file import File
from legendre._data.source import Source, quoted
from legendre._data.storage import Stored
from legendre._data.text.decoding import TextFile
from legendre._data.text.delimited import open_delimited
from legendre._data.workbook_limits import not_a_workbook, require_compact, require_small
from legendre._messages import did_you_mean, listing, remark
from legendre.errors import DataError

_MILLISECONDS_A_DAY = 86_400_000


def open_workbook(stored: Stored, file: File) -> Source:
    with stored.reading():
        require_small(stored)
        try:
            book = fastexcel.read_excel(Path(stored.path).read_bytes())
            sheet = _choose(book, file.sheet, stored)
            require_compact(stored, sheet)
            cells = _columns(book, sheet)
        except fastexcel.FastExcelError as error:
            raise not_a_workbook(stored) from error
    written = io.BytesIO()
    table = pa.Table.from_arrays(cells, [str(place) for place in range(len(cells))])
    csv.write_csv(table, written, csv.WriteOptions(include_header=False))
    lines = io.BytesIO(re.sub(rb"(?m)^,+$", b"", written.getvalue()))  # An empty row is no row.
    text = TextFile(Stored.copy_of(lines, f"sheet {quoted(sheet)} of {stored.name}"), "utf-8")
    return open_delimited(text, replace(file, sep=","), workbook=True)


def _choose(book: fastexcel.ExcelReader, wanted: str | int | None, stored: Stored) -> str:
    sheets, name = book.sheet_names, stored.name
    if wanted is None:
        if len(sheets) == 1:
            return sheets[0]
        sheet = _first_table(book, stored)
        remark(f"{name}: read sheet {quoted(sheet)}, of {len(sheets)} (see --sheet)")
        return sheet
    known = {str(number): sheet for number, sheet in enumerate(sheets, 1)}
    if isinstance(wanted, str):
        known |= {sheet: sheet for sheet in sheets}
    if str(wanted) not in known:
        hint = did_you_mean(str(wanted), sheets) or f"; it has {listing(map(quoted, sheets))}"
        raise DataError(f"{name} has no sheet {wanted!r}{hint}")
    return known[str(wanted)]


def _first_table(book: fastexcel.ExcelReader, stored: Stored) -> str:
    """The first visible sheet with several rows and columns, or failing that with anything."""
    slight = []
    for sheet in book.sheet_names:
        require_compact(stored, sheet)
        loaded = book.load_sheet(sheet, header_row=None, dtypes="string")
        if loaded.height and loaded.visible == "visible":
            if min(loaded.height, loaded.width) > 1:
                return sheet
            slight.append(sheet)
    if not slight:
        raise DataError(f"{stored.name} is empty")
    return slight[0]


def _columns(book: fastexcel.ExcelReader, sheet: str) -> list[pa.Array]:
    @cache
    def read(dtype: fastexcel.DType) -> list[pa.Array]:
        table = book.load_sheet(sheet, header_row=None, skip_rows=0, dtypes=dtype, eager=True)
        return list(table.columns)

    columns = []
    for place, (text, number) in enumerate(zip(read("string"), read("float"), strict=True)):
        cells = _cells(text, number)
        if _holds_times(cells):
            span = read("duration")[place].cast(pa.duration("ms"))
            days = wrap(view(span, np.int64) / _MILLISECONDS_A_DAY).cast(pa.string())
            cells = pc.if_else(wrap(present(span)), days, cells)
        columns.append(cells)
    return columns


def _holds_times(cells: pa.Array) -> bool:
    """Whether a column holds times or durations, which look like dates of Excel's year 0."""
    dates = cells.filter(pc.match_substring_regex(cells, r"^\d{4}-\d\d-\d\d( |$)"))
    early = mask(pc.match_substring_regex(dates, "^(1899-12-31|1900)"))
    return bool(early.all() and mask(pc.match_substring_regex(dates, "^1899|:")).any())


def _cells(text: pa.Array, number: pa.Array) -> pa.Array:
    """A column's cells, from its readings as text and as numbers."""
    # The reading as text rounds numbers to nine decimals; the other one turns "01" into 1.
    numeric = present(number) & mask(pc.match_substring_regex(text, r"^-?\d+(\.\d+)?$"))
    rounded = pc.not_equal(without(text, ~numeric).cast(pa.float64()), number)
    text = pc.if_else(wrap(mask(rounded)), number.cast(pa.string()), text)
    text = pc.replace_substring_regex(text, r"^(\d{4}-\d\d-\d\d) 00:00:00$", r"\1")
    # With one line for each row, a message can give the sheet's own row number.
    return pc.replace_substring_regex(text, r"\s*[\r\n]\s*", " ")
