"""Adds files to a registry, all or nothing.

The files are written beside the registry first. Renaming that folder commits them, and they are then moved in,
each after what it cites. A failure moves them back. A process that is killed leaves a valid registry and the rest
of its files, which the next writer moves in.
"""

import os
import shutil
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from kernelindex.model.findings import Finding, Place
from kernelindex.model.progress import Progress, no_progress
from kernelindex.store import layout
from kernelindex.store.locks import locked
from kernelindex.store.tree import FolderTree, write_file

STAGING = ".kernelindex-staging"
PENDING = ".kernelindex-pending"


@contextmanager
def reading(root: Path) -> Iterator[None]:
    """Keep writers out, so that a reader never sees half of an addition."""
    with locked(root / layout.REGISTRY, exclusive=False):
        yield


@contextmanager
def writing(root: Path) -> Iterator[None]:
    """Keep everyone else out, and finish what a killed writer committed."""
    with locked(root / layout.REGISTRY, exclusive=True):
        shutil.rmtree(root / STAGING, ignore_errors=True)
        if (root / PENDING).is_dir():
            _move_in(root, _pending_paths(root), [])
            shutil.rmtree(root / PENDING)
        yield


def unfinished_write(root: Path) -> list[Finding]:
    if not (paths := _pending_paths(root)):
        return []
    message = f"An `add` or `import` was killed with {len(paths)} of its files still to be moved into the registry."
    return [Place(PENDING).warning("unfinished-write", message, "Run that command again: it finishes the work.")]


def write_files(root: Path, files: Mapping[str, bytes], progress: Progress = no_progress) -> None:
    """Add files that do not exist yet, given in the order in which they may appear. Call it inside `writing`."""
    if files:
        with staging(root) as commit:
            for done, (path, data) in enumerate(files.items(), 1):
                stage(root, path, data)
                progress("Writing files", done, len(files))
            commit(list(files))


@contextmanager
def staging(root: Path) -> Iterator[Callable[[list[str]], None]]:
    """Any process may `stage` files inside it. It gives what adds them, in the order given; without that, none is."""
    moved: list[str] = []

    def commit(paths: list[str]) -> None:
        write_file(root / STAGING, "order", "\n".join(paths).encode())
        (root / STAGING).rename(root / PENDING)
        _move_in(root, paths, moved)

    try:
        write_file(root / STAGING, ".gitignore", b"*\n")
        yield commit
    except BaseException:
        _move_back(root, moved)  # If this fails too, the rest stays pending, as after a kill.
        _discard(root)
        raise
    _discard(root)


def stage(root: Path, path: str, data: bytes) -> None:
    write_file(root, f"{STAGING}/{path}", data)


def delete_files(root: Path, paths: Sequence[str]) -> None:
    """Take back files that were never published, last first. It takes the lock itself."""
    with locked(root / layout.REGISTRY, exclusive=True):
        for path in reversed(paths):
            (root / path).unlink(missing_ok=True)
            _prune(root, path)


def _pending_paths(root: Path) -> list[str]:
    present = {file.path for file in FolderTree(root / PENDING).files(layout.REGISTRY) if file.regular}
    order = FolderTree(root / PENDING).read("order", 2**31) or b""
    return [path for path in order.decode(errors="replace").split("\n") if path in present]


def _move_in(root: Path, paths: list[str], moved: list[str]) -> None:
    made = set()
    for path in paths:
        if not os.path.lexists(f"{root}/{path}"):
            moved.append(path)
            if (folder := path.rpartition("/")[0]) not in made:
                (root / folder).mkdir(parents=True, exist_ok=True)
                made.add(folder)
            os.rename(f"{root}/{PENDING}/{path}", f"{root}/{path}")  # noqa: PTH104 - two Paths cost more than the move.


def _move_back(root: Path, moved: list[str]) -> None:
    for path in reversed(moved):
        with suppress(FileNotFoundError, NotADirectoryError):
            (root / path).rename(root / PENDING / path)
        _prune(root, path)


def _prune(root: Path, path: str) -> None:
    for folder in Path(path).parents[:-2]:
        with suppress(OSError):  # Not empty, or never made.
            (root / folder).rmdir()


def _discard(root: Path) -> None:
    # Renamed first, so that being killed in the middle cannot leave part of a committed addition.
    with suppress(FileNotFoundError):
        (root / PENDING).rename(root / STAGING)
    shutil.rmtree(root / STAGING, ignore_errors=True)
