"""The one model of a printed table, and its renderings. Every cell is text and stays text."""

import html
import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import zip_longest

Row = Sequence[str]


@dataclass(frozen=True)
class Grid:
    header: Row
    rows: Sequence[Row]
    align: str
    """A letter per column: l for left, r for right, d for the decimal point."""

    def text(self) -> str:
        columns = []
        for index, align in enumerate(self.align):
            cells = [printable(row[index]) for row in self.rows]
            cells = _on_the_point(cells) if align == "d" else cells
            cells = [*map(printable, self.header[index : index + 1]), *cells]
            room = max(map(_width, cells), default=0)
            padding = [" " * (room - _width(cell)) for cell in cells]
            pairs = (
                zip(cells, padding, strict=True)
                if align == "l"
                else zip(padding, cells, strict=True)
            )
            columns.append(["".join(pair) for pair in pairs])
        lines = ["  ".join(cells).rstrip() for cells in zip(*columns, strict=True)]
        if self.header:
            lines.insert(1, "─" * max(map(_width, lines)))
        return "\n".join(lines)

    def html(self) -> str:
        def line(tag: str, row: Row) -> str:
            sides = ("left" if align == "l" else "right" for align in self.align)
            cells = (
                f'<{tag} style="text-align:{side}">{markup(cell)}</{tag}>'
                for cell, side in zip_longest(row, sides, fillvalue="")
            )
            return f"<tr>{''.join(cells)}</tr>"

        head = f"<thead>{line('th', self.header)}</thead>\n" if self.header else ""
        body = "\n".join(line("td", row) for row in self.rows)
        return f'<table class="{NO_MATHEMATICS}">\n{head}<tbody>\n{body}\n</tbody>\n</table>'


NO_MATHEMATICS = "tex2jax_ignore mathjax_ignore"
"""The classes that stop a notebook from reading dollar signs as mathematics."""


def printable(text: str) -> str:
    """`text` with control characters spelled out, so that a terminal does not obey them."""
    if text.isprintable():
        return text
    kept = ("Zs", "Cn")  # other spaces, and characters newer than this Python
    return "".join(
        c if c.isprintable() or unicodedata.category(c) in kept else ascii(c)[1:-1] for c in text
    )


def markup(text: str) -> str:
    return html.escape(printable(text))


def _width(text: str) -> int:
    if text.isascii():
        return len(text)
    visible = (c for c in text if not unicodedata.combining(c))
    return sum(2 if unicodedata.east_asian_width(c) in "WF" else 1 for c in visible)


def _on_the_point(cells: Sequence[str]) -> list[str]:
    """Pad numbers on the right so that their decimal points line up."""
    tails = [len(re.sub(r"^[^.e)]*", "", cell)) for cell in cells]
    return [cell + " " * (max(tails) - tail) for cell, tail in zip(cells, tails, strict=True)]
