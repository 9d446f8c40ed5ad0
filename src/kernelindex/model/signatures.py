"""Keys, those who hold them, and their signatures."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

Role = Literal["contributor", "runner"]
KeyStatus = Literal["active", "retired", "revoked"]


@dataclass(frozen=True)
class PublicKey:
    type: str
    encoded: str
    """In base64, as in a .pub file."""
    fingerprint: str
    """As `ssh-keygen -l` prints it."""
    short: str
    """The fingerprint's first 12 hex digits, as a signature's file name carries them."""


@dataclass(frozen=True)
class Signer:
    handle: str
    key: PublicKey
    role: Role
    operator: str | None
    status: KeyStatus

    def is_called(self, author: str) -> bool:
        return self.handle.lower() == author.lower()  # As on GitHub.


Signers = Mapping[str, Signer]
"""By fingerprint."""


@dataclass(frozen=True)
class Signature:
    key: PublicKey
    armour: str
    """As ssh-keygen writes it, with no carriage returns."""
    path: str
    """Its file, or the key's for one that is not stored yet."""
