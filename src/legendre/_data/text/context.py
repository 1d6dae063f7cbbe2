"""What the reading of a column takes from its file: options, other columns, remarks made."""

import shlex
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property, lru_cache

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from legendre._data.buffers import Mask, mask, present, strings, without, wrap
from legendre._data.file import File
from legendre._data.source import Place, quoted
from legendre._data.text import marks
from legendre._data.text.numerals import Notation, favoured
from legendre._messages import remark
from legendre.errors import DataError

_PADDING = " \t\r\n\0\xa0\u202f\u3000\u200b\ufeff"


class UnsettledError(DataError):
    """The cells can be read in two ways; later ones may tell which."""


@dataclass(frozen=True)
class Context:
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
class Column:
    """One column of a text file. Its raw cells are bytes."""

    name: str
    context: Context

    def __str__(self) -> str:
        return f"column {quoted(self.name)}"

    @property
    def text_option(self) -> str:
        return f"--text {shlex.quote(self.name)}"

    def is_blank(self, raw: pa.Array) -> bool:
        """Whether every cell is missing, which says nothing of what the column holds."""
        cells = pc.ascii_trim_whitespace(raw.view(pa.string()))
        return bool(among(cells, marks.USUAL.union(self.context.file._marks)).all())

    def decoded(self, raw: pa.Array, place: Place) -> pa.Array:
        try:
            return raw.cast(pa.string())
        except pa.ArrowInvalid:
            cells = enumerate(raw.to_pylist())
            row = next(i for i, cell in cells if cell != cell.decode(errors="ignore").encode())
            raise DataError(
                f"{self} is not UTF-8 on {place(row)}; pass the file's encoding, "
                "such as --encoding cp1252"
            ) from None

    def trimmed(self, raw: pa.Array, place: Place) -> pa.Array:
        """The cells without padding; null where empty, or one of the user's marks."""
        cells = pc.utf8_trim(self.decoded(raw, place), _PADDING)
        return without(cells, among(cells, ("", *self.context.file._marks)))

    def values(self, raw: pa.Array, place: Place) -> pa.Array:
        """The cells of a column that is not text, in which every usual mark means missing."""
        cells = self.trimmed(raw, place)
        missing = among(cells, marks.USUAL)
        if missing.any():
            found = set(pc.unique(cells.filter(wrap(missing))).to_pylist())
            for mark in sorted(found - marks.PLAIN):
                self.context.say(f"read {mark!r} as missing")
        return without(cells, missing)

    def refuse_strays(
        self, cells: pa.Array, read: pa.Array, place: Place, claim: str, *ways_out: str
    ) -> None:
        """Raise for the first cell that was `read` as null though it is not missing."""
        if read.null_count == cells.null_count:
            return
        row = int(np.argmax(present(cells) & ~present(read)))
        cell = cells[row].as_py()
        typed = shlex.quote(cell) if len(cell) <= 80 and cell.isprintable() else "with it"
        ways = [f"--na {typed} if that means missing", *ways_out]
        raise DataError(
            f"{self} {claim}, but {place(row)} holds {quoted(cell)}; pass {', '.join(ways)}, "
            f"or {self.text_option} if the column is a category"
        )


def among(cells: pa.Array, words: Iterable[str]) -> Mask:
    return mask(pc.is_in(cells, _word_array(frozenset(words))))


@lru_cache(maxsize=32)
def _word_array(words: frozenset[str]) -> pa.Array:
    return strings(list(words))
