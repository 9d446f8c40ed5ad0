"""The files that a manifest cites."""

import json
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import orjson

from kernelindex.format.digests import digest_of_bytes
from kernelindex.format.fields import get_at
from kernelindex.format.findings import Pointer
from kernelindex.format.kinds import CASE, IMPLEMENTATION, OPERATION, RUN
from kernelindex.format.manifests import Manifest, kind_of

STORED_URI = "kernelindex:artifact/"
RAW_SAMPLES = "raw_samples"
LOGS = "logs"
SOURCE = "source"

_SLOTS: dict[str | None, tuple[tuple[str, Pointer], ...]] = {
    OPERATION: (("reference", ("spec", "reference", "artifact")),),
    IMPLEMENTATION: ((SOURCE, ("spec", "source")),),
    RUN: (
        (RAW_SAMPLES, ("spec", "timing", "rawSamples")),
        (RAW_SAMPLES, ("spec", "evidence", "rawSamples")),
        (LOGS, ("spec", "evidence", "logs")),
    ),
}

BUNDLE_NAME = "sources.json"
"""A kernel of several files is stored as one JSON object: their texts, by path."""


@dataclass(frozen=True)
class ArtifactCitation:
    role: str
    pointer: Pointer
    digest: str
    uri: str | None


def artifact_slots(value: Any) -> Iterator[tuple[str, Pointer]]:
    """Yield the role and pointer of each place where a document may cite a file."""
    kind = kind_of(value)
    yield from _SLOTS.get(kind, ())
    if kind != CASE:
        return
    tensors = get_at(value, ("spec", "tensors"))
    if isinstance(tensors, dict):
        for name in tensors:
            yield "input_data", ("spec", "tensors", name, "data", "artifact")


def source_citation(file_name: str, data: bytes) -> dict[str, Any]:
    return {"contentDigest": digest_of_bytes(data), "fileName": file_name, "sizeBytes": len(data)}


def stored_citation(digest: str) -> dict[str, Any]:
    return {"uri": STORED_URI + digest, "digest": digest}


def citations(manifest: Manifest) -> Iterator[ArtifactCitation]:
    for role, pointer in artifact_slots(manifest.document):
        cited = get_at(manifest.document, pointer)
        if cited:
            digest_field = "contentDigest" if role == SOURCE else "digest"
            yield ArtifactCitation(role, pointer, cited[digest_field], cited.get("uri"))


def cited_artifacts(manifests: Iterable[Manifest]) -> set[str]:
    """Return the digest of every file that these manifests cite."""
    digests: set[str] = set()
    for manifest in manifests:
        digests.update(citation.digest for citation in citations(manifest))
    return digests


def as_one_file(texts: Mapping[str, str]) -> tuple[str, str]:
    """Return the name and text of the source to cite: the only file, or a bundle of them all."""
    if len(texts) > 1:
        return BUNDLE_NAME, json.dumps(texts, ensure_ascii=False, indent=1)
    return next(iter(texts.items()))


def bundled_texts(file_name: str, content: bytes | str) -> dict[str, str] | None:
    """Return the text of each file in a stored source, or None if it is no bundle. The paths are not checked."""
    if file_name != BUNDLE_NAME:
        return None
    try:
        bundle = orjson.loads(content)
    except orjson.JSONDecodeError:
        return None
    if isinstance(bundle, dict) and all(isinstance(text, str) for text in bundle.values()):
        return bundle
    return None
