"""What a change can affect beyond the partitions whose files it touches."""

import re
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from functools import partial

from kernelindex.analysis.groups import RankingContext
from kernelindex.format.digests import short
from kernelindex.format.findings import Finding
from kernelindex.format.limits import STORED
from kernelindex.format.progress import Progress
from kernelindex.format.published.paths import hex_of
from kernelindex.gate import concerns
from kernelindex.gate.attestations import evidence_once_merged
from kernelindex.gate.partitions import GateContext
from kernelindex.gate.result import Concern
from kernelindex.registry import layout
from kernelindex.registry.contents import Registry
from kernelindex.registry.git.objects import FileChange, GitTree
from kernelindex.registry.git.repository import PartialClone
from kernelindex.registry.rules.partition import Partition
from kernelindex.registry.rules.references import REMOVED
from kernelindex.registry.survey import survey
from kernelindex.registry.tree import partition_folders

_DIGEST = re.compile(rb"sha256:([0-9a-f]{64})")
# An escape, a continued line or UTF-16 can spell a digest or a slug with other bytes.
_OTHER_SPELLING = re.compile(rb"\\[xuU\r\n]|\0")


# Finds the partitions that a change can affect although none of their files changes.


def changed_sources(base: Registry, head: Registry) -> list[str]:
    """Return the slugs whose credit is new, changed or gone."""
    slugs = base.sources.keys() | head.sources.keys()
    return sorted(slug for slug in slugs if base.sources.get(slug) != head.sources.get(slug))


def rules_differ(base: Registry, head: Registry) -> bool:
    return _ranking_rules(base) != _ranking_rules(head) or base.signers != head.signers


def partitions_under_other_rules(base: Registry, head: Registry) -> set[str]:
    """Return the partitions that the head's own settings or signers could publish differently."""
    if _ranking_rules(base) != _ranking_rules(head):
        return set(base.partitions())
    if base.signers != head.signers:
        return set(base.attested_partitions())
    return set()


def _ranking_rules(registry: Registry) -> object:
    settings = registry.settings
    return settings.policy, settings.removed, settings.gpus


def partitions_citing(
    base: GitTree, artifacts: Collection[str], slugs: Collection[str], skip: Collection[str]
) -> set[str]:
    """Return the partitions, apart from `skip`, that may cite one of the artifacts or sources.

    The files are searched and not parsed, which is many times quicker. A false match only costs time.
    """
    if not artifacts and not slugs:
        return set()
    wanted_digits = {hex_of(digest).encode() for digest in artifacts}
    wanted_slugs = [slug.encode() for slug in slugs]

    def may_cite(data: bytes) -> bool:
        if wanted_digits and not wanted_digits.isdisjoint(_DIGEST.findall(data)):
            return True
        if b"sourceNative" in data and any(slug in data for slug in wanted_slugs):
            return True
        return _OTHER_SPELLING.search(data) is not None

    folders = [folder for folder in partition_folders(base) if layout.partition_of(folder) not in skip]
    paths = [path for path, data in base.contents(folders, STORED.max_bytes) if may_cite(data)]
    return set(filter(None, map(layout.partition_of, paths)))


def fetch_partitions(clone: PartialClone, sides: Iterable[GitTree], partitions: Collection[str]) -> None:
    """Fetch the shared files and those of the partitions, and then the artifacts that these cite."""
    folders_of = {}
    blobs: list[str] = []
    for side in sides:
        folders = [folder for folder in partition_folders(side) if layout.partition_of(folder) in partitions]
        folders_of[side] = folders
        blobs += side.blob_ids([layout.REGISTRY], skip=(*layout.PARTITION_PARENTS, layout.ARTIFACTS)).values()
        blobs += side.blob_ids(folders).values()
    clone.fetch(blobs)

    artifacts = []
    for side, folders in folders_of.items():
        for _, data in side.contents(folders, STORED.max_bytes):
            for digits in _DIGEST.findall(data):
                if entry := side.entry(layout.artifact_path(f"sha256:{digits.decode()}")):
                    artifacts.append(entry.id)
    clone.fetch(artifacts)


def fetch_registry(clone: PartialClone, sides: Iterable[GitTree]) -> None:
    blobs: list[str] = []
    for side in sides:
        blobs += side.blob_ids([layout.REGISTRY]).values()
    clone.fetch(blobs)


# Validates the whole head under its own settings, for a change that can affect any partition.


@dataclass(frozen=True)
class FullValidation:
    findings: list[Finding]
    concerns: list[Concern]
    citing: set[str]
    """The partitions whose runs cite one of the artifacts given to `survey_head`."""


@dataclass(frozen=True)
class _PartitionSummary:
    partition: str
    artifacts: set[str]
    concerns: list[Concern]


def reaches_every_partition(change: FileChange) -> bool:
    """Say whether a changed file can affect any partition.

    A new shared record cannot, because nothing that is published cites it.
    """
    if layout.partition_of(change.path):
        return False
    if change.path in layout.OWN_FILES:
        return True
    return change.before is not None and layout.is_record(change.path)


def survey_head(
    context: GateContext, artifacts: frozenset[str], workers: int | None, progress: Progress
) -> FullValidation:
    """Validate every partition of the head. `artifacts` are the new ones that no new manifest cites."""
    visit = partial(_visit, artifacts, context.base_ranking, context.head_ranking)
    surveyed = survey(context.head, visit, workers, progress)

    new_takedowns = context.head.settings.removed.keys() - context.base.settings.removed.keys()
    findings = []
    for finding in surveyed.findings:
        if finding.severity == "error" or (new_takedowns and finding.code == REMOVED):
            findings.append(finding)

    uncited = artifacts.difference(*(summary.artifacts for summary in surveyed.results))
    all_concerns = [concerns.uncited_artifact(layout.artifact_path(digest)) for digest in uncited]
    for summary in surveyed.results:
        all_concerns += summary.concerns
    citing = {summary.partition for summary in surveyed.results if summary.artifacts}
    return FullValidation(findings, all_concerns, citing)


def _visit(
    artifacts: frozenset[str], base_context: RankingContext, head_ranking: RankingContext, partition: Partition
) -> _PartitionSummary:
    cited: set[str] = set()
    for run in partition.runs:
        cited.update(artifacts.intersection(run.stored_sizes))
    return _PartitionSummary(
        partition=short(partition.operations[0].digest) if partition.operations else "",
        artifacts=cited,
        concerns=list(evidence_once_merged(partition, base_context, head_ranking)),
    )
