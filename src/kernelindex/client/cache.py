"""Replies kept on disk, one per address. A cache that cannot be read or written is only slower."""

import hashlib
import os
import tempfile
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from platformdirs import user_cache_path

from kernelindex.manifest.digests import digest_of_bytes


@dataclass(frozen=True)
class Reply:
    data: bytes
    etag: str = ""


@dataclass(frozen=True)
class Cache:
    folder: Path

    @staticmethod
    def of_user() -> "Cache":
        return Cache(Path(os.environ.get("KERNELINDEX_CACHE") or user_cache_path("kernelindex", appauthor=False)))

    def get(self, url: str) -> Reply | None:
        with suppress(OSError):
            checksum, _, rest = self._file(url).read_bytes().partition(b"\n")
            if checksum == digest_of_bytes(rest).encode():
                etag, _, data = rest.partition(b"\n")
                return Reply(data, etag.decode())
        return None

    def put(self, url: str, reply: Reply) -> None:
        rest = b"\n".join((reply.etag.encode(), reply.data))
        with suppress(OSError):
            self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            with tempfile.TemporaryDirectory(dir=self.folder) as scratch:
                Path(scratch, "new").write_bytes(b"\n".join((digest_of_bytes(rest).encode(), rest)))
                Path(scratch, "new").replace(self._file(url))

    def _file(self, url: str) -> Path:
        return self.folder / hashlib.sha256(url.encode(errors="replace")).hexdigest()
