"""Numbers as text: to significant digits, or to fixed decimals that hide no small number."""

import math
from dataclasses import dataclass

ABSENT = "–"


def significant(value: float, digits: int = 6) -> str:
    """Format `value` to that many digits, in fixed notation while that is short."""
    if math.isnan(value):
        return ABSENT
    if value == 0 or math.isinf(value):
        return f"{value + 0.0:g}"
    mantissa, exponent = f"{value:.{digits - 1}e}".split("e")
    if -5 < int(exponent) < max(digits, 6):
        return f"{value:.{max(0, digits - 1 - int(exponent))}f}"
    return f"{mantissa}e{int(exponent)}"


def fixed(value: float, decimals: int) -> str:
    """Format `value` to that many decimals, or to two digits if it would then show as zero."""
    if not abs(value) < 1e15:
        return significant(value)
    text = f"{value + 0.0:,.{decimals}f}"
    if text.strip("-0.") or not value:
        return text
    exponent = int(f"{value:.1e}".partition("e")[2])
    return f"{value:.{1 - exponent}f}" if exponent >= -6 else significant(value, 2)


@dataclass(frozen=True)
class Precision:
    """How a table rounds: to `decimals` if there are any, and otherwise to significant `digits`."""

    digits: int
    decimals: int | None = None

    def estimate(self, value: float, error: float) -> tuple[str, str]:
        """An estimate and its standard error. If the error needs more decimals, both get them."""
        if self.decimals is None:
            return significant(value, self.digits), significant(error, self.digits)
        spread = fixed(error, self.decimals)
        needed = 0 if "e" in spread else len(spread.partition(".")[2])
        return fixed(value, max(self.decimals, needed)), spread

    def statistic(self, value: float) -> str:
        """A measure of fit, which keeps two decimals, as an R² says little with fewer."""
        if self.decimals is None:
            return significant(value, self.digits)
        return fixed(value, max(self.decimals, 2))


def p_value(p: float) -> str:
    if p < 1e-300:
        return "<1e-300"
    if p < 1e-4:
        mantissa, exponent = f"{p:.1e}".split("e")
        return f"{mantissa}e{int(exponent)}"
    return significant(p, 3)


STARS = {"***": 0.001, "**": 0.01, "*": 0.05, ".": 0.1}


def stars(p: float) -> str:
    return next((mark for mark, level in STARS.items() if p < level), "")
