"""SHA-256 digests of bytes and of JSON values."""

import hashlib
import re
from contextlib import suppress
from typing import Any

import orjson
import rfc8785

_DIGEST = re.compile(r"sha256:[0-9a-f]{64}")
_SORTED_PLAIN_JSON = orjson.OPT_SORT_KEYS | orjson.OPT_PASSTHROUGH_DATACLASS | orjson.OPT_PASSTHROUGH_DATETIME
# What orjson may spell differently from RFC 8785: large numbers, whole or tiny floats, and exponents.
# It also matches null, which orjson writes for NaN.
_MAY_NOT_BE_CANONICAL = re.compile(rb":-?(?:[0-9]{16}|[0-9]+\.0(?![0-9])|0\.0000|[0-9.]+[eE][-+]?[0-9]+[:\]}]|null)")
# This puts a colon before every value, since a pattern is found far sooner if it starts with one fixed byte.
_TO_COLONS = bytes.maketrans(b",[", b"::")
# The digits alone, in a run's address, or in a stored file's name. Each form has one group.
_PASTED = re.compile(r"(?i)(?:sha256:)?([0-9a-f]{8,64})|.*/([0-9a-f]{64})\b.*|.*-([0-9a-f]{12})\.(?:ya?ml|json)")


def canonical_json(value: Any) -> bytes:
    """Return the RFC 8785 form of a JSON value."""
    with suppress(orjson.JSONEncodeError):
        # orjson is many times quicker. It differs only in the order of non-ASCII keys and the spelling
        # of some numbers. The added colons let the pattern match a number that stands alone.
        data = orjson.dumps(value, option=_SORTED_PLAIN_JSON)
        if data.isascii() and not _MAY_NOT_BE_CANONICAL.search(b":%b:" % data.translate(_TO_COLONS)):
            return data
    return rfc8785.dumps(value)


def digest_of_bytes(data: bytes) -> str:
    return f"sha256:{hashlib.sha256(data).hexdigest()}"


def digest_of_value(value: Any) -> str:
    return digest_of_bytes(canonical_json(value))


def is_digest(value: object) -> bool:
    return isinstance(value, str) and _DIGEST.fullmatch(value) is not None


def hex_in(text: str) -> str | None:
    """Return the hex digits of a digest, or of its start, that someone typed or pasted.

    The text may also be a run's address or a stored file's path.
    """
    match = _PASTED.fullmatch(text.strip().removesuffix("…"))
    if not match:
        return None
    digits = match[1] or match[2] or match[3]
    return digits.lower()


def short(digest: str) -> str:
    """Return a digest's first 12 hex digits, which are used in file names."""
    return digest[7:19]
