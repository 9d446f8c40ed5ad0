"""Where an index's files come from."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol, TypeVar

from kernelindex.format.findings import Place, SetupError
from kernelindex.format.published import paths
from kernelindex.registry.tree import FolderTree

T = TypeVar("T")

MAX_FILE_BYTES = 2**30
ENTRY_FILES = (paths.INDEX, paths.CATALOG, "index.html")


class IndexOrigin(Protocol):
    @property
    def readers(self) -> int:
        """Return how many files to read at once."""

    def place(self, path: str) -> Place: ...

    def read(self, path: str, accept: Callable[[bytes], T], checksum: str | None = None, fresh: bool = False) -> T:
        """Read a file and return `accept(data)`. Raise SetupError if the file cannot be read.

        The file is cached only if `accept` does not raise. A cached copy with the right `checksum` needs no request.
        With `fresh`, a request bypasses every cache on the way.
        """

    def listing(self) -> list[str] | None:
        """Return every file's path, or None if this origin cannot list its files."""

    def close(self) -> None: ...


@dataclass(frozen=True)
class FolderOrigin:
    folder: Path
    readers = 1

    def place(self, path: str) -> Place:
        return Place(str(self.folder / path))

    def read(self, path: str, accept: Callable[[bytes], T], checksum: str | None = None, fresh: bool = False) -> T:
        data = FolderTree(self.folder).read(path, MAX_FILE_BYTES)
        if data is None:
            raise missing(self.place(path), path, "There is no such file.")
        if len(data) > MAX_FILE_BYTES:
            raise too_large(self.place(path))
        return accept(data)

    def listing(self) -> list[str]:
        return [file.path.removeprefix("./") for file in FolderTree(self.folder).files(".")]

    def close(self) -> None:
        return


def missing(place: Place, path: str, message: str) -> SetupError:
    if path == paths.CATALOG:
        hint = "Give the folder that `kernelindex build` wrote, or the https:// address where it is published."
        return SetupError(place.error("no-index", message, hint))
    hint = "The index is incomplete. Try again, or tell who publishes it."
    return SetupError(place.error("missing-file", message, hint))


def too_large(place: Place) -> SetupError:
    return SetupError(place.error("too-large", "The file is larger than 1 GiB.", "Check that this is an index."))
