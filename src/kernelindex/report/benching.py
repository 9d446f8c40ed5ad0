"""What `bench` measured, and what it stored."""

from collections.abc import Iterator
from dataclasses import dataclass

from kernelindex.format.findings import has_errors
from kernelindex.format.wording.figures import NANOSECONDS, figure, speedup
from kernelindex.format.wording.text import counted, listed
from kernelindex.gate.sentences import by_kind
from kernelindex.report.adding import AddReport, impossible_blocks
from kernelindex.report.blocks import Block, Paragraph, Table, finding_blocks

_MAX_FILES_LISTED = 30


@dataclass(frozen=True, kw_only=True)
class BenchResult:
    kernel: str
    case: str
    status: str
    median_ns: int | None
    interval_ns: tuple[int, int] | None
    speedup: float | None
    error: float | None
    """The root mean square of its differences from the truth, over that of the truth."""
    problem: str | None
    """Why it failed."""
    caveat: str | None
    run: str


@dataclass(frozen=True, kw_only=True)
class BenchReport(AddReport):
    results: tuple[BenchResult, ...]
    files: tuple[str, ...]
    """The user's files that are stored with the runs."""
    resumed: int
    """The cases that an interrupted command had measured."""


def bench_blocks(result: BenchReport) -> Iterator[Block]:
    header = ("Case", "Kernel", "Status", "Median", "Speed-up", "Error")
    yield Table(header, [_row(one) for one in result.results], right_aligned=header[3:], indent="")
    yield Paragraph()
    notes: dict[tuple[str, str], list[str]] = {}
    for one in result.results:
        if note := one.problem or one.caveat:
            notes.setdefault((one.kernel, note), []).append(one.case)
    for (kernel, note), cases in notes.items():
        where = f" at {listed(cases, 3)}" if any(cases) else ""
        yield Paragraph(f"{kernel}{where}: {note}")
    if notes:
        yield Paragraph()
    yield from finding_blocks(result.findings)
    if result.resumed:
        yield Paragraph(f"{counted(result.resumed, 'case')} had been measured before an interruption.")
    if has_errors(result.findings):
        yield Paragraph("Nothing was written. The measurements are kept, so the same command need not repeat them.")
    yield from impossible_blocks(result.runs)
    if result.added:
        yield Paragraph(f"{'Would add' if result.dry_run else 'Added'} {by_kind(result.added)}.")
    if result.added and result.files:
        verb = "would be" if result.dry_run else "are"
        yield Paragraph(f"These files {verb} stored with the runs: {listed(result.files, _MAX_FILES_LISTED)}.")
    if result.added and not result.dry_run:
        yield Paragraph("To send it: kernelindex submit --push")


def _row(result: BenchResult) -> tuple[str, ...]:
    median = figure(result.median_ns, NANOSECONDS) if result.median_ns else ""
    gain = speedup(result.speedup) if result.speedup else ""
    error = "" if result.error is None else f"{result.error:.2g}"
    return result.case, result.kernel, result.status, median, gain, error
