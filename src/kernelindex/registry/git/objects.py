"""Reads a tree from Git's objects alone. No working file, attribute or setting changes the result."""

import os
import re
import subprocess
from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from kernelindex.format.findings import Place, SetupError
from kernelindex.registry.git.repository import Repository, own_environment
from kernelindex.registry.tree import LITTER, TreeFile

_MAX_TREE_BYTES = 2**30
_FILES_PER_BATCH = 5000
# For fewer files, starting Git again costs more than asking for each in turn.
_LEAST_FILES_TO_READ_AHEAD = 200
# To read and drop up to this many bytes costs less than to restart `git cat-file`.
_CHEAPER_THAN_A_RESTART = 2**20


class TreeEntry(NamedTuple):
    mode: int
    id: str

    @property
    def is_folder(self) -> bool:
        return self.mode >> 12 == 0o04  # The file type is above the 12 permission bits.

    @property
    def is_regular(self) -> bool:
        return self.mode >> 12 == 0o10


@dataclass(frozen=True, slots=True)
class FileChange:
    path: str
    before: TreeEntry | None
    after: TreeEntry | None


class GitObjects:
    """Reads a repository's objects. Methods raise SetupError if Git cannot read one.

    Each process that reads gets its own `git cat-file`. GitPython does not start it: when a forked
    worker dropped GitPython's wrapper, that would kill the parent's `git cat-file`.
    """

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._readers: dict[int, subprocess.Popen[bytes]] = {}
        self._listings: dict[str, dict[str, TreeEntry]] = {}
        self._read_ahead: dict[str, bytes | None] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        return GitObjects, (self._folder,)

    @property
    def repository(self) -> Repository:
        return Repository(self._folder)

    def close(self) -> None:
        if reader := self._readers.pop(os.getpid(), None):
            reader.kill()
            # Leaving the block closes the pipes and waits for the process.
            with suppress(BrokenPipeError), reader:
                pass

    def tree(self, commit_or_tree: str | None) -> "GitTree":
        """Return the tree with this id, or a commit's tree. None gives an empty tree."""
        if not commit_or_tree:
            return GitTree(self, None)
        tree_id, _ = self._request(f"{commit_or_tree}^{{tree}}", _MAX_TREE_BYTES)
        return GitTree(self, tree_id)

    def blob(self, blob_id: str, limit: int) -> bytes:
        data = self._read_ahead.pop(blob_id, None)
        if data is None:
            _, data = self._request(blob_id, limit)
        return data[: limit + 1]

    def read_ahead(self, blob_ids: Sequence[str], limit: int) -> None:
        """Get these blobs in one request, so that `blob` need not wait for Git for each one."""
        if len(blob_ids) >= _LEAST_FILES_TO_READ_AHEAD:
            self._read_ahead = self.repository.read_blobs(blob_ids, limit)

    def listing(self, tree_id: str | None) -> Mapping[str, TreeEntry]:
        """Return the entries of one folder, by name."""
        if tree_id is None:
            return {}
        if tree_id not in self._listings:
            data = self.blob(tree_id, _MAX_TREE_BYTES)
            self._listings[tree_id] = _parse_tree(data, id_bytes=len(tree_id) // 2)
        return self._listings[tree_id]

    def _request(self, name: str, limit: int) -> tuple[str, bytes]:
        """Return the object's id, and at most `limit` + 1 of its bytes."""
        reader = self._readers.get(os.getpid()) or self._start()
        assert reader.stdin
        assert reader.stdout
        with suppress(BrokenPipeError):
            reader.stdin.write(f"{name}\n".encode())
            reader.stdin.flush()

        header = reader.stdout.readline().decode().split()  # `id type size`, if the object exists.
        if len(header) != 3:
            raise self._give_up(name)
        object_id, size = header[0], int(header[2])
        read_limit = max(limit, _CHEAPER_THAN_A_RESTART)
        wanted = min(size, read_limit) + 1  # A whole object is followed by a newline.
        data = reader.stdout.read(wanted)
        if len(data) != wanted:
            raise self._give_up(name)
        if size > read_limit:
            self.close()  # Stop Git instead of reading the rest. The next request restarts it.
        return object_id, data[: min(size, limit + 1)]

    def _give_up(self, name: str) -> SetupError:
        """Stop Git, and return the error for an object that it could not read."""
        self.close()
        message = f"Git cannot read the object {name}."
        hint = "Run `git fsck`. A partial clone needs to reach its remote."
        return SetupError(Place(str(self._folder)).error("git-failed", message, hint))

    def _start(self) -> subprocess.Popen[bytes]:
        self._readers[os.getpid()] = subprocess.Popen(
            ["git", "cat-file", "--batch"],
            cwd=self._folder,
            env=own_environment(),
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
        )
        return self._readers[os.getpid()]


@dataclass(frozen=True)
class GitTree:
    """A `Tree` that reads Git's objects. It lists a folder only when that folder is needed."""

    objects: GitObjects
    id: str | None

    def below(self, folder: str) -> "GitTree":
        """Return the tree of a subfolder. It is empty if there is no such folder."""
        tree_id = self.id
        for name in folder.split("/"):
            if name:
                entry = self.objects.listing(tree_id).get(name)
                tree_id = _folder_id(entry)
        return GitTree(self.objects, tree_id)

    def entry(self, path: str) -> TreeEntry | None:
        folder, _, name = path.rpartition("/")
        return self.objects.listing(self.below(folder).id).get(name)

    def files(self, folder: str, skip: Container[str] = ()) -> Iterator[TreeFile]:
        for path, entry in self._entries_below(folder, skip):
            yield TreeFile(path, entry.is_regular)

    def blob_ids(self, folders: Iterable[str], skip: Container[str] = ()) -> dict[str, str]:
        """Return the id of each regular file below the folders, by path."""
        ids: dict[str, str] = {}
        for folder in folders:
            ids.update((path, entry.id) for path, entry in self._entries_below(folder, skip) if entry.is_regular)
        return ids

    def contents(self, folders: Iterable[str], limit: int) -> Iterator[tuple[str, bytes]]:
        """Yield the path and bytes of each file below the folders, far quicker than `read` would.

        A file that is larger than `limit` is left out.
        """
        files = list(self.blob_ids(folders).items())
        for start in range(0, len(files), _FILES_PER_BATCH):
            batch = files[start : start + _FILES_PER_BATCH]
            blobs = self.objects.repository.read_blobs([blob_id for _, blob_id in batch], limit)
            for path, blob_id in batch:
                if (data := blobs.get(blob_id)) is not None:
                    yield path, data

    def read_ahead(self, folders: Iterable[str], limit: int) -> None:
        """Make it quick to `read` each file below the folders once."""
        self.objects.read_ahead(list(self.blob_ids(folders).values()), limit)

    def _entries_below(self, folder: str, skip: Container[str]) -> Iterator[tuple[str, TreeEntry]]:
        pending = [(folder, self.below(folder).id)]
        while pending:
            current, tree_id = pending.pop()
            for name, entry in self.objects.listing(tree_id).items():
                path = f"{current}/{name}"
                if entry.is_folder:
                    if path not in skip:
                        pending.append((path, entry.id))
                elif name not in LITTER:
                    yield path, entry

    def folders(self, folder: str) -> list[str]:
        listing = self.objects.listing(self.below(folder).id)
        return [f"{folder}/{name}" for name, entry in listing.items() if entry.is_folder]

    def read(self, path: str, limit: int) -> bytes | None:
        entry = self.entry(path)
        if entry is None or not entry.is_regular:
            return None
        return self.objects.blob(entry.id, limit)

    def changes_to(self, other: "GitTree") -> list[FileChange]:
        """Return the files that differ in `other`, sorted by path.

        A folder with the same id on both sides is never opened.
        """
        changes = []
        pending = [("", self.id, other.id)]
        while pending:
            folder, before_id, after_id = pending.pop()
            before = self.objects.listing(before_id)
            after = self.objects.listing(after_id)
            # For speed, a set operation finds the few entries that differ in a large folder.
            differing = before.items() ^ after.items()
            changed_names = {name for name, _ in differing}
            for name in changed_names:
                old, new = before.get(name), after.get(name)
                if _folder_id(old) != _folder_id(new):
                    pending.append((f"{folder}{name}/", _folder_id(old), _folder_id(new)))
                if _file_entry(old) != _file_entry(new):
                    changes.append(FileChange(folder + name, _file_entry(old), _file_entry(new)))
        return sorted(changes, key=lambda change: change.path)


def _parse_tree(data: bytes, id_bytes: int) -> dict[str, TreeEntry]:
    """Parse a tree object. Each entry is an octal mode, a space, a name, a NUL and a binary id."""
    pattern = rb"(?s)([0-7]+) ([^\0]+)\0(.{%d})" % id_bytes
    entries = {}
    for mode, raw_name, raw_id in re.findall(pattern, data):
        name = raw_name.decode(errors="surrogateescape")
        entries[name] = TreeEntry(int(mode, 8), raw_id.hex())
    return entries


def _folder_id(entry: TreeEntry | None) -> str | None:
    return entry.id if entry and entry.is_folder else None


def _file_entry(entry: TreeEntry | None) -> TreeEntry | None:
    return None if entry and entry.is_folder else entry
