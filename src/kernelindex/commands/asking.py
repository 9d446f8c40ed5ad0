"""Opens an index for the commands that read one, and exports it."""

import os
import shutil
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from kernelindex.commands.cache import cache_folder, folder_stamp, key_of, registry_stamp
from kernelindex.format.findings import Place, SetupError
from kernelindex.format.progress import Progress, no_progress
from kernelindex.index.client import Index
from kernelindex.registry.tree import optional_root

# The index of the local registry, which questions are answered from. It is kept until the registry changes.


@contextmanager
def local_index(root: Path, cache: bool, progress: Progress) -> Iterator[Path]:
    """Yield a folder that holds the registry's index. Raises RefusedError if the registry has an error."""
    folder = cache_folder(root) if cache else None
    if folder and _bring_up_to_date(root, folder, progress):
        yield folder / "index"
        return
    with tempfile.TemporaryDirectory(prefix="kernelindex-") as temporary:
        _build(Path(temporary, "index"), root, cache, progress)
        yield Path(temporary, "index")


def _bring_up_to_date(root: Path, folder: Path, progress: Progress) -> bool:
    """Build the kept index again if it or the registry has changed. Return False if it cannot be kept."""
    index = folder / "index"
    stamp_file = folder / "index.stamp"
    of_registry = registry_stamp(root)

    def stamp() -> bytes:
        return key_of(of_registry, folder_stamp(index)).encode()

    with suppress(OSError):
        if of_registry and stamp_file.read_bytes() == stamp():
            return True
    try:
        _build(index, root, True, progress)
        stamp_file.write_bytes(stamp())
    except (OSError, SetupError):
        # The folder is damaged, or its disk is full. A fault that lies elsewhere comes again without it.
        shutil.rmtree(index, ignore_errors=True)
        return False
    return True


def _build(out: Path, root: Path, cache: bool, progress: Progress) -> None:
    from kernelindex.commands.building import build  # It is slow to import, and an unchanged registry needs none.

    build(out, root, progress=progress, site=False, cache=cache)


# Opens an index for the commands that read one, and exports an index to a file.


@dataclass(frozen=True)
class IndexOptions:
    index: str | None = None
    root: Path | None = None
    cache: bool = True
    timeout: float = 10


@contextmanager
def opened(options: IndexOptions, progress: Progress = no_progress) -> Iterator[Index]:
    """Open the index that the options or KERNELINDEX_INDEX name. Raises RefusedError.

    If none is named, it is an index of the local registry.
    """
    location = options.index
    if not location and not options.root:
        location = os.environ.get("KERNELINDEX_INDEX")
    if location:
        with Index(location, cache=options.cache, timeout=options.timeout) as index:
            yield index
        return
    root = optional_root(options.root)
    if root is None:
        message = "No index is named, and there is no registry here."
        hint = "Pass --index with its folder or address, or set KERNELINDEX_INDEX."
        raise SetupError(Place(".").error("no-index", message, hint))
    with local_index(root, options.cache, progress) as folder, Index(folder) as index:
        yield index


def export(
    options: IndexOptions, table_format: str, out: Path | None, progress: Progress = no_progress, serving: bool = False
) -> int:
    """Export the index's kernel runs, or else its `serving` runs, as a table. Return how many there are.

    Raises RefusedError. The file `out` is written completely or not at all. Without it, the table goes
    to standard output.
    """
    from kernelindex.index.export import kernel_table, serving_table, table_writer

    write = table_writer(table_format)
    with opened(options, progress) as index:
        if serving:
            cohorts = index.cohorts()
            table = serving_table(cohorts)
            run_count = sum(len(cohort.runs) for cohort in cohorts)
        else:
            groups = index.groups()
            table = kernel_table(groups)
            run_count = sum(len(group.runs) for group in groups)
    if out is None:
        write(table, sys.stdout.buffer)
        sys.stdout.buffer.flush()
    elif out.exists() and not out.is_file():  # A pipe or a device must not be replaced.
        with out.open("wb") as file:
            write(table, file)
    else:
        target = out.resolve()
        target.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".kernelindex-", dir=target.parent) as folder:
            temporary = Path(folder, "new")
            with temporary.open("wb") as file:
                write(table, file)
            temporary.replace(target)
    return run_count
