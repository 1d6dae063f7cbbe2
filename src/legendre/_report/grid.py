"""The one model of a printed table, and its renderings. Every cell is text and stays text."""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import zip_longest

from legendre._report.escaping import NO_MATHEMATICS, latex, latex_number, markdown, markup
from legendre._terminal import for_stdout

Row = Sequence[str]

_SIDES = {"l": "left", "r": "right", "d": "right", "c": "center"}
_NUMERIC = re.compile(r"[(<]?-?\d")


@dataclass(frozen=True)
class Grid:
    """A table of text cells, which renders as plain text, HTML, Markdown or LaTeX."""

    header: Row
    rows: Sequence[Row]
    align: str
    """A letter per column: l for left, r for right, d for the decimal point, c for the centre."""
    footer: Sequence[Row] = ()
    """These rows go below a rule."""

    def text(self) -> str:
        columns = []
        for index, align in enumerate(self.align):
            head, body, foot = (
                [for_stdout(row[index]) for row in rows]
                for rows in (self._heading, self.rows, self.footer)
            )
            if align in "dc":
                body = _align_decimals(body) if align == "d" else _equal_widths(body)
            columns.append(_padded([*head, *body, *foot], align))
        lines = ["  ".join(cells).rstrip() for cells in zip(*columns, strict=True)]
        rule = for_stdout("─") * max(map(_display_width, lines), default=0)
        if self.footer:
            lines.insert(-len(self.footer), rule)
        if self.header:
            lines.insert(1, rule)
        return "\n".join(lines)

    def html(self) -> str:
        def line(tag: str, row: Row) -> str:
            cells = (
                f'<{tag} style="text-align:{_SIDES[align]}">{markup(cell)}</{tag}>'
                for cell, align in zip_longest(row, self.align, fillvalue="")
            )
            return f"<tr>{''.join(cells)}</tr>"

        parts = [f'<table class="{NO_MATHEMATICS}">']
        parts += (f"<thead>{line('th', row)}</thead>" for row in self._heading)
        parts += "<tbody>", *(line("td", row) for row in self.rows), "</tbody>"
        if self.footer:
            rows = (line("td", row) for row in self.footer)
            parts += '<tfoot style="border-top:1px solid">', *rows, "</tfoot>"
        return "\n".join([*parts, "</table>"])

    def markdown(self) -> str:
        """Render a pipe table, which must have a header and cannot have a second rule."""
        columns = []
        for index, align in enumerate(self.align):
            rows = self.header or [""] * len(self.align), *self.rows, *self.footer
            head, rule, *body = _padded(
                [markdown(rows[0][index]), "---", *(markdown(row[index]) for row in rows[1:])],
                align,
            )
            ends = ":" if align in "lc" else "-", "-" if align == "l" else ":"
            columns.append([head, ("-" * (len(rule) - 2)).join(ends), *body])
        return "\n".join(f"| {' | '.join(cells)} |" for cells in zip(*columns, strict=True))

    def latex(self) -> str:
        """Render a `tabular` with the rules of the booktabs package."""

        def line(row: Row) -> str:
            pairs = zip(row, self.align, strict=True)
            cells = ((latex if align == "l" else latex_number)(cell) for cell, align in pairs)
            return rf"{' & '.join(cells)} \\"

        header = [rf"{' & '.join(map(latex, row))} \\" for row in self._heading]
        sections = header, list(map(line, self.rows)), list(map(line, self.footer))
        body = "\n\\midrule\n".join("\n".join(lines) for lines in sections if lines)
        start = rf"\begin{{tabular}}{{{self.align.replace('d', 'r')}}}"
        return "\n".join([start, r"\toprule", body, r"\bottomrule", r"\end{tabular}"])

    @property
    def _heading(self) -> list[Row]:
        return [self.header] if self.header else []


def _display_width(text: str) -> int:
    if text.isascii():
        return len(text)
    visible = (c for c in text if not unicodedata.combining(c))
    return sum(2 if unicodedata.east_asian_width(c) in "WF" else 1 for c in visible)


def _padded(cells: Sequence[str], align: str) -> list[str]:
    room, padded = max(map(_display_width, cells), default=0), []
    for cell in cells:
        spare = room - _display_width(cell)
        before = {"l": 0, "c": spare // 2}.get(align, spare)
        padded.append(" " * before + cell + " " * (spare - before))
    return padded


def _equal_widths(cells: Sequence[str]) -> list[str]:
    """Give the numbers among the cells one width, so that centring keeps their points in line."""
    numbers = [cell for cell in cells if _NUMERIC.match(cell)]
    aligned = dict(zip(numbers, _padded(_align_decimals(numbers), "r"), strict=True))
    return [aligned.get(cell, cell) for cell in cells]


def _align_decimals(cells: Sequence[str]) -> list[str]:
    """Pad numbers on the right so that their decimal points line up."""
    tails = [len(re.sub(r"^[^.e)*]*", "", cell)) if _NUMERIC.match(cell) else 0 for cell in cells]
    longest = max(tails, default=0)
    return [cell + " " * (longest - tail) for cell, tail in zip(cells, tails, strict=True)]
