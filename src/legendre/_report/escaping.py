"""Text that a browser, Markdown and LaTeX each show as it is, and never obey."""

import html
import re
import unicodedata

from legendre._terminal import printable

NO_MATHEMATICS = "tex2jax_ignore mathjax_ignore"
"""The classes that stop a notebook from reading dollar signs as mathematics."""

_MARKDOWN = re.compile(
    r"""[\\`*_\[\]|$~{}@]
      | \^(?=\S*\^)                   # pandoc's superscript
      | :(?=//|[\w+-]+:) | (?<=www)\. # bare links, and emoji""",
    re.VERBOSE,
)
_MARKDOWN_BLOCK = re.compile(r"^\d+(?=[.)](\s|$))|^(?=[-+#=:])")


def _greek(letter: str) -> str:
    """The command for a Greek letter, which pdfLaTeX does not take as it is."""
    name = unicodedata.name(letter).split()[-1].replace("LAMDA", "LAMBDA")
    return f"$\\{name.title() if letter.isupper() else name.lower()}$"


_LATEX = str.maketrans(
    {sign: f"\\{sign}" for sign in "{}$&#%_"}
    | {letter: _greek(letter) for letter in "αβγδεζηθικλμνξπρστυφχψωΓΔΘΛΞΠΣΥΦΨΩ"}
    | {digit: rf"\textsubscript{{{k}}}" for k, digit in enumerate("₀₁₂₃₄₅₆₇₈₉")}
    | {
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "`": r"\textasciigrave{}",
        '"': r"\texttt{\char34}",
        "²": r"\textsuperscript{2}",
        "–": r"\textendash{}",
        "−": "$-$",
        "≥": r"$\geq$",
        "≤": r"$\leq$",
        "≈": r"$\approx$",
        "≠": r"$\neq$",
        "×": r"$\times$",
        "∞": r"$\infty$",
        "∆": r"$\Delta$",
    }
)
# Doubled signs would merge, and after a line break [ and * would be taken for its options.
_LATEX_BREAK = re.compile(r"([-',])(?=\1)|^(?=\s*[\[*])")
_NUMBER = re.compile(r"(\(?<?-?\d[\d,]*\.?\d*)(?:e(-?\d+))?(\)?)(\**)")


def markup(text: str) -> str:
    return html.escape(printable(text))


def markdown(text: str) -> str:
    """Escape text for a Markdown cell, or for the middle of a line."""
    return _MARKDOWN.sub(r"\\\g<0>", html.escape(printable(text), quote=False))


def markdown_paragraph(text: str) -> str:
    """Escape a Markdown paragraph, so that its start does not make it a heading, list or code."""
    return _MARKDOWN_BLOCK.sub(r"\g<0>\\", markdown(text).strip())


def latex(text: str) -> str:
    return _LATEX_BREAK.sub(r"\1{}", printable(text).translate(_LATEX))


def latex_number(text: str) -> str:
    """Set a number with a true minus, a power of ten and raised stars; escape anything else."""
    if not (number := _NUMBER.fullmatch(text)):
        return latex(text)
    digits, exponent, closing, stars = number.groups()
    power = rf" \times 10^{{{exponent}}}" if exponent else ""
    return f"${digits.replace(',', '{,}')}{power}{closing}{f'{{}}^{{{stars}}}' if stars else ''}$"
