"""Writes blocks as GitHub's Markdown. Untrusted text is escaped, so it cannot become markup."""

import re
from collections.abc import Iterable, Iterator, Sequence

from kernelindex.format.wording.text import clipped, inert
from kernelindex.report.blocks import Block, Bullets, Facts, Findings, Heading, Paragraph, Table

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


def markdown(blocks: Iterable[Block]) -> str:
    paragraphs = ["\n".join(_lines(block)) for block in blocks]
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
