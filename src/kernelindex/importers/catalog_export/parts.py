"""Splits an export into independent parts, which can be imported in parallel with bounded memory."""

import weakref
from array import array
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from tempfile import SpooledTemporaryFile
from typing import Any

import orjson

from kernelindex.format.digests import is_digest, short
from kernelindex.format.fields import get_at
from kernelindex.format.limits import MIB
from kernelindex.format.progress import Progress, no_progress
from kernelindex.importers.catalog_export.importer import SERVING_TABLES, read_export
from kernelindex.importers.catalog_export.reading import ExportLine, lines_of_export
from kernelindex.importers.collector import ImportedResults

_BYTES_IN_MEMORY = 128 * MIB

_PART_BYTES = 2_000_000
_SHARED_TABLES = ("sources", "projects")
_DIGEST_POINTERS = (
    ("semanticDigest",),
    ("workloadDigest",),
    ("implementationDigest",),
    ("runDigest",),
    ("manifest", "spec", "operationSpecDigest"),
    ("manifest", "spec", "operation", "specDigest"),
    ("manifest", "run", "spec", "workloadDigest"),
    ("manifest", "run", "spec", "implementationDigest"),
)


def export_parts(path: Path, progress: Progress = no_progress) -> list[Callable[[], ImportedResults]]:
    """Split an export into parts. Raises RefusedError if the file as a whole cannot be read.

    Rows are not validated here. A bad line goes into some part, which reports it.
    """
    spool = _Spool(str(path))
    shared, families = _shared_lines_and_families(lines_of_export(path, progress), spool)
    batches = [list(shared)]
    size = 0
    for family in families:
        if size >= _PART_BYTES:
            batches.append([])
            size = 0
        batches[-1] += family
        size += sum(map(spool.size_of, family))
    first, *others = [_SpooledLines(spool, sorted(batch)) for batch in batches]
    shared_lines = list(_SpooledLines(spool, shared))
    # The sources and projects belong to the first part, but the others may cite them.
    return [partial(read_export, first, []), *(partial(read_export, lines, shared_lines) for lines in others)]


class _Spool:
    """An export's lines by position, in a temporary file if it is large. All are added before any is read."""

    def __init__(self, path: str) -> None:
        self._path = path
        self._file = SpooledTemporaryFile(_BYTES_IN_MEMORY)  # noqa: SIM115 (it is closed with the spool)
        weakref.finalize(self, self._file.close)
        self._offsets = array("Q", [0])
        self._numbers = array("Q")
        self._unended_position: int | None = None

    def add(self, line: ExportLine) -> int:
        """Keep a line, and return its position."""
        position = len(self._numbers)
        self._file.write(line.content)
        self._offsets.append(self._offsets[-1] + len(line.content))
        self._numbers.append(line.number)
        if line.is_unended:
            self._unended_position = position
        return position

    def size_of(self, position: int) -> int:
        return self._offsets[position + 1] - self._offsets[position]

    def line_at(self, position: int) -> ExportLine:
        self._file.seek(self._offsets[position])
        content = self._file.read(self.size_of(position))
        is_unended = position == self._unended_position
        return ExportLine(self._path, self._numbers[position], content, position == 0, is_unended)


@dataclass(frozen=True)
class _SpooledLines:
    """Some of a spool's lines. They are read only when they are needed."""

    spool: _Spool
    positions: Sequence[int]

    def __iter__(self) -> Iterator[ExportLine]:
        return map(self.spool.line_at, self.positions)

    def __reduce__(self) -> tuple[Any, ...]:
        """Send a worker process the lines themselves, as a list. It cannot share the open file."""
        return list, (list(self),)


def _shared_lines_and_families(lines: Iterable[ExportLine], spool: _Spool) -> tuple[list[int], list[list[int]]]:
    """Add the lines to the spool, and return their positions in it.

    First come the lines of the shared tables, and then the other lines, in families that are linked together.
    """
    shared = []
    others = []
    link_sets = _LinkSets()
    for line in lines:
        position = spool.add(line)
        try:
            value = orjson.loads(line.content)
        except orjson.JSONDecodeError:
            value = None
        table = get_at(value, ("table",))
        if table in _SHARED_TABLES:
            shared.append(position)
        else:
            links = _links(table, get_at(value, ("row",)))
            others.append((link_sets.join(links), position))

    families: dict[object, list[int]] = defaultdict(list)
    for link, position in others:
        # A line with no links is a family by itself.
        key = link_sets.root(link) if link else position
        families[key].append(position)
    return shared, list(families.values())


def _links(table: object, row: object) -> list[str]:
    """Return the digests and ids of a row and of what it cites.

    Digests are shortened as they are in folder names, so that a partition is never split.
    """
    if table in SERVING_TABLES:
        return ["serving"]  # Several models cite one configuration or workload, so these rows stay together.
    links = []
    if table in ("operations", "workloads", "implementations", "benchmark_runs"):
        for pointer in _DIGEST_POINTERS:
            digest = get_at(row, pointer)
            if is_digest(digest):
                links.append(short(digest))
    if table == "benchmark_runs":
        for field in ("id", "supersedesId"):
            run_id = get_at(row, (field,))
            if run_id is not None:
                links.append(f"id {run_id}")
    if table in ("operations", "operation_aliases"):
        field = "id" if table == "operations" else "operationId"
        operation_id = get_at(row, (field,))
        if operation_id is not None:
            links.append(f"operation {operation_id}")
    return links


class _LinkSets:
    """Disjoint sets of links (union-find). One link of each set, its root, stands for the set."""

    def __init__(self) -> None:
        self._parents: dict[str, str] = {}

    def root(self, link: str) -> str:
        parent = self._parents.get(link, link)
        while parent != link:
            grandparent = self._parents.get(parent, parent)
            self._parents[link] = grandparent  # This shortens the next search.
            link, parent = parent, grandparent
        return link

    def join(self, links: list[str]) -> str | None:
        """Merge the sets of all `links`, and return the new root. Return None if there are no links."""
        if not links:
            return None
        *old_roots, new_root = [self.root(link) for link in links]
        for old_root in old_roots:
            self._parents[old_root] = new_root
        return new_root
