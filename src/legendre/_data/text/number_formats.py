"""Numbers as people write them: ``1.234,5``, ``($12)``, ``7 %``.

The patterns mean the same to Python and to Arrow.
"""

import re
from collections import Counter
from dataclasses import dataclass

import pyarrow as pa
import pyarrow.compute as pc

from legendre._data.buffers import Mask, mask, without

_BLANKS = " \xa0\u202f\u2009"
_CURRENCY = "(?:[A-Z]{0,2}[$€£¥₹₩₽₺₪฿]|USD|EUR|GBP|CHF)"
_UNIT = re.compile(
    rf"[-−(]?({_CURRENCY})\s*[-−(]?[\d.].*"
    rf"|[-+−(]?[\d.][\d.,'’{_BLANKS}]*?\s?({_CURRENCY}|%|°[CF]?|(?<=\s)[^\W\d][\w/]{{0,7}})\)?"
)


@dataclass(frozen=True)
class NumberFormat:
    """A decimal mark, and the marks that may come between groups of digits."""

    decimal: str
    thousands: str

    @classmethod
    def of(cls, decimal: str, thousands: str | None = None) -> "NumberFormat":
        if thousands is None:
            return cls(decimal, ".,".replace(decimal, "") + "'’" + _BLANKS)
        return cls(decimal, _BLANKS if thousands.isspace() else thousands)

    @property
    def pattern(self) -> str:
        whole = "[0-9]+"
        if self.thousands:  # In threes, or in twos above the last three as in India.
            mark = f"[{self.thousands}]"
            whole += f"|[1-9][0-9]{{0,2}}(?:{mark}[0-9]{{3}})+"
            whole += f"|[1-9][0-9]?(?:{mark}[0-9]{{2}})+{mark}[0-9]{{3}}"
        fraction = r"\.[0-9]*" if self.decimal == "." else ",[0-9]+"
        digits = f"(?:{whole})(?:{fraction})?|[{self.decimal}][0-9]+"
        return f"[+-]?(?:(?:{digits})(?:[eE][+-]?[0-9]+|[dD][+-][0-9]+)?|(?i:inf|infinity))"

    def fits(self, cells: pa.Array) -> Mask:
        return mask(pc.match_substring_regex(cells, f"^{self.pattern}$"))

    def read(self, cells: pa.Array, *, percent: bool = False) -> pa.Array:
        """The nearest float64 to each cell; null for one that does not fit."""
        cells = without(cells, ~self.fits(cells))
        if self.thousands:
            cells = pc.replace_substring_regex(cells, f"[{self.thousands}]", "")
        cells = pc.replace_substring_regex(pc.replace_substring(cells, ",", "."), "[dD]", "e")
        if percent:  # Dividing afterwards would round twice.
            cells = without(cells, mask(pc.match_substring_regex(cells, "[a-zA-Z]")))
            cells = pc.replace_substring_regex(cells, "(.)$", r"\1e-2")
        return cells.cast(pa.float64())


NUMBER = (
    rf"[−(]?(?:-?{_CURRENCY} ?)?(?:{NumberFormat.of('.').pattern}|{NumberFormat.of(',').pattern})"
    rf"(?:[{_BLANKS}]?(?:%|{_CURRENCY}))?[-)]?"
)
"""What a number looks like in any format."""


def common_unit(cells: pa.Array) -> str:
    """A currency that some cells have, or any other unit that most have; or nothing."""
    sample = cells.drop_null().slice(0, 200).to_pylist()
    matches = (_UNIT.fullmatch(cell) for cell in sample if len(cell) < 60)
    for unit, count in Counter(m[1] or m[2] for m in matches if m).most_common(1):
        if 2 * count > len(sample) or re.fullmatch(_CURRENCY, unit):
            return str(unit)
    return ""


def strip_unit(cells: pa.Array, unit: str) -> pa.Array:
    """The cells without their unit, and with any kind of minus as a leading hyphen."""
    if unit:
        if unit == "%":  # Among percentages, a plain 5 could be 5% or 500%.
            cells = without(cells, ~mask(pc.match_substring(cells, "%")))
        sign, gap = re.escape(unit), f"[{_BLANKS}]*"
        cells = pc.replace_substring_regex(
            cells, rf"^([-−(]?){sign}{gap}|{gap}{sign}(\)?)$", r"\1\2"
        )
    if mask(pc.match_substring_regex(cells, "^[−–(]|-$")).any():
        cells = pc.replace_substring_regex(cells, r"^(?:[−–](.+)|\((.+)\)|(.+)-)$", r"-\1\2\3")
    return cells


def best_fitting(cells: pa.Array, point: NumberFormat, comma: NumberFormat) -> NumberFormat | None:
    """The format that more cells fit, or None if no cell tells them apart."""
    fit_point, fit_comma = point.fits(cells), comma.fits(cells)
    if (fit_point == fit_comma).all():
        return None
    return point if fit_point.sum() >= fit_comma.sum() else comma
