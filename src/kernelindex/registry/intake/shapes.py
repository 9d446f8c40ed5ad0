"""Takes a submission apart into single manifests, whether it is a list, a bundle, a dossier or a saved page."""

import json
import re
from collections.abc import Collection
from dataclasses import dataclass, field, fields, replace

from kernelindex.format.fields import get_at, stated
from kernelindex.format.findings import Finding, RefusedError, Violation, choose_from, shown
from kernelindex.format.parsing.documents import Document, Origin
from kernelindex.format.parsing.text import Text
from kernelindex.format.published.index import FORMAT_VERSION, Source
from kernelindex.format.settings import make_source

_BUNDLE_START = re.compile(r'\{\s*"(?:run|protocol|environment)"\s*:')
_PROSE = re.compile(r"^(?!---)[ \t]*[^\s#%\[]", re.MULTILINE)
_DECODER = json.JSONDecoder(parse_int=str)

_ENVELOPE = frozenset(("apiVersion", "kind", "metadata", "spec"))
_RUN_BUNDLE = ("run", "protocol", "environment")
_PROJECT_ITEM = ("projectSlug", "manifest")
_LISTS = ("projects", "operations", "workloads", "implementations", "protocols", "environments", "runs")
_SERVING_PARTS = ("model", "stack", "configuration")
_DOSSIER_PARTS = (*_RUN_BUNDLE, "implementation", "workload", "operation", "project", *_SERVING_PARTS, "corrections")
_SOURCE_FIELDS = tuple(source_field.name for source_field in fields(Source))


@dataclass(frozen=True)
class Draft:
    """A manifest as it was written: its references may be names, or missing."""

    document: Document
    bundle: Origin | None = None
    """The bundle or dossier that it came in, whose manifests belong together."""
    project: Document | None = None
    """The `projectSlug` field beside the manifest, which names its project."""


@dataclass
class UnpackedInput:
    drafts: list[Draft] = field(default_factory=list)
    credits: list[tuple[Origin, Source]] = field(default_factory=list)
    """Each dossier that credits a source for its run, with that source."""
    findings: list[Finding] = field(default_factory=list)

    def take(self, document: Document, bundle: Origin | None = None) -> None:
        """Add the manifests in a document to `drafts`, or add a finding if it is the wrong sort of file."""
        value = document.value
        if isinstance(value, list):
            self._take_list(document, bundle)
        elif not isinstance(value, dict) or value.keys() & _ENVELOPE:
            self.drafts.append(Draft(document, bundle))
        elif isinstance(value.get("manifests"), dict):
            self._take_dossier(document)
        elif "formatVersion" in value:
            hint = "Give a run's dossier, runs/<digest>.json, or a manifest."
            self._refuse(document, "This is an index or a settings file, not a submission.", hint)
        elif "table" in value and "row" in value:
            self._refuse(document, "This is a catalog export.", "Use `kernelindex import kernelindex FILE`.")
        elif "manifest" in value:
            self._known_parts(document, _PROJECT_ITEM)
            project = document.child("projectSlug") if "projectSlug" in value else None
            self.drafts.append(Draft(document.child("manifest"), project=project))
        elif value.keys() & _RUN_BUNDLE:
            self._take_parts(document, _RUN_BUNDLE, bundle=document.origin)
        elif value.keys() & _LISTS:
            self._take_parts(document, _LISTS, bundle=None)
        else:
            self.drafts.append(Draft(document, bundle))

    def _take_parts(self, document: Document, known: Collection[str], bundle: Origin | None) -> None:
        for part in self._known_parts(document, known):
            self.take(part, bundle)

    def _take_list(self, document: Document, bundle: Origin | None) -> None:
        if document.value and all(isinstance(item, int | float) for item in document.value):
            hint = "If these are raw samples, cite them in the run: `rawSamples: {file: NAME}`."
            self._refuse(document, "This is a list of numbers, not of manifests.", hint)
            return
        for index in range(len(document.value)):
            self.take(document.child(index), bundle)

    def _take_dossier(self, dossier: Document) -> None:
        version = dossier.value.get("formatVersion")
        if isinstance(version, int) and version > FORMAT_VERSION:
            self._refuse(dossier, f"This dossier has the newer formatVersion {version}.", "Upgrade this tool.")
            return
        manifests = dossier.child("manifests")
        for role in _DOSSIER_PARTS:
            if manifests.value.get(role) is not None:
                self.take(manifests.child(role), dossier.origin)
        self._take_credit(dossier)

    def _take_credit(self, dossier: Document) -> None:
        credit = get_at(dossier.value, ("provenance", "credit"))
        if not isinstance(credit, dict):
            return
        values = stated({name: credit.get(name) for name in _SOURCE_FIELDS})
        origin = dossier.origin.child("provenance", "credit")
        try:
            source = make_source(Document(values, origin))
        except RefusedError as refusal:
            self.findings += refusal.findings
        else:
            self.credits.append((dossier.origin, source))

    def _known_parts(self, document: Document, known: Collection[str]) -> list[Document]:
        """Return a bundle's parts that are known and not null. Add a finding for each unknown part."""
        parts = []
        for key, part in document.value.items():
            if key not in known:
                message = f"A bundle has no part {shown(key)} here."
                hint = choose_from(key, known)
                violation = Violation("unknown-field", (key,), message, hint, at_key=True)
                self.findings.append(document.origin.finding(violation))
            elif part is not None:
                parts.append(document.child(key))
        return parts

    def _refuse(self, document: Document, message: str, hint: str) -> None:
        """Add a finding unless it repeats the last one, so that many documents of one wrong sort get only one."""
        if not self.findings or self.findings[-1].message != message:
            self.findings.append(document.origin.place().error("wrong-format", message, hint))


def bundles_in_page(text: Text) -> Text | None:
    """Return a page's JSON bundles, or None if the text is not a saved page.

    The prose before each bundle is replaced with spaces, so that every line and column stays the same.
    """
    content = text.content
    match = _BUNDLE_START.search(content)
    if not match or content.lstrip().startswith(("{", "[")):
        return None
    if not _PROSE.search(content, 0, match.start()):
        return None

    # "apiVersion" outside a bundle means YAML with other manifests in it. Blanking would lose them.
    pieces = []
    offset = 0
    while match:
        start = match.start()
        prose = content[offset:start]
        if "apiVersion" in prose:
            return None
        offset = _end_of_json(content, start)
        pieces.append(re.sub(r"[^\n]", " ", prose))
        pieces.append(content[start:offset])
        match = _BUNDLE_START.search(content, offset)
    if "apiVersion" in content[offset:]:
        return None
    return replace(text, content="".join(pieces))


def _end_of_json(content: str, start: int) -> int:
    try:
        return _DECODER.raw_decode(content, start)[1]
    except (ValueError, RecursionError):
        return len(content)  # The strict reader says what is wrong, and where.
