"""Reading the files of one tree."""

import io
import os
import stat
from collections.abc import Container, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from kernelindex.model.findings import Place, SetupError
from kernelindex.store import layout

# File managers leave these in any folder that they show.
LITTER = frozenset((".DS_Store", "Thumbs.db", "desktop.ini"))


@dataclass(frozen=True, slots=True)
class TreeFile:
    path: str
    regular: bool
    """False for a symbolic link or a special file, which is never read."""


class Tree(Protocol):
    def files(self, folder: str, skip: Container[str] = ()) -> Iterator[TreeFile]:
        """Everything below a folder, in no set order, but for the folders in `skip`."""

    def folders(self, folder: str) -> list[str]:
        """The folders directly in a folder."""

    def read(self, path: str, limit: int) -> bytes | None:
        """At most `limit` + 1 bytes of a file, which is enough to see that it is too large; None if it is absent."""


@dataclass(frozen=True)
class FolderTree:
    """The working folder."""

    root: Path

    def files(self, folder: str, skip: Container[str] = ()) -> Iterator[TreeFile]:
        pending = [folder]
        while pending:
            current = pending.pop()
            for entry in self._entries(current):
                path = f"{current}/{entry.name}"
                if entry.is_dir(follow_symlinks=False):
                    if path not in skip:
                        pending.append(path)
                elif entry.name not in LITTER:
                    yield TreeFile(path, entry.is_file(follow_symlinks=False))

    def folders(self, folder: str) -> list[str]:
        return [f"{folder}/{entry.name}" for entry in self._entries(folder) if entry.is_dir(follow_symlinks=False)]

    def read(self, path: str, limit: int) -> bytes | None:
        location = f"{self.root}/{path}"  # A Path for each file would cost more than reading it.
        try:
            about = os.stat(location)  # noqa: PTH116
        except (FileNotFoundError, NotADirectoryError):
            return None
        if not stat.S_ISREG(about.st_mode):
            return None
        with io.FileIO(location) as file:
            return file.read(min(limit, about.st_size) + 1)

    def _entries(self, folder: str) -> list[os.DirEntry[str]]:
        try:
            return list(os.scandir(self.root / folder))
        except (FileNotFoundError, NotADirectoryError):
            return []


class EmptyTree:
    """Stands in for a registry where loose files are read without one."""

    def files(self, folder: str, skip: Container[str] = ()) -> Iterator[TreeFile]:
        return iter(())

    def folders(self, folder: str) -> list[str]:
        return []

    def read(self, path: str, limit: int) -> bytes | None:
        return None


def write_file(folder: Path, path: str, data: bytes) -> None:
    """Its folders are made where need be."""
    try:
        with open(f"{folder}/{path}", "wb") as file:  # noqa: PTH123 - a Path for each file costs more than writing it.
            file.write(data)
    except FileNotFoundError:
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_bytes(data)


def nearest_root(start: Path) -> Path | None:
    """The closest folder, from `start` upward, that holds a registry."""
    start = start.resolve()
    return next((folder for folder in (start, *start.parents) if (folder / layout.SETTINGS).is_file()), None)


def find_root(given: Path | None) -> Path:
    """The folder that holds registry/. Raises SetupError: a mistyped root must never pass as an empty registry."""
    if given is None:
        if root := nearest_root(Path.cwd()):
            return root
        message = f"There is no {layout.SETTINGS} in this folder or above it."
        raise SetupError(Place(".").error("no-registry", message, "Pass --root DIR, or run `kernelindex init`."))
    if (given / layout.SETTINGS).is_file():
        return given.resolve()
    above = nearest_root(given) if given.exists() else None
    hint = f"Did you mean `--root {above}`?" if above else "--root is the folder that holds registry/."
    message = f"There is no {layout.SETTINGS} in this folder." if given.is_dir() else "There is no such folder."
    raise SetupError(Place(str(given)).error("no-registry", message, hint))


def optional_root(given: Path | None) -> Path | None:
    """As `find_root`, for work that can do without a registry unless one is asked for."""
    return find_root(given) if given else nearest_root(Path.cwd())
