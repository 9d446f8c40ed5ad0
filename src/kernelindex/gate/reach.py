"""What a change can affect beyond the partitions whose files it touches."""

import re
from collections.abc import Collection, Sequence
from functools import partial

from kernelindex.analysis.groups import RankingContext
from kernelindex.format.digests import short
from kernelindex.format.findings import Finding
from kernelindex.format.limits import STORED
from kernelindex.format.progress import Progress
from kernelindex.format.published.paths import hex_of
from kernelindex.gate.attestations import evidence_once_merged
from kernelindex.gate.partitions import GateContext
from kernelindex.gate.result import Concern
from kernelindex.registry import layout
from kernelindex.registry.contents import Registry
from kernelindex.registry.git.objects import FileChange, GitTree
from kernelindex.registry.git.repository import PartialClone
from kernelindex.registry.rules.partition import Partition
from kernelindex.registry.rules.references import REMOVED
from kernelindex.registry.survey import survey, survey_partition
from kernelindex.registry.tree import partition_folders

_DIGEST = re.compile(rb"sha256:([0-9a-f]{64})")
# An escape, a continued line or UTF-16 can spell a digest or a slug with other bytes.
_OTHER_SPELLING = re.compile(rb"\\[xuU\r\n]|\0")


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


def reaches_every_partition(change: FileChange) -> bool:
    """Say whether a changed file can affect any partition.

    A new shared record cannot, because nothing that is published cites it.
    """
    if layout.partition_of(change.path):
        return False
    if change.path in layout.OWN_FILES:
        return True
    return change.before is not None and layout.is_record(change.path)


def validate_head(
    context: GateContext, artifacts: frozenset[str], workers: int | None, progress: Progress
) -> tuple[list[Finding], list[Concern], set[str]]:
    """Validate every partition of the head. `artifacts` are the new ones that no new manifest cites.

    Return the findings, the concerns, and the partitions whose runs cite one of the artifacts.
    """
    visit = partial(_cited_and_concerns, artifacts, context.base_ranking, context.head_ranking)
    surveyed = survey(context.head, partial(survey_partition, context.head, visit), workers, progress)

    new_takedowns = context.head.settings.removed.keys() - context.base.settings.removed.keys()
    findings = []
    for finding in surveyed.findings:
        if finding.severity == "error" or (new_takedowns and finding.code == REMOVED):
            findings.append(finding)

    concerns = []
    citing = set()
    uncited = set(artifacts)
    for partition, cited, evidence_concerns in surveyed.results:
        concerns += evidence_concerns
        if cited:
            citing.add(partition)
            uncited -= cited
    for path in map(layout.artifact_path, uncited):
        concerns.append(Concern("uncited-artifact", path, f"Adds {path}, which is no run's evidence."))
    return findings, concerns, citing


def _cited_and_concerns(
    artifacts: frozenset[str], base_ranking: RankingContext, head_ranking: RankingContext, partition: Partition
) -> tuple[str, set[str], list[Concern]]:
    """Return a partition's suffix, those of the artifacts that its runs cite, and the concerns about its evidence."""
    suffix = short(partition.operations[0].digest) if partition.operations else ""
    cited: set[str] = set()
    for run in partition.runs:
        cited.update(artifacts.intersection(run.stored_sizes))
    return suffix, cited, list(evidence_once_merged(partition, base_ranking, head_ranking))


def fetch_if_partial_clone(sides: Sequence[GitTree], partitions: Collection[str], everything: bool) -> None:
    """Fetch the shared files and those of the partitions, and then the artifacts that these cite; or `everything`."""
    clone = PartialClone.of(sides[0].objects.repository, [side.id for side in sides if side.id])
    if clone is None or not clone.missing:
        return
    blobs: list[str] = []
    if everything:
        for side in sides:
            blobs += side.blob_ids([layout.REGISTRY]).values()
        clone.fetch(blobs)
        return

    folders_of = {}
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
