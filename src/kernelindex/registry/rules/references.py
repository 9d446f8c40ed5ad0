"""What manifests say of each other: the digests that they cite, and the corrections that are in force."""

from collections import defaultdict
from collections.abc import Callable, Container, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from decimal import Decimal
from graphlib import TopologicalSorter

from kernelindex.format.artifacts import citations
from kernelindex.format.digests import is_digest, short
from kernelindex.format.fields import get_at
from kernelindex.format.findings import Pointer, Violation, shown
from kernelindex.format.kinds import KINDS, OPERATION, ROOT_KINDS, SHARED_KINDS, parent_reference
from kernelindex.format.manifests import Manifest
from kernelindex.format.times import epoch_seconds

UNRESOLVED = "unresolved-reference"
REMOVED = "removed"

Find = Callable[[str], Manifest | None]

_SHARED_AND_CITING = frozenset(kind for kind in SHARED_KINDS if KINDS[kind].references)


@dataclass(frozen=True)
class Root:
    """The operation or model whose partition a manifest belongs to."""

    kind: str
    digest: str


def resolve(manifest: Manifest, find: Find, broken: Container[str]) -> tuple[dict[str, Manifest], list[Violation]]:
    """Return the manifests that this one cites, by role, and a violation for each bad reference.

    `broken` holds the short digests of refused files. They have findings of their own, so citing one adds none.
    """
    cited = {}
    violations = []
    for reference, digest in manifest.references():
        noun = KINDS[reference.kinds[0]].noun
        found = find(digest) if is_digest(digest) else None
        if found is None:
            if short(digest) not in broken:
                written = digest if is_digest(digest) else shown(digest)
                message = f"The {noun} {written} is found nowhere."
                hint = f"Add that {noun}'s manifest together with this one."
                violations.append(Violation(UNRESOLVED, reference.pointer, message, hint))
        elif found.kind in reference.kinds:
            cited[reference.role] = found
        else:
            message = f"The digest is that of {found.name}, whose kind is {found.kind}."
            hint = f"Cite the kind {' or '.join(reference.kinds)} here."
            violations.append(Violation("wrong-kind", reference.pointer, message, hint))
    return cited, violations


def root_of(manifest: Manifest, find: Find) -> Root | None:
    """Return the root of the partition that a manifest belongs to. The root itself need not be found.

    Return None for a shared manifest, or if a manifest on the way to the root is not found.
    """
    current: Manifest | None = manifest
    while current:
        if current.kind in ROOT_KINDS:
            return Root(current.kind, current.digest)
        reference = parent_reference(current.kind)
        if reference is None:
            return None
        digest = get_at(current.document, reference.pointer)
        if reference.kinds[0] in ROOT_KINDS:
            return Root(reference.kinds[0], digest)
        current = find(digest)
    return None


def operation_of(manifest: Manifest, find: Find) -> str | None:
    """Return the digest of the operation that a manifest belongs to, if it belongs to one."""
    root = root_of(manifest, find)
    return root.digest if root and root.kind == OPERATION else None


def left_out(
    manifests: Sequence[Manifest], removed: Mapping[str, str], find: Find | None = None
) -> dict[str, Violation]:
    """Return a warning, by digest, for each manifest that was taken down or depends on a digest that was.

    With `find`, a manifest also depends on what its shared manifests cite, as a serving run does on its stack.
    """
    if find and removed:
        manifests = [*manifests, *_cited_shared_manifests(manifests, find)]
    warnings: dict[str, Violation] = {}
    reasons = dict(removed)
    hint = "A maintainer listed it under `removed` in registry.yaml. Add a record that does without it."
    # Leaving one manifest out also leaves out those that cite it, so repeat until a pass finds none.
    searching = bool(removed)
    while searching:
        searching = False
        for manifest in manifests:
            if manifest.digest in warnings:
                continue
            link = _first_link_to(reasons, manifest)
            if link is None:
                continue
            pointer, digest = link
            reason = reasons[digest]
            message = f"Left out of the index: {short(digest)} was taken down ({shown(reason)})."
            warnings[manifest.digest] = Violation(REMOVED, pointer, message, hint, "warning")
            reasons[manifest.digest] = reason
            searching = True
    return warnings


def _cited_shared_manifests(manifests: Sequence[Manifest], find: Find) -> list[Manifest]:
    """Return the shared manifests that these cite, and that cite others in turn."""
    digests: set[str] = set()
    for manifest in manifests:
        for reference, digest in manifest.references():
            if _SHARED_AND_CITING.issuperset(reference.kinds):
                digests.add(digest)
    return list(filter(None, map(find, sorted(digests))))


def _first_link_to(digests: Container[str], manifest: Manifest) -> tuple[Pointer, str] | None:
    """Return where the manifest first names one of `digests`, and which one. Its own digest counts."""
    if manifest.digest in digests:
        return (), manifest.digest
    for reference, digest in manifest.references():
        # A correction outlives its replacement. Otherwise the run that it withdrew would be ranked again.
        if digest in digests and reference.role != "replacement":
            return reference.pointer, digest
    for citation in citations(manifest):
        if citation.digest in digests:
            return citation.pointer, citation.digest
    return None


class Corrections:
    """A set of corrections. Each is in force unless another that is in force targets it."""

    def __init__(self, corrections: Iterable[Manifest], taken_down: Container[str]) -> None:
        self._taken_down = taken_down
        self._by_target: dict[str, list[Manifest]] = defaultdict(list)
        digests = []
        for correction in corrections:
            self._by_target[correction.spec["targetDigest"]].append(correction)
            digests.append(correction.digest)
        # A digest covers its target's digest, so corrections cannot target each other in a circle.
        undone_by = {}
        for digest in digests:
            undone_by[digest] = [other.digest for other in self._by_target.get(digest, ())]
        self.in_force: set[str] = set()
        for digest in TopologicalSorter(undone_by).static_order():
            if self.in_force.isdisjoint(undone_by[digest]):
                self.in_force.add(digest)

    def reasons(self, run: str) -> set[str]:
        """Return the codes that say why a run or an attestation is withdrawn, if it is."""
        reasons = set()
        for correction in self.in_force_on(run):
            reasons.add("SUPERSEDED" if "replacementDigest" in correction.spec else "RETRACTED")
        return reasons

    def lost_its_replacement(self, correction: Manifest) -> bool:
        return correction.spec.get("replacementDigest") in self._taken_down

    def history(self, run: str) -> list[Manifest]:
        """Return the corrections of a run and those that undo them, oldest first."""
        found = list(self._by_target.get(run, ()))
        for correction in found:  # The loop also visits the corrections that it appends.
            found += self._by_target.get(correction.digest, ())
        return sorted(found, key=creation_order)

    def circular(self) -> Iterator[Manifest]:
        """Yield each supersession whose chain of replacements leads back to its own target."""
        for target in self._by_target:
            for correction in self.in_force_on(target):
                if target in self._successors(correction):
                    yield correction

    def in_force_on(self, target: str) -> list[Manifest]:
        corrections = self._by_target.get(target, ())
        return [correction for correction in corrections if correction.digest in self.in_force]

    def _successors(self, correction: Manifest) -> set[str]:
        """Return the digests of the correction's replacement, of what replaces that, and so on."""
        found = set()
        pending = [correction]
        while pending:
            replacement = pending.pop().spec.get("replacementDigest")
            if replacement and replacement not in found:
                found.add(replacement)
                pending += self.in_force_on(replacement)
        return found


def creation_order(statement: Manifest) -> tuple[Decimal, str]:
    """Return a sort key that puts the oldest correction or attestation first."""
    return epoch_seconds(statement.spec["createdAt"]), statement.digest
