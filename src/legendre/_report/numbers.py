"""Numbers as text: significant digits rather than fixed decimals."""

import math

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
