"""What people write below a table: sources, notes and totals."""

from collections.abc import Sequence

from legendre._data.text.sample import Record, Sample
from legendre._data.text.summaries import Summaries


def table_end(sample: Sample, tail: Sequence[Record], *, whole: bool) -> int:
    """How many of a file's last records are rows of the table that `sample` began.

    They may be the `whole` of what follows the header.
    """
    last_block = next((record.block for record in reversed(tail) if sample.is_data(record)), None)
    end = len(tail)
    while end:
        record = tail[end - 1]
        apart = last_block is not None and record.block > last_block
        if (start := Summaries(sample, tail[:end], whole).start()) < end:
            end = start
        elif _is_note(sample, record, apart=apart):
            end -= 1
        else:
            break
    return end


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
