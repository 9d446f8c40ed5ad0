"""What Git knows about a registry: its commit, and when each run arrived."""

from collections import defaultdict
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath

from kernelindex.manifest import kinds
from kernelindex.manifest.digests import short
from kernelindex.manifest.instants import instant_of
from kernelindex.manifest.limits import STORED
from kernelindex.manifest.manifests import Manifest, read_manifest
from kernelindex.model.findings import Finding, Place, RefusedError
from kernelindex.store import layout
from kernelindex.store.git import FETCH_MORE, Addition, Commit, Repository
from kernelindex.store.tree import LITTER


@dataclass(frozen=True)
class History:
    repository: Repository | None = None
    head: Commit | None = None
    clean: bool = False
    """Whether registry/ is as HEAD has it."""
    additions: Mapping[str, list[Addition]] = field(default_factory=dict)
    """Of run files, by their suffix, oldest first."""
    findings: tuple[Finding, ...] = ()

    def published_at(self, run: Manifest) -> str | None:
        """When the digest first arrived, under any file name."""
        for addition in self.additions.get(short(run.digest), ()):
            if addition.path == run.origin.path or self._digest_of(addition) == run.digest:
                return instant_of(addition.time)
        return None

    def _digest_of(self, addition: Addition) -> str | None:
        """Another file with the suffix may be this run before a rename, or another run that shares it."""
        if self.repository:
            data = self.repository.read_blobs([addition.blob], STORED.max_bytes).get(addition.blob)
            with suppress(RefusedError):
                return read_manifest(data or b"", addition.path).digest
        return None


def read_history(root: Path) -> History:
    """Raises SetupError."""
    repository = Repository.around(root)
    head = repository.commit() if repository else None
    # A repository that merely lies around the registry, and has never held it, says nothing about it.
    if repository is None or head is None or not repository.blobs(head.id, layout.SETTINGS):
        return History()
    clean = all(PurePosixPath(path).name in LITTER for path in repository.changed_files(layout.REGISTRY))
    if repository.is_shallow():
        message = "This is a shallow clone, so no run has a publication date."
        return History(repository, head, clean, findings=(Place(".").warning("shallow-clone", message, FETCH_MORE),))
    additions: dict[str, list[Addition]] = defaultdict(list)
    for addition in repository.additions(head.id, layout.OPERATIONS):
        slot = layout.slot_of(addition.path)
        if slot and slot.suffix and slot.folder == layout.FOLDER_OF_KIND[kinds.RUN]:
            additions[slot.suffix].append(addition)
    return History(repository, head, clean, dict(additions))
