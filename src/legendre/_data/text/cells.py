"""What a column of text cells means: settled on a sample, then held to in every batch."""

import shlex
import unicodedata
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from legendre._data import dates
from legendre._data.buffers import Mask, mask, present, strings, view, without, wrap
from legendre._data.file import File
from legendre._data.source import ColumnType, Place, Reading, Want, quoted
from legendre._data.text import marks
from legendre._data.text.numerals import Notation, bare, common_unit, favoured
from legendre.errors import DataError, remark

_TRUE, _FALSE = ("true", "True", "TRUE"), ("false", "False", "FALSE")


class UnsettledError(DataError):
    """The cells can be read in two ways; later ones may tell which."""


@dataclass(frozen=True)
class Context:
    """What the reading of one column takes from the file as a whole."""

    file: File
    sample: Sequence[str] = ()
    """Cells from all columns."""
    sep: str = ","
    native: bool = False
    """Whether a program wrote the numbers, so that no point is between thousands."""
    _said: dict[object, object] = field(default_factory=dict)

    def say(self, message: str, topic: object = None) -> None:
        """Remark on each topic once, whichever thread or pass comes to it first."""
        mine = object()
        if self._said.setdefault(topic or message, mine) is mine:
            remark(message)

    @cached_property
    def notations(self) -> tuple[Notation, ...]:
        """Those that the options leave open: one, or the point's and the comma's."""
        decimal, thousands = self.file.decimal, self.file.thousands
        return tuple(
            Notation.of(mark, " " if self.native and mark == "," and not thousands else thousands)
            for mark in ".,"
            if decimal in (None, mark) and mark != thousands
        )

    @cached_property
    def custom(self) -> Notation | None:
        """The notation that the file's other columns show."""
        return favoured(strings(self.sample), *self.notations)


@dataclass(frozen=True)
class Plain(Reading):
    """Numbers that Arrow's parser can read by itself, told the decimal mark."""

    decimal: str | None = None
    """None while only whole numbers have been seen."""


@dataclass(frozen=True)
class Column:
    """One column of a text file. Its cells arrive as bytes."""

    name: str
    context: Context

    def settle(self, raw: pa.Array, place: Place, want: Want) -> Reading:
        """How to read a column that has these cells."""
        if want == "verbatim":
            return Reading(ColumnType("text"), self._verbatim)
        stored = want if isinstance(want, ColumnType) else None
        textual = stored.kind == "text" if stored else want != "number"
        if self.name in self.context.file.text_columns:
            if not textual:
                raise DataError(f"{self} is not used as text, so it cannot be named by --text")
            return Reading(ColumnType("text"), partial(self._text, marks.USUAL))
        cells = self._trimmed(raw, place)
        values = without(cells, _among(cells, marks.USUAL))
        reading = None if stored and textual else self._as_value(values, place, want)
        if reading is None:
            return self._as_text(values, stored or ColumnType("text"))
        reading.convert(raw, place)  # So that a stray word fails before any work is done.
        return reading

    def is_blank(self, raw: pa.Array) -> bool:
        """Whether every cell is missing, which says nothing of what the column holds."""
        cells = pc.ascii_trim_whitespace(raw.view(pa.string()))
        return bool(_among(cells, marks.USUAL.union(self.context.file.marks)).all())

    def __str__(self) -> str:
        return f"column {quoted(self.name)}"

    def _as_text(self, values: pa.Array, settled: ColumnType) -> Reading:
        others = pc.unique(values).drop_null().slice(0, 1000).to_pylist()
        levels = marks.real_levels(others) | set(settled.levels or ())
        spellings: dict[str, str] = {}
        for other in (unicodedata.normalize("NFC", other) for other in others):
            folded = unicodedata.normalize("NFKC", other).casefold().rstrip(".")
            if (first := spellings.setdefault(folded, other)) != other:
                self.context.say(f"{self}: {quoted(first)} and {quoted(other)} are two levels")
                break
        return Reading(settled, partial(self._text, levels))

    def _as_value(self, values: pa.Array, place: Place, want: Want) -> Reading | None:
        """The reading as dates, booleans or numbers, or None for text."""
        stored = want if isinstance(want, ColumnType) else None
        filled = values.drop_null()
        # Labels turn into values only if all of them can; otherwise most must.
        enough = max(1, len(filled) if want == "category" else len(filled) / 2)
        given = self.context.file.date_format
        if stored and stored.kind == "date":
            return self._as_dates(values, place, given or stored.date_format)
        if not stored and len(filled):
            if given and self._is_in_format(filled, given, enough):
                return self._as_dates(values, place, given)
            if dates.look_like_dates(filled).sum() >= enough:
                return self._as_dates(values, place, None)
        if len(filled) and _among(filled, (*_TRUE, *_FALSE)).all():
            return Reading(ColumnType("boolean"), self._booleans)

        unit = common_unit(filled)
        numerals = bare(values, unit)
        fits = np.logical_or.reduce([Notation.of(mark).fits(numerals) for mark in ".,"])
        if want in ("any", "category") and len(filled) and fits.sum() < enough:
            return None
        if want == "category" and (unit or _are_codes(filled)):
            return None
        notation = self._notation(numerals, place)
        convert = partial(self._numbers, notation, unit, want == "category")
        if unit or (notation and not Notation(notation.decimal, "").fits(filled).all()):
            return Reading(ColumnType("number"), convert)
        return Plain(ColumnType("number"), convert, notation.decimal if notation else None)

    def _is_in_format(self, filled: pa.Array, pattern: str, enough: float) -> bool:
        if not present(dates.read_dates(filled.slice(0, 20), pattern)).any():
            return False
        # A pattern of digits alone, such as %Y%m%d, fits some ordinary numbers by chance.
        digits = mask(pc.ascii_is_decimal(filled)).all()
        return bool(
            present(dates.read_dates(filled, pattern)).sum() >= (len(filled) if digits else enough)
        )

    def _as_dates(self, values: pa.Array, place: Place, pattern: str | None) -> Reading:
        if pattern is None:
            pattern, *rivals = patterns = dates.likeliest_patterns(values.drop_null())
            if rivals:
                row = int(np.argmax(present(values)))
                options = " or ".join(f"--date-format {shlex.quote(str(p))}" for p in patterns)
                raise UnsettledError(
                    f"{self} has dates such as {quoted(values[row].as_py())} ({place(row)}) "
                    f"that do not show which part is the day; pass {options}"
                )
            if pattern:
                self.context.say(f"{self}: read dates as {pattern}")
        return Reading(ColumnType("date", date_format=pattern), partial(self._dates, pattern))

    def _notation(self, numerals: pa.Array, place: Place) -> Notation | None:
        """The column's notation, or None if it makes no difference to these cells."""
        notations = self.context.notations
        if len(notations) == 1:
            return notations[0]
        if own := favoured(numerals, *notations):
            return own
        point, comma = notations
        doubtful = point.fits(numerals) & mask(pc.match_substring_regex(numerals, "[.,]"))
        if not doubtful.any():
            return None
        row = int(np.argmax(doubtful))
        cell, custom, european = numerals[row].as_py(), self.context.custom, self.context.sep == ";"
        # A point is a decimal point unless the file gives cause for doubt, and never the other
        # way on less than both a semicolon and a decimal comma.
        if custom and ("," in cell or custom == point or european):
            return custom
        if "," not in cell and custom != comma and not european:
            return point
        mark = "," if "," in cell else "."
        raise UnsettledError(
            f"{self} has numbers such as {quoted(cell)} ({place(row)}), in which {mark!r} could "
            f"mark decimals or thousands; pass --decimal {mark} or --thousands {mark}"
        )

    def _numbers(
        self, notation: Notation | None, unit: str, labels: bool, raw: pa.Array, place: Place
    ) -> pa.Array:
        numbers = raw if raw.type == pa.float64() else self._spelled(notation, unit, raw, place)
        if notation and notation.decimal == "," and not self.context.file.decimal:
            self.context.say("read ',' as the decimal mark")
        if self.context.file.marks:  # By value as well, so that -999 covers -999.0.
            codes = Notation(".", "").read(strings(self.context.file.marks)).drop_null()
            numbers = without(numbers, mask(pc.is_in(numbers, codes)))
        if labels and (huge := present(numbers) & (abs(view(numbers, np.float64)) >= 2**53)).any():
            raise DataError(
                f"{self} has a label too long for a number on {place(int(np.argmax(huge)))}; "
                f"pass --text {shlex.quote(self.name)}"
            )
        return numbers

    def _spelled(
        self, notation: Notation | None, unit: str, raw: pa.Array, place: Place
    ) -> pa.Array:
        cells = self._values(raw, place)
        if not unit and notation and notation.decimal == ".":
            try:
                return cells.cast(pa.float64())
            except pa.ArrowInvalid:
                pass
        numerals = bare(cells, unit)
        notation = notation or self._notation(numerals, place) or self.context.notations[0]
        numbers = notation.read(numerals, percent=unit == "%")
        self._refuse_strays(cells, numbers, place, "is numeric", _other_notation)
        if unit:
            meaning = "hundredths" if unit == "%" else "a unit"
            self.context.say(f"{self}: read {unit!r} as {meaning}")
        if self.context.file.thousands is None:
            grouped = present(numbers) & ~Notation(notation.decimal, "").fits(numerals)
            if grouped.any():
                row = int(np.argmax(grouped))
                example = f"{quoted(cells[row].as_py())} as {numbers[row].as_py():.15g}"
                self.context.say(f"{self}: read {example}", (self.name, "thousands"))
        return numbers

    def _dates(self, pattern: str | None, raw: pa.Array, place: Place) -> pa.Array:
        cells = self._values(raw, place)
        instants = dates.read_dates(cells, pattern)
        claim = f"holds dates as {pattern or '%Y-%m-%d'}"
        self._refuse_strays(
            cells, instants, place, claim, lambda _: "--date-format for another order"
        )
        return instants

    def _booleans(self, raw: pa.Array, place: Place) -> pa.Array:
        cells = self._values(raw, place)
        true = _among(cells, (*_TRUE, "1"))
        flags = wrap(true, ~(true | _among(cells, (*_FALSE, "0"))))
        self._refuse_strays(cells, flags, place, "holds true and false", lambda _: "")
        return flags

    def _text(self, levels: Collection[str], raw: pa.Array, place: Place) -> pa.Array:
        encoded = raw.dictionary_encode()
        codes = view(encoded.indices, np.int32)
        cells = self._trimmed(encoded.dictionary, lambda code: place(int(np.argmax(codes == code))))
        if not mask(pc.string_is_ascii(cells))[present(cells)].all():
            # An accent is one character to Windows and two to macOS.
            cells = strings([c and unicodedata.normalize("NFC", c) for c in cells.to_pylist()])
        found = set(pc.unique(without(cells, ~_among(cells, marks.USUAL))).drop_null().to_pylist())
        for mark in sorted(found):
            if mark not in levels:
                way_out = f"missing; pass --text {shlex.quote(self.name)} if it is a level"
            elif self.name not in self.context.file.text_columns:
                way_out = f"a level; pass --na {shlex.quote(mark)} if it means missing"
            else:
                continue
            self.context.say(f"{self}: read {mark!r} as {way_out}")
        missing = ~present(cells) | _among(cells, found.difference(levels))
        return pa.DictionaryArray.from_arrays(wrap(codes, missing[codes]), cells)

    def _verbatim(self, raw: pa.Array, place: Place) -> pa.Array:
        cells = self._decoded(raw, place)
        return without(cells, _among(cells, [""]))

    def _values(self, raw: pa.Array, place: Place) -> pa.Array:
        """The cells of a column that is not text, null where missing."""
        cells = self._trimmed(raw, place)
        missing = _among(cells, marks.USUAL)
        if missing.any():
            found = set(pc.unique(cells.filter(wrap(missing))).to_pylist())
            for mark in sorted(found - marks.PLAIN):
                self.context.say(f"read {mark!r} as missing")
        return without(cells, missing)

    def _trimmed(self, raw: pa.Array, place: Place) -> pa.Array:
        cells = pc.utf8_trim(self._decoded(raw, place), " \t\r\n\0\xa0\u202f\u3000\u200b\ufeff")
        return without(cells, _among(cells, ("", *self.context.file.marks)))

    def _decoded(self, raw: pa.Array, place: Place) -> pa.Array:
        try:
            return raw.cast(pa.string())
        except pa.ArrowInvalid:
            cells = enumerate(raw.to_pylist())
            row = next(i for i, cell in cells if cell != cell.decode(errors="ignore").encode())
            raise DataError(
                f"{self} is not UTF-8 on {place(row)}; pass the file's encoding, "
                "such as --encoding cp1252"
            ) from None

    def _refuse_strays(
        self,
        cells: pa.Array,
        values: pa.Array,
        place: Place,
        claim: str,
        hint: Callable[[str], str],
    ) -> None:
        if values.null_count == cells.null_count:
            return
        row = int(np.argmax(present(cells) & ~present(values)))
        cell = cells[row].as_py()
        ways = [
            f"--na {shlex.quote(cell) if len(cell) <= 80 else 'with it'} if that means missing",
            hint(cell),
            f"--text {shlex.quote(self.name)} if the column is a category",
        ]
        raise DataError(
            f"{self} {claim}, but {place(row)} holds {quoted(cell)}; "
            f"pass {', or '.join(filter(None, ways))}"
        )


def _among(cells: pa.Array, words: Iterable[str]) -> Mask:
    return mask(pc.is_in(cells, strings(list(words))))


def _are_codes(numerals: pa.Array) -> bool:
    """Whether reading labels as numbers would lose something: 007, 16 digits, 1.1 and 1.10."""
    distinct = pc.unique(pc.replace_substring_regex(numerals, r"[.,]0+$", ""))
    shortened = pc.unique(pc.replace_substring_regex(distinct, r"([.,]\d*[1-9])0+$", r"\1"))
    lossy = mask(pc.match_substring_regex(distinct, r"^0\d|^-?\d{16}|\d[eEdD]|^[iI]")).any()
    return bool(lossy) or len(shortened) < len(distinct)


def _other_notation(cell: str) -> str:
    fits = any(Notation.of(mark).fits(strings([cell]))[0] for mark in ".,")
    return "--decimal and --thousands if they differ" if fits else ""
