"""What a column of text cells means: settled on a sample, then held to in every batch."""

import re
import shlex
import unicodedata
from collections.abc import Collection
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from legendre._data import dates
from legendre._data.buffers import mask, present, strings, view, without, wrap
from legendre._data.source import ColumnType, Place, Reading, Want, quoted
from legendre._data.text import marks, quantities
from legendre._data.text.context import Column, UnsettledError, among
from legendre.errors import DataError

_TEXT = ColumnType("text")
_NUMBER_LIKE = re.compile(r"(\W{0,3}|[A-Z]{1,2}\$|[A-Z]{3} )\d")  # 1:30, 2020-01, 5k, <2, ="7"
_TRUE, _FALSE = ("true", "True", "TRUE"), ("false", "False", "FALSE")


def settle(column: Column, raw: pa.Array, place: Place, want: Want) -> Reading:
    """How to read a column that has these cells."""
    if want == "verbatim":
        return Reading(_TEXT, partial(_verbatim, column))
    stored = want if isinstance(want, ColumnType) else None
    textual = stored.kind == "text" if stored else want != "number"
    if column.name in column.context.file._text_columns:
        if not textual:
            raise DataError(f"{column} is not used as text, so it cannot be named by --text")
        return Reading(_TEXT, partial(_text, column, marks.USUAL))
    cells = column.trimmed(raw, place)
    values = without(cells, among(cells, marks.USUAL))
    reading = None if stored and textual else _as_value(column, values, place, want)
    if reading is None:
        return _as_text(column, values, want)
    if stored and stored.spelling and reading.type.spelling:
        stored.spelling.require_no_guess_against(str(column), reading.type.spelling)
    read = reading.convert(raw, place)  # A stray word fails here, before any work is done.
    if reading.type.kind == "number":
        quantities.note_sentinel(column, values, read)
    return reading


def _as_value(column: Column, values: pa.Array, place: Place, want: Want) -> Reading | None:
    """The reading as dates, booleans or numbers, or None for text."""
    filled, given = values.drop_null(), column.context.file.date_format
    # Labels turn into values only if all of them can; otherwise half must.
    enough = len(filled) if want == "category" else len(filled) / 2
    may_be_dates = len(filled) > 0 and not isinstance(want, ColumnType)
    if isinstance(want, ColumnType) and want.kind == "date":
        return _as_dates(column, values, place, given or want.date_format)
    if may_be_dates and given and _is_in_format(filled, given, enough):
        return _as_dates(column, values, place, given)
    if want != "category" and (reading := quantities.as_clean_numbers(column, filled)):
        return reading
    if may_be_dates and dates.look_like_dates(filled).sum() >= enough:
        return _as_dates(column, values, place, None)
    if len(filled) and among(filled, (*_TRUE, *_FALSE)).all():
        return Reading(ColumnType("boolean"), partial(_booleans, column))
    enough = enough if want in ("any", "category") else 0
    return quantities.as_numbers(column, values, place, enough, labels=want == "category")


def _is_in_format(filled: pa.Array, pattern: str, enough: float) -> bool:
    if not present(dates.read_dates(filled.slice(0, 20), pattern)).any():
        return False
    # A pattern of digits alone, such as %Y%m%d, fits some ordinary numbers by chance.
    if mask(pc.ascii_is_decimal(filled)).all():
        enough = len(filled)
    return bool(present(dates.read_dates(filled, pattern)).sum() >= enough)


def _as_dates(column: Column, values: pa.Array, place: Place, pattern: str | None) -> Reading:
    if pattern is None:
        pattern, *rivals = patterns = dates.likeliest_patterns(values.drop_null())
        if rivals:
            row = int(np.argmax(present(values)))
            options = " or ".join(f"--date-format {shlex.quote(str(p))}" for p in patterns)
            raise UnsettledError(
                f"{column} has dates such as {quoted(values[row].as_py())} ({place(row)}) "
                f"that do not show which part is the day; pass {options}"
            )
        if pattern:
            century = ", with years from 1969 to 2068" if "%y" in pattern else ""
            column.context.say(f"{column}: read dates as {pattern}{century}")
    return Reading(ColumnType("date", date_format=pattern), partial(_dates, column, pattern))


def _as_text(column: Column, values: pa.Array, want: Want) -> Reading:
    others = pc.unique(values).drop_null().slice(0, 1000).to_pylist()
    spellings: dict[str, str] = {}
    for other in (unicodedata.normalize("NFC", other) for other in others):
        folded = unicodedata.normalize("NFKC", other).casefold().rstrip(".")
        if (first := spellings.setdefault(folded, other)) != other:
            column.context.say(f"{column}: {quoted(first)} and {quoted(other)} are two levels")
            break
    if want == "any" and len(others) > 1 and all(map(_NUMBER_LIKE.match, others)):
        example = quoted(others[0])
        column.context.say(f"{column} is read as a category, with levels such as {example}")
    known_levels = want.levels or () if isinstance(want, ColumnType) else ()
    return Reading(_TEXT, partial(_text, column, marks.real_levels(others).union(known_levels)))


def _dates(column: Column, pattern: str | None, raw: pa.Array, place: Place) -> pa.Array:
    cells = column.values(raw, place)
    instants = dates.read_dates(cells, pattern)
    claim = f"holds dates as {pattern or '%Y-%m-%d'}"
    column.refuse_strays(cells, instants, place, claim, "--date-format if they are otherwise")
    return instants


def _booleans(column: Column, raw: pa.Array, place: Place) -> pa.Array:
    cells = column.values(raw, place)
    true = among(cells, (*_TRUE, "1"))
    flags = wrap(true, ~(true | among(cells, (*_FALSE, "0"))))
    column.refuse_strays(cells, flags, place, "holds true and false")
    return flags


def _text(column: Column, levels: Collection[str], raw: pa.Array, place: Place) -> pa.Array:
    """Text in which the usual marks mean missing, but for those that are `levels`."""
    encoded = raw.dictionary_encode()
    codes = view(encoded.indices, np.int32)
    cells = column.trimmed(encoded.dictionary, lambda code: place(int(np.argmax(codes == code))))
    if not mask(pc.string_is_ascii(cells.drop_null())).all():
        # An accented letter is one character to Windows and two to macOS.
        cells = strings([cell and unicodedata.normalize("NFC", cell) for cell in cells.to_pylist()])
    found = set(cells.filter(wrap(among(cells, marks.USUAL))).to_pylist())
    if column.name not in column.context.file._text_columns:
        for mark in sorted(found):
            meaning = f"missing; pass {column.text_option} if it is a level"
            if mark in levels:
                meaning = f"a level; pass --na {shlex.quote(mark)} if it means missing"
            column.context.say(f"{column}: read {mark!r} as {meaning}")
    missing = ~present(cells) | among(cells, found.difference(levels))
    return pa.DictionaryArray.from_arrays(wrap(codes, missing[codes]), cells)


def _verbatim(column: Column, raw: pa.Array, place: Place) -> pa.Array:
    cells = column.decoded(raw, place)
    return without(cells, among(cells, [""]))
