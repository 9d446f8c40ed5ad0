"""Following the digests that manifests cite."""

from collections.abc import Callable, Container, Mapping, Sequence

from kernelindex.manifest.artifacts import citations
from kernelindex.manifest.digests import is_digest, short
from kernelindex.manifest.hints import shown
from kernelindex.manifest.kinds import ATTESTATION, CORRECTION, KINDS, OPERATION, RUN
from kernelindex.manifest.manifests import Manifest
from kernelindex.model.findings import Violation

UNRESOLVED = "unresolved-reference"
REMOVED = "removed"

_WAY_TO_OPERATION = {RUN: "workloadDigest", ATTESTATION: "runDigest", CORRECTION: "targetDigest"}

Find = Callable[[str], Manifest | None]


def resolve(manifest: Manifest, find: Find, broken: Container[str]) -> tuple[dict[str, Manifest], list[Violation]]:
    """The manifests cited, by role. `broken` holds the short digests of files that have findings of their own."""
    cited, violations = {}, []
    for reference, digest in manifest.references():
        noun = KINDS[reference.kinds[0]].noun
        found = find(digest) if is_digest(digest) else None
        if found is None:
            if short(digest) not in broken:
                message = f"The {noun} {digest if is_digest(digest) else shown(digest)} is found nowhere."
                hint = f"Add that {noun}'s manifest together with this one."
                violations.append(Violation(UNRESOLVED, reference.pointer, message, hint))
        elif found.kind in reference.kinds:
            cited[reference.role] = found
        else:
            message = f"The digest is that of {found.name}, whose kind is {found.kind}."
            hint = f"Cite the kind {' or '.join(reference.kinds)} here."
            violations.append(Violation("wrong-kind", reference.pointer, message, hint))
    return cited, violations


def operation_of(manifest: Manifest, find: Find) -> str | None:
    """The digest of the operation that a manifest belongs to; None for a shared one, or where the trail ends."""
    current: Manifest | None = manifest
    while current and current.kind in _WAY_TO_OPERATION:
        current = find(current.spec[_WAY_TO_OPERATION[current.kind]])
    if current is None:
        return None
    return current.digest if current.kind == OPERATION else current.cited("operation")


def left_out(manifests: Sequence[Manifest], removed: Mapping[str, str]) -> dict[str, Violation]:
    """The manifests that were taken down or lead to a digest that was, each with its warning."""
    found: dict[str, Violation] = {}
    reasons = dict(removed)
    hint = "A maintainer listed it under `removed` in registry.yaml. Add a record that does without it."
    searching = bool(removed)
    while searching:
        searching = False
        for manifest in (manifest for manifest in manifests if manifest.digest not in found):
            links = [
                ((), manifest.digest),
                *((reference.pointer, digest) for reference, digest in manifest.references()),
                *((citation.pointer, citation.digest) for citation in citations(manifest)),
            ]
            if link := next(((pointer, digest) for pointer, digest in links if digest in reasons), None):
                pointer, digest = link
                message = f"Left out of the index: {short(digest)} was taken down ({shown(reasons[digest])})."
                found[manifest.digest] = Violation(REMOVED, pointer, message, hint, "warning")
                reasons[manifest.digest] = reasons[digest]
                searching = True
    return found
