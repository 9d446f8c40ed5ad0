"""Reads a submitter's files into manifests with digests."""

import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from kernelindex.format.artifacts import (
    SOURCE,
    artifact_slots,
    cited_artifacts,
    source_citation,
    stored_citation,
)
from kernelindex.format.digests import digest_of_bytes
from kernelindex.format.fields import get_at, with_value
from kernelindex.format.findings import (
    Finding,
    Place,
    RefusedError,
    SetupError,
    nearest,
    reading_stopped,
    shown,
    wrong_argument,
)
from kernelindex.format.kinds import DEPENDENCY_ORDER, ENVIRONMENT, IMPLEMENTATION, KINDS
from kernelindex.format.limits import MAX_ARTIFACT_BYTES, MAX_FINDINGS, SUBMISSION
from kernelindex.format.manifests import Manifest, kind_of, make_manifest, read_manifest
from kernelindex.format.parsing.documents import Document, beside, parse
from kernelindex.format.parsing.text import decode
from kernelindex.format.progress import Progress, no_progress
from kernelindex.format.published.dossier import Signature
from kernelindex.format.published.index import Source
from kernelindex.registry.intake.references import UNKNOWN_DIGEST, ReferenceResolver, StoredManifests
from kernelindex.registry.intake.shapes import Draft, UnpackedInput, bundles_in_page

TELL_KERNELS_APART = (
    "If they are two kernels, say what differs in `spec`: `callable.symbol`, `projectRevision.version` or `source`."
)

_MISSING = "is not there"


@dataclass(frozen=True)
class InputFile:
    path: str
    data: bytes
    folder: Path
    """Where the files that it cites are."""

    @staticmethod
    def read(name: str | Path) -> "InputFile":
        """Read a file, or standard input if the name is `-`. Raises SetupError."""
        if name == "-":
            return InputFile("<stdin>", sys.stdin.buffer.read(SUBMISSION.max_bytes + 1), Path.cwd())
        try:
            with Path(name).open("rb") as file:
                return InputFile(str(name), file.read(SUBMISSION.max_bytes + 1), Path(name).parent)
        except OSError as error:
            if Path(name).is_dir():
                hint = "Name the files in it. `validate` with no file checks the whole registry."
            else:
                hint = "Check the path."
            raise SetupError(Place(str(name)).error("unreadable", f"{error.strerror}.", hint)) from None


@dataclass
class Submission:
    """What is offered to a registry, by a person or by an importer."""

    manifests: list[Manifest] = field(default_factory=list)
    artifacts: dict[str, bytes] = field(default_factory=dict)
    sources: dict[str, Source] = field(default_factory=dict)
    findings: list[Finding] = field(default_factory=list)
    provisional: set[str] = field(default_factory=set)
    """Digests that may be wrong, because part of the manifest, or of one that its `spec` cites, was unreadable."""
    signatures: dict[str, Signature] = field(default_factory=dict)
    """The signatures of attestations in `manifests`, by attestation digest. They are assumed to be valid."""


def read_submission(
    files: Sequence[InputFile], stored: StoredManifests, must_resolve: bool = True, progress: Progress = no_progress
) -> Submission:
    """Read all the files as one submission. Without `must_resolve`, a name found nowhere is only a warning."""
    reader = _Reader(ReferenceResolver(stored, must_resolve))
    drafts = []
    for file in files:
        for draft in reader.unpack(file):
            drafts.append((file, draft))

    # Complete each manifest after those that it may cite, but return them in the order written.
    stages = [DEPENDENCY_ORDER.get(_likely_kind(draft), 0) for _, draft in drafts]
    order = sorted(range(len(drafts)), key=lambda number: stages[number])
    manifests: dict[int, Manifest] = {}
    refused = 0
    for done, number in enumerate(order, start=1):
        file, draft = drafts[number]
        if refused == MAX_FINDINGS:
            reader.submission.findings.append(reading_stopped(draft.document.origin.place()))
            break
        manifest = reader.complete(file, draft)
        if manifest is None:
            refused += 1
        else:
            manifests[number] = manifest
        progress("Reading manifests", done, len(drafts))
    reader.submission.manifests = [manifests[number] for number in sorted(manifests)]
    reader.submission.findings += _same_spec_findings(reader.submission)
    return reader.submission


def add_artifacts(submission: Submission, paths: Sequence[Path]) -> None:
    """Store files that the submission's manifests already cite by digest."""
    cited = cited_artifacts(submission.manifests)
    for path in paths:
        place = Place(str(path))
        try:
            data = read_attachment(path, place)
        except RefusedError as refusal:
            submission.findings += refusal.findings
            continue
        digest = digest_of_bytes(data)
        if digest in cited:
            submission.artifacts[digest] = data
        else:
            message = f"No manifest in the submission cites this file's digest, {digest}."
            hint = f"Check that it is the very file, or cite it as `{{file: {path.name}}}`."
            submission.findings.append(place.error("bad-artifact", message, hint))


def read_environment(path: Path, flag: str) -> Manifest:
    """Read the environment manifest that the option `flag` names. Raises RefusedError."""
    file = InputFile.read(path)
    manifest = read_manifest(file.data, file.path)
    if manifest.kind != ENVIRONMENT:
        message = f"{path} holds a {manifest.kind}, not an {ENVIRONMENT}."
        raise wrong_argument(flag, message, "`kernelindex env` prints one.")
    return manifest


def read_attachment(path: Path, place: Place) -> bytes:
    """Read a file that a manifest cites. Raises RefusedError if it is missing, too large or empty."""
    if not path.is_file():
        problem, hint = _MISSING, "In a manifest, give its path from the folder that the manifest is in."
    elif path.stat().st_size > MAX_ARTIFACT_BYTES:
        problem, hint = "is larger than 1 MiB", "Host it elsewhere, and cite it by `uri` and `digest`."
    elif data := path.read_bytes():
        return data
    else:
        problem, hint = "is empty", "Save it again, or leave it out."
    raise RefusedError(place.error("bad-artifact", f"The file {shown(path.name)} {problem}.", hint))


def is_missing_attachment(finding: Finding) -> bool:
    """Say whether this is the finding of `read_attachment` for a file that does not exist."""
    return finding.code == "bad-artifact" and finding.message.endswith(f"{_MISSING}.")


def within_folder(folder: Path, name: str, place: Place) -> Path:
    """Return the path of `name` in the folder. Raises RefusedError if it is outside the folder, or hidden.

    Otherwise a stranger's submission could publish files, such as .env or .git, of the person who adds it.
    """
    try:
        resolved = (folder / name.replace("\\", "/")).resolve()
        parts = resolved.relative_to(folder.resolve()).parts
        if not any(part.startswith(".") for part in parts):
            path = folder.resolve().joinpath(*parts)
            path.exists()  # Raises for a name that the file system cannot hold.
            return path
    except (ValueError, OSError, RuntimeError):
        pass
    message = f"The file {shown(name)} is hidden, or outside the submission's folder."
    raise RefusedError(place.error("bad-artifact", message, "Copy it beside the submission, under a plain name."))


class _Reader:
    def __init__(self, resolver: ReferenceResolver) -> None:
        self.submission = Submission(provisional={UNKNOWN_DIGEST})
        self._resolver = resolver
        self._unreadable: dict[str, tuple[Finding, ...]] = {}
        self._credits: dict[object, Source] = {}

    def unpack(self, file: InputFile) -> list[Draft]:
        """Parse a file, and return the drafts in it. Its findings are added to the submission."""
        try:
            text = decode(file.data, file.path, SUBMISSION)
            page = bundles_in_page(text)
            parsed = parse(page or text, SUBMISSION, json_only=page is not None)
        except RefusedError as refusal:
            self.submission.findings += refusal.findings
            return []
        unpacked = UnpackedInput()
        for document in parsed.documents:
            unpacked.take(document)
        if not unpacked.drafts and not unpacked.findings:
            hint = "`kernelindex new submission` prints a template to start from."
            unpacked.findings.append(Place(file.path).error("empty-file", "The file holds no manifest.", hint))
        self._unreadable[file.path] = parsed.findings
        self._credits.update(unpacked.credits)
        self.submission.findings += (*parsed.findings, *unpacked.findings)
        return unpacked.drafts

    def complete(self, file: InputFile, draft: Draft) -> Manifest | None:
        """Attach a draft's files, resolve its references and validate it. Return None if it is invalid."""
        value, artifacts, findings = _attach_files(draft.document, file.folder)
        doubtful = bool(findings or self._unreadable[file.path])
        if kind := kind_of(draft.document.value):
            value, unresolved = self._resolver.resolve(kind, draft, value)
            findings += unresolved
        manifest = None
        try:
            manifest = make_manifest(Document(value, draft.document.origin))
        except RefusedError as refusal:
            findings += refusal.findings
        self.submission.findings += beside(self._unreadable[file.path], findings)
        digest = manifest.digest if manifest else UNKNOWN_DIGEST
        self._resolver.offer(_likely_kind(draft), draft, digest)
        if manifest:
            self._keep(manifest, draft, artifacts, doubtful)
        return manifest

    def _keep(self, manifest: Manifest, draft: Draft, artifacts: dict[str, bytes], doubtful: bool) -> None:
        """Record a valid manifest's artifacts and source, and whether its digest is provisional."""
        submission = self.submission
        submission.artifacts.update(artifacts)
        if doubtful or self._cites_provisional(manifest):
            submission.provisional.add(manifest.digest)
        if draft.bundle in self._credits and "sourceNative" in manifest.spec:
            slug = manifest.spec["sourceNative"]["source"]
            submission.sources.setdefault(slug, self._credits[draft.bundle])

    def _cites_provisional(self, manifest: Manifest) -> bool:
        for reference, digest in manifest.references():
            # A reference in `metadata` does not affect the manifest's digest.
            if reference.pointer[0] == "spec" and digest in self.submission.provisional:
                return True
        return False


def _likely_kind(draft: Draft) -> str:
    """Return the kind that a draft states or nearly states, or else empty text.

    A misspelt kind counts, so that the manifests that cite this one get no finding of their own.
    """
    written = get_at(draft.document.value, ("kind",))
    if not isinstance(written, str):
        return ""
    if written in KINDS:
        return written
    return nearest(written, KINDS) or ""


def _same_spec_findings(submission: Submission) -> Iterator[Finding]:
    """Report the manifests that have one `spec` under two names. Only one name can be stored."""
    first_of: dict[str, Manifest] = {}
    for manifest in submission.manifests:
        first = first_of.setdefault(manifest.digest, manifest)
        if (first.name, first.title) == (manifest.name, manifest.title) or manifest.digest in submission.provisional:
            continue
        place = manifest.origin.place(("metadata", "name"))
        same = f"This {manifest.noun} has the same `spec` as {first.name} ({shown(first.title)})."
        if manifest.kind == IMPLEMENTATION:
            message = f"{same} Names are outside a digest, so its times would be published under that one's name."
            yield place.error("same-spec", message, f"{TELL_KERNELS_APART} If they are one, keep one name.")
        else:
            message = f"{same} They are one {manifest.noun}, which keeps that name."
            yield place.warning("same-spec", message, "If they are meant to differ, say how in `spec`.")


def _attach_files(document: Document, folder: Path) -> tuple[Any, dict[str, bytes], list[Finding]]:
    """Replace each `{file: PATH}` in a document with a citation of that file, which is stored with the manifest.

    Return the new value, the files' bytes by digest, and the findings.
    """
    value = document.value
    artifacts = {}
    findings: list[Finding] = []
    for role, pointer in artifact_slots(value):
        cited = get_at(value, pointer)
        if not isinstance(cited, dict) or "file" not in cited:
            continue
        name = str(cited["file"])
        place = document.origin.place((*pointer, "file"))
        try:
            if len(cited) > 1:
                raise RefusedError(place.error("bad-artifact", "`file` stands alone.", "Remove the fields beside it."))
            data = read_attachment(within_folder(folder, name, place), place)
        except RefusedError as refusal:
            findings += refusal.findings
            # Cite placeholder bytes, so that the rest of the manifest can be checked.
            data = b"?"
        else:
            artifacts[digest_of_bytes(data)] = data
        value = with_value(value, pointer, _citation(role, name, data))
    return value, artifacts, findings


def _citation(role: str, name: str, data: bytes) -> dict[str, Any]:
    if role == SOURCE:
        file_name = name.replace("\\", "/").split("/")[-1]
        return source_citation(file_name, data)
    return stored_citation(digest_of_bytes(data))
