"""Writes blocks as GitHub's Markdown. Untrusted text is escaped, so it cannot become markup."""

import html
import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import PurePosixPath

from kernelindex.format.wording.text import clipped, inert
from kernelindex.report.blocks import (
    Block,
    Bullets,
    Facts,
    Findings,
    Heading,
    Listing,
    Listings,
    Paragraph,
    Table,
    and_more,
)

# With the outline's limit on lines, this keeps a report within a comment's 65,536 characters.
_MAX_LINE_LENGTH = 1000
# A code span of harmless characters, which is kept as it is.
_CODE = re.compile(r"(`[\w.:=/-](?:[\w .:=/-]*[\w.:=/-])?`)(?!`)")
# A character that can start markup. An underscore inside a word cannot.
_MARKUP = re.compile(r"[\\`*\[\]|~$#]|(?<![^\W_])_|_(?![^\W_])")
_STARTS_LIST = re.compile(r"(\d+[.)]|[-+]+)(\s|\Z)")
_LIST_MARK = re.compile(r"\A(\d*)([-+.)])")
# GitHub finds mentions, references, links and emoji after it has undone escapes, so these are broken up instead.
_FOUND_LATER = re.compile(
    r"@|#(?=\w)|:(?=//|[\w+-]*[a-z][\w+-]*:|[+-]?\d+:(?!\d))|\bwww(?=\.)|\bgh(?=-\d)", re.IGNORECASE
)
_ZERO_WIDTH_SPACE = "&#8203;"

# Code gets what the rest leaves of a comment, less a little for a last line and for what a workflow adds.
_MAX_BYTES_WITH_CODE = 64_000
_LINE_END = re.compile(r"\r\n|\r|\n")  # A compiler also ends a line, and so a comment, at a lone `\r`.
_LANGUAGES = {".py": "python", **dict.fromkeys((".c", ".cc", ".cpp", ".cu", ".cuh", ".h", ".hpp", ".hip"), "cuda")}


def markdown(blocks: Iterable[Block]) -> str:
    blocks = list(blocks)
    paragraphs = ["\n".join(_lines(block)) for block in blocks]
    for position, block in enumerate(blocks):
        if isinstance(block, Listings):
            room = _MAX_BYTES_WITH_CODE - sum(map(_size, paragraphs))
            paragraphs[position] = "\n\n".join(_listings(block.items, room))
    return "\n\n".join(paragraphs) + "\n"


def escaped(text: str, width: int = _MAX_LINE_LENGTH) -> str:
    """Escape `text`, and shorten it until the result has at most `width` characters."""
    text = inert(text).strip()
    result = _escaped(text)
    while len(result) > width:
        text = clipped(text, min(len(text) * 3 // 4, width))
        result = _escaped(text)
    return result


def _escaped(text: str) -> str:
    # The split puts ordinary text at the even positions, and code spans at the odd ones.
    parts = _CODE.split(text)
    for position in range(0, len(parts), 2):
        parts[position] = _escape_outside_code(parts[position])
    result = "".join(parts)
    if _STARTS_LIST.match(text):
        return _LIST_MARK.sub(r"\1\\\2", result)
    return result


def _escape_outside_code(text: str) -> str:
    # A NUL holds the place of each zero-width space, whose own `&` and `#` must not be escaped.
    text = _FOUND_LATER.sub("\\g<0>\0", text)
    text = _MARKUP.sub(r"\\\g<0>", text)
    text = text.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")
    return text.replace("\0", _ZERO_WIDTH_SPACE)


def _lines(block: Block) -> Iterator[str]:
    match block:
        case Heading(text, level):
            yield f"{'#' * (level + 1)} {escaped(text)}"
        case Paragraph(text):
            yield escaped(text)
        case Bullets(items):
            for item in items:
                yield f"- {escaped(item)}"
        case Facts():
            for name, value in block.items:
                yield "- " + escaped(f"{name}: {value}")
        case Table(header, rows, right_aligned):
            yield _row(header)
            alignments = ["--:" if name in right_aligned else "---" for name in header]
            yield f"|{'|'.join(alignments)}|"
            yield from map(_row, rows)
        case Findings(findings):
            for finding in findings:
                place = escaped(f"`{finding.path}:{finding.line}`", _MAX_LINE_LENGTH // 4)
                said = escaped(f"{finding.message} {finding.hint}", _MAX_LINE_LENGTH * 2 // 3)
                yield f"- **{finding.severity}** {place}: {said} (`{finding.code}`)"


def _row(cells: Sequence[str]) -> str:
    safe_cells = [escaped(cell, _MAX_LINE_LENGTH // len(cells)) for cell in cells]
    return f"| {' | '.join(safe_cells)} |"


def _size(paragraph: str) -> int:
    return len(paragraph.encode()) + len("\n\n")


def _listings(listings: Sequence[Listing], room: int) -> Iterator[str]:
    """Name every file, and show those that fit in the bytes that are left. If even the names do not fit, count some."""
    mentions = [_mention(listing) for listing in listings]
    spare = room - sum(map(_size, mentions))
    if spare < 0:
        spare = room // 4
    for position, (listing, mention) in enumerate(zip(listings, mentions, strict=True)):
        paragraph = mention
        if listing.text is not None:
            folded = _folded(listing, listing.text)
            extra = _size(folded) - _size(mention)
            if extra <= spare:
                paragraph = folded
                spare -= extra
        room -= _size(paragraph)
        if room < 0:
            for rest in and_more(len(listings) - position, "file"):
                yield from _lines(rest)
            return
        yield paragraph


def _title(listing: Listing) -> str:
    """Write a file's name and owner as HTML. GitHub finds no mention, reference or link inside `code`."""
    owner = f"<code>{html.escape(inert(listing.owner))}</code>"
    if not listing.name:
        return owner
    return f"<code>{html.escape(inert(listing.name))}</code> · {owner}"


def _mention(listing: Listing) -> str:
    state = "not shown"
    if listing.same_as:
        state = f"the same file as for <code>{html.escape(inert(listing.same_as))}</code>"
    # Inside `p`, no character of a name is read as Markdown.
    return f"<p>{_title(listing)}: {state}. Stored as <code>{listing.stored_path}</code></p>"


def _folded(listing: Listing, text: str) -> str:
    extent = "" if listing.is_whole else ": only its start"
    language = _LANGUAGES.get(PurePosixPath(listing.name).suffix, "text")
    lines = [f"<details><summary>{_title(listing)}{extent}</summary>", ""]
    lines += [f"Stored as `{listing.stored_path}`", "", f"```{language}"]
    # A line that starts with its number can neither close the fence nor be a workflow command.
    for number, line in enumerate(_LINE_END.split(text.rstrip("\r\n")), start=1):
        lines.append(inert(f"{number:>3}  {line.expandtabs()}"))
    return "\n".join([*lines, "```", "", "</details>"])
