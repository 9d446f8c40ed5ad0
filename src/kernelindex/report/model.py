"""`model`: a row for each operation that a model needs, and the list of the models that an index knows."""

from collections.abc import Iterator, Sequence

from kernelindex.analysis.models.coverage import Choice, ModelAnswer
from kernelindex.analysis.models.known import KnownModel
from kernelindex.analysis.models.needs import Need
from kernelindex.format.wording.cases import axis_words, gpu_name, revision_label
from kernelindex.format.wording.figures import figure
from kernelindex.format.wording.runs import LEAD_LABELS, trust
from kernelindex.format.wording.text import clipped, counted, listed, short_key
from kernelindex.report.blocks import Block, Bullets, Heading, Paragraph, Table
from kernelindex.report.runs import legend, licence, share_cell


def known_model_blocks(found: dict[str, tuple[KnownModel, ...]]) -> Iterator[Block]:
    models = found["models"]
    yield Heading(f"The index knows {counted(len(models), 'model')} by name. For another, give its config.json.", 1)
    rows = [(model.name, str(len(model.operations)), listed(model.gpus)) for model in models]
    if rows:
        yield Table(("Model", "Operations", "Measured on"), rows, right_aligned=("Operations",))


def model_blocks(answer: ModelAnswer) -> Iterator[Block]:
    covered = [(row.need, row.choice) for row in answer.rows if row.choice]
    uncovered = [row for row in answer.rows if not row.choice]
    yield Heading(answer.summary, 1, None if covered else "yellow")
    if covered:
        yield Heading("Covered. Each row was measured apart, so the figures do not add up to a step")
        yield _table([_covered_cells(need, choice) for need, choice in covered])
    if uncovered:
        yield Heading("Not covered", colour="yellow")
        yield _table([{**_need_cells(row.need), "Why": row.reason or ""} for row in uncovered])
    if answer.notes:
        yield Heading("Notes")
        yield Bullets(answer.notes)
    if covered:
        runs = [choice.run for _, choice in covered]
        example = short_key(runs[0].digest)
        yield Paragraph()
        yield from map(Paragraph, legend(runs))
        yield Paragraph(f"For a run's evidence: kernelindex show {example}. For its kernel: kernelindex get {example}")


def _need_cells(need: Need) -> dict[str, str]:
    return {"Operation": clipped(need.role, 48), "Calls": str(need.calls or ""), "Sizes": axis_words(need.sizes)}


def _covered_cells(need: Need, choice: Choice) -> dict[str, str]:
    run = choice.run
    return {
        **_need_cells(need),
        "GPU": gpu_name(choice.environment),
        "Kernel": revision_label(run.implementation, 32),
        "Value": figure(run.value, choice.metric),
        "Of limit": share_cell(run, choice.limit),
        "Lead": LEAD_LABELS[choice.lead] if run.digest == choice.best else f"rank {run.rank}",
        "Evidence": trust(run),
        "Licence": clipped(licence(run), 32),
        "Run": short_key(run.digest),
        "Measured with": "; ".join(filter(None, (*choice.differences, _context(need, choice)))),
    }


def _context(need: Need, choice: Choice) -> str:
    """Write the sizes of attention, whose time depends on the cache and not only on the tokens."""
    return axis_words(choice.workload.axes) if need.phase else ""


def _table(rows: Sequence[dict[str, str]]) -> Table:
    """Make a table of the columns that are not empty."""
    header = [name for name in rows[0] if any(row[name] for row in rows)]
    cells = [[row[name] for name in header] for row in rows]
    return Table(header, cells, right_aligned=("Calls", "Value", "Of limit"))
