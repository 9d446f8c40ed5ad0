"""Fills in a submission's references with digests, where they are names, digest prefixes or left out."""

import re
import secrets
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Protocol

from kernelindex.format.digests import is_digest
from kernelindex.format.fields import get_at, with_value
from kernelindex.format.findings import Finding, Place, RefusedError, nearest, shown
from kernelindex.format.kinds import KINDS, Reference
from kernelindex.format.manifests import Manifest
from kernelindex.format.parsing.documents import Origin
from kernelindex.registry.intake.shapes import Draft
from kernelindex.registry.intake.templates import template_name
from kernelindex.registry.rules.references import UNRESOLVED

UNKNOWN_DIGEST = f"sha256:{secrets.token_hex(32)}"
"""Stands in for a reference that failed, so that the rest of its manifest can still be checked.

The rules skip this digest. It is random so that no submission can contain it.
"""

_NAME = re.compile(r"[a-z0-9][a-z0-9._-]*")
_PREFIX = re.compile(r"(?:sha256:)?([0-9a-f]{8,64})")
_MAX_LISTED = 10
_MAX_SUGGESTIONS = 50


class StoredManifests(Protocol):
    """The registry, where a reference is looked up after the submission."""

    def named(self, name: str, kinds: tuple[str, ...]) -> Sequence[Manifest]: ...

    def starting_with(self, hex_digits: str) -> Sequence[Manifest]: ...

    def similar_name(self, name: str, kinds: tuple[str, ...]) -> str | None: ...


@dataclass(frozen=True)
class Candidate:
    name: str
    digest: str
    origin: Origin
    bundle: Origin | None = None


class ReferenceResolver:
    def __init__(self, stored: StoredManifests, must_resolve: bool) -> None:
        self._stored = stored
        self._must_resolve = must_resolve
        # The submission's manifests, by kind and scope. A scope is a name, a file, a bundle, or None for all.
        self._offered: dict[tuple[str, object], list[Candidate]] = defaultdict(list)
        self._looked_up: dict[tuple[str, tuple[str, ...]], list[Candidate]] = {}

    def offer(self, kind: str, draft: Draft, digest: str) -> None:
        """Record a manifest of the submission, so that later ones can refer to it."""
        name = str(get_at(draft.document.value, ("metadata", "name")))
        candidate = Candidate(name, digest, draft.document.origin, draft.bundle)
        for scope in (None, ("name", name), ("file", candidate.origin.path), ("bundle", draft.bundle)):
            self._offered[kind, scope].append(candidate)

    def resolve(self, kind: str, draft: Draft, value: Any) -> tuple[Any, list[Finding]]:
        """Return the value with its references replaced by digests, and the findings."""
        findings: list[Finding] = []
        for reference in KINDS[kind].references:
            try:
                digest = self._digest(reference, draft)
            except RefusedError as refusal:
                findings += refusal.findings
                digest = UNKNOWN_DIGEST
            if digest:
                value = with_value(value, reference.pointer, digest)
        return value, findings

    def _digest(self, reference: Reference, draft: Draft) -> str | None:
        """Return the digest for a reference, or None to leave the field as it is. Raises RefusedError."""
        origin = draft.document.origin.child(*reference.pointer)
        written = get_at(draft.document.value, reference.pointer)
        if written is None and reference.role == "project" and draft.project:
            written = str(draft.project.value)
            origin = draft.project.origin
        if written is None:
            return self._inferred(reference, draft) if reference.inferable else None
        if is_digest(written):
            self._check_bundle(written, reference, draft, origin)
        elif isinstance(written, str) and (_NAME.fullmatch(written) or _PREFIX.fullmatch(written)):
            return self._look_up(written, reference, draft, origin)
        return None

    def _candidates(self, reference: Reference, scope: object) -> list[Candidate]:
        candidates: list[Candidate] = []
        for kind in reference.kinds:
            candidates.extend(self._offered.get((kind, scope), ()))
        return candidates

    def _in_bundle(self, reference: Reference, draft: Draft) -> list[Candidate]:
        return self._candidates(reference, ("bundle", draft.bundle)) if draft.bundle else []

    def _inferred(self, reference: Reference, draft: Draft) -> str | None:
        """Return the digest for a reference that is left out, or None to leave it out. Raises RefusedError."""
        origin = draft.document.origin.child(*reference.pointer)
        nearby = self._in_bundle(reference, draft)
        if not nearby:
            nearby = self._candidates(reference, ("file", origin.path))
        if reference.role == "project":
            # A project is optional, so it is inferred only if it is the only one in the same file.
            digests = {candidate.digest for candidate in nearby}
            if len(digests) == 1 and not draft.bundle:
                return digests.pop()
            return None

        field = reference.pointer[-1]
        candidates = nearby or self._candidates(reference, None)
        if candidates:
            problem = f"`{field}` is left out, and the submission has several of its kind"
            return _only_digest(candidates, problem, origin)

        # The schema gives a better message for a field that is misplaced, misspelt or empty.
        parent = get_at(draft.document.value, reference.pointer[:-1])
        if parent and (not isinstance(parent, dict) or nearest(str(field), parent, cutoff=0.85)):
            return None
        kind = KINDS[reference.kinds[0]]
        noun = kind.noun
        command = f"kernelindex new {template_name(kind)}"
        hint = f"Give the name or digest of a stored {noun}, or add one: `{command}` prints a template."
        message = f"`{field}` is left out, and the submission has no {noun}."
        raise RefusedError(origin.place().error("missing-field", message, hint))

    def _look_up(self, written: str, reference: Reference, draft: Draft, origin: Origin) -> str:
        """Return the digest that a name or a digest prefix means. Raises RefusedError.

        The search widens step by step: the same bundle, the same file, the submission, the registry.
        """
        named = self._candidates(reference, ("name", written))
        candidates = []
        if draft.bundle:
            candidates = [candidate for candidate in named if candidate.bundle == draft.bundle]
        if not candidates:
            candidates = [candidate for candidate in named if candidate.origin.path == origin.path]
        if not candidates:
            candidates = named or self._elsewhere(written, reference)
        if not candidates:
            raise RefusedError(self._not_found(written, reference, origin.place()))
        return _only_digest(candidates, f"{shown(written)} fits more than one {reference.role}", origin)

    def _elsewhere(self, written: str, reference: Reference) -> list[Candidate]:
        """Look for `written` as a name in the registry, and as a digest prefix. Neither hides the other."""
        key = (written, reference.kinds)
        if key not in self._looked_up:
            found = [_stored_candidate(manifest) for manifest in self._stored.named(written, reference.kinds)]
            if prefix := _PREFIX.fullmatch(written):
                found += self._with_prefix(prefix[1], reference)
            self._looked_up[key] = found
        return self._looked_up[key]

    def _with_prefix(self, hex_digits: str, reference: Reference) -> list[Candidate]:
        """Return the candidates whose digest starts with `hex_digits`: the submission's, then the registry's."""
        found = []
        for candidate in self._candidates(reference, None):
            if candidate.digest.startswith(f"sha256:{hex_digits}"):
                found.append(candidate)
        for manifest in self._stored.starting_with(hex_digits):
            if manifest.kind in reference.kinds:
                found.append(_stored_candidate(manifest))
        return found

    def _not_found(self, written: str, reference: Reference, place: Place) -> Finding:
        noun = KINDS[reference.kinds[0]].noun
        if written.startswith("sha256:"):
            message = f"The digest {written} is cut short, and no {noun}'s digest starts with it."
            return place.error(UNRESOLVED, message, "Give all 64 hex digits, or the manifest's name.")
        meant = None
        # Suggestions are limited because each one is compared with every name.
        if len(self._looked_up) <= _MAX_SUGGESTIONS:
            names = [candidate.name for candidate in self._candidates(reference, None)]
            meant = nearest(written, names) or self._stored.similar_name(written, reference.kinds)
        hint = f"Did you mean `{meant}`?" if meant else f"Check the name, or add that {noun} to the submission."
        report = place.error if self._must_resolve else place.warning
        return report(UNRESOLVED, f"No {noun} in the submission or the registry is named {shown(written)}.", hint)

    def _check_bundle(self, digest: str, reference: Reference, draft: Draft, origin: Origin) -> None:
        """Raise RefusedError if a digest is not that of the matching manifest in the same bundle.

        Otherwise an environment that was edited in a saved page would be added, but the run would not cite it.
        """
        bundled = {candidate.digest for candidate in self._in_bundle(reference, draft)}
        if reference.inferable and bundled and bundled.isdisjoint((digest, UNKNOWN_DIGEST)):
            message = f"This is not the digest of the {reference.role} in the same bundle, {min(bundled)}."
            hint = f"If you changed the {reference.role} on purpose, delete this field: it is then filled in."
            raise RefusedError(origin.place().error("bundle-mismatch", message, hint))


def _stored_candidate(manifest: Manifest) -> Candidate:
    return Candidate(manifest.name, manifest.digest, manifest.origin)


def _only_digest(candidates: Sequence[Candidate], problem: str, origin: Origin) -> str:
    """Return the digest that all the candidates share. Raises RefusedError if they differ."""
    distinct = {candidate.digest: candidate for candidate in candidates}
    if len(distinct) == 1:
        return candidates[0].digest
    if UNKNOWN_DIGEST in distinct:
        return UNKNOWN_DIGEST  # One of them is refused, and may turn out to be a copy of another.
    listed = []
    for candidate in list(distinct.values())[:_MAX_LISTED]:
        listed.append(f"{candidate.name} ({candidate.digest[:19]}, in {candidate.origin.path})")
    if len(distinct) > _MAX_LISTED:
        listed.append(f"and {len(distinct) - _MAX_LISTED} more")
    message = f"{problem}: {'; '.join(listed)}."
    hint = "Say which, by a name of its own or by its digest."
    raise RefusedError(origin.place().error("ambiguous-reference", message, hint))
