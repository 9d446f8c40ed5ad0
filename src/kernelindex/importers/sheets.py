"""Reads delimited text and its numbers, however a spreadsheet has saved them."""

import csv
import io
import re
import unicodedata
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from decimal import Decimal
from functools import lru_cache
from itertools import islice

from kernelindex.format.findings import Place, RefusedError, shown, too_many_values
from kernelindex.format.limits import MAX_VALUES
from kernelindex.format.parsing.text import Text
from kernelindex.importers.files import finite

# If two split a file equally well, the first is used. The comma is last, since it may be a decimal comma.
_DELIMITERS = "\t;|,"
_SAMPLE_ROWS = 200
_EXCEL_SEP_LINE = re.compile(rf'"?sep=([{_DELIMITERS}])"?[ ]*(?=\n)', re.IGNORECASE)
_MARKDOWN_RULE = re.compile(r":?-+:?")

_MARKS = {"point": ".", "comma": ","}
# Spaces and apostrophes may separate thousands, whichever the decimal mark is.
_SPACES = "[ '\u2019]"
# Chinese and Japanese keyboards type full-width forms of ASCII. NFKC would do this too, but would make 2² into 22.
_FULL_WIDTH = {code: code - 0xFEE0 for code in range(0xFF01, 0xFF5F)}


@dataclass(frozen=True, slots=True)
class Line:
    place: Place
    cells: tuple[str, ...]


@dataclass(frozen=True)
class Sheet:
    lines: tuple[Line, ...]
    """The lines that are not empty."""
    delimiter: str
    unfinished: bool
    """Whether the last line has no line end, as in a file that is cut off."""


def read_sheet(text: Text) -> Sheet:
    """Find the text's delimiter, and split the text into cells. Raises RefusedError."""
    refuse_too_many_cells(text)
    content = unicodedata.normalize("NFC", text.content)
    sep_line = _EXCEL_SEP_LINE.match(content)
    if sep_line:
        delimiter = sep_line[1]
        content = content[sep_line.end() :]
    else:
        delimiter = max(_DELIMITERS, key=lambda candidate: _rows_split(content, candidate))

    lines = [line for line in _lines(Text(text.path, content), delimiter) if any(line.cells)]
    if delimiter == "|":
        lines = [line for line in lines if not _is_markdown_rule(line)]
    _, _, last_line = content.rpartition("\n")
    unfinished = bool(last_line.strip(f" {delimiter}"))
    return Sheet(tuple(lines), delimiter, unfinished)


def refuse_too_many_cells(text: Text) -> None:
    """Raise RefusedError if the text could hold more cells than the limit, without splitting it."""
    separators = sum(text.content.count(character) for character in f"\n{_DELIMITERS}")
    if separators > MAX_VALUES:
        raise RefusedError(too_many_values(text.place(0, 0)))


def cut_off(place: Place, sign: str) -> RefusedError:
    hint = "Save or download the whole file again. If it is whole, end its last line with a line break."
    return RefusedError(place.error("cut-off", f"The file seems to be cut off in this line: {sign}.", hint))


def _is_markdown_rule(line: Line) -> bool:
    """Say whether a line is the `|---|--:|` below the header of a Markdown table."""
    return all(_MARKDOWN_RULE.fullmatch(cell) for cell in line.cells if cell)


def _rows_split(content: str, delimiter: str) -> int:
    """Count how many of the first rows the delimiter splits into two or more filled cells."""
    reader = csv.reader(io.StringIO(content), delimiter=delimiter, skipinitialspace=True)
    count = 0
    with suppress(csv.Error):
        for cells in islice(reader, _SAMPLE_ROWS):
            filled = [cell for cell in cells if cell.strip()]
            if len(filled) > 1:
                count += 1
    return count


def _lines(text: Text, delimiter: str) -> Iterator[Line]:
    reader = csv.reader(io.StringIO(text.content), delimiter=delimiter, skipinitialspace=True, strict=True)
    start = 0
    try:
        for cells in reader:
            single_spaced = tuple(" ".join(cell.split()) for cell in cells)
            yield Line(text.place(start, 0), single_spaced)
            start = reader.line_num
    except csv.Error as error:
        if "end of data" in str(error):
            raise cut_off(text.place(start, 0), "a quotation mark is never closed") from None
        hint = 'Put a cell that holds a quotation mark in quotation marks, and double those inside: "a ""b""".'
        raise RefusedError(text.place(start, 0).error("syntax", f"This is not valid CSV: {error}.", hint)) from None


# Numbers, as spreadsheets write them.


def half_width(text: str) -> str:
    """Replace full-width digits, letters and punctuation with those of ASCII."""
    return text if text.isascii() else text.translate(_FULL_WIDTH)


def _pattern(decimal: str, grouping: str) -> re.Pattern[str]:
    """Make the pattern of a number. Its groups are the sign, whole part, fraction and exponent."""
    has_digit = rf"(?=[-+]?[{decimal}]?[0-9])"
    whole = rf"[0-9]*|[1-9][0-9]{{0,2}}(?:(?:[{grouping}]|{_SPACES})[0-9]{{3}})+"
    fraction = rf"(?:[{decimal}]([0-9]*))?"
    exponent = r"(?:[eE]([-+]?[0-9]{1,3}))?"
    return re.compile(f"{has_digit}([-+]?)({whole}){fraction}{exponent}")


_PATTERNS = {".": _pattern(".", ","), ",": _pattern(",", ".")}


def is_numeral(cell: str) -> bool:
    return any(pattern.fullmatch(half_width(cell)) for pattern in _PATTERNS.values())


@lru_cache(maxsize=1024)  # A cell is read several times, and many recur from row to row.
def _value(cell: str, decimal: str) -> int | float | None:
    match = _PATTERNS[decimal].fullmatch(half_width(cell))
    if not match:
        return None
    sign, whole, fraction, exponent = match.groups("")
    digits = re.sub("[^0-9]", "", whole) or "0"
    exponent = exponent or "0"
    number = Decimal(f"{sign}{digits}.{fraction}e{exponent}")
    return finite(str(number))


@dataclass(frozen=True)
class Numerals:
    decimal: str

    def value(self, cell: str) -> int | float | None:
        return _value(cell, self.decimal)

    def decimals(self, cell: str) -> int:
        """Count the digits after the decimal mark."""
        fraction, _ = self._fraction_and_exponent(cell)
        return len(fraction)

    def hides_digits(self, cell: str) -> bool:
        """Tell whether the cell has lost digits, as when a spreadsheet saves 134217728 as 1.34E+08."""
        fraction, exponent = self._fraction_and_exponent(cell)
        return bool(fraction.strip("0")) and int(exponent or 0) > len(fraction)

    def _fraction_and_exponent(self, cell: str) -> tuple[str, ...]:
        match = _PATTERNS[self.decimal].fullmatch(half_width(cell))
        return match.groups("")[2:] if match else ("", "")


def numerals_of(cells: Iterable[tuple[str, Place]], delimiter: str, decimal: str | None = None) -> Numerals:
    """Work out a file's one decimal mark. `decimal` is the value of --decimal, `point` or `comma`.

    Raises RefusedError if the cells disagree, or could be read in two ways.
    """
    # For each decimal mark, the first cell that is a number only with that mark.
    witnesses: dict[str, tuple[str, Place]] = {}
    # The mark is proven when such a cell contains it: `1.5` proves the point, but `1,000,000` does not.
    proven = None
    punctuated: list[tuple[str, Place]] = []
    for written, place in cells:
        cell = half_width(written)
        fitting = [mark for mark, pattern in _PATTERNS.items() if pattern.fullmatch(cell)]
        if len(fitting) == 1:
            witnesses.setdefault(fitting[0], (cell, place))
            if fitting[0] in cell:
                proven = fitting[0]
        if fitting and ("." in cell or "," in cell):
            punctuated.append((cell, place))

    if len(witnesses) > 1 or (decimal and witnesses and _MARKS[decimal] not in witnesses):
        raise _mixed_marks_error(witnesses, decimal)
    if decimal:
        return Numerals(_MARKS[decimal])
    if proven:
        return Numerals(proven)
    return _unproven_numerals(witnesses, punctuated, delimiter)


def _unproven_numerals(
    witnesses: dict[str, tuple[str, Place]], punctuated: list[tuple[str, Place]], delimiter: str
) -> Numerals:
    """Take the point as the decimal mark if that is safe. Otherwise raise RefusedError."""
    if not punctuated or "." in witnesses:
        return Numerals(".")
    # A locale that separates cells with semicolons may separate thousands with points.
    has_comma = any("," in cell for cell, _ in punctuated)
    if not witnesses and delimiter != ";" and not has_comma:
        return Numerals(".")
    cell, place = witnesses.get(",") or punctuated[0]
    message = f"Nothing in the file shows whether the mark in {shown(cell)} is a decimal one or parts thousands."
    hint = "Pass --decimal point or --decimal comma, or save the numbers with no thousands separator."
    raise RefusedError(place.error("ambiguous-number", message, hint))


def _mixed_marks_error(witnesses: dict[str, tuple[str, Place]], decimal: str | None) -> RefusedError:
    if decimal:
        other_mark = "," if _MARKS[decimal] == "." else "."
        cell, place = witnesses[other_mark]
        other = f"--decimal {decimal}"
    else:
        (earlier_cell, earlier_place), (cell, place) = witnesses.values()
        other = f"{shown(earlier_cell)} in line {earlier_place.line}"
    message = f"{shown(cell)} and {other} have different decimal marks."
    hint = "A spreadsheet that opens a file of another locale can multiply its figures. Import the original file."
    return RefusedError(place.error("ambiguous-number", message, hint))
