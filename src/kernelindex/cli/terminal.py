"""Writing to a terminal or a pipe. Strangers' text passes through `inert` on its way out."""

import os
import sys
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager

import click

from kernelindex.model.inert import inert
from kernelindex.model.progress import Progress

_QUIET_SECONDS = 1.0
_TERMINAL_INTERVAL = 0.1
_LOG_INTERVAL = 5.0


def say(line: str = "", colour: str | None = None, err: bool = False, bold: bool = False) -> None:
    """click takes the style out again where the output is no terminal."""
    text, styled = inert(line), (colour or bold) and not os.environ.get("NO_COLOR")
    click.echo(click.style(text, fg=colour, bold=bold or None) if styled else text, err=err)


def table(
    header: Sequence[str], rows: Iterable[Sequence[str]], right_aligned: Sequence[str] = (), indent: str = ""
) -> None:
    lines = [header, *([inert(cell) for cell in row] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    for line in lines:
        cells = zip(header, line, widths, strict=True)
        padded = (cell.rjust(width) if name in right_aligned else cell.ljust(width) for name, cell, width in cells)
        say(indent + "  ".join(padded).rstrip(), bold=line is header)


class _Meter:
    """Silent for quick work; then a bar on a terminal, and a line every few seconds in a log."""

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
            self._draw = self._draw or self._start_bar()
            self._draw(step, done, total)
        else:
            say(f"{step}: {done / max(total, 1):.0%}", err=True)

    def _start_bar(self) -> Progress:
        from rich import console, progress  # Slow to import.

        # No refresh thread: worker processes may yet be forked.
        bar = progress.Progress(console=console.Console(stderr=True), transient=True, auto_refresh=False)
        task = self._cleanup.enter_context(bar).add_task("")
        return lambda step, done, total: bar.update(task, description=step, completed=done, total=total, refresh=True)


@contextmanager
def progress_meter() -> Iterator[Progress]:
    with ExitStack() as cleanup:
        yield _Meter(cleanup)
