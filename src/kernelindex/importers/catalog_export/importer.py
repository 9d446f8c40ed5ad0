"""Turns an export's rows into manifests, recomputing every digest."""

import json
import re
from collections import defaultdict
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import partial
from typing import Any

from kernelindex.format import kinds
from kernelindex.format.digests import is_digest
from kernelindex.format.fields import get_at, stated, with_value
from kernelindex.format.findings import Finding, Place, RefusedError, shown
from kernelindex.format.manifests import Manifest, make_manifest
from kernelindex.format.naming import MAX_TITLE, model_aliases
from kernelindex.format.parsing.documents import Document, Origin
from kernelindex.format.serialise import to_json
from kernelindex.format.settings import make_source
from kernelindex.importers.catalog_export.reading import ExportLine, tables_in
from kernelindex.importers.collector import ImportedResults, InputRow
from kernelindex.importers.files import required
from kernelindex.registry.rules.comparison import cohort_key, comparison_key, primary_measurement

# The tables that a serving run cites, each with its kind and the field that has its digest.
_SERVING_PARTS = {
    "model_revisions": (kinds.MODEL, "modelDigest"),
    "serving_stack_revisions": (kinds.STACK, "stackDigest"),
    "serving_configurations": (kinds.CONFIGURATION, "configurationDigest"),
    "serving_workloads": (kinds.SERVING_WORKLOAD, "workloadDigest"),
}
SERVING_TABLES = (*_SERVING_PARTS, "serving_runs")

_SLUG = re.compile(r"[a-z0-9][a-z0-9-]{0,99}")
_LABEL_LENGTH = 200
_REASON_LENGTH = 2000
# The fields that may name a row in the report, best first.
_NAME_POINTERS = (
    ("manifest", "run", "metadata", "name"),
    ("manifest", "metadata", "name"),
    ("slug",),
    ("alias",),
    ("id",),
)


def read_export(lines: Iterable[ExportLine], shared: Iterable[ExportLine]) -> ImportedResults:
    """Import `lines`. Raises RefusedError.

    The `shared` rows are read first so that the others can cite them. They are not counted.
    """
    export = _ExportReader()
    export.read(shared)
    export.result.rows.clear()
    export.read(lines)
    return export.result


class _ExportReader:
    def __init__(self) -> None:
        self.result = ImportedResults()
        # The tables are read in this order, so that each comes after the tables that it links to.
        self._readers: dict[str, Callable[[Document], str]] = {
            "sources": self._source,
            "projects": partial(self._plain, (kinds.PROJECT,), None),
            "operations": self._operation,
            "operation_aliases": self._check_alias,
            "workloads": partial(self._plain, (kinds.CASE, kinds.SUITE), "workloadDigest"),
            "implementations": self._implementation,
            "benchmark_runs": self._run,
            **{table: partial(self._plain, (kind,), field) for table, (kind, field) in _SERVING_PARTS.items()},
            "serving_runs": self._serving_run,
        }
        self._by_id: dict[tuple[str, str], Manifest] = {}
        self._by_digest: dict[str, Manifest] = {}
        self._repeated: dict[bytes, Manifest] = {}
        self._aliases: dict[str, set[str]] = {}

    def read(self, lines: Iterable[ExportLine]) -> None:
        tables = tables_in(lines, self._readers, self.result)
        self._aliases = _aliases_by_operation(tables["operation_aliases"])
        for table, reader in self._readers.items():
            for row in tables[table]:
                try:
                    outcome: str | Finding = reader(row)
                except RefusedError as refusal:
                    outcome = refusal.findings[0]
                self.result.rows.append(InputRow(_row_name(row.value), outcome))
        for row in tables["benchmark_runs"]:
            self._add_supersession(row, kinds.RUN)
        for row in tables["serving_runs"]:
            self._add_supersession(row, kinds.SERVING_RUN)

    def _source(self, row: Document) -> str:
        slug = row.value.get("slug")
        if not isinstance(slug, str) or not _SLUG.fullmatch(slug):
            hint = "A slug has only lower-case letters, digits and `-`."
            raise RefusedError(row.origin.place(("slug",)).error("bad-value", f"{shown(slug)} is no slug.", hint))
        fields = {
            "name": row.value.get("name"),
            "url": get_at(row.value, ("policy", "url")),
            "licence": get_at(row.value, ("policy", "license")),
            "attribution": get_at(row.value, ("policy", "attribution")),
        }
        source = make_source(Document(stated(fields), row.origin))
        self.result.submission.sources[slug] = source
        return slug

    def _plain(self, allowed: tuple[str, ...], digest_field: str | None, row: Document) -> str:
        """Read a row that needs nothing but its manifest."""
        return self._keep(row, _manifest(row, ("manifest",), allowed, digest_field, _provenance_labels(row)))

    def _operation(self, row: Document) -> str:
        labels = _provenance_labels(row)
        labels["aliases"] = model_aliases(row.value.get("tags"))
        operation = _manifest(row, ("manifest",), (kinds.OPERATION,), "semanticDigest", labels)
        if aliases := self._aliases.get(str(row.value.get("id"))):
            label = _with_aliases(operation.labels.get("aliases", ""), aliases)
            value = with_value(operation.document, ("metadata", "labels", "aliases"), label)
            operation = make_manifest(Document(value, operation.origin))
        return self._keep(row, operation)

    def _check_alias(self, row: Document) -> str:
        """Return the digest of the operation that has the row's alias. Raises RefusedError if it was left out."""
        operation = self._linked(row, "operationId", kinds.OPERATION)
        alias = _alias(row)
        place = row.origin.place()
        if operation is None:
            message = f"The operation with the alias {shown(alias)} was not imported."
            raise RefusedError(place.error("unresolved-reference", message, "Import the whole export."))
        if alias not in _words(operation.labels.get("aliases", "")):
            message = f"The alias {shown(alias)} does not fit in the {MAX_TITLE} characters of an operation's aliases."
            raise RefusedError(place.error("too-large", message, "Choose which to keep in its operation.yaml."))
        return operation.digest

    def _implementation(self, row: Document) -> str:
        labels = _provenance_labels(row)
        project = self._linked(row, "projectId", kinds.PROJECT)
        if project:
            labels["project"] = project.digest
        implementation = _manifest(row, ("manifest",), (kinds.IMPLEMENTATION,), "implementationDigest", labels)
        return self._keep(row, implementation)

    def _run(self, row: Document) -> str:
        run = _manifest(row, ("manifest", "run"), (kinds.RUN,), "runDigest", _provenance_labels(row))
        protocol = self._shared(row, "protocol", kinds.PROTOCOL)
        environment = self._shared(row, "environment", kinds.ENVIRONMENT)
        others = [protocol, environment]
        for shared in others:
            if shared.digest != run.cited(shared.noun):
                raise RefusedError(_mismatch(run.origin.place(("spec", f"{shared.noun}Digest")), shared))
        others += _retractions(row, run)
        workload = self._by_digest.get(run.spec["workloadDigest"])
        if workload and workload.kind in (kinds.CASE, kinds.SUITE):
            key = comparison_key(run, workload, primary_measurement(run))
            self._check_key(row, "comparisonKey", "comparison key", key)
        for other in others:
            self._add_if_first(other)
        return self._keep(row, run)

    def _serving_run(self, row: Document) -> str:
        run = _manifest(row, ("manifest",), (kinds.SERVING_RUN,), "runDigest", _provenance_labels(row))
        retractions = _retractions(row, run)
        model = self._by_digest.get(run.spec["modelDigest"])
        workload = self._by_digest.get(run.spec["workloadDigest"])
        if model and workload and (model.kind, workload.kind) == (kinds.MODEL, kinds.SERVING_WORKLOAD):
            self._check_key(row, "cohortKey", "cohort key", cohort_key(run, model, workload))
        for retraction in retractions:
            self._add_if_first(retraction)
        return self._keep(row, run)

    def _shared(self, row: Document, role: str, kind: str) -> Manifest:
        """Return a run's protocol or environment. It is cached, since thousands of rows repeat a few."""
        content = to_json([role, get_at(row.value, ("manifest", role))])
        if content not in self._repeated:
            self._repeated[content] = _manifest(row, ("manifest", role), (kind,), None, {})
        return self._repeated[content]

    def _linked(self, row: Document, id_field: str, kind: str) -> Manifest | None:
        """Return the imported manifest whose exported id is in the row's `id_field`."""
        return self._by_id.get((kind, str(row.value.get(id_field))))

    def _check_key(self, row: Document, field: str, noun: str, key: str) -> None:
        """Warn if the exported key in `field` is not `key`, which the manifests give."""
        exported = row.value.get(field)
        if is_digest(exported) and key != exported:
            message = f"The manifests give the {noun} {key}, which is not the exported one."
            hint = "The run is grouped by the key that its manifests give."
            self.result.submission.findings.append(row.origin.place((field,)).warning("key-mismatch", message, hint))

    def _add_supersession(self, row: Document, kind: str) -> None:
        """Add a correction if the row's run supersedes another, and both were imported."""
        new = self._linked(row, "id", kind)
        old = self._linked(row, "supersedesId", kind)
        if new and old:
            time_field = "publishedAt" if row.value.get("publishedAt") else "observedAt"
            reason = "Superseded in the exporting catalog."
            try:
                self._add_if_first(_correction(row, old, reason, time_field, new))
            except RefusedError as refusal:
                self.result.submission.findings += refusal.findings

    def _keep(self, row: Document, manifest: Manifest) -> str:
        """Add a row's manifest to the result, remember it by the row's id, and return its digest."""
        if row.value.get("id") is not None:
            self._by_id[manifest.kind, str(row.value["id"])] = manifest
        self._add_if_first(manifest)
        return manifest.digest

    def _add_if_first(self, manifest: Manifest) -> None:
        """Add a manifest to the result, unless another object with its digest came earlier."""
        first = self._by_digest.setdefault(manifest.digest, manifest)
        if first is manifest:
            self.result.submission.manifests.append(manifest)


def _manifest(
    row: Document, pointer: tuple[str, ...], allowed: tuple[str, ...], digest_field: str | None, labels: dict[str, Any]
) -> Manifest:
    """Make the manifest at `pointer` in a row, with `labels` added.

    Raises RefusedError if it is invalid, its kind is not `allowed`, or `digest_field` holds another digest.
    """
    value = get_at(row.value, pointer)
    for label, text in stated(labels).items():
        # The manifest's own labels win, except for the link to its project, which only the row knows.
        if label == "project" or get_at(value, ("metadata", "labels", label)) is None:
            value = with_value(value, ("metadata", "labels", label), text)
    manifest = make_manifest(Document(value, row.origin.child(*pointer)))
    if manifest.kind not in allowed:
        message = f"The table holds the kind {' or '.join(allowed)}, not {manifest.kind}."
        raise RefusedError(manifest.origin.place(("kind",)).error("wrong-kind", message, "Export the catalog again."))
    if digest_field and row.value.get(digest_field) != manifest.digest:
        raise RefusedError(_mismatch(row.origin.place((digest_field,)), manifest))
    return manifest


def _mismatch(place: Place, manifest: Manifest) -> Finding:
    message = f"The row's {manifest.noun} has the digest {manifest.digest}, which is not the one that it states."
    return place.error("digest-mismatch", message, "It was changed after it was exported. Export the catalog again.")


def _correction(row: Document, target: Manifest, reason: str, time_field: str, new: Manifest | None = None) -> Manifest:
    """Make a correction that replaces `target` with `new`, or retracts it if `new` is None."""
    spec = {
        "targetDigest": target.digest,
        "replacementDigest": new.digest if new else None,
        "reason": reason,
        "author": "kernelindex",
        "createdAt": row.value.get(time_field),
    }
    action = "supersede" if new else "retract"
    value = {
        "apiVersion": kinds.REGISTRY_API_VERSION,
        "kind": kinds.CORRECTION,
        "metadata": {"name": f"{action}-{target.name}"[:200]},
        "spec": stated(spec),
    }
    return make_manifest(Document(value, Origin(row.origin.place((time_field,)))))


def _retractions(row: Document, run: Manifest) -> list[Manifest]:
    """Make the run's retraction, if it has one. Do so before keeping the run, which must not come in without it."""
    if row.value.get("retractedAt") is None:
        return []
    reason = row.value.get("retractionReason") or "Retracted in the exporting catalog, which gives no reason."
    if not isinstance(reason, str):
        reason = json.dumps(reason, ensure_ascii=False, separators=(",", ":"))
    return [_correction(row, run, reason[:_REASON_LENGTH], "retractedAt")]


def _provenance_labels(row: Document) -> dict[str, Any]:
    published_at = row.value.get("publishedAt") or row.value.get("createdAt")
    found = {"original_id": row.value.get("id"), "original_published_at": published_at}
    return {label: str(value)[:_LABEL_LENGTH] for label, value in stated(found).items()}


def _row_name(row: dict[str, Any]) -> str:
    for pointer in _NAME_POINTERS:
        name = get_at(row, pointer)
        if name:
            return str(name)[:200]
    return "a row"


def _aliases_by_operation(rows: Iterable[Document]) -> dict[str, set[str]]:
    """Return the other names that people search each operation by, by its exported id."""
    found = defaultdict(set)
    for row in rows:
        with suppress(RefusedError):  # `_check_alias` reports the row.
            found[str(row.value.get("operationId"))].add(_alias(row))
    return found


def _with_aliases(label: str, aliases: Iterable[str]) -> str:
    """Add as many aliases to an `aliases` label as fit. They are sorted, since rows come in any order."""
    for alias in sorted(aliases):
        longer = f"{label} {alias}".strip()
        if alias not in _words(label) and len(longer) <= MAX_TITLE:
            label = longer
    return label


def _alias(row: Document) -> str:
    """Return the row's alias as one word, since spaces and commas separate the aliases in a label."""
    return "_".join(_words(required(row, str, "alias")))


def _words(text: str) -> list[str]:
    return text.replace(",", " ").split()
