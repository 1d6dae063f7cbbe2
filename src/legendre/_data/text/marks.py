"""The cells that mean missing."""

import re
from collections.abc import Collection

PLAIN = frozenset({"", "NA", "N/A", "n/a", "NaN", "nan", "NULL", "null", "#N/A", "<NA>"})
"""Marks that go without saying among numbers."""

USUAL = PLAIN | {
    *("na", "Na", "N/a", "NAN", "-nan", "NaT", "Null", "None", "#NA", "\\N"),
    *("?", ":", ".", "..", "...", "-", "--", "---", "–", "—", "*", "**", "***", "****", "*****"),
    *("#DIV/0!", "#VALUE!", "#REF!", "#NAME?", "#NUM!", "#NULL!", "#SPILL!", "#CALC!"),
}


def real_levels(others: Collection[str]) -> set[str]:
    """The usual marks that are more likely levels, in a column of text that has these others."""
    levels = {"None", "Na"}
    if others and all(re.fullmatch("[A-Z]{2}", other) for other in others):
        levels.add("NA")  # Namibia, or North America.
    if any(not re.search(r"\w", other) for other in others):
        levels |= {mark for mark in USUAL if mark and not re.search(r"\w", mark)}  # As in + and -.
    return levels
