"""A source whose cells are text, whatever kind of file holds them."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import pyarrow as pa

from legendre._data.source import (
    Batch,
    ColumnType,
    Partition,
    Reading,
    Replayable,
    Selection,
    Want,
    locate,
)
from legendre._data.text.cells import settle
from legendre._data.text.context import Column, Context, UnsettledError
from legendre._data.text.quantities import Plain
from legendre.errors import DataError

MOST_COLUMNS = 100_000


@dataclass(frozen=True)
class Request:
    """The columns to take from a page, as bytes; those in `numbers` may come as float64."""

    names: Sequence[str]
    numbers: Collection[str] = ()
    decimal: str = "."
    labels: Collection[str] = ()
    """These may come as float64 too, if the format has numbers of its own."""


@dataclass(frozen=True)
class Page:
    """Some rows that are yet to be parsed."""

    read: Callable[[Request], Batch]
    share: float | None


@dataclass(frozen=True)
class TextTable:
    names: tuple[str, ...]
    pages: Callable[[], Iterator[Page]]
    context: Context

    def __post_init__(self) -> None:
        check_width(len(self.names))
        locate(list(dict.fromkeys(self.names)), self.context.file._text_columns)

    def select(self, wanted: Mapping[str, Want], *, replay: bool = False) -> Selection:
        locate(self.names, wanted)
        readings = self._settle(wanted)
        plain = {name: r for name, r in readings.items() if isinstance(r, Plain)}
        decimal = "," if any(r.decimal == "," for r in plain.values()) else "."
        # Among semicolons, a first point after whole numbers needs a closer look than Arrow's.
        agreeable = {decimal} if self.context.sep == ";" else {decimal, None}
        numbers = {name for name, reading in plain.items() if reading.decimal in agreeable}
        labels = {name for name in numbers if plain[name].labels}
        request = Request(list(wanted), numbers - labels, decimal, labels)

        def load(page: Page) -> Batch:
            raw = page.read(request)
            columns = {
                name: readings[name].convert(raw.columns[name], raw.place) for name in wanted
            }
            return Batch(columns, raw.rows, raw.place)

        def partitions() -> Iterator[Partition]:
            return (Partition(partial(load, page), page.share) for page in self.pages())

        types = {
            name: want if isinstance(want, ColumnType) else readings[name].type
            for name, want in wanted.items()
        }
        return Replayable(types, partitions)

    def deliver(self, table: pa.Table) -> Any:
        return table

    def _settle(self, wanted: Mapping[str, Want]) -> dict[str, Reading]:
        """Each column by the first page that shows what it is, which is nearly always the first."""
        readings: dict[str, Reading] = {}
        doubts: dict[str, UnsettledError] = {}
        columns = {name: Column(name, self.context) for name in wanted}
        for page in self.pages() if wanted else ():
            raw = page.read(Request([name for name in wanted if name not in readings]))
            for name, cells in raw.columns.items():
                try:
                    if wanted[name] == "verbatim" or not columns[name].is_blank(cells):
                        readings[name] = settle(columns[name], cells, raw.place, wanted[name])
                except UnsettledError as doubt:
                    doubts.setdefault(name, doubt)
            if len(readings) == len(wanted):
                break
        for name, want in wanted.items():
            if name in readings:
                continue
            if name in doubts:
                if want != "category":
                    raise doubts[name]
                want = ColumnType("text")  # Labels need no meaning.
            readings[name] = settle(columns[name], pa.nulls(0, pa.binary()), str, want)
        return readings


def check_width(columns: int) -> None:
    if columns > MOST_COLUMNS:
        raise DataError(f"the table has {columns:,} columns, over the limit of {MOST_COLUMNS:,}")
