"""The part of the gate's report that shows a change's code, or says where it is."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from kernelindex.format.wording.text import clipped, listed
from kernelindex.gate.result import NewCode
from kernelindex.report.blocks import Block, Bullets, Heading, Listing, Listings, and_more

_MAX_REPOSITORIES = 4
_NAME_WIDTH = 120
_OWNERS = {"kernel": "kernel", "reference": "reference of", "inputs": "inputs of"}


def code_blocks(new_code: Sequence[NewCode]) -> Iterator[Block]:
    stored = [listing for code in new_code for listing in _listings(code)]
    if stored:
        yield Heading("New code")
        yield Listings(stored)
    yield from _not_stored([code for code in new_code if not code.stored_path])


def _listings(code: NewCode) -> Iterator[Listing]:
    if not code.stored_path:
        return
    owner = f"{_OWNERS[code.role]} {code.name}"
    if code.same_as:
        yield Listing(owner, _shown_name(code.file_name), code.stored_path, same_as=code.same_as)
    for file in code.files:
        yield Listing(owner, _shown_name(file.name), code.stored_path, file.text, file.is_whole)


def _shown_name(name: str | None) -> str:
    return clipped(name or "", _NAME_WIDTH)


def _not_stored(kernels: Sequence[NewCode]) -> Iterator[Block]:
    """Say where the source of these kernels is. An import's kernels often share a repository, and so a line."""
    names_by_place: dict[str, list[str]] = defaultdict(list)
    for kernel in kernels:
        place = kernel.repository or ""
        if kernel.repository and kernel.commit:
            place += f" at {kernel.commit[:12]}"
        names_by_place[place].append(kernel.name)
    sentences = []
    if nowhere := names_by_place.pop("", None):
        sentences.append(f"The source of {listed(nowhere)} is not stored, and no repository is given.")
    for place, names in list(names_by_place.items())[:_MAX_REPOSITORIES]:
        sentences.append(f"The source of {listed(names)} is not stored. See {place}")
    if sentences:
        yield Bullets(sentences)
    yield from and_more(len(names_by_place) - _MAX_REPOSITORIES, "such place")
