"""Judges a change by its files, and by the partitions that it touches."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from contextlib import closing
from dataclasses import replace
from datetime import UTC, datetime
from functools import partial

from kernelindex.format.digests import short
from kernelindex.format.findings import Finding, Place, SetupError, has_errors, in_order, of_severity, shown
from kernelindex.format.progress import Progress, no_progress
from kernelindex.gate import concerns, reach
from kernelindex.gate.attestations import signer_concerns, signers_gone
from kernelindex.gate.concerns import caveat_concerns, credit_concern, unexplained_concerns
from kernelindex.gate.frontiers import serving_caveat_concerns
from kernelindex.gate.partitions import SHARED, GateContext, PartitionChange, PartitionResult, gone, judge_partition
from kernelindex.gate.reach import reaches_every_partition, survey_head
from kernelindex.gate.result import (
    AttestationChange,
    Check,
    ComparedCommits,
    Concern,
    ModelChange,
    OperationChange,
    PublishedChange,
    StoredFile,
    Verdict,
)
from kernelindex.registry import layout
from kernelindex.registry.contents import Registry
from kernelindex.registry.git.objects import FileChange, GitObjects, GitTree
from kernelindex.registry.git.repository import PartialClone, Repository
from kernelindex.registry.loading import artifact_findings, stray
from kernelindex.registry.parallel import results_of, workers_for
from kernelindex.registry.rules.references import REMOVED
from kernelindex.registry.tree import TreeFile

# The gate's rules about the changed files themselves, whatever the manifests in them say.


def file_findings(change: FileChange, context: GateContext) -> Iterator[Finding]:
    if change.after:
        file = TreeFile(change.path, change.after.is_regular)
        yield from _written_file_findings(change, file, context)
        return
    digest = layout.artifact_digest_of(change.path)
    if digest and digest not in context.base.settings.removed:
        yield gone(change.path, "artifact", digest, "retract the run that cites it", context.head)


def settings_missing() -> Finding:
    hint = "Restore it, or `git add` it if the registry is new."
    return Place(layout.SETTINGS).error("no-settings", "The change leaves the registry without this file.", hint)


def added_file(change: FileChange) -> StoredFile | None:
    """Return the artifact or source that the change adds, or None for any other change."""
    if change.before is not None:
        return None
    if digest := layout.artifact_digest_of(change.path):
        return StoredFile("artifact", digest, digest, change.path)
    if slug := layout.source_slug_of(change.path):
        return StoredFile("source", slug, None, change.path)
    return None


def _written_file_findings(change: FileChange, file: TreeFile, context: GateContext) -> Iterator[Finding]:
    """Yield the errors of a file that the change adds or edits."""
    place = Place(file.path)
    removed = context.base.settings.removed
    has_place = layout.is_record(file.path) or file.path in layout.OWN_FILES
    signature_slot = layout.signature_slot_of(file.path)
    # Strays are checked here too, because a listing of the tree skips the files that a file
    # manager leaves behind, and a link that is named like a partition.
    if not file.regular or not has_place:
        yield stray(file)
    elif change.before is None and not layout.is_portable(file.path):
        hint = f"Use at most {layout.MAX_PATH_LENGTH} characters, and no name such as `.git`, `aux` or `old.`."
        yield place.error("bad-path", "Git cannot check this path out on every system.", hint)
    elif signature_slot and signature_slot.suffix in map(short, removed):
        yield place.error(REMOVED, "This signature's attestation was taken down.", "Leave it out.")
    elif digest := layout.artifact_digest_of(file.path):
        yield from artifact_findings(context.head.tree, [file])
        if reason := removed.get(digest):
            message = f"This artifact was taken down ({shown(reason)})."
            yield place.error(REMOVED, message, "Leave it out.")


# Judges a change by the partitions that it touches.
#
# Other partitions are judged, and the whole head is validated, only if the change can affect them.


def judge_trees(
    repository: Repository,
    sides: ComparedCommits,
    tree: str,
    search_upward: bool,
    workers: int | None,
    progress: Progress,
    sender: str | None,
) -> Check:
    """Find the registry, and judge the change from the base commit to `tree`.

    The registry is at `sides.prefix`, or with `search_upward` the nearest one at or above it.
    Raises SetupError if there is none, or if a tool such as Git fails.
    """
    with closing(GitObjects(repository.folder)) as objects:
        base = objects.tree(sides.base)
        head = objects.tree(tree)
        prefix = _root_prefix(sides.prefix, base, head, search_upward)
        if prefix is not None:
            sides = replace(sides, prefix=prefix)
            return judge(base, head, sides, datetime.now(UTC), workers, progress, sender)
    where = "in this folder or above it" if search_upward else "in this folder"
    message = f"Neither side of the change has a {layout.SETTINGS} {where}."
    hint = "--root is the folder that holds registry/. If the registry is new, `git add` it."
    raise SetupError(Place(str(repository.folder)).error("no-registry", message, hint))


def judge(
    base: GitTree,
    head: GitTree,
    sides: ComparedCommits,
    now: datetime,
    workers: int | None = None,
    progress: Progress = no_progress,
    sender: str | None = None,
) -> Check:
    """Judge the change from `base` to `head`, which are trees of the whole repository.

    Raises SetupError if the registry's format is too new, or if a tool such as Git fails.
    """
    changes, outside = _split(base.changes_to(head), sides.prefix)
    base, head = base.below(sides.prefix), head.below(sides.prefix)
    added = _added_files(changes)
    partition_changes = _partition_changes(changes)
    judged = {change.partition for change in partition_changes}
    _fetch_for_partial_clone(base, head, changes, judged)
    context = GateContext(
        base=Registry(base),
        head=Registry(head),
        new_artifacts=frozenset(file.digest for file in added if file.digest),
        now=now,
        sender=sender,
    )
    results = _judge_all(context, partition_changes, workers, progress)
    findings = _findings_outside_partitions(context, changes)
    all_concerns = _concerns_outside_partitions(context, changes, outside)

    # A new artifact, a source or a setting can change what is published of a partition whose files are unchanged.
    uncited = context.new_artifacts.difference(*(result.cited_artifacts for result in results))
    sources = reach.changed_sources(context.base, context.head)
    reached = reach.partitions_under_other_rules(context.base, context.head)
    reached |= reach.partitions_citing(base, context.new_artifacts - uncited, sources, judged)
    validate_whole = bool(uncited) or any(reaches_every_partition(change) for change in changes)
    if validate_whole:
        validation = survey_head(context, uncited, workers, progress)
        findings += validation.findings
        all_concerns += validation.concerns
        reached |= validation.citing
    further = [PartitionChange(partition, ()) for partition in sorted(reached - judged)]
    results += _judge_all(context, further, workers, progress)

    rules_differ = reach.rules_differ(context.base, context.head)  # That is one concern, for all partitions.
    changed: list[PublishedChange] = []
    operations: list[OperationChange] = []
    models: list[ModelChange] = []
    attestations: list[AttestationChange] = []
    for result in results:
        findings += result.findings
        all_concerns += result.concerns
        added += result.added
        operations += result.operations
        models += result.models
        attestations += result.attestations
        changed += result.published_changes
        if not result.concerns and not rules_differ:
            all_concerns += unexplained_concerns(result.published_changes)
    all_concerns += _credit_concerns(context, sources, results)
    all_concerns += caveat_concerns(operations, added)
    models.sort(key=lambda change: (change.model.name, change.model.digest))
    all_concerns += serving_caveat_concerns(models)
    operations.sort(key=lambda change: (change.operation.name, change.operation.digest))
    return Check(
        **vars(sides),
        verdict=_verdict(findings, all_concerns),
        findings=in_order(findings),
        concerns=_in_order(all_concerns),
        changed_files=len(changes) + len(outside),
        validated_whole=validate_whole,
        added=tuple(sorted(added, key=lambda file: file.path)),
        operations=tuple(operations),
        attestations=tuple(attestations),
        published_changes=tuple(changed),
        models=tuple(models),
    )


def with_concerns(check: Check, more: Sequence[Concern]) -> Check:
    all_concerns = [*check.concerns, *more]
    return replace(check, concerns=_in_order(all_concerns), verdict=_verdict(check.findings, all_concerns))


def _fetch_for_partial_clone(
    base: GitTree, head: GitTree, changes: Sequence[FileChange], partitions: Collection[str]
) -> None:
    sides = (base, head)
    clone = PartialClone.of(head.objects.repository, [side.id for side in sides if side.id])
    if clone is None or not clone.missing:
        return
    if any(reaches_every_partition(change) or added_file(change) for change in changes):
        reach.fetch_registry(clone, sides)
    else:
        reach.fetch_partitions(clone, sides, partitions)


def _credit_concerns(context: GateContext, slugs: Sequence[str], results: Sequence[PartitionResult]) -> list[Concern]:
    base, head = context.base, context.head
    found = []
    for slug in slugs:
        if runs := sum(result.runs_by_source[slug] for result in results):
            path = head.source_paths.get(slug) or base.source_paths[slug]
            found.append(credit_concern(path, base.sources.get(slug), head.sources.get(slug), runs))
    return found


def _verdict(findings: Sequence[Finding], all_concerns: Sequence[Concern]) -> Verdict:
    if has_errors(findings):
        return "fail"
    return "review" if all_concerns else "pass"


def _added_files(changes: Sequence[FileChange]) -> list[StoredFile]:
    """Return the new artifacts and sources."""
    added = []
    for change in changes:
        if file := added_file(change):
            added.append(file)
    return added


def _findings_outside_partitions(context: GateContext, changes: Sequence[FileChange]) -> list[Finding]:
    findings = of_severity(context.head.own_findings, "error")
    for finding in set(context.head.own_findings).difference(context.base.own_findings):
        if layout.source_slug_of(finding.path):  # A shared manifest's warnings come from its partition.
            findings.append(finding)
    for change in changes:
        findings += file_findings(change, context)
    if context.head.tree.read(layout.SETTINGS, 0) is None:
        findings.append(settings_missing())
    findings += signers_gone(context.base, context.head)
    return findings


def _concerns_outside_partitions(
    context: GateContext, changes: Sequence[FileChange], outside: Sequence[str]
) -> list[Concern]:
    found = list(concerns.outside_registry(outside))
    found += signer_concerns(context.base, context.head)
    for change in changes:
        if not _is_judged_by_partition(change):
            found += concerns.of_own_file(change, context.base, context.head)
    return found


def _root_prefix(start: str, base: GitTree, head: GitTree, search_upward: bool) -> str | None:
    """Return the nearest folder that has the registry's settings in either tree, or None."""
    folders = start.split("/")[:-1]
    while True:
        prefix = "".join(f"{folder}/" for folder in folders)
        settings = prefix + layout.SETTINGS
        if base.entry(settings) or head.entry(settings):
            return prefix
        if not search_upward or not folders:
            return None
        folders.pop()


def _split(changes: Sequence[FileChange], prefix: str) -> tuple[list[FileChange], list[str]]:
    """Return the changes inside the registry, and the paths of the others.

    All paths are relative to `prefix`, the folder that holds the registry.
    """
    inside = []
    outside = []
    up_to_repository = "../" * prefix.count("/")
    for change in changes:
        if f"{change.path}/".startswith(f"{prefix}{layout.REGISTRY}/"):
            inside.append(replace(change, path=change.path.removeprefix(prefix)))
        else:
            outside.append(up_to_repository + change.path)
    return inside, outside


def _is_judged_by_partition(change: FileChange) -> bool:
    return bool(layout.slot_of(change.path) or layout.signature_slot_of(change.path))


def _partition_changes(changes: Sequence[FileChange]) -> list[PartitionChange]:
    by_partition: dict[str, list[FileChange]] = defaultdict(list)
    for change in changes:
        if _is_judged_by_partition(change):
            by_partition[layout.partition_of(change.path) or SHARED].append(change)
    return [PartitionChange(partition, files) for partition, files in by_partition.items()]


def _judge_all(
    context: GateContext, changes: Sequence[PartitionChange], workers: int | None, progress: Progress
) -> list[PartitionResult]:
    if not workers:
        file_count = sum(len(context.head.partition_files(change.partition)) for change in changes)
        workers = workers_for(file_count)
    finished = []
    with results_of(partial(judge_partition, context), changes, workers) as results:
        for result in results:
            finished.append(result)
            progress("Checking partitions", len(finished), len(changes))
    return finished


def _in_order(found: Sequence[Concern]) -> tuple[Concern, ...]:
    return tuple(sorted(found, key=lambda concern: (concern.path, concern.code, concern.message)))
