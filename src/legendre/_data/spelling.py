"""How numbers were written as text, so that no two parts of a table are read at odds."""

from __future__ import annotations

from dataclasses import dataclass

from legendre.errors import DataError


@dataclass(frozen=True)
class Spelling:
    """The decimal marks and the unit of a numeric column, in one text file or in several."""

    marks: str = ""
    """The decimal marks that it was read with."""
    guessed: str = ""
    """The decimal marks that were assumed for ambiguous cells such as 1.234."""
    stated: bool = False
    """Whether an option gave the marks."""
    unit: str = ""

    def require_no_guess_against(self, column: str, later: Spelling) -> None:
        if _differ(later.guessed, self.marks):
            raise DataError(
                f"{column} has only numbers such as 1.234 or 1,234, which do not show their "
                f"decimal mark, and the earlier data suggest another than {later.guessed[0]!r}; "
                "pass --decimal . or --decimal ,"
            )

    def merge(self, column: str, later: Spelling) -> Spelling:
        """Combine two parts of a table, whose decimal marks may differ if neither is a guess."""
        self.require_no_guess_against(column, later)
        if _differ(self.guessed, later.marks) and not later.stated:
            raise DataError(
                f"{column} has another decimal mark than {self.guessed[0]!r}, which was assumed "
                "for the likes of 1.234 or 1,234 in the earlier data; read them all with --decimal"
            )
        units = self.unit, later.unit
        # As within a file, a bare number may stand among prices, but not among percentages.
        if self.unit != later.unit and (all(units) or "%" in units):
            was, now = (f"the unit {unit!r}" if unit else "no unit" for unit in units)
            raise DataError(f"{column} has {now}, but {was} in the earlier data; convert it")
        return Spelling(
            _either(self.marks, later.marks),
            _either(self.guessed, later.guessed),
            self.stated and later.stated,
            self.unit or later.unit,
        )


def merged(column: str, earlier: Spelling | None, later: Spelling | None) -> Spelling | None:
    """Merge two spellings, where None stands for a part that has no numbers in text."""
    return earlier.merge(column, later) if earlier and later else earlier or later


def _differ(guessed: str, marks: str) -> bool:
    return any(guess != mark for guess in guessed for mark in marks)


def _either(ours: str, theirs: str) -> str:
    return "".join(sorted({*ours, *theirs}))
