"""Judges a change: the partitions that it touches, and the whole head only where those cannot vouch for the rest."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime
from functools import partial

from kernelindex.catalog.parallel import results_of, workers_for
from kernelindex.catalog.registry import Registry
from kernelindex.gate import concerns
from kernelindex.gate.files import added_file, file_findings, settings_missing
from kernelindex.gate.partitions import SHARED, Case, Judgement, Touch, judge_partition
from kernelindex.gate.report import Check, Concern, Sides
from kernelindex.gate.signers import signer_concerns, signers_gone
from kernelindex.gate.whole import reaches_every_partition, survey_head
from kernelindex.model.findings import has_errors, in_order, of_severity
from kernelindex.model.progress import Progress, no_progress
from kernelindex.store import layout
from kernelindex.store.git_tree import FileChange, GitTree


def judge(
    base: GitTree,
    head: GitTree,
    sides: Sides,
    now: datetime,
    workers: int | None = None,
    progress: Progress = no_progress,
    sender: str | None = None,
) -> Check:
    """The trees are the whole repository's. Raises SetupError."""
    changes, outside = _split(base.changes_to(head), sides.prefix)
    base, head = base.below(sides.prefix), head.below(sides.prefix)
    added = [file for change in changes if (file := added_file(change))]
    case = Case(Registry(base), Registry(head), frozenset(file.digest for file in added if file.digest), now, sender)
    touches = _touches(changes)
    judgements = _judge_all(case, touches, workers, progress)
    findings = of_severity(case.head.findings, "error")
    findings += (finding for change in changes for finding in file_findings(change, case))
    findings += [] if head.read(layout.SETTINGS, 0) is not None else [settings_missing()]
    findings += signers_gone(case.base, case.head)
    found = [*concerns.outside_registry(outside), *signer_concerns(case.base, case.head)]
    for change in changes:
        found += () if _is_judged_by_partition(change) else concerns.of_own_file(change, case.base, case.head)

    uncited = case.new_artifacts.difference(*(judgement.cited_artifacts for judgement in judgements))
    validate_whole = bool(uncited) or any(map(reaches_every_partition, changes))
    if validate_whole:
        whole = survey_head(case, uncited, workers, progress)
        findings += whole.findings
        found += whole.concerns
        further = sorted(whole.citing - {touch.partition for touch in touches})
        judgements += _judge_all(case, [Touch(partition, ()) for partition in further], workers, progress)

    for judgement in judgements:
        findings += judgement.findings
        found += judgement.concerns
        added += judgement.added
    operations = (operation for judgement in judgements for operation in judgement.operations)
    return Check(
        **vars(sides),
        verdict="fail" if has_errors(findings) else "review" if found else "pass",
        findings=in_order(findings),
        concerns=_in_order(found),
        changed_files=len(changes) + len(outside),
        validated_whole=validate_whole,
        added=tuple(sorted(added, key=lambda file: file.path)),
        operations=tuple(sorted(operations, key=lambda change: (change.operation.name, change.operation.digest))),
        attestations=tuple(change for judgement in judgements for change in judgement.attestations),
    )


def _split(changes: Sequence[FileChange], prefix: str) -> tuple[list[FileChange], list[str]]:
    """Those in the registry, with paths from the root, and the paths of the others."""
    inside, outside = [], []
    for change in changes:
        if f"{change.path}/".startswith(f"{prefix}{layout.REGISTRY}/"):
            inside.append(replace(change, path=change.path.removeprefix(prefix)))
        else:
            outside.append("../" * prefix.count("/") + change.path)
    return inside, outside


def _is_judged_by_partition(change: FileChange) -> bool:
    return bool(layout.slot_of(change.path) or layout.signature_slot_of(change.path))


def _touches(changes: Sequence[FileChange]) -> list[Touch]:
    by_partition: dict[str, list[FileChange]] = defaultdict(list)
    for change in changes:
        if _is_judged_by_partition(change):
            by_partition[layout.partition_of(change.path) or SHARED].append(change)
    return [Touch(*item) for item in by_partition.items()]


def _judge_all(case: Case, touches: Sequence[Touch], workers: int | None, progress: Progress) -> list[Judgement]:
    workers = workers or workers_for(sum(len(case.head.partition_files(touch.partition)) for touch in touches))
    judgements = []
    with results_of(partial(judge_partition, case), touches, workers) as results:
        for judgement in results:
            judgements.append(judgement)
            progress("Checking partitions", len(judgements), len(touches))
    return judgements


def _in_order(found: Sequence[Concern]) -> tuple[Concern, ...]:
    return tuple(sorted(found, key=lambda concern: (concern.path, concern.code, concern.message)))
