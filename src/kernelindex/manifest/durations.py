"""Durations written with a unit, as whole nanoseconds."""

import re
from decimal import Decimal

from kernelindex.manifest.hints import nearest, shown
from kernelindex.manifest.scalars import NUMBER_LIMIT, ScalarError

# Both the micro sign and the Greek letter mu, which look alike.
_POWERS_OF_TEN = {"ns": 0, "us": 3, "µs": 3, "μs": 3, "ms": 6, "s": 9}
_LONG_UNITS = {
    **dict.fromkeys(("nsec", "nanoseconds"), "ns"),
    **dict.fromkeys(("usec", "microseconds"), "us"),
    **dict.fromkeys(("msec", "milliseconds"), "ms"),
    **dict.fromkeys(("sec", "seconds"), "s"),
}
_DURATION = re.compile(rf"([0-9]+(?:\.[0-9]+)?) ?({'|'.join(_POWERS_OF_TEN)})")
_NUMBER_AND_WORD = re.compile(r"\s*([0-9]{1,20}(?:[.,][0-9]{1,20})?)\s*([^\W\d]{0,20})\s*")


def nanoseconds(value: object) -> object:
    """A duration's text as an integer; any other value unchanged, for the schema to judge. Raises ScalarError."""
    match = _DURATION.fullmatch(value) if isinstance(value, str) else None
    if not match:
        return value
    # Built from text, a Decimal is exact at any length; multiplying would round to the context's precision.
    exact = Decimal(f"{match[1]}e{_POWERS_OF_TEN[match[2]]}")
    if exact >= NUMBER_LIMIT:
        raise ScalarError("bad-duration", f"{shown(value)} is longer than 104 days.", "Check the unit.")
    if exact != int(exact):
        message = f"{shown(value)} is not a whole number of nanoseconds."
        raise ScalarError("bad-duration", message, f"Round it: `{round(exact)} ns`.")
    return int(exact)


def duration_hint(value: object) -> str:
    match = _NUMBER_AND_WORD.fullmatch(str(value))
    if match and "," in match[1]:
        return "Write the number with a decimal point and no thousands separator, such as `13.5 ms`."
    if match and not match[2]:
        if isinstance(value, float):
            return f"Nanoseconds are whole; did you mean `{match[1]} ms`?"
        return f"Add a unit, such as `{match[1]} ms`, or write whole nanoseconds without quotes."
    if match and (unit := nearest(match[2], [*_POWERS_OF_TEN, *_LONG_UNITS], cutoff=0.5)):
        return f"Did you mean `{match[1]} {_LONG_UNITS.get(unit, unit)}`? The units are ns, us, µs, ms and s."
    return "Write whole nanoseconds, or a decimal number with ns, us, µs, ms or s, such as `13.5 ms`."
