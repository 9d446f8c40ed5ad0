"""Turns a document into a valid, normalised manifest with its digest."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from kernelindex.format.digests import digest_of_value
from kernelindex.format.explain import schema_violations
from kernelindex.format.fields import get_at, with_value
from kernelindex.format.findings import RefusedError, Violation, choose_from, shown
from kernelindex.format.kinds import KINDS, Kind, Reference
from kernelindex.format.parsing.documents import Document, Origin, read_stored
from kernelindex.format.parsing.scalars import ScalarError
from kernelindex.format.times import nanoseconds


@dataclass(frozen=True)
class Manifest:
    digest: str
    document: Mapping[str, Any]
    origin: Origin = field(compare=False)

    @property
    def kind(self) -> str:
        return str(self.document["kind"])

    @property
    def noun(self) -> str:
        return KINDS[self.kind].noun

    @property
    def spec(self) -> Mapping[str, Any]:
        spec: Mapping[str, Any] = self.document["spec"]
        return spec

    @property
    def name(self) -> str:
        return str(self.document["metadata"]["name"])

    @property
    def title(self) -> str:
        return str(self.document["metadata"].get("title") or self.name)

    @property
    def labels(self) -> Mapping[str, str]:
        labels: Mapping[str, str] = self.document["metadata"].get("labels", {})
        return labels

    def references(self) -> Iterator[tuple[Reference, str]]:
        """Yield each reference that the manifest makes, with the digest that it cites."""
        for reference in KINDS[self.kind].references:
            digest = get_at(self.document, reference.pointer)
            if digest is not None:
                yield reference, digest

    def cited(self, role: str) -> str | None:
        """Return the digest that the manifest cites in a role, such as `workload`."""
        for reference, digest in self.references():
            if reference.role == role:
                return digest
        return None


def kind_of(value: Any) -> str | None:
    """Return the kind that a document states, or None if it states no supported kind."""
    kind = get_at(value, ("kind",))
    return kind if isinstance(kind, str) and kind in KINDS else None


def make_manifest(document: Document) -> Manifest:
    """Validate and normalise a document. Raises RefusedError with all its findings."""
    kind = kind_of(document.value)
    if kind is None:
        raise RefusedError(document.origin.finding(_kind_violation(document.value)))
    value, violations = _with_nanoseconds(document.value, KINDS[kind])
    violations += schema_violations(Document(value, document.origin), KINDS[kind].schema)
    if violations:
        raise RefusedError(*map(document.origin.finding, violations))
    value = _with_sorted_sets(value, KINDS[kind])
    digest = digest_of_value({key: value[key] for key in ("apiVersion", "kind", "spec")})
    return Manifest(digest, value, document.origin)


def read_manifest(data: bytes, path: str) -> Manifest:
    """Read the one manifest of a stored file. Raises RefusedError with all its findings."""
    return read_stored(data, path, make_manifest)


def _with_sorted_sets(value: Any, kind: Kind) -> Any:
    for pointer in kind.sets:
        members = get_at(value, pointer)
        if members is not None:
            # By UTF-16 code units, which is how RFC 8785 sorts keys.
            ordered = sorted(set(members), key=lambda member: member.encode("utf-16-be"))
            value = with_value(value, pointer, ordered)
    return value


def _with_nanoseconds(value: Any, kind: Kind) -> tuple[Any, list[Violation]]:
    violations = []
    for pointer in kind.durations:
        written = get_at(value, pointer)
        if isinstance(written, str):
            try:
                value = with_value(value, pointer, nanoseconds(written))
            except ScalarError as error:
                violations.append(Violation(error.code, pointer, error.message, error.hint))
    return value, violations


def _kind_violation(value: Any) -> Violation:
    kind = get_at(value, ("kind",))
    if kind is None:
        found = "it has no `kind`" if isinstance(value, dict) else f"it is {shown(value)}"
        hint = "A manifest has apiVersion, kind, metadata and spec. `kernelindex new submission` prints examples."
        return Violation("not-a-manifest", (), f"This is not a manifest: {found}.", hint)
    return Violation("unknown-kind", ("kind",), f"There is no kind {shown(kind)}.", choose_from(str(kind), KINDS))
