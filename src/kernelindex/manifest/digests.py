"""SHA-256 digests of bytes and of JSON values."""

import hashlib
import re
from contextlib import suppress
from typing import Any

import orjson
import rfc8785

_DIGEST = re.compile(r"sha256:[0-9a-f]{64}")
_SORTED_PLAIN_JSON = orjson.OPT_SORT_KEYS | orjson.OPT_PASSTHROUGH_DATACLASS | orjson.OPT_PASSTHROUGH_DATETIME
# Large, whole or tiny floats, exponents, and null, which orjson also writes for NaN.
_OTHERWISE_SPELT = re.compile(rb"[:,\[]-?(?:[0-9]{16}|[0-9]+\.0(?![0-9])|0\.0000|[0-9.]+[eE][-+]?[0-9]+[,\]}]|null)")
_PASTED = re.compile(r"(?i)(?:sha256:)?([0-9a-f]{8,64})|.*/([0-9a-f]{64})\b.*|.*-([0-9a-f]{12})\.(?:ya?ml|json)")


def canonical_json(value: Any) -> bytes:
    """The RFC 8785 form of a JSON value."""
    with suppress(orjson.JSONEncodeError):
        # Many times quicker, and the same but for the order of some keys and the spelling of some numbers.
        data = orjson.dumps(value, option=_SORTED_PLAIN_JSON)
        if data.isascii() and not _OTHERWISE_SPELT.search(b"[%b]" % data):
            return data
    return rfc8785.dumps(value)


def digest_of_bytes(data: bytes) -> str:
    return f"sha256:{hashlib.sha256(data).hexdigest()}"


def digest_of_value(value: Any) -> str:
    return digest_of_bytes(canonical_json(value))


def is_digest(value: object) -> bool:
    return isinstance(value, str) and _DIGEST.fullmatch(value) is not None


def hex_in(text: str) -> str | None:
    """The digits of a digest or its start, as typed or as pasted in a run's address or a stored file's path."""
    match = _PASTED.fullmatch(text.strip().removesuffix("…"))
    return match[match.lastindex or 1].lower() if match else None


def short(digest: str) -> str:
    """The first 12 hex digits, as file names carry them."""
    return digest[7:19]
