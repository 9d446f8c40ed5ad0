"""`import`: as `add`, but good rows go in although others are skipped, and every row is accounted for."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from pathlib import Path

from kernelindex.catalog.files import load_manifests
from kernelindex.catalog.registry import Registry
from kernelindex.importers.result import Imported
from kernelindex.manifest.artifacts import citations
from kernelindex.manifest.kinds import RUN
from kernelindex.manifest.limits import STORED
from kernelindex.manifest.manifests import Manifest
from kernelindex.model.findings import Finding, Place
from kernelindex.model.progress import Progress, no_progress
from kernelindex.store import layout
from kernelindex.store.tree import FolderTree, TreeFile, find_root
from kernelindex.workflows.add import AddReport, access, carry_out
from kernelindex.workflows.plan import Plan, make_plan


@dataclass(frozen=True)
class Skip:
    name: str
    digest: str | None
    reason: Finding


@dataclass(frozen=True)
class RowCounts:
    """The parts add up to the total."""

    total: int
    added: int
    present: int
    skipped: int
    not_needed: int
    withheld: int
    """Good rows that were not written, because the import as a whole was refused."""


@dataclass(frozen=True, kw_only=True)
class ImportReport(AddReport):
    rows: RowCounts
    skipped: tuple[Skip, ...]
    not_needed: Mapping[str, int]
    notes: tuple[str, ...] = ()


def import_results(
    imported: Imported,
    origin: Path,
    root: Path | None = None,
    strict: bool = False,
    dry_run: bool = False,
    progress: Progress = no_progress,
) -> ImportReport:
    """Store what an importer read from `origin`. With `strict`, any skip is an error. Raises SetupError."""
    root = find_root(root)
    with access(root, dry_run):
        registry = Registry(FolderTree(root))
        plan = make_plan(registry, imported.submission, datetime.now(UTC), skip_bad=True, progress=progress)
        kept = (manifest for manifest in imported.submission.manifests if manifest.digest not in plan.refused)
        cited = {citation.digest for manifest in kept for citation in citations(manifest)} if plan.artifacts else set()
        plan.artifacts = {digest: data for digest, data in plan.artifacts.items() if digest in cited}
        skipped, unlisted = _skips(imported, plan)
        reasons = [*(skip.reason for skip in skipped), *unlisted]
        findings = [*imported.submission.findings, *(reasons if strict else _as_warnings(unlisted))]
        if not any(m.kind == RUN and m.digest not in plan.refused for m in imported.submission.manifests):
            hint = "See why each row was skipped." if skipped else "Check that this is the right input."
            findings.append(Place(str(origin)).error("no-runs", "The input yields no run.", hint))
        report = carry_out(root, registry, replace(imported.submission, findings=findings), plan, dry_run, progress)
    added = {file.digest or file.name for file in report.added}
    present = {*(manifest.digest for manifest in plan.present), *registry.sources}
    rows = _count_rows(imported, len(skipped), added, present)
    return ImportReport(
        **vars(report), rows=rows, skipped=skipped, not_needed=dict(imported.not_needed), notes=tuple(imported.notes)
    )


def stored_operations(root: Path, mentioning: str) -> Iterator[Manifest]:
    """For an importer to reuse. Nothing is read until they are asked for."""
    tree = FolderTree(root)
    paths = (
        f"{folder}/operation.{ending}" for folder in tree.folders(layout.OPERATIONS) for ending in layout.EXTENSIONS
    )
    files = [
        TreeFile(path, True) for path in paths if mentioning.encode() in (tree.read(path, STORED.max_bytes) or b"")
    ]
    yield from load_manifests(tree, files).manifests.values()


def _skips(imported: Imported, plan: Plan) -> tuple[tuple[Skip, ...], list[Finding]]:
    """The skipped rows, and the refusals of manifests that are no row of their own."""
    skipped = []
    for row in imported.rows:
        if isinstance(row.outcome, Finding):
            skipped.append(Skip(row.name, None, row.outcome))
        elif row.outcome in plan.refused:
            skipped.append(Skip(row.name, row.outcome, plan.refused[row.outcome].finding()))
    listed = {skip.digest for skip in skipped}
    return tuple(skipped), [fault.finding() for digest, fault in plan.refused.items() if digest not in listed]


def _as_warnings(findings: list[Finding]) -> list[Finding]:
    return [replace(finding, severity="warning") for finding in findings]


def _count_rows(imported: Imported, skipped: int, added: set[str], present: set[str]) -> RowCounts:
    subjects = [row.outcome for row in imported.rows if isinstance(row.outcome, str)]
    # A row that repeats an earlier one finds it already present.
    first_time = len(added.intersection(subjects))
    again = sum(subject in added or subject in present for subject in subjects) - first_time
    not_needed = imported.not_needed.total()
    withheld = len(imported.rows) - first_time - again - skipped
    return RowCounts(len(imported.rows) + not_needed, first_time, again, skipped, not_needed, withheld)
