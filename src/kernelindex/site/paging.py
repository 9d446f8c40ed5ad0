"""Spreads a page's content over numbered pages, so that none is too large whatever the registry holds."""

from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from markupsafe import Markup

from kernelindex.format.serialise import to_json

MAX_BYTES = 500_000
"""No page is larger."""

# What these two leave is for a page's head, headings and notes.
_ROOM_FOR_PIECES = 400_000
_ROOM_FOR_INDEX = 60_000
_HEADING_MARKUP_BYTES = 60
_MOST_BYTES_FOR_A_CHARACTER = 6


@dataclass(frozen=True)
class Piece:
    """A part of a page that is never divided, such as a chart or a row. Whoever draws one keeps it under 200 kB."""

    html: Markup
    anchor: str = ""
    """The id in it that links lead to, if there is one."""
    heading: str = ""
    """The heading that it shares with its neighbours."""

    @cached_property
    def size(self) -> int:
        """The most bytes that it can add to a page, which is when its heading is written for it alone."""
        size = len(self.html.encode())
        if self.heading:
            size += _HEADING_MARKUP_BYTES + _MOST_BYTES_FOR_A_CHARACTER * len(self.heading)
        return size


Sections = Mapping[str, Sequence[Piece]]


@dataclass(frozen=True)
class Pages:
    """The pages that continue the one at `first_path`. Each has the next pieces of every section."""

    first_path: str
    contents: Sequence[Sections]

    def path(self, number: int) -> str:
        """Return the path of a page. They are numbered from 1."""
        return self.first_path if number == 1 else self.first_path.replace(".html", f"-{number}.html")

    def file_name(self, number: int) -> str:
        return self.path(number).rpartition("/")[2]

    @cached_property
    def numbers(self) -> dict[str, int]:
        """The number of the page that has each anchor."""
        found = {}
        for number, sections in enumerate(self.contents, 1):
            for pieces in sections.values():
                found.update({piece.anchor: number for piece in pieces if piece.anchor})
        return found

    def link(self, anchor: str, from_number: int) -> str:
        """Return the link to an anchor from one of these pages."""
        number = self.numbers[anchor]
        return f"#{anchor}" if number == from_number else f"{self.file_name(number)}#{anchor}"

    @property
    def anchors_path(self) -> str:
        return f"search/anchors/{self.first_path.removesuffix('.html')}.json"

    def anchors_file(self) -> Iterator[tuple[str, bytes]]:
        """Yield the file with which `page.js` follows a link to an anchor that is on another page, if any is."""
        if len(self.contents) > 1:
            yield self.anchors_path, to_json({anchor: self.file_name(n) for anchor, n in self.numbers.items()})


def spread(first_path: str, sections: Sections, weights: Mapping[str, int] | None = None) -> Pages:
    """Fill as few pages as the pieces need. Sections share a page by their `weights`, which default to 1."""
    waiting = {name: deque(pieces) for name, pieces in sections.items()}
    contents = [_fill_page(waiting, weights or {})]
    while any(waiting.values()):
        contents.append(_fill_page(waiting, weights or {}))
    return Pages(first_path, contents)


def _fill_page(waiting: Mapping[str, deque[Piece]], weights: Mapping[str, int]) -> Sections:
    page: dict[str, list[Piece]] = {name: [] for name in waiting}
    shares = {name: 0.0 for name, pieces in waiting.items() if pieces}
    used = 0
    while shares:
        name = min(shares, key=shares.__getitem__)
        pieces = waiting[name]
        if not pieces or (used and used + pieces[0].size > _ROOM_FOR_PIECES):
            del shares[name]
            continue
        piece = pieces.popleft()
        page[name].append(piece)
        used += piece.size
        shares[name] += piece.size / weights.get(name, 1)
    return page


def thinned(entries: Sequence[Piece]) -> Sequence[Piece]:
    """Return all the entries of an index or, if they are too many, every second, every fourth, and so on."""
    while sum(entry.size for entry in entries) > _ROOM_FOR_INDEX and len(entries) > 1:
        entries = entries[::2]
    return entries
