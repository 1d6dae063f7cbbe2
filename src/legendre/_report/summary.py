"""The summary of a fit: a few lines and tables that show in a terminal and in a notebook."""

import textwrap
from collections.abc import Sequence
from dataclasses import dataclass

from legendre._report.escaping import (
    NO_MATHEMATICS,
    latex,
    markdown,
    markdown_paragraph,
    markup,
    printable,
)
from legendre._report.grid import Grid

_WIDTH = 88


@dataclass(frozen=True, repr=False)
class Summary:
    """The summary of a fit. `print` it, or let a notebook show it."""

    _title: str
    _subtitle: str
    _tables: Sequence[Grid]
    _warnings: Sequence[str]
    _notes: Sequence[str]

    def __repr__(self) -> str:
        parts = [
            _wrapped([self._title, self._subtitle]),
            *(table.text() for table in self._tables),
            _wrapped([f"Warning: {warning}." for warning in self._warnings]),
            _wrapped(self._notes),
        ]
        return "\n\n".join(filter(None, parts))

    def to_markdown(self) -> str:
        """The summary with pipe tables."""
        parts = [
            f"**{markdown(self._title)}**",
            markdown_paragraph(self._subtitle),
            *(table.markdown() for table in self._tables),
            *(f"**Warning:** {markdown(warning)}." for warning in self._warnings),
            *map(markdown_paragraph, self._notes),
        ]
        return "\n\n".join(filter(None, parts))

    def to_latex(self) -> str:
        """The summary as part of a document that uses the booktabs package."""
        parts = [
            rf"\textbf{{{latex(self._title)}}}\\ {latex(self._subtitle)}",
            *(table.latex() for table in self._tables),
            *(rf"\textbf{{Warning:}} {latex(warning)}." for warning in self._warnings),
            *(rf"{{\footnotesize {latex(note)}\par}}" for note in self._notes),
        ]
        return "\n\n\\smallskip\n".join(rf"\noindent {part}" for part in parts)

    def to_html(self) -> str:
        """The summary as part of a page."""
        parts = [
            f"<p><strong><code>{markup(self._title)}</code></strong><br>{markup(self._subtitle)}</p>",
            *(table.html() for table in self._tables),
            *(f"<p><strong>Warning:</strong> {markup(warning)}.</p>" for warning in self._warnings),
            f"<p><small>{'<br>'.join(map(markup, self._notes))}</small></p>",
        ]
        return "\n".join([f'<div class="{NO_MATHEMATICS}">', *parts, "</div>"])

    _repr_html_ = to_html


def _wrapped(paragraphs: Sequence[str]) -> str:
    wrapper = textwrap.TextWrapper(
        _WIDTH, subsequent_indent="  ", break_long_words=False, break_on_hyphens=False
    )
    return "\n".join(wrapper.fill(printable(paragraph)) for paragraph in paragraphs)
