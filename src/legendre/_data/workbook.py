"""A sheet of a workbook, written out as text: it has the same titles, notes and stray words."""

import io
import re
import zipfile
from dataclasses import replace
from pathlib import Path

import fastexcel
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from legendre._data.buffers import mask, present, without, wrap
from legendre._data.file import File
from legendre._data.source import Source, quoted
from legendre._data.storage import Stored
from legendre._data.text.decoding import Text
from legendre._data.text.delimited import open_delimited
from legendre.errors import DataError, did_you_mean, listing, remark

_MOST_UNPACKED_BYTES = 2 * 2**30


def open_workbook(stored: Stored, file: File) -> Source:
    with stored.reading():
        _check_size(stored)
        try:
            book = fastexcel.read_excel(Path(stored.path).read_bytes())
            sheet = _choose(book, file.sheet, stored.name)
            texts, numbers = (
                book.load_sheet(sheet, header_row=None, skip_rows=0, dtypes=dtype, eager=True)
                for dtype in ("string", "float")
            )
        except fastexcel.FastExcelError as error:
            raise _not_a_workbook(stored) from error
    cells = [
        _cells(text, number) for text, number in zip(texts.columns, numbers.columns, strict=True)
    ]
    written = io.BytesIO()
    table = pa.Table.from_arrays(cells, texts.schema.names)
    csv.write_csv(table, written, csv.WriteOptions(include_header=False))
    lines = io.BytesIO(re.sub(rb"(?m)^,+$", b"", written.getvalue()))  # An empty row is no row.
    text = Text(Stored.copy_of(lines, f"sheet {quoted(sheet)} of {stored.name}"), "utf-8")
    return open_delimited(text, replace(file, sep=","), workbook=True)


def _check_size(stored: Stored) -> None:
    if not zipfile.is_zipfile(stored.path):
        return
    try:
        with zipfile.ZipFile(stored.path) as archive:
            size = sum(member.file_size for member in archive.infolist())
    except (zipfile.BadZipFile, NotImplementedError) as error:
        raise _not_a_workbook(stored) from error
    if size > _MOST_UNPACKED_BYTES:
        raise DataError(f"{stored.name} unpacks to more than the limit of 2 GB; save it as CSV")


def _not_a_workbook(stored: Stored) -> DataError:
    return DataError(
        f"{stored.name} is a damaged or locked workbook, or an archive that must be unpacked first"
    )


def _choose(book: fastexcel.ExcelReader, wanted: str | int | None, name: str) -> str:
    sheets = book.sheet_names
    if wanted is None:
        if len(sheets) == 1:
            return sheets[0]
        sheet = _first_table(book, name)
        remark(f"{name}: read sheet {quoted(sheet)}, of {len(sheets)} (see --sheet)")
        return sheet
    known = {str(number): sheet for number, sheet in enumerate(sheets, 1)}
    if isinstance(wanted, str):
        known |= {sheet: sheet for sheet in sheets}
    if str(wanted) not in known:
        hint = did_you_mean(str(wanted), sheets) or f"; it has {listing(map(quoted, sheets))}"
        raise DataError(f"{name} has no sheet {wanted!r}{hint}")
    return known[str(wanted)]


def _first_table(book: fastexcel.ExcelReader, name: str) -> str:
    """The first visible sheet with several rows and columns, or failing that with anything."""
    slight = []
    for sheet in book.sheet_names:
        loaded = book.load_sheet(sheet, header_row=None, dtypes="string")
        if loaded.height and loaded.visible == "visible":
            if min(loaded.height, loaded.width) > 1:
                return sheet
            slight.append(sheet)
    if not slight:
        raise DataError(f"{name} is empty")
    return slight[0]


def _cells(text: pa.Array, number: pa.Array) -> pa.Array:
    """A column's cells, from its readings as text and as numbers."""
    # The reading as text rounds numbers to nine decimals; the other one turns "01" into 1.
    numeric = present(number) & mask(pc.match_substring_regex(text, r"^-?\d+(\.\d+)?$"))
    rounded = pc.not_equal(without(text, ~numeric).cast(pa.float64()), number)
    text = pc.if_else(wrap(mask(rounded)), number.cast(pa.string()), text)
    text = pc.replace_substring_regex(text, r"^(\d{4}-\d\d-\d\d) 00:00:00$", r"\1")
    # With one line for each row, a message can give the sheet's own row number.
    return pc.replace_substring_regex(text, r"\s*[\r\n]\s*", " ")
