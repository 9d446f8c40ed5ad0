"""Keeps fetched files and built results on disk. If the cache cannot be read or written, it is skipped."""

import hashlib
import os
import tempfile
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from platformdirs import user_cache_path

from kernelindex.format.digests import digest_of_bytes


@dataclass(frozen=True)
class CacheEntry:
    data: bytes
    version: str = ""
    """What the data is good for: a server's ETag, or the key of a build's step."""


@dataclass(frozen=True)
class Cache:
    """A folder of entries by name. A file has the checksum of its rest, a line with the version, and the data."""

    folder: Path

    @staticmethod
    def of_user() -> "Cache":
        folder = os.environ.get("KERNELINDEX_CACHE") or user_cache_path("kernelindex", appauthor=False)
        return Cache(Path(folder))

    def get(self, name: str) -> CacheEntry | None:
        with suppress(OSError):
            checksum, _, rest = self._file(name).read_bytes().partition(b"\n")
            if checksum == digest_of_bytes(rest).encode():
                version, _, data = rest.partition(b"\n")
                return CacheEntry(data, version.decode())
        return None

    def put(self, name: str, entry: CacheEntry) -> None:
        rest = b"\n".join((entry.version.encode(), entry.data))
        with suppress(OSError):
            self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            checksum = digest_of_bytes(rest).encode()
            descriptor, temporary = tempfile.mkstemp(dir=self.folder)
            try:
                with os.fdopen(descriptor, "wb") as new_file:
                    new_file.write(b"\n".join((checksum, rest)))
                Path(temporary).replace(self._file(name))
            finally:
                Path(temporary).unlink(missing_ok=True)

    def _file(self, name: str) -> Path:
        return self.folder / hashlib.sha256(name.encode(errors="replace")).hexdigest()
