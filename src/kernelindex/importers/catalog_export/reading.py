"""Reads an export's lines, plain or in Zstandard, and sorts their rows by table. Limits apply to decompressed text."""

import io
from collections import defaultdict
from collections.abc import Container, Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from kernelindex.format.fields import get_at
from kernelindex.format.findings import Finding, Place, RefusedError, SetupError, shown
from kernelindex.format.limits import MIB, SUBMISSION
from kernelindex.format.parsing.documents import Document, parse
from kernelindex.format.parsing.text import ZSTANDARD, Text, encoding_of, refuse_other_formats
from kernelindex.format.progress import Progress
from kernelindex.format.zstandard import zstd
from kernelindex.importers.collector import ImportedResults, InputRow
from kernelindex.importers.formats import refuse_others

MAX_EXPORT_BYTES = 1024 * MIB
MAX_LINES = 2_000_000
MAX_LINE_CHARS = 4 * MIB

_DERIVED_TABLES = ("measurements", "serving_measurements", "record_events")


class ExportLine(NamedTuple):
    path: str
    number: int
    content: bytes
    is_first: bool
    is_unended: bool


def lines_of_export(path: Path, progress: Progress) -> Iterator[ExportLine]:
    """Yield an export's lines. Raises RefusedError if the file is too large, or of another format."""
    refuse_others(path, "kernelindex", "json", "manifests", "binary")
    for position, (text, is_unended) in enumerate(export_lines(path, progress)):
        yield ExportLine(text.path, text.first_line, text.content.encode(), position == 0, is_unended)


def tables_in(
    lines: Iterable[ExportLine], wanted: Container[str], result: ImportedResults
) -> dict[str, list[Document]]:
    """Return the rows of each `wanted` table, and record in `result` what happened to the other lines.

    Raises RefusedError if the file is not an export, or is cut off.
    """
    tables: dict[str, list[Document]] = defaultdict(list)
    for path, number, content, is_first, is_unended in lines:
        line = Text(path, content.decode(), number)
        try:
            table, row = _table_and_row(line)
        except RefusedError as refusal:
            fault = refusal.findings[0]
            if is_first and fault.code in ("syntax", "wrong-format"):
                raise RefusedError(_not_an_export(line)) from None
            if is_unended and fault.code == "syntax":
                place = line.place_at(len(line.content))
                raise RefusedError(place.error("cut-off", "The export is cut off.", "Download it again.")) from None
            result.rows.append(InputRow(f"line {line.first_line}", fault))
            continue
        if table in _DERIVED_TABLES:
            result.not_needed[f"{table} rows, which are recomputed from the runs"] += 1
        elif table in wanted:
            tables[table].append(row)
        else:
            fault = line.place(0, 0).error(
                "unknown-table", f"The table {shown(table)} is not imported.", "Keep the export."
            )
            result.rows.append(InputRow(f"line {line.first_line}", fault))
    return tables


def _table_and_row(line: Text) -> tuple[str, Document]:
    parsed = parse(line, SUBMISSION, json_only=True)
    if parsed.findings:
        raise RefusedError(*parsed.findings)
    document = parsed.documents[0]
    table = get_at(document.value, ("table",))
    row = get_at(document.value, ("row",))
    if len(parsed.documents) > 1 or not isinstance(table, str) or not isinstance(row, dict):
        hint = 'Each line is one {"table": "…", "row": {…}}.'
        raise RefusedError(line.place(0, 0).error("wrong-format", "The line is no row of a table.", hint))
    return table, document.child("row")


def _not_an_export(line: Text) -> Finding:
    start = line.content.strip()
    hint = 'An export has one {"table": "…", "row": {…}} on each line.'
    if start in ("{", "[", "---") or start.startswith("#") or "apiVersion" in start[:200]:
        hint += " For manifests in YAML or JSON, use `kernelindex add FILE`."
    return line.place(0, 0).error("wrong-format", f"This is no catalog export: it starts {shown(start, 60)}.", hint)


def export_lines(path: Path, progress: Progress) -> Iterator[tuple[Text, bool]]:
    """Yield each line that is not blank, and whether it lacks a line end. Raises RefusedError."""
    if not path.is_file():
        raise SetupError(Place(str(path)).error("unreadable", "This is no file.", "Give a .jsonl or .jsonl.zst file."))
    size = _checked_size(path)
    with _open(path) as binary:
        start = binary.read(64)
        refuse_other_formats(start, str(path))
        binary.seek(0)
        lines = io.TextIOWrapper(binary, encoding_of(start), errors="surrogateescape")  # type: ignore[type-var]
        number = 0
        try:
            while line := lines.readline(MAX_LINE_CHARS + 1):
                number += 1
                _check_line(line, Place(str(path), number))
                if line.strip():
                    yield Text(str(path), line.rstrip("\n"), number), not line.endswith("\n")
                progress("Reading the export", binary.tell(), size)
        except UnicodeError as error:
            message = f"The text cannot be decoded after this line: {error}."
            place = Place(str(path), max(number, 1))
            raise RefusedError(place.error("encoding", message, "Save the file as UTF-8.")) from None


def _open(path: Path) -> io.BufferedIOBase:
    with path.open("rb") as file:
        compressed = ZSTANDARD.starts(file.read(4))
    return zstd.ZstdFile(path) if compressed else path.open("rb")


def _checked_size(path: Path) -> int:
    """Return the decompressed size. Raises RefusedError if the file is damaged or too large.

    This first pass keeps nothing, so such a file is refused at once.
    """
    size = lines = 0
    try:
        with _open(path) as binary:
            while size <= MAX_EXPORT_BYTES and lines <= MAX_LINES:
                chunk = binary.read1(MIB)
                if not chunk:
                    break
                size += len(chunk)
                lines += chunk.count(b"\n")
    except (EOFError, zstd.ZstdError) as error:
        problem = "is cut off" if isinstance(error, EOFError) else "is damaged"
        message = f"The Zstandard archive {problem} after {lines:,} lines."
        raise RefusedError(Place(str(path), lines + 1).error("cut-off", message, "Download it again.")) from None
    if size > MAX_EXPORT_BYTES or lines > MAX_LINES:
        message = f"Decompressed, the file is more than {MAX_EXPORT_BYTES // MIB} MiB or {MAX_LINES:,} lines."
        raise RefusedError(Place(str(path)).error("too-large", message, "Split it."))
    return size


def _check_line(line: str, place: Place) -> None:
    if len(line) > MAX_LINE_CHARS:
        message = f"The line is longer than {MAX_LINE_CHARS // MIB} MiB."
        raise RefusedError(place.error("too-large", message, "JSON Lines has one record on each line."))
    try:
        line.encode()
    except UnicodeEncodeError as error:
        place = Place(place.path, place.line, error.start + 1)
        raise RefusedError(place.error("encoding", "This byte is not UTF-8.", "Save the file as UTF-8.")) from None
