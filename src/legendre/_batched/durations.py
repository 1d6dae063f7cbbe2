"""The length of a window or of a half-life: rows, a column's own units, or a duration."""

import re
from datetime import timedelta
from fractions import Fraction
from numbers import Real

import numpy as np

from legendre.errors import OptionError

NANOSECONDS = {"ns": 1, "us": 10**3, "ms": 10**6, "s": 10**9, "min": 60 * 10**9, "h": 3600 * 10**9}
NANOSECONDS |= {"D": 24 * NANOSECONDS["h"], "W": 7 * 24 * NANOSECONDS["h"]}

_DURATION = re.compile(r"(\d{1,30}(?:\.\d{1,30})?) ?(ns|us|ms|s|min|h|[dDwW])")
_FORMS = 'a number, a timedelta, or text such as "30d" in ns, us, ms, s, min, h, d or w'

Span = float | str | timedelta | np.timedelta64


def parse_span(option: str, span: Span) -> tuple[Fraction, bool]:
    """Return a span's exact length, and whether it is a duration, which is in nanoseconds."""
    length, timed = None, isinstance(span, str | timedelta | np.timedelta64)
    if isinstance(span, str):
        if found := _DURATION.fullmatch(span.strip()):
            unit = found[2].upper() if found[2] in "dw" else found[2]
            length = Fraction(found[1]) * NANOSECONDS[unit]
    elif isinstance(span, timedelta):
        # pandas' subclass holds nanoseconds too.
        whole = timedelta(span.days, span.seconds, span.microseconds) // timedelta(microseconds=1)
        length = Fraction(1000 * whole + getattr(span, "nanoseconds", 0))
    elif isinstance(span, np.timedelta64):
        unit, multiple = np.datetime_data(span.dtype)
        if factor := NANOSECONDS.get("min" if unit == "m" else unit):
            length = Fraction(int(span.astype(np.int64)) * multiple * factor)
    elif isinstance(span, Real) and not isinstance(span, bool) and abs(span) < 1e300:
        length = Fraction(str(span))  # As it was typed, so 0.1 is a tenth.
    if length is None:
        hint = "; leave it out for windows that expand" if option == "window" else ""
        raise OptionError(f"{option} must be {_FORMS}, not {span!r:.60}{hint}")
    if length <= 0:
        raise OptionError(f"{option} must be more than zero, not {span!r:.60}")
    return length, timed
