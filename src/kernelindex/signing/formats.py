"""OpenSSH's public keys and armoured signatures (PROTOCOL.sshsig), read far enough to tell whose they are."""

import base64
import hashlib
import re
import textwrap
from collections.abc import Iterator

from kernelindex.model.signatures import PublicKey, Signature

NAMESPACE = "kernelindex-attestation"
MAX_SIGNATURE_BYTES = 16 * 1024

# How many fields follow the type's name. DSA is left out: newer versions of OpenSSH cannot verify it.
_FIELDS_OF_KEY = {
    "ssh-ed25519": 1,
    "ecdsa-sha2-nistp256": 2,
    "ecdsa-sha2-nistp384": 2,
    "ecdsa-sha2-nistp521": 2,
    "ssh-rsa": 2,
    "sk-ssh-ed25519@openssh.com": 2,
    "sk-ecdsa-sha2-nistp256@openssh.com": 3,
}
_BEGIN, _END = "-----BEGIN SSH SIGNATURE-----", "-----END SSH SIGNATURE-----"
_ARMOUR = re.compile(rf"\s*{_BEGIN}([A-Za-z0-9+/=\s]+){_END}\s*")
_PREAMBLE = b"SSHSIG\0\0\0\1"
_ARMOUR_WIDTH = 70


class FormatError(Exception):
    """Its text says what is wrong."""


def read_public_key(line: str) -> PublicKey:
    """From a .pub file's line. Raises FormatError."""
    stated_type, encoded, *_ = [*line.split(), "", ""]
    key = _key(_decoded(encoded))
    if key.type != stated_type:
        raise FormatError(f"it is called {stated_type}, but holds a key of the type {key.type}")
    return key


def read_signature(data: bytes, path: str) -> Signature:
    """Raises FormatError. OpenSSH's versions differ on line ends and pass over text after the armour; this does not."""
    match = _ARMOUR.fullmatch(data.decode("ascii", errors="replace")) if len(data) <= MAX_SIGNATURE_BYTES else None
    if not match:
        raise FormatError("it is not one armoured SSH signature and nothing else")
    blob = _decoded("".join(match[1].split()))
    fields = list(_fields(blob.removeprefix(_PREAMBLE))) if blob.startswith(_PREAMBLE) else []
    if len(fields) != 5 or fields[2]:
        raise FormatError("it is not an SSH signature of version 1")
    if fields[1] != NAMESPACE.encode():
        raise FormatError(f"it was made for another purpose: its namespace is not {NAMESPACE}")
    lines = textwrap.wrap(base64.b64encode(blob).decode(), _ARMOUR_WIDTH)
    return Signature(_key(fields[0]), "\n".join((_BEGIN, *lines, _END, "")), path)


def _key(blob: bytes) -> PublicKey:
    key_type = next(_fields(blob)).decode("ascii", errors="replace")[:60]
    if key_type not in _FIELDS_OF_KEY:
        raise FormatError(f"its key is of the type {key_type}, and not a plain Ed25519, ECDSA or RSA key")
    if len(list(_fields(blob))) != 1 + _FIELDS_OF_KEY[key_type]:
        raise FormatError("it is cut short or damaged")
    hashed = hashlib.sha256(blob).digest()
    fingerprint = f"SHA256:{base64.b64encode(hashed).decode().rstrip('=')}"
    return PublicKey(key_type, base64.b64encode(blob).decode(), fingerprint, hashed.hex()[:12])


def _decoded(text: str) -> bytes:
    try:
        return base64.b64decode(text, validate=True)
    except ValueError:
        raise FormatError("it is cut short or damaged") from None


def _fields(data: bytes) -> Iterator[bytes]:
    """One or more, each after its length in four bytes."""
    offset = 0
    while offset < max(len(data), 1):
        start = offset + 4
        offset = start + int.from_bytes(data[offset:start])
        if offset > len(data):
            raise FormatError("it is cut short or damaged")
        yield data[start:offset]
