"""Finds the tables in a file, which may be CSV, a Markdown page or a program's output, and picks one."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from kernelindex.format.findings import RefusedError, shown, wrong_argument
from kernelindex.format.parsing.text import Text
from kernelindex.importers.files import without_colours
from kernelindex.importers.sheets import Line, Sheet, read_sheet, refuse_too_many_cells
from kernelindex.importers.table.cells import MAX_CELL, figures_in, gpu_in, is_blank, plain, read_heading
from kernelindex.importers.table.grid import has_figure, is_wide, is_words
from kernelindex.importers.table.questions import AmbiguousError, Flags

_MAX_TEXT = 8 * 2**20
_MAX_LINE = 4_000
_CELL = re.compile(r"\S+(?: \S+)*")
_UNDERLINE = re.compile(r"\s*[-=─]{2}[-=─ ]*")
# Cells that are padded with spaces, but separated by something else.
_DELIMITED = re.compile(r"[\t|]|[,;]  |  [,;]")

# This leaves room for titles and notes around the most results that one import takes.
MAX_LINES = 120_000
_BOX_BARS = str.maketrans("│┃║", "|||")
# The line below a header: `|---|--:|` in Markdown, and `+---+` or `├───┤` in a terminal.
_RULE = re.compile(r"(?=.*[-=─━═])(?=.*[|+┼╪╇╋╬])[-=:|+\s\u2500-\u257f]+")
_BAR = re.compile(r"(?<!\\)\|")
# These are emphasis only in Markdown. Elsewhere, `__global__` is a name.
_UNDERSCORES = re.compile(r"^(_{1,3})([^_].*)\1$")
_COMMENT = re.compile(r"(?s)<!--.*?(?:-->|\Z)")
_MAX_LISTED = 12


@dataclass(frozen=True)
class Table:
    sheet: Sheet
    title: str = ""
    """The Markdown heading or the line of text above it."""
    plot_name: str | None = None
    """The name that Triton prints above a table, and gives to its CSV."""

    @property
    def line(self) -> int:
        return self.sheet.lines[0].place.line if self.sheet.lines else 1

    @property
    def mentions_a_unit(self) -> bool:
        for line in self.sheet.lines:
            for cell in line.cells:
                if read_heading(cell).quantity or any(figure.unit for figure in figures_in(cell)):
                    return True
        return False


def is_markdown(path: Path) -> bool:
    return path.suffix.casefold() in (".md", ".markdown")


def find_tables(text: Text) -> list[Table]:
    """Return the tables in the order of the file. There is always one, which may be empty. Raises RefusedError."""
    refuse_too_many_cells(text)
    text = Text(text.path, without_colours(text.content))
    content = unicodedata.normalize("NFC", text.content)
    # What is commented out is not on the page. Its line breaks stay, to keep the line numbers.
    content = _COMMENT.sub(lambda comment: "\n" * comment[0].count("\n"), content)
    page = Text(text.path, content.translate(_BOX_BARS) if not content.isascii() else content)
    lines = page.content.split("\n")
    if sum(map(bool, lines)) > MAX_LINES:
        message = f"The file has more than {MAX_LINES:,} lines, the limit for a table."
        raise RefusedError(text.place(0, 0).error("too-large", message, "Split it, and import each part."))
    ruled = list(_ruled_tables(page, lines))
    aligned = [Sheet(tuple(table), " ", table[-1].place.line == len(lines)) for table in _aligned_tables(page)]
    if not ruled and not aligned and is_markdown(Path(text.path)) and "|" not in content:
        hint = "Write the table with bars between its cells, or save it as CSV. Pictures and HTML tables are not read."
        raise RefusedError(text.place(0, 0).error("wrong-format", "The page has no Markdown table.", hint))
    if not ruled:
        sheet = read_sheet(text)
        if not aligned or _count_rows([sheet]) > _count_rows(aligned):
            return _split_sheet(sheet)
    return _with_titles(sorted(ruled + aligned, key=lambda sheet: sheet.lines[0].place.line), lines)


def pick_table(tables: Sequence[Table], number: int | None) -> Table:
    """Return the table that --table names, or else the only one with figures. Raises RefusedError."""
    if number is not None:
        if not 1 <= number <= len(tables):
            hint = f"Give a number from 1 to {len(tables)}."
            raise wrong_argument("--table", f"The file has no table {number}.", hint)
        return tables[number - 1]
    numbered = [(n, table) for n, table in enumerate(tables, 1) if any(map(has_figure, table.sheet.lines[1:]))]
    if len(numbered) < 2:
        return numbered[0][1] if numbered else tables[0]

    listed = []
    for n, table in numbered[:_MAX_LISTED]:
        title = f" ({shown(table.title, 40)})" if table.title else ""
        listed.append(f"{n} in line {table.line}{title}")
    if len(numbered) > _MAX_LISTED:
        listed.append("and more")
    message = f"The file has {len(numbered)} tables of figures: {', '.join(listed)}. Import one at a time."
    answers: dict[str, Flags] = {}
    gpus = {gpu_in(table.title) for _, table in numbered[:_MAX_LISTED]} - {None}
    for n, table in numbered[:2]:
        gpu = gpu_in(table.title)
        of_its_gpu = {"--gpu": [gpu], "--env": None} if gpu and len(gpus) > 1 else {}
        answers[f"For table {n}"] = {"--table": [str(n)], **of_its_gpu}
    raise AmbiguousError(numbered[1][1].sheet.lines[0].place, message, answers)


def _ruled_tables(page: Text, lines: Sequence[str]) -> Iterator[Sheet]:
    """Yield each table that has bars between its cells, and a rule below its header."""
    table: list[Line] = []
    after_gap = False
    for number, line in enumerate(lines):
        if not line.strip():
            after_gap = True
            continue
        if _is_rule(line):
            continue
        is_ruled = number + 1 < len(lines) and _is_rule(lines[number + 1])
        if "|" not in line or not (table or is_ruled):
            yield from _finished(table, lines)
            table = []
            continue
        row = Line(page.place(number, 0), _between_bars(line))
        if table and row.cells == table[0].cells:
            pass  # The header is repeated, and the table goes on.
        elif is_ruled and (not table or after_gap or _is_new_header(row, table[0], after_gap=False)):
            yield from _finished(table, lines)
            table = [row]
        elif after_gap and len(row.cells) != len(table[0].cells):
            yield from _finished(table, lines)
            table = []
        else:
            table.append(row)
        after_gap = False
    yield from _finished(table, lines)


def _is_rule(line: str) -> bool:
    return len(line) < 100 * MAX_CELL and bool(_RULE.fullmatch(line))


def _between_bars(line: str) -> tuple[str, ...]:
    inner = line.strip().removeprefix(">").strip().removeprefix("|").removesuffix("|")
    return tuple(_UNDERSCORES.sub(r"\2", plain(cell.strip())) for cell in _BAR.split(inner))


def _finished(table: Sequence[Line], lines: Sequence[str]) -> Iterator[Sheet]:
    """Yield the table's sheet, if it has any lines."""
    filled = tuple(line for line in table if any(line.cells))
    if filled:
        is_unfinished = filled[-1].place.line == len(lines) and not lines[-1].rstrip().endswith("|")
        yield Sheet(filled, "|", is_unfinished)


def _count_rows(sheets: Sequence[Sheet]) -> int:
    """Count the lines that end in a figure, which shows how well a way of splitting them fits."""
    count = 0
    for sheet in sheets:
        for line in sheet.lines:
            filled = [cell for cell in line.cells if cell]
            if len(filled) > 1 and figures_in(filled[-1]):
                count += 1
    return count


def _split_sheet(sheet: Sheet) -> list[Table]:
    """Split a sheet where another header starts. Each part keeps the title lines above its header."""
    parts: list[list[Line]] = [[]]
    header = None
    has_rows = False
    for written in sheet.lines:
        line = Line(written.place, tuple(map(plain, written.cells)))
        part = parts[-1]
        if not "".join(line.cells).strip("-"):
            continue
        if header and has_rows and is_wide(line):
            after_title = not is_wide(part[-1]) and not has_figure(part[-1])
            after_gap = after_title or line.place.line > part[-1].place.line + 1
            goes_on = line.cells == header.cells and not after_title
            if not goes_on and _is_new_header(line, header, after_gap):
                parts.append([part.pop()] if after_title else [])
                header, has_rows = None, False
        if is_wide(line) and not has_rows:
            has_rows = header is not None and has_figure(line)
            header = header if has_rows else line
        parts[-1].append(line)

    tables = []
    for part in parts:
        title = "".join(part[0].cells) if part and not is_wide(part[0]) else ""
        tables.append(Table(Sheet(tuple(part), sheet.delimiter, sheet.unfinished and part is parts[-1]), title))
    return tables


def _is_new_header(line: Line, header: Line, after_gap: bool) -> bool:
    """Tell whether a line among the rows is the header of another table, and not a row of failures."""
    if not is_wide(line):
        return False
    if line.cells[0] and line.cells[0].casefold() == header.cells[0].casefold():
        return True
    filled = [cell for cell in line.cells if cell]
    if not is_words(line) or len(set(filled)) < len(filled):
        return False
    return after_gap or any(cell in header.cells or read_heading(cell).unit for cell in filled[1:])


def _with_titles(sheets: Sequence[Sheet], lines: Sequence[str]) -> list[Table]:
    """Give each sheet the Markdown heading above it. If it shares that, add the last line of text above it."""
    headings = []
    captions = []
    heading = ""
    in_code = False
    start = 0
    for sheet in sheets:
        caption = ""
        for line in lines[start : sheet.lines[0].place.line - 1]:
            text = plain(line[:MAX_CELL].strip("# "))
            if line.startswith("```"):
                in_code = not in_code
            elif line.startswith("#") and not in_code:
                heading, caption = text, ""
            elif re.search(r"\w", text):
                caption = text
        headings.append(heading)
        captions.append(caption)
        start = sheet.lines[-1].place.line

    tables_under = Counter(headings)
    tables = []
    for sheet, heading, caption in zip(sheets, headings, captions, strict=True):
        title = heading if heading and tables_under[heading] == 1 else f"{heading} {caption}".strip()
        is_tritons = sheet.delimiter == " " and re.fullmatch(r"\S+:", caption)
        tables.append(Table(sheet, title, caption.removesuffix(":") if is_tritons else None))
    return tables


def _aligned_tables(text: Text) -> Iterator[list[Line]]:
    """Yield the lines of each table that is lined up with spaces, as by pandas, tabulate and printf."""
    if len(text.content) > _MAX_TEXT or "  " not in text.content:
        return
    table: list[Line] = []
    headings: list[re.Match[str]] = []
    for number, line in enumerate([*text.content.split("\n"), ""]):
        if _UNDERLINE.fullmatch(line):
            continue
        cells = _cells(line)
        place = text.place(number, 0)
        texts = tuple(plain(cell[0]) for cell in cells)
        if headings and _is_row(texts) and texts[0] != table[0].cells[0]:
            row = _under(headings, cells)
            if row or len(table) > 1:
                # A row that does not fit stays in one piece, so that it is reported as skipped.
                table.append(Line(place, row or (plain(line),)))
                continue
        if len(table) > 1:
            yield table
        table = [Line(place, texts)]
        is_header = len(cells) > 1 and not figures_in(texts[0]) and not any(map(_is_fraction, texts))
        headings = cells if is_header else []


def _cells(line: str) -> list[re.Match[str]]:
    if len(line) > _MAX_LINE or _DELIMITED.search(line):
        return []
    # pandas ends a line with a backslash where it wraps a wide table.
    return list(_CELL.finditer(line.removesuffix("\\")))


def _is_fraction(cell: str) -> bool:
    return any(not figure.number.isdigit() for figure in figures_in(cell))


def _is_row(cells: Sequence[str]) -> bool:
    return any(figures_in(cell) or is_blank(cell) for cell in cells[1:])


def _under(headings: Sequence[re.Match[str]], cells: Sequence[re.Match[str]]) -> tuple[str, ...] | None:
    """Return the cell under each heading, or None if it is not plain which that is."""
    first = cells[0]
    if first[0].isdigit() and first.start() == 0 and first.end() < headings[0].start():
        cells = cells[1:]  # This is pandas' row number.
    if len(cells) == len(headings):
        return tuple(plain(cell[0]) for cell in cells)
    row = [""] * len(headings)
    for cell in cells:
        above = [
            n for n, heading in enumerate(headings) if heading.start() < cell.end() and cell.start() < heading.end()
        ]
        if len(above) != 1 or row[above[0]]:
            return None
        row[above[0]] = plain(cell[0])
    return tuple(row)
