"""Reads a CSV table that lies among other output, as a profiler's does.

Each line is split by itself, so that a stray quotation mark in that output cannot swallow the table.
"""

import csv
import re
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from kernelindex.format.findings import Place, RefusedError, shown
from kernelindex.format.parsing.text import Text
from kernelindex.importers.files import AS_WRITTEN, without_colours
from kernelindex.importers.sheets import Line, Numerals, cut_off, read_sheet

MAX_LINES = 1_000_000
MAX_LINE_LENGTH = 1_000_000
# The tools print six digits. This leaves room for a spreadsheet's rounding too.
_TOLERANCE = 0.02
_LONG_LINE = re.compile(rf"(?m)^.{{{MAX_LINE_LENGTH + 1}}}")


@dataclass(frozen=True)
class Log:
    text: Text
    delimiter: str

    def lines(self) -> Iterator[Line]:
        """Yield each line that is not empty, split into cells. Raises RefusedError."""
        *whole, last = self.text.content.split("\n")
        if last.startswith('"') and last.count('"') % 2:
            raise cut_off(self.text.place(len(whole), 0), "a quotation mark is never closed")
        for number, content in enumerate((*whole, last)):
            place = self.text.place(number, 0)
            try:
                cells = next(csv.reader([content], delimiter=self.delimiter, skipinitialspace=True))
            except csv.Error as error:
                raise RefusedError(place.error("syntax", f"This is not valid CSV: {error}.", AS_WRITTEN)) from None
            single_spaced = tuple(" ".join(cell.split()) for cell in cells)
            if any(single_spaced):
                yield Line(place, single_spaced)

    @property
    def unfinished_line(self) -> int | None:
        """Return the number of the last line, if it has no line end."""
        if self.text.content.endswith("\n"):
            return None
        return self.text.content.count("\n") + 1


def refuse_too_many_lines(text: Text) -> None:
    if text.content.count("\n") > MAX_LINES:
        message = f"The file has more than {MAX_LINES:,} lines, the limit for a program's output."
        raise RefusedError(text.place(0, 0).error("too-large", message, "Split it, and import each part."))


def _refuse_long_line(text: Text) -> None:
    """Raise RefusedError for a line whose cells would take too much memory."""
    if long_line := _LONG_LINE.search(text.content):
        message = f"This line has more than {MAX_LINE_LENGTH:,} characters, the limit for a profiler's output."
        raise RefusedError(text.place_at(long_line.start()).error("too-large", message, "Delete the line."))


def log_with(text: Text, header: re.Pattern[str]) -> Log | None:
    """Return the log, with the delimiter of the first line that has `header`. Return None if none has."""
    refuse_too_many_lines(text)
    plain = without_colours(unicodedata.normalize("NFKC", text.content))
    text = Text(text.path, plain)
    match = header.search(text.content)
    if not match:
        return None
    _refuse_long_line(text)
    start = text.content.rfind("\n", 0, match.start()) + 1
    line, _, _ = text.content[start:].partition("\n")
    sheet = read_sheet(Text(text.path, line, text.place_at(start).line))
    return Log(text, sheet.delimiter)


def column_names(header: Line) -> list[str]:
    """Return a header's names in lower case, without the empty cells at its end."""
    names = [cell.casefold() for cell in header.cells]
    while not names[-1]:
        names.pop()
    return names


def reordered(header: Place) -> RefusedError:
    message = "The columns are in another order than the tool's, and only their order tells arguments from figures."
    return RefusedError(header.error("wrong-format", message, AS_WRITTEN))


def cells_by_name(names: Sequence[str], line: Line) -> dict[str, str]:
    """Return a row's filled cells by column. Raises RefusedError unless the row fits the header."""
    if len(line.cells) < len(names) or any(line.cells[len(names) :]):
        message = f"The row has {len(line.cells)} cells, and its header has {len(names)}."
        hint = "The file may be cut off, or joined from the output of several versions."
        raise RefusedError(line.place.error("missing-field", message, hint))
    row: dict[str, str] = {}
    for name, cell in zip(names, line.cells, strict=False):
        if name and cell and row.setdefault(name, cell) != cell:
            message = f"Two columns are called {shown(name)}, and they differ."
            raise RefusedError(line.place.error("name-collision", message, AS_WRITTEN))
    return row


@dataclass(frozen=True)
class Row:
    cells: dict[str, str]
    numerals: Numerals
    place: Place

    def text(self, name: str) -> str:
        """Return a cell. Raises RefusedError if it is empty or absent."""
        if name not in self.cells:
            raise RefusedError(self.place.error("missing-field", f"The row has no `{name}`.", AS_WRITTEN))
        return self.cells[name]

    def word(self, name: str) -> str:
        """Return a cell in lower case, since spreadsheets rewrite `true` and `false`. An absent one is empty."""
        return self.cells.get(name, "").casefold()

    def number(self, name: str) -> float | None:
        return self.numerals.value(self.cells.get(name, ""))

    def size(self, name: str, default: int | None = None) -> int:
        """Return a whole number. Raises RefusedError if the cell holds none, or has lost digits."""
        if default is not None and name not in self.cells:
            return default
        cell = self.text(name)
        size = self.numerals.value(cell)
        if not isinstance(size, int) or size < 0 or self.numerals.hides_digits(cell):
            message = f"`{name}` is {shown(cell)}, which is no exact size."
            raise RefusedError(self.place.error("no-size", message, AS_WRITTEN))
        return size

    def value(self, name: str) -> float | str:
        """Return a cell as a number if it is one, and otherwise as a word. Raises RefusedError."""
        number = self.number(name)
        if number is None:
            return self.word(name)
        if self.numerals.hides_digits(self.cells[name]):
            return self.size(name)
        return number

    def check_rate(self, flops: float, seconds: float, gflops: float | None, hint: str = AS_WRITTEN) -> None:
        """Raise RefusedError if the stated rate is not the work over the time, so that one was misread."""
        if not gflops or not flops:
            return
        computed = flops / seconds / 1e9
        if abs(computed / gflops - 1) > _TOLERANCE:
            message = f"Its sizes and time give {computed:.6g} GFLOP/s, but it states {gflops:.6g}."
            raise RefusedError(self.place.error("no-figure", message, hint))
