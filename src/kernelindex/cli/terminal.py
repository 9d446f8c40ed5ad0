"""Writes to a terminal or a pipe. Text may be untrusted, so `inert` escapes its control characters."""

import os
import sys
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import NamedTuple

import click

from kernelindex.format.findings import Finding
from kernelindex.format.progress import Progress
from kernelindex.format.wording.text import inert
from kernelindex.report.blocks import (
    Block,
    Bullets,
    Facts,
    Findings,
    Heading,
    Listings,
    Paragraph,
    Table,
    finding_blocks,
)

_QUIET_SECONDS = 1.0
_TERMINAL_INTERVAL = 0.1
_LOG_INTERVAL = 5.0

_MIN_NAME_WIDTH = 16
_SEVERITY_COLOURS = {"error": "red", "warning": "yellow"}


def say(line: str = "", colour: str | None = None, err: bool = False, bold: bool = False) -> None:
    """Print one line. If the output is not a terminal, click removes the style."""
    text = inert(line)
    if (colour or bold) and not os.environ.get("NO_COLOR"):
        text = click.style(text, fg=colour, bold=bold or None)
    click.echo(text, err=err)


def show_blocks(blocks: Iterable[Block], err: bool = False) -> None:
    for block in blocks:
        for line in _lines(block):
            say(line.text, line.colour, err, line.bold)


def show_findings(findings: Sequence[Finding], err: bool = False) -> None:
    show_blocks(finding_blocks(findings), err)


class _Line(NamedTuple):
    text: str
    colour: str | None = None
    bold: bool = False


def _lines(block: Block) -> Iterator[_Line]:
    match block:
        case Heading(text, level, colour):
            if level > 1:
                yield _Line("")
            default_colour = "cyan" if level == 2 else None
            yield _Line(text, colour or default_colour, bold=level == 1)
        case Paragraph(text, colour):
            yield _Line(text, colour)
        case Bullets(items):
            yield from (_Line(f"- {item}") for item in items)
        case Table():
            yield from _table_lines(block)
        case Listings():
            for part in block.as_table():
                yield from _lines(part)
        case Facts():
            width = max([_MIN_NAME_WIDTH, *(len(name) for name, _ in block.items)])
            yield from (_Line(f"  {name.ljust(width)}  {value}") for name, value in block.items)
        case Findings(findings):
            for finding in findings:
                place = f"{finding.path}:{finding.line}:{finding.column}"
                said = f"{finding.severity}: {finding.message} [{finding.code}]"
                yield _Line(f"{place}: {said}", _SEVERITY_COLOURS[finding.severity])
                yield _Line(f"  hint: {finding.hint}")


def _table_lines(table: Table) -> Iterator[_Line]:
    rows = [table.header]
    for row in table.rows:
        rows.append([inert(cell) for cell in row])
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        padded = []
        for name, cell, width in zip(table.header, row, widths, strict=True):
            padded.append(cell.rjust(width) if name in table.right_aligned else cell.ljust(width))
        yield _Line(table.indent + "  ".join(padded).rstrip(), bold=row is table.header)


class _Meter:
    """Shows progress once work is slow: a bar on a terminal, or a line every few seconds in a log."""

    def __init__(self, cleanup: ExitStack) -> None:
        self._cleanup = cleanup
        self._due = time.monotonic() + _QUIET_SECONDS
        self._draw: Progress | None = None

    def __call__(self, step: str, done: int, total: int) -> None:
        if time.monotonic() < self._due:
            return
        on_terminal = sys.stderr.isatty()
        self._due = time.monotonic() + (_TERMINAL_INTERVAL if on_terminal else _LOG_INTERVAL)
        if on_terminal:
            if self._draw is None:
                self._draw = self._start_bar()
            self._draw(step, done, total)
        else:
            say(f"{step}: {done / max(total, 1):.0%}", err=True)

    def _start_bar(self) -> Progress:
        from rich import console, progress  # Slow to import.

        # The bar has no refresh thread, because worker processes may be forked later.
        bar = progress.Progress(console=console.Console(stderr=True), transient=True, auto_refresh=False)
        task = self._cleanup.enter_context(bar).add_task("")
        return lambda step, done, total: bar.update(task, description=step, completed=done, total=total, refresh=True)


@contextmanager
def progress_meter() -> Iterator[Progress]:
    with ExitStack() as cleanup:
        yield _Meter(cleanup)
