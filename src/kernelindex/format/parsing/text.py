"""Decodes a file's bytes, and says what the file is when someone gives the wrong sort by mistake."""

import json
import re
from dataclasses import dataclass

from kernelindex.format.findings import Finding, Place, RefusedError
from kernelindex.format.limits import MIB, Limits

_SAVE_AS_CSV = "Save the sheet as CSV, and give that to `kernelindex import table`."

_CONFLICT_MARKER = re.compile(r"^(<{7}|>{7})( |$)", re.MULTILINE)
_PASTED = re.compile("(?P<fence>^```)|(?P<space>\xa0)|(?P<quote>[\u201c\u201d])")
_PASTED_NAMES = {
    "fence": ("a Markdown code fence", "Delete the ``` lines."),
    "space": ("a no-break space (U+00A0)", "Replace each with a plain space."),
    "quote": ("a curly quote", 'Replace each with a straight one: ".'),
}
_LFS_POINTER = "version https://git-lfs.github.com/spec/"


@dataclass(frozen=True)
class Text:
    """A file's text, or the part of it that starts at `first_line`."""

    path: str
    content: str
    first_line: int = 1

    def place(self, line: int, column: int) -> Place:
        """Convert a parser's line and column, which count from 0, to a place."""
        return Place(self.path, self.first_line + line, column + 1)

    def place_at(self, offset: int) -> Place:
        line_start = self.content.rfind("\n", 0, offset) + 1
        return self.place(self.content.count("\n", 0, offset), offset - line_start)


@dataclass(frozen=True)
class BinaryFormat:
    """A format that people give by mistake instead of text."""

    signature: bytes
    """A regular expression for the start of the file."""
    name: str
    hint: str

    def starts(self, data: bytes) -> bool:
        return re.match(self.signature, data) is not None


# A frame, or the skippable frame that parallel compressors put first.
ZSTANDARD = BinaryFormat(
    rb"\x28\xb5\x2f\xfd|[\x50-\x5f]\x2a\x4d\x18",
    "a Zstandard archive",
    "Unpack it first. A catalog export goes to `kernelindex import kernelindex`.",
)
BINARY_FORMATS = (
    ZSTANDARD,
    BinaryFormat(rb"\x1f\x8b", "a gzip archive", "Unpack it first."),
    BinaryFormat(rb"PK\x03\x04", "a spreadsheet or a ZIP archive", f"{_SAVE_AS_CSV} Unpack an archive first."),
    BinaryFormat(rb"\xd0\xcf\x11\xe0", "an Excel workbook", _SAVE_AS_CSV),
    BinaryFormat(rb"PAR1", "a Parquet file", "Save it as CSV, and give that to `kernelindex import table`."),
    BinaryFormat(rb"%PDF-", "a PDF", "Give the file that the figures came from, or copy them into a CSV file."),
    BinaryFormat(
        rb"\x89PNG", "a picture", "Triton saves a .csv beside its plot: give that to `kernelindex import table`."
    ),
)
# For speed: every stored file is tested, and this one pattern rules out all the formats at once.
_ANY_SIGNATURE = re.compile(b"|".join(binary.signature for binary in BINARY_FORMATS))


def decode(data: bytes, path: str, limits: Limits) -> Text:
    """Decode a file, and change its line ends to LF. Raises RefusedError."""
    if len(data) > limits.max_bytes:
        message = f"The file is larger than {limits.max_bytes // MIB} MiB, the limit for {limits.subject}."
        raise RefusedError(Place(path).error("too-large", message, limits.advice))
    refuse_other_formats(data, path)
    content = _decoded(data, path).replace("\r\n", "\n").replace("\r", "\n")
    text = Text(path, content)
    nul_offset = content.find("\0")
    if nul_offset >= 0:
        raise _nul_error(text.place_at(nul_offset))
    _refuse_conflict_markers(text)
    return text


def refuse_other_formats(start: bytes, path: str) -> None:
    """Raise RefusedError if a file's first bytes show that it is not the text it should be."""
    if start.startswith(_LFS_POINTER.encode()):
        hint = "Run `git lfs pull` to get the file itself. Keep registry files out of Git LFS."
        raise RefusedError(Place(path).error("lfs-pointer", "This is a Git LFS pointer, not the file.", hint))
    if binary := binary_format_of(start):
        raise RefusedError(Place(path).error("wrong-format", f"This is {binary.name}, not text.", binary.hint))
    # The name has a byte order only if there is no byte-order mark, and it was guessed from NUL bytes.
    if encoding_of(start).endswith(("-le", "-be")):
        raise _nul_error(Place(path, 1, start.index(0) + 1))


def encoding_of(start: bytes) -> str:
    """Return the encoding that a file's byte-order mark names, or UTF-8."""
    return json.detect_encoding(start)


def binary_format_of(start: bytes) -> BinaryFormat | None:
    if not _ANY_SIGNATURE.match(start):
        return None
    return next(binary for binary in BINARY_FORMATS if binary.starts(start))


def pasting_fault(text: Text, line: int) -> Finding | None:
    """Look for what chats, web pages and word processors put into copied text.

    `line` has a syntax error. It is searched first, and then the line above it.
    """
    lines = text.content.split("\n", line + 1)
    for number in (line, line - 1):
        if not 0 <= number < len(lines):
            continue
        found = _PASTED.search(lines[number])
        if found:
            name, hint = _PASTED_NAMES[found.lastgroup or ""]
            return text.place(number, found.start()).error("syntax", f"This is {name}.", hint)
    return None


def _refuse_conflict_markers(text: Text) -> None:
    # This test is far quicker than the pattern.
    if "<<<<<<<" not in text.content and ">>>>>>>" not in text.content:
        return
    marker = _CONFLICT_MARKER.search(text.content)
    if marker:
        hint = "Keep one side, and delete the <<<<<<<, ======= and >>>>>>> lines."
        message = "The file holds merge-conflict markers."
        raise RefusedError(text.place_at(marker.start()).error("merge-conflict", message, hint))


def _decoded(data: bytes, path: str) -> str:
    try:
        return data.decode(encoding_of(data))
    except UnicodeDecodeError as error:
        before = error.object[: error.start].decode(error.encoding, "replace")
        message = f"Byte 0x{error.object[error.start]:02x} is not valid {error.encoding.upper()}."
        place = Text(path, before).place_at(len(before))
        raise RefusedError(place.error("encoding", message, "Save the file as UTF-8.")) from None


def _nul_error(place: Place) -> RefusedError:
    message = "The file holds NUL bytes: it is binary, or UTF-16 without a byte-order mark."
    return RefusedError(place.error("encoding", message, "Save it as UTF-8 text."))
