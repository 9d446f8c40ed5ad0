"""Public keys, and those who hold them.

OpenSSH's keys and armoured signatures (PROTOCOL.sshsig) are read only far enough to tell whose they are.
"""

import base64
import hashlib
import re
import textwrap
from collections.abc import Iterator
from functools import partial

from kernelindex.format.explain import checked
from kernelindex.format.findings import RefusedError
from kernelindex.format.parsing.documents import read_stored
from kernelindex.format.published.dossier import PublicKey, Signature, Signer, Signers

NAMESPACE = "kernelindex-attestation"
MAX_SIGNATURE_BYTES = 16 * 1024

# How many fields follow the type's name in a key. DSA is left out: newer versions of OpenSSH cannot verify it.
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
_DAMAGED = "it is cut short or damaged"


class FormatError(Exception):
    """A key or signature that cannot be read. The message says what is wrong."""


def read_signers(data: bytes, path: str) -> Signers:
    """Read signers.yaml. Raises RefusedError if it is invalid, or has a bad or repeated key."""
    document = read_stored(data, path, partial(checked, "signers"))
    signers: dict[str, Signer] = {}
    findings = []
    for number, row in enumerate(document.value["signers"]):
        try:
            key = read_public_key(row["key"])
        except FormatError as error:
            message, hint = f"The key is refused: {error}.", "Copy the whole line of the .pub file."
        else:
            signer = Signer(row["handle"], key, row["role"], row.get("operator"), row["status"])
            first = signers.setdefault(key.fingerprint, signer)
            if first is signer:
                continue
            message, hint = f"This key is listed already, for {first.handle}.", "A key has one row, and one handle."
        findings.append(document.origin.place(("signers", number, "key")).error("bad-signer", message, hint))
    if findings:
        raise RefusedError(*findings)
    return signers


def allowed_signers(signers: Signers) -> bytes:
    """Return the allowed_signers file for `ssh-keygen -Y verify`.

    A retired key stays in it, because a signature does not say when it was made.
    """
    lines = []
    for signer in signers.values():
        if signer.status == "revoked":
            continue
        # ssh-keygen is case-sensitive, so the handle is also listed in lower case.
        handles = ",".join(sorted({signer.handle, signer.handle.lower()}))
        lines.append(f'{handles} namespaces="{NAMESPACE}" {signer.key.type} {signer.key.encoded}\n')
    return "".join(sorted(lines)).encode()


def read_public_key(line: str) -> PublicKey:
    """Read a key from the line in a .pub file. Raises FormatError."""
    words = line.split()
    if len(words) < 2:
        raise FormatError(_DAMAGED)
    stated_type, encoded = words[:2]
    key = _key(_decoded(encoded))
    if key.type != stated_type:
        raise FormatError(f"it is called {stated_type}, but holds a key of the type {key.type}")
    return key


def read_signature(data: bytes, path: str) -> Signature:
    """Read one armoured signature, and rewrite its armour as ssh-keygen does. Raises FormatError.

    OpenSSH's versions differ on line ends, and ignore text after the armour.
    This function accepts any line ends, and refuses such text.
    """
    match = None
    if len(data) <= MAX_SIGNATURE_BYTES:
        match = _ARMOUR.fullmatch(data.decode("ascii", errors="replace"))
    if not match:
        raise FormatError("it is not one armoured SSH signature and nothing else")
    blob = _decoded("".join(match[1].split()))

    # The fields are the key, the namespace, an empty reserved field, the hash's name and the signature.
    fields = []
    if blob.startswith(_PREAMBLE):
        fields = list(_fields(blob.removeprefix(_PREAMBLE)))
    if len(fields) != 5 or fields[2]:
        raise FormatError("it is not an SSH signature of version 1")
    key_blob, namespace = fields[:2]
    if namespace != NAMESPACE.encode():
        raise FormatError(f"it was made for another purpose: its namespace is not {NAMESPACE}")

    lines = textwrap.wrap(base64.b64encode(blob).decode(), _ARMOUR_WIDTH)
    armour = "\n".join((_BEGIN, *lines, _END)) + "\n"
    return Signature(_key(key_blob), armour, path)


def _key(blob: bytes) -> PublicKey:
    key_type = next(_fields(blob)).decode("ascii", errors="replace")[:60]
    if key_type not in _FIELDS_OF_KEY:
        raise FormatError(f"its key is of the type {key_type}, and not a plain Ed25519, ECDSA or RSA key")
    if len(list(_fields(blob))) != 1 + _FIELDS_OF_KEY[key_type]:
        raise FormatError(_DAMAGED)
    hashed = hashlib.sha256(blob).digest()
    return PublicKey(
        type=key_type,
        encoded=base64.b64encode(blob).decode(),
        fingerprint="SHA256:" + base64.b64encode(hashed).decode().rstrip("="),
        short=hashed.hex()[:12],
    )


def _decoded(text: str) -> bytes:
    try:
        return base64.b64decode(text, validate=True)
    except ValueError:
        raise FormatError(_DAMAGED) from None


def _fields(data: bytes) -> Iterator[bytes]:
    """Yield one or more fields, each stored after its length in four bytes. Raises FormatError."""
    if not data:
        raise FormatError(_DAMAGED)
    offset = 0
    while offset < len(data):
        start = offset + 4
        length = int.from_bytes(data[offset:start])
        offset = start + length
        if offset > len(data):
            raise FormatError(_DAMAGED)
        yield data[start:offset]
