"""`{file: PATH}` in place of an artifact: the file is hashed, and stored with the manifest."""

from pathlib import Path
from typing import Any

from kernelindex.manifest.artifacts import SOURCE, artifact_slots, source_citation, stored_citation
from kernelindex.manifest.digests import digest_of_bytes
from kernelindex.manifest.documents import Document
from kernelindex.manifest.hints import shown
from kernelindex.manifest.limits import MAX_ARTIFACT_BYTES
from kernelindex.manifest.pointers import get_at, with_value
from kernelindex.model.findings import Finding, Place, RefusedError


def attach_files(document: Document, folder: Path) -> tuple[Any, dict[str, bytes], list[Finding]]:
    """The document's value with each `file` spelt out, the files' bytes by digest, and what went wrong."""
    value, artifacts = document.value, {}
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
            value = with_value(value, pointer, _citation(role, name, b"?"))  # So that the rest can be checked.
        else:
            artifacts[digest_of_bytes(data)] = data
            value = with_value(value, pointer, _citation(role, name, data))
    return value, artifacts, findings


def read_attachment(path: Path, place: Place) -> bytes:
    """Raises RefusedError."""
    if not path.is_file():
        problem, hint = "is not there", "In a manifest, give its path from the folder that the manifest is in."
    elif path.stat().st_size > MAX_ARTIFACT_BYTES:
        problem, hint = "is larger than 1 MiB", "Host it elsewhere, and cite it by `uri` and `digest`."
    elif data := path.read_bytes():
        return data
    else:
        problem, hint = "is empty", "Save it again, or leave it out."
    raise RefusedError(place.error("bad-artifact", f"The file {shown(path.name)} {problem}.", hint))


def within_folder(folder: Path, name: str, place: Place) -> Path:
    """A stranger's submission must not publish the files of whoever adds it: no way out, and no .env or .git."""
    try:
        parts = (folder / name.replace("\\", "/")).resolve().relative_to(folder.resolve()).parts
        if not any(part.startswith(".") for part in parts):
            path = folder.resolve().joinpath(*parts)
            path.exists()  # Raises for a name that the file system cannot hold.
            return path
    except (ValueError, OSError, RuntimeError):
        pass
    message = f"The file {shown(name)} is hidden, or outside the submission's folder."
    raise RefusedError(place.error("bad-artifact", message, "Copy it beside the submission, under a plain name."))


def _citation(role: str, name: str, data: bytes) -> dict[str, Any]:
    if role == SOURCE:
        return source_citation(name.replace("\\", "/").rpartition("/")[2], data)
    return stored_citation(digest_of_bytes(data))
