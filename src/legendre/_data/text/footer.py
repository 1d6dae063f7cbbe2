"""What people write below a table: sources, notes and totals."""

import re
from collections.abc import Sequence
from itertools import takewhile

from legendre._data.text.sample import Record, Sample

_TOTAL = re.compile(r"(?i)((grand )?totals?|sum|summe|gesamt|totaal|totale|итого|合計|合计):?")


def footer(sample: Sample, tail: Sequence[Record]) -> list[Record]:
    """Those of a file's last records that are not rows of the table that `sample` began."""
    last_block = max((record.block for record in tail if sample.is_data(record)), default=None)

    def is_below(record: Record) -> bool:
        apart = last_block is not None and record.block > last_block
        return _is_total(sample, record, tail) or _is_note(sample, record, apart=apart)

    return list(takewhile(is_below, reversed(tail)))[::-1]


def _is_total(sample: Sample, record: Record, tail: Sequence[Record]) -> bool:
    """A label such as Total that other rows have too is a level."""
    position, label = next((i, cell) for i, cell in enumerate(record.cells) if cell)
    if not _TOTAL.fullmatch(label) or not sample.tally(record.cells)[0]:
        return False
    rows = (row for row in (*sample.rows, *tail) if row is not sample.header)
    return {row.text for row in rows if row.cells[position:][:1] == [label]} == {record.text}


def _is_note(sample: Sample, record: Record, *, apart: bool) -> bool:
    """In doubt a record is a row, which is then either refused or counted as incomplete."""
    values, words = sample.tally(record.cells)
    if not sample.is_word(next(filter(None, record.cells))) or values > words:
        return False
    if apart or (record.is_comment and bool(sample.numeric)):
        return True
    if len(record.cells) != sample.width:
        return bool(words) or record.filled == 1 or len(record.cells) > sample.width
    return sample.width > 1 and record.filled == 1 and bool(words) and bool(record.cells[0])
