"""Times. A manifest keeps one exactly as written, so it is parsed only to be compared."""

import re
from datetime import UTC, datetime
from decimal import Decimal
from functools import lru_cache

SECONDS_PER_DAY = 86_400
_FRACTION = re.compile(r"\.[0-9]+")


@lru_cache(maxsize=1024)  # Ranking asks for each several times.
def epoch_seconds(instant: str) -> Decimal:
    """A valid instant as seconds since 1970, with more of its fraction than `datetime` keeps."""
    fraction = _FRACTION.search(instant)
    whole = int(datetime.fromisoformat(_FRACTION.sub("", instant)).timestamp())
    return whole + Decimal(fraction[0] if fraction else 0)


def instant_of(moment: datetime, timespec: str = "seconds") -> str:
    return moment.astimezone(UTC).isoformat(timespec=timespec).replace("+00:00", "Z")


def utc_spelling(text: str) -> str | None:
    """How to write a date or time in UTC, taking one without a zone as UTC; None if it is neither."""
    try:
        moment = datetime.fromisoformat(text.strip().upper().removesuffix(" UTC"))
        moment = moment if moment.tzinfo else moment.replace(tzinfo=UTC)
        precision = "microseconds" if moment.microsecond % 1000 else "milliseconds" if "." in text else "seconds"
        return instant_of(moment, precision)
    except (ValueError, OverflowError):
        return None
