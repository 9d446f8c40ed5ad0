"""Decides what an unquoted scalar means, and refuses one on which YAML versions or JSON readers disagree."""

import re

Scalar = str | int | float | bool | None

NUMBER_LIMIT = 2**53

_WORDS: dict[str, bool | None] = {
    **dict.fromkeys(("true", "True", "TRUE"), True),
    **dict.fromkeys(("false", "False", "FALSE"), False),
    **dict.fromkeys(("null", "Null", "NULL", "~", ""), None),
}
_NUMBER_STARTS = frozenset("+-.0123456789")
_DECIMAL = re.compile(r"[-+]?(?:[0-9]+(?:\.[0-9]*)?|\.[0-9]+)(?:[eE][-+]?[0-9]+)?")
_NOT_FINITE = re.compile(r"[-+]?\.(?:inf|nan)", re.IGNORECASE)
_OTHER_NOTATION = re.compile(r"[-+]?(?:0x[0-9a-fA-F_]+|0o[0-7_]+|0b[01_]+|[0-9][0-9_]*(?:\.[0-9_]*)?)")
_SURROGATE = re.compile("[\ud800-\udfff]")


class ScalarError(ValueError):
    def __init__(self, code: str, message: str, hint: str) -> None:
        super().__init__(message)
        self.code = code
        self.message = message
        self.hint = hint


def plain_value(text: str) -> Scalar:
    """Return the value of an unquoted scalar. Raises ScalarError."""
    if text in _WORDS:
        return _WORDS[text]
    if text[0] not in _NUMBER_STARTS:
        return text
    if _DECIMAL.fullmatch(text):
        return number(text)
    if _NOT_FINITE.fullmatch(text):
        raise not_finite(text)
    if _OTHER_NOTATION.fullmatch(text):
        raise _ambiguous(text, "is a number to some YAML readers and text to others", "write plain decimal digits")
    return text


def number(text: str) -> int | float:
    """Parse a decimal number. A whole number is an int, however it is written. Raises ScalarError."""
    if len(text) < 16 and text.isdecimal() and text[0] != "0":  # For speed: most numbers are such.
        return int(text)
    mantissa = text.lstrip("+-").lower().partition("e")[0]
    if mantissa[0] == "0" and mantissa[1:2].isdigit():
        raise _ambiguous(text, "has a leading zero, which a number would lose", "drop the zero")
    # Every integer below the limit is exact as a float, and float() has no trouble with thousands of digits.
    value = float(text)
    if abs(value) >= NUMBER_LIMIT:
        raise _ambiguous(text, "reads as a number of 2^53 or more, which JSON cannot hold", "use a larger unit")
    if value == 0 and mantissa.strip("0."):
        raise _ambiguous(text, "reads as a number too small to tell from zero", "write 0")
    return int(value) if value.is_integer() else value


def quoted_value(text: str) -> str:
    """Return quoted text with its escaped surrogate pairs joined. Raises ScalarError for half a pair."""
    if text.isascii() or not _SURROGATE.search(text):
        return text
    try:
        return text.encode("utf-16", "surrogatepass").decode("utf-16")
    except UnicodeDecodeError:
        message = "The text holds a lone surrogate: half of an escaped character."
        raise ScalarError("lone-surrogate", message, "Write the character itself, or remove the \\u escape.") from None


def not_finite(text: str) -> ScalarError:
    return ScalarError("bad-number", f"{text} is not a finite number.", "Give a finite number, or leave the field out.")


def _ambiguous(text: str, problem: str, advice_for_number: str) -> ScalarError:
    written = text if len(text) <= 64 else f"{text[:20]}…"
    hint = f'If it is text, quote it: "{written}". If it is a number, {advice_for_number}.'
    return ScalarError("bad-number", f"{written} {problem}.", hint)
