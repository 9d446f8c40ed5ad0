"""Picks the source that reads a file or a folder, for `import PATH`."""

import os
import shlex
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from kernelindex.format.findings import Place, RefusedError, SetupError
from kernelindex.format.wording.text import listed
from kernelindex.importers.files import read_text
from kernelindex.importers.formats import CHECKOUT, MARKDOWN_PAGE, Format, not_read, recognise
from kernelindex.importers.table.pages import is_markdown

MAX_FILES = 1000
_BYTES_OF_EACH_FILE = 16 * 1024
_HIDDEN = (".", "__MACOSX")
_NAME_THE_SOURCE = "Name its source, as in `kernelindex import table PATH`. `kernelindex import --help` lists them."


@dataclass(frozen=True)
class PickedSource:
    format: Format
    """`format.source` is the name of the `import` command."""
    path: Path
    """What to give that command: the path itself, or the only file of results in a folder."""


def pick_source(path: Path) -> PickedSource:
    """Tell by its content which source reads a file or a folder. Raises RefusedError if none does."""
    place = Place(str(path))
    if path.is_dir():
        return _pick_for_folder(path)
    if not path.is_file():
        if path.exists():
            raise SetupError(place.error("unreadable", "A pipe or a device cannot be read twice.", _NAME_THE_SOURCE))
        raise SetupError(place.error("unreadable", "There is no such file or folder.", "Check the path."))
    found = recognise(path)
    if is_markdown(path) and not (found and found.source):
        found = MARKDOWN_PAGE  # A page may quote any tool's output beside its table.
    if not found:
        read_text(path)  # This names an empty file, a Git LFS pointer, and bytes that are not text.
        raise RefusedError(place.error("wrong-format", "This has the marks of no known format.", _NAME_THE_SOURCE))
    if not found.source:
        raise not_read(place, found)
    return PickedSource(found, path)


def _pick_for_folder(folder: Path) -> PickedSource:
    if (folder / "KernelBench" / "level1").is_dir():
        return PickedSource(CHECKOUT, folder)
    place = Place(str(folder))
    results = []
    for count, file in enumerate(_files_below(folder)):
        if count == MAX_FILES:
            message = f"The first {MAX_FILES:,} files do not show what this folder is, and no more are looked at."
            raise RefusedError(place.error("too-large", message, "Give the file of results, or name the source."))
        found = recognise(file, _BYTES_OF_EACH_FILE)
        if found and found.reads_folder:
            return PickedSource(found, folder)
        if found and found.source:
            results.append(file)
    if not results:
        message = "This folder holds no file of results in a known format."
        raise RefusedError(place.error("wrong-format", message, "Give the file itself, to see why it is not read."))
    if len(results) > 1:
        names = listed([str(file.relative_to(folder)) for file in results])
        message = f"This folder holds several files of results: {names}."
        hint = f"Import each by itself, as in: kernelindex import {shlex.quote(str(results[0]))}"
        raise RefusedError(place.error("several-documents", message, hint))
    return pick_source(results[0])


def _files_below(folder: Path) -> Iterator[Path]:
    """Yield a folder's own files and then those of its subfolders, but none that is hidden."""
    for parent, subfolders, names in os.walk(folder):
        subfolders[:] = sorted(name for name in subfolders if not name.startswith(_HIDDEN))
        for name in sorted(names):
            file = Path(parent, name)
            if not name.startswith(_HIDDEN) and file.is_file():
                yield file
