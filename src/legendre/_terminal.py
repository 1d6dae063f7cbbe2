"""Text that a terminal shows as it is and never obeys, and that standard output can encode."""

import sys
import unicodedata

_IN_ASCII = {"─": "-", "–": "-", "²": "^2", "±": "+/-", "…": "...", "ᵀ": "'"}
"""The signs that our own reports use."""


def printable(text: str) -> str:
    """Spell out the control characters in `text`, line breaks included."""
    if text.isprintable():
        return text
    kept = ("Zs", "Cn")  # other spaces, and characters newer than this Python
    return "".join(
        c if c.isprintable() or unicodedata.category(c) in kept else ascii(c)[1:-1] for c in text
    )


def printable_lines(message: str) -> str:
    """Spell out the control characters in a `message`, but keep its line breaks."""
    return "\n".join(map(printable, message.split("\n")))


def for_stdout(text: str) -> str:
    """Make `text` printable, and spell out in ASCII what standard output's encoding lacks."""
    text = printable(text)
    if text.isascii():
        return text
    encoding = getattr(sys.stdout, "encoding", None) or "utf-8"
    return "".join(
        c if c.encode(encoding, "ignore") else _IN_ASCII.get(c, ascii(c)[1:-1]) for c in text
    )
