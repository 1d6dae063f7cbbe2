"""Sniffing a file's separator and header from its first records."""

import re
from bisect import bisect
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import filterfalse, pairwise
from statistics import median

from legendre._data.dates import DATE
from legendre._data.file import SPACES
from legendre._data.text.number_formats import MARKED_NUMBER, NUMBER
from legendre._data.text.records import Dialect
from legendre._locks import cached_property

NO_SEPARATOR = "\x1f"
"""Stands in for the separator of a single column."""

_VALUE = re.compile(f"{NUMBER}|(?i:{DATE}|true|false)")
_MARKED = re.compile(MARKED_NUMBER)
_YEAR = re.compile(r"(1[6-9]|2[01])\d\d")
_EVIDENT_UNIT = re.compile(r"\(.+\)|\[.+\]|[$€£¥%]|°[CF]|-{4,}|={3,}")
_MOST_RECORDS, _FEWEST_RECORDS, _ENOUGH_BYTES = 300, 12, 2**15
_LONGEST_VALUE = 400


@dataclass(frozen=True)
class Record:
    """A record that is not blank. Its lines count from 0, at the start of the text it is in."""

    lines: range
    text: str
    cells: list[str] = field(compare=False)
    block: int
    """The number of blank records above it."""

    @property
    def filled(self) -> int:
        return sum(map(bool, self.cells))

    @property
    def first_cell(self) -> str:
        return next(filter(None, self.cells))

    @property
    def is_comment(self) -> bool:
        return self.text.lstrip().startswith("#")


def records_of(data: bytes, dialect: Dialect) -> Iterator[Record]:
    """The records that end in the data and are not blank."""
    line = block = 0
    for start, stop in pairwise([0, *dialect.ends(data).tolist()]):
        text = data[start:stop].decode(errors="replace")
        lines, cells = range(line, line + text.count("\n")), dialect.split(text)
        line = lines.stop
        if any(cells):
            yield Record(lines, text.rstrip("\r\n"), cells, block)
        else:
            block += 1


def filled_width(cells: Sequence[str]) -> int:
    """The number of cells up to the last that is not empty."""
    return max((position + 1 for position, cell in enumerate(cells) if cell), default=0)


def is_value(cell: str) -> bool:
    """Whether a cell looks like a number, a date or a boolean."""
    return len(cell) < _LONGEST_VALUE and _VALUE.fullmatch(cell) is not None


class Sample:
    """The first records of a file under one separator, and what each of them looks like."""

    def __init__(self, head: bytes, dialect: Dialect, missing: Collection[str]) -> None:
        self.dialect, self._missing = dialect, missing
        self.records: list[Record] = []
        self.body: list[Record] = []
        """The records that are not comments."""
        size = 0
        for record in records_of(head, dialect):
            self.records.append(record)
            if not record.is_comment:
                self.body.append(record)
                size += len(record.text)
            enough = _FEWEST_RECORDS if size > _ENOUGH_BYTES else _MOST_RECORDS
            if len(self.body) >= enough:
                break
        self.body = self.body or self.records
        # Titles and notes have one cell, so a wider line counts for more; later ones win a tie.
        counts = Counter(len(record.cells) for record in reversed(self.body))
        self.width = max(counts, key=lambda width: counts[width] * min(width, 2), default=1)
        self.rows = [record for record in self.body if len(record.cells) == self.width]

    @cached_property
    def numeric(self) -> frozenset[int]:
        """The columns that mostly hold values, judged below where a header would be."""
        return frozenset(
            position
            for position, cells in enumerate(self._lower_columns)
            if cells and 2 * sum(map(is_value, cells)) >= len(cells)
        )

    @cached_property
    def textual(self) -> frozenset[int]:
        """The columns that mostly hold words. One that begins with missing values is neither."""
        columns = enumerate(self._lower_columns)
        return frozenset(
            i for i, cells in columns if 2 * sum(map(self.is_word, cells)) > len(cells)
        )

    def is_word(self, cell: str) -> bool:
        """Whether a cell is neither missing nor a value, not even a marked one such as 1.2K."""
        marked = len(cell) < _LONGEST_VALUE and _MARKED.fullmatch(cell)
        return cell not in self._missing and not marked and not is_value(cell)

    def tally(self, cells: Sequence[str]) -> tuple[int, int]:
        """How many values, and how many words, a record has in the numeric columns."""
        words = len(self.words_in(cells))
        return len(self._in_numeric_columns(cells)) - words, words

    def is_data(self, record: Record) -> bool:
        values, words = self.tally(record.cells)
        full = len(record.cells) >= self.width and 2 * record.filled > self._usually_filled
        return full and values > words and not self._has_years(record)

    def words_in(self, cells: Sequence[str]) -> list[str]:
        """A record's words in the numeric columns. Where it lacks a row's labels, 10K is one."""
        labelled = all(cells[i] for i in self.textual if i < len(cells))
        others = filterfalse(is_value, self._in_numeric_columns(cells))
        return [cell for cell in others if not labelled or self.is_word(cell)]

    def is_annotation(self, record: Record) -> bool:
        """Whether a record has names, units or prose in place of values, and not one stray word."""
        words = set(self.words_in(record.cells))
        evident = len(words) > 1 or any(map(_EVIDENT_UNIT.fullmatch, words))
        return evident and not self.tally(record.cells)[0]

    def is_title(self, record: Record) -> bool:
        if self.dialect.sep == SPACES:
            return len(record.cells) != self.width and self.is_word(record.cells[0])
        return self.width > 1 and record.filled == 1 and self.is_word(record.first_cell)

    @cached_property
    def header(self) -> Record | None:
        """The record most like a row of names, among those before the first two rows of data."""
        top = []
        for record, following in zip(self.body, [*self.body[1:], None], strict=False):
            top.append(record)
            if self.is_data(record) and (following is None or self.is_data(following)):
                break

        width = max((filled_width(row.cells) for row in self.body[len(top) - 1 :]), default=0)

        def rank(record: Record) -> tuple[int, int, int]:
            years = self._has_years(record)
            names = {cell for cell in record.cells if cell and (years or not is_value(cell))}
            # A banner has more cells than the table, and serial numbers or dates among them.
            banner = record.filled > width and not years and any(map(is_value, record.cells))
            count = min(len(names), width - 1) if banner else len(names)
            # Of equals, take the first in the last run that no blank line or title interrupts.
            return count, record.block + bisect(titles, record.lines.start), -record.lines.start

        titles = [record.lines.start for record in top if self.is_title(record)]
        return max(filter(self.names_numbers, top), key=rank, default=None)

    @property
    def data_rows(self) -> list[Record]:
        return [row for row in self.rows if row is not self.header]

    def names_numbers(self, record: Record) -> bool:
        """Whether a record has names where the rows have values."""
        cells = self.names_in(record)
        if self.dialect.sep == SPACES and self.width - len(cells) not in (0, 1):
            return False
        beside_row_names = self.width == 2 and cells[-1] != cells[0] == ""
        if self.width > 1 and record.filled == 1 and not beside_row_names:
            return False
        shifted = ["", *cells] if len(cells) == self.width - 1 else []
        held = self._in_numeric_columns(cells) + self._in_numeric_columns(shifted)
        return not all(map(is_value, held)) or self._has_years(record)

    def names_in(self, record: Record) -> list[str]:
        """A record's cells. Aligned names may have single spaces in them."""
        if self.dialect.sep == SPACES and len(record.cells) > self.width:
            return re.split(r"\s\s+|\t", record.text.strip())
        return record.cells

    def _in_numeric_columns(self, cells: Sequence[str]) -> list[str]:
        return [cells[i] for i in self.numeric if i < len(cells) and cells[i] not in self._missing]

    @cached_property
    def _lower_columns(self) -> list[list[str]]:
        rows = self.rows[min((len(self.rows) + 2) // 3, 20) :][:50] or self.rows
        columns = zip(*(row.cells for row in rows), strict=True)
        return [[cell for cell in column if cell not in self._missing] for column in columns]

    @cached_property
    def _usually_filled(self) -> float:
        return median([row.filled for row in self.rows])

    def _has_years(self, record: Record) -> bool:
        """Whether its values are all years, above columns that hold something else."""
        if len(record.cells) < self.width:
            return False
        years = [i for i in sorted(self.numeric) if is_value(record.cells[i])]
        return (
            len(years) + any(map(self.is_word, record.cells)) >= 2
            and all(_YEAR.fullmatch(record.cells[i]) for i in years)
            and not any(
                _YEAR.fullmatch(cell) for i in years for cell in self._lower_columns[i][-3:]
            )
        )


def sniff(head: bytes, sep: str | None, missing: Collection[str]) -> Sample:
    """The sample under `sep`, or under the separator that makes the most sense of the text."""

    def under(sep: str) -> Sample:
        padded = sep != SPACES and re.search(re.escape(sep).encode() + b' +"[^"]', head)
        return Sample(head, Dialect(sep, bool(padded)), missing)

    def rank(sample: Sample) -> tuple[bool, float]:
        agreement, header = len(sample.rows) / len(sample.body), sample.header
        named = header is not None and len(header.cells) == sample.width and agreement > 0.4
        score = agreement * (1 + len(sample.numeric) / sample.width)
        return named and sample.dialect.sep != SPACES, score

    if sep is not None:
        return under(sep)
    single = under(NO_SEPARATOR)
    samples = [under(sep) for sep in ("\t", ";", ",", "|") if sep.encode() in head]
    samples = [sample for sample in samples if sample.width > 1]
    # Spaces are in any text, so they must show numbers to be taken for separators.
    if not any(rank(sample)[0] for sample in samples):
        samples += [s for s in [under(SPACES)] if s.width > 1 and s.numeric]
    if not samples:
        return single
    best = max(samples, key=rank)
    # One name above the likes of 1,5 is a single column with decimal commas.
    if single.numeric and single.header and len(best.dialect.split(single.header.text)) == 1:
        return best if best.header else single
    return best
