"""The code that a change brings. A diff names a stored file only by its digest, so the gate says which is which."""

from collections.abc import Container, Iterable, Iterator, Mapping
from dataclasses import replace

from kernelindex.format.artifacts import BUNDLE_NAME, bundled_texts, citations
from kernelindex.format.kinds import CASE, IMPLEMENTATION, OPERATION
from kernelindex.format.manifests import Manifest
from kernelindex.gate.result import CodeFile, CodeRole, NewCode
from kernelindex.registry import layout
from kernelindex.registry.contents import Registry

# An import can bring thousands of kernels, and a comment holds 65,536 characters.
MAX_FILE_CHARACTERS = 16_000
MAX_CHARACTERS = 48_000

_ROLES: dict[str, CodeRole] = {IMPLEMENTATION: "kernel", OPERATION: "reference", CASE: "inputs"}


def cited_code(manifests: Mapping[str, Manifest], new: Container[str], new_artifacts: Container[str]) -> list[NewCode]:
    """List the code of a partition's new manifests, and of published ones whose file arrives now. Nothing is read."""
    found = []
    covered: set[str] = set()  # Many workloads share a file, and it is often the reference's.
    for kind, role in _ROLES.items():
        of_kind = [manifest for manifest in manifests.values() if manifest.kind == kind]
        for manifest in sorted(of_kind, key=lambda one: (one.name, one.digest)):
            is_new = manifest.digest in new
            digests = [citation.digest for citation in citations(manifest)]
            if role == "kernel":
                if is_new or any(digest in new_artifacts for digest in digests):
                    found.append(_kernel_code(manifest))
                continue
            for digest in digests:
                if (is_new or digest in new_artifacts) and digest not in covered:
                    found.append(NewCode(role, manifest.name, manifest.digest, digest))
                    covered.add(digest)
            if role == "reference":
                covered.update(digests)
    return found


def _kernel_code(kernel: Manifest) -> NewCode:
    source = kernel.spec.get("source", {})
    recipes = [variant["install"] for variant in kernel.spec.get("buildVariants", ())]
    places = [place for place in (kernel.spec["projectRevision"], *recipes) if "repository" in place]
    place = places[0] if places else {}
    return NewCode(
        role="kernel",
        name=kernel.name,
        digest=kernel.digest,
        artifact=source.get("contentDigest"),
        file_name=source.get("fileName"),
        repository=place.get("repository"),
        commit=place.get("commit"),
    )


def with_stored_files(cited: Iterable[NewCode], head: Registry) -> Iterator[NewCode]:
    """Add what the head stores of each. A reference or an input that is no stored code is left out."""
    first_citers: dict[tuple[str, bool], NewCode] = {}
    room = MAX_CHARACTERS
    for code in cited:
        artifact = code.artifact or ""
        key = (artifact, code.file_name == BUNDLE_NAME)
        if first := first_citers.get(key):
            yield replace(code, stored_path=first.stored_path, same_as=first.name)
            continue
        data = head.read_artifact(artifact) if artifact else None
        if data is None:
            if code.role == "kernel":
                yield code
            continue
        if code.role == "inputs" and b"\0" in data:
            continue  # These are a tensor's values. Python runs no file that has a NUL.
        files = []
        for name, text in _texts(code, data).items():
            file = _excerpt(name, text, room)
            room -= len(file.text or "")
            files.append(file)
        first_citers[key] = replace(code, stored_path=layout.artifact_path(artifact), files=tuple(files))
        yield first_citers[key]


def _texts(code: NewCode, data: bytes) -> Mapping[str, str]:
    # Only a kernel states a file's name, so any other file is a bundle if it reads as one.
    stated_name = code.file_name or ""
    bundle = bundled_texts(stated_name if code.role == "kernel" else BUNDLE_NAME, data)
    return bundle or {stated_name: data.decode(errors="backslashreplace")}


def _excerpt(name: str, text: str, room: int) -> CodeFile:
    start = text[:MAX_FILE_CHARACTERS]
    if len(start) > room:
        return CodeFile(name, None, is_whole=False)
    return CodeFile(name, start, is_whole=start == text)
