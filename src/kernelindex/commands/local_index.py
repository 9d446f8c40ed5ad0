"""The index of the local registry, which questions are answered from. It is kept until the registry changes."""

import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from kernelindex.commands.cache import cache_folder, folder_stamp, key_of, registry_stamp
from kernelindex.format.findings import SetupError
from kernelindex.format.progress import Progress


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
