"""`import`: store what an importer has read.

Unlike `add`, it stores the good rows even if others are skipped. The report counts every row.
"""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from functools import partial
from pathlib import Path

from kernelindex.commands.adding import ignored_files, report_of_plan, with_warnings
from kernelindex.commands.planning import Plan, access, make_plan
from kernelindex.format.artifacts import citations
from kernelindex.format.findings import Finding, Place, has_errors, in_order
from kernelindex.format.kinds import RUN_KINDS
from kernelindex.format.limits import STORED
from kernelindex.format.manifests import Manifest
from kernelindex.format.progress import Progress, no_progress
from kernelindex.gate.result import StoredFile
from kernelindex.importers.collector import ImportedResults
from kernelindex.registry import layout, transaction
from kernelindex.registry.contents import Registry
from kernelindex.registry.loading import load_manifests
from kernelindex.registry.parallel import available_cores, results_of
from kernelindex.registry.tree import FolderTree, TreeFile, find_root
from kernelindex.report.adding import AddReport, ImportReport, Placement, RowCounts, ServingPlacement, Skip


@dataclass(frozen=True)
class _PartResult:
    """The result of checking one part of an import. It leaves out the manifests themselves."""

    report: AddReport
    shared_files: Mapping[StoredFile, bytes]
    """The files outside any partition. Other parts may bring them too, so they are not staged yet."""
    subjects: list[str | None]
    """The digest or source slug that each row became. None for a row that the importer skipped."""
    present: frozenset[str]
    skipped: tuple[Skip, ...]
    not_needed: Counter[str]
    notes: list[str]
    has_run: bool


class _PartFiles:
    """Stages a part's files one by one, so that they are never all in memory. A dry run has no `staging_root`."""

    def __init__(self, staging_root: Path | None, plan: Plan, progress: Progress) -> None:
        self.shared: dict[StoredFile, bytes] = {}
        """The files outside any partition, which are held back."""
        self._staging_root = staging_root
        self._progress = progress
        self._staged = 0
        self._total = sum(len(planned.new) + len(planned.new_signatures) for planned in plan.touched)

    def take(self, file: StoredFile, data: bytes) -> None:
        if not layout.partition_of(file.path):
            self.shared[file] = data
        elif self._staging_root:
            transaction.stage(self._staging_root, file.path, data)
            self._staged += 1
            self._progress("Writing files", self._staged, self._total)


def import_parts(
    parts: Sequence[Callable[[], ImportedResults]],
    origin: Path,
    root: Path | None = None,
    strict: bool = False,
    dry_run: bool = False,
    progress: Progress = no_progress,
    workers: int | None = None,
) -> ImportReport:
    """Store what an importer reads from `origin`, in parts. With `strict`, any skip is an error. Raises RefusedError.

    The parts are read in worker processes, so they must not cite each other.
    Either all the parts are stored, or none is.
    """
    root = find_root(root)
    staging = nullcontext() if dry_run else transaction.staging(root)
    staging_root = None if dry_run else root
    part_progress = no_progress if len(parts) > 1 else progress
    results: list[_PartResult] = []
    with access(root, dry_run) as warnings, staging as commit:
        registry = Registry(FolderTree(root))
        work = partial(_import_part, registry, staging_root, strict, part_progress)
        with results_of(work, parts, workers or available_cores()) as finished:
            for result in finished:
                results.append(result)
                progress("Importing", len(results), len(parts))
        report = _merged_report(results, origin, dry_run)
        if commit and report.added:
            _stage_shared_files(root, results, report)
            commit([file.path for file in report.added])
    report = with_warnings(report, [*warnings, *ignored_files(root, report)])
    return _import_report(results, report, set(registry.sources))


def stored_operations(root: Path, mentioning: str) -> Iterator[Manifest]:
    """Yield the stored operations whose file contains `mentioning`, for an importer to reuse.

    Nothing is read until the first one is asked for.
    """
    tree = FolderTree(root)
    files = []
    for folder in tree.folders(layout.OPERATIONS):
        for extension in layout.EXTENSIONS:
            path = f"{folder}/operation.{extension}"
            data = tree.read(path, STORED.max_bytes) or b""
            if mentioning.encode() in data:
                files.append(TreeFile(path, True))
    yield from load_manifests(tree, files).manifests.values()


def _import_part(
    registry: Registry,
    staging_root: Path | None,
    strict: bool,
    progress: Progress,
    read_part: Callable[[], ImportedResults],
) -> _PartResult:
    """Read and check one part, and stage its partitions' files. A dry run has no `staging_root`."""
    imported = read_part()
    submission = imported.submission
    plan = make_plan(registry, submission, datetime.now(UTC), skip_bad=True, progress=progress)
    kept = [manifest for manifest in submission.manifests if manifest.digest not in plan.refused]
    if plan.artifacts:
        plan.artifacts = _cited_artifacts(plan.artifacts, kept)

    skipped, other_refusals = _skips(imported, plan)
    findings = list(submission.findings)
    if strict:
        findings += [skip.reason for skip in skipped]
        findings += other_refusals
    else:
        findings += _as_warnings(other_refusals)

    dry_run = staging_root is None
    files = _PartFiles(staging_root, plan, progress)
    report = report_of_plan(registry, replace(submission, findings=findings), plan, dry_run, files.take)
    return _PartResult(
        report=report,
        shared_files=files.shared,
        subjects=[row.outcome if isinstance(row.outcome, str) else None for row in imported.rows],
        present=frozenset(manifest.digest for manifest in plan.present),
        skipped=skipped,
        not_needed=imported.not_needed,
        notes=imported.notes,
        has_run=any(manifest.kind in RUN_KINDS for manifest in kept),
    )


def _cited_artifacts(artifacts: dict[str, bytes], manifests: list[Manifest]) -> dict[str, bytes]:
    cited = set()
    for manifest in manifests:
        for citation in citations(manifest):
            cited.add(citation.digest)
    return {digest: data for digest, data in artifacts.items() if digest in cited}


def _stage_shared_files(root: Path, results: Sequence[_PartResult], report: AddReport) -> None:
    shared: dict[StoredFile, bytes] = {}
    for result in results:
        shared.update(result.shared_files)
    for file in shared.keys() & report.added:
        transaction.stage(root, file.path, shared[file])


def _merged_report(results: Sequence[_PartResult], origin: Path, dry_run: bool) -> AddReport:
    """Join the parts' reports. As in each part, a file comes after the files that it cites."""
    findings: list[Finding] = []
    added: dict[tuple[str, str], StoredFile] = {}
    present: list[StoredFile] = []
    runs: list[Placement] = []
    serving_runs: list[ServingPlacement] = []
    for result in results:
        findings += result.report.findings
        present += result.report.present
        runs += result.report.runs
        serving_runs += result.report.serving_runs
        for file in result.report.added:
            added.setdefault((file.kind, file.digest or file.name), file)

    place = Place(str(origin))
    if not any(result.has_run for result in results):
        if any(result.skipped for result in results):
            hint = "See why each row was skipped."
        else:
            hint = "Check that this is the right input."
        findings.append(place.error("no-runs", "The input yields no run.", hint))
    files_per_path = Counter(file.path for file in added.values())
    for path, count in files_per_path.items():
        if count > 1:
            message = f"Two manifests share a name and the start of a digest, so both would be stored as {path}."
            findings.append(place.error("same-path", message, "Give one another `metadata.name`."))
    if has_errors(findings):
        return AddReport(in_order(findings), dry_run)
    unique_present = tuple(dict.fromkeys(present))
    new_files = tuple(added.values())
    return AddReport(in_order(findings), dry_run, new_files, unique_present, tuple(runs), tuple(serving_runs))


def _import_report(results: Sequence[_PartResult], report: AddReport, sources: set[str]) -> ImportReport:
    skipped: list[Skip] = []
    not_needed: Counter[str] = Counter()
    notes: list[str] = []
    for result in results:
        skipped += result.skipped
        not_needed += result.not_needed
        notes += result.notes
    return ImportReport(
        **vars(report),
        rows=_count_rows(results, report, sources, len(skipped), not_needed.total()),
        skipped=tuple(skipped),
        not_needed=dict(not_needed),
        notes=tuple(dict.fromkeys(notes)),
    )


def _skips(imported: ImportedResults, plan: Plan) -> tuple[tuple[Skip, ...], list[Finding]]:
    """Return the skipped rows, and the errors of refused manifests that have no row of their own."""
    skipped = []
    for row in imported.rows:
        if isinstance(row.outcome, Finding):
            skipped.append(Skip(row.name, None, row.outcome))
        elif row.outcome in plan.refused:
            skipped.append(Skip(row.name, row.outcome, plan.refused[row.outcome].finding()))
    listed = {skip.digest for skip in skipped}
    others = [fault.finding() for digest, fault in plan.refused.items() if digest not in listed]
    return tuple(skipped), others


def _as_warnings(findings: list[Finding]) -> list[Finding]:
    return [replace(finding, severity="warning") for finding in findings]


def _count_rows(
    results: Sequence[_PartResult], report: AddReport, sources: set[str], skipped: int, not_needed: int
) -> RowCounts:
    subjects: list[str | None] = []
    stored_before = set(sources)
    for result in results:
        subjects += result.subjects
        stored_before.update(result.present)
    added = {file.digest or file.name for file in report.added}

    # If several rows became the same new record, one counts as added and the others as present.
    added_rows = len(added.intersection(subjects))
    stored_rows = sum(subject in added or subject in stored_before for subject in subjects)
    return RowCounts(
        total=len(subjects) + not_needed,
        added=added_rows,
        present=stored_rows - added_rows,
        skipped=skipped,
        not_needed=not_needed,
        withheld=len(subjects) - stored_rows - skipped,
    )
