"""Loads stored files, and checks that each is what its path says."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from kernelindex.format.digests import digest_of_bytes, short
from kernelindex.format.findings import Finding, Place, RefusedError, SetupError
from kernelindex.format.kinds import ROOT_KINDS
from kernelindex.format.limits import MAX_ARTIFACT_BYTES, STORED
from kernelindex.format.manifests import Manifest, read_manifest
from kernelindex.registry import layout
from kernelindex.registry.signing.signatures import Signatures, load_signatures
from kernelindex.registry.tree import Tree, TreeFile


@dataclass
class LoadedFiles:
    manifests: dict[str, Manifest] = field(default_factory=dict)
    findings: list[Finding] = field(default_factory=list)
    broken: set[str] = field(default_factory=set)
    """The short digests of refused files. A manifest that cites one gets no finding for that."""
    by_path: dict[str, Manifest] = field(default_factory=dict)
    """The manifest in each file that was read, including second copies of a digest."""
    signatures: Signatures = field(default_factory=Signatures)


def load_manifests(
    tree: Tree, files: Iterable[TreeFile], known: LoadedFiles | None = None, removed: Iterable[str] = ()
) -> LoadedFiles:
    """Load the manifests and signatures in `files`.

    What `known` holds is not read or verified again. Raises SetupError if Git or ssh-keygen fails.
    """
    known = known or LoadedFiles()
    loaded = LoadedFiles()
    signature_paths = []
    for file in sorted(files, key=lambda file: file.path):
        if file.regular and layout.signature_slot_of(file.path):
            signature_paths.append(file.path)
            continue
        slot = layout.slot_of(file.path)
        try:
            if slot is None or not file.regular:
                raise RefusedError(stray(file))
            manifest = known.by_path.get(file.path) or _load(tree, file.path, slot)
        except SetupError:
            raise  # Git could not read the file, which says nothing about the record.
        except RefusedError as refusal:
            loaded.findings += refusal.findings
            if slot and slot.suffix:
                loaded.broken.add(slot.suffix)
            continue
        loaded.by_path[file.path] = manifest
        # Of two files with one digest, the one whose path sorts first supplies the metadata.
        first = loaded.manifests.setdefault(manifest.digest, manifest)
        if first is not manifest:
            message = f"The same {manifest.noun} is stored in {first.origin.path}, whose metadata is used."
            hint = "Delete one of the two files."
            loaded.findings.append(Place(file.path).warning("stored-twice", message, hint))
    if signature_paths:
        excused = {*loaded.broken, *map(short, removed)}
        manifests = loaded.manifests.values()
        loaded.signatures = load_signatures(tree, signature_paths, manifests, excused, known.signatures)
        loaded.findings += loaded.signatures.findings
    return loaded


def load_operations(tree: Tree, folders: Iterable[str], mentioning: str = "") -> Iterable[Manifest]:
    """Load the operations of these partitions whose file contains `mentioning`. No other file is read."""
    files = []
    for folder in folders:
        for extension in layout.EXTENSIONS:
            path = f"{folder}/operation.{extension}"
            data = tree.read(path, STORED.max_bytes)
            if data is not None and mentioning.encode() in data:
                files.append(TreeFile(path, regular=True))
    return load_manifests(tree, files).manifests.values()


def read_stored_bytes(tree: Tree, path: str) -> bytes:
    return tree.read(path, STORED.max_bytes) or b""


def stray(file: TreeFile) -> Finding:
    """Return the error for a file that is not a regular one, or has no place in the layout."""
    if not file.regular:
        hint = "Store the file itself."
        return Place(file.path).error("not-a-file", "Links, submodules and special files are not allowed here.", hint)
    hint = "Move it out of registry/, and `kernelindex add` it if it is a manifest. Paths use only a-z 0-9 . _ -"
    return Place(file.path).error("stray-file", "The registry's layout has no place for this file.", hint)


def read_artifact(tree: Tree, digest: str) -> bytes | None:
    """Return a stored artifact's bytes, or None if they are missing or do not have this digest."""
    data = tree.read(layout.artifact_path(digest), MAX_ARTIFACT_BYTES)
    if data is None or digest_of_bytes(data) != digest:
        return None
    return data


def artifact_findings(tree: Tree, files: Iterable[TreeFile]) -> Iterator[Finding]:
    for file in files:
        digest = layout.artifact_digest_of(file.path)
        if digest is None or not file.regular:
            yield stray(file)
            continue
        place = Place(file.path)
        data = tree.read(file.path, MAX_ARTIFACT_BYTES) or b""
        if len(data) > MAX_ARTIFACT_BYTES:
            hint = "Host it elsewhere, and cite it by its https address and digest."
            yield place.error("too-large", "An artifact is at most 1 MiB.", hint)
        elif digest_of_bytes(data) != digest:
            hint = "Restore the file from Git."
            if digest_of_bytes(data.replace(b"\r\n", b"\n")) == digest:
                hint = "Git converted its line ends. "
                hint += f"Put `artifacts/** -text` in {layout.ATTRIBUTES}, and check it out again."
            yield place.error("artifact-mismatch", "The artifact's bytes do not have the digest in its name.", hint)


def _load(tree: Tree, path: str, slot: layout.Slot) -> Manifest:
    """Read a stored manifest. Raises RefusedError if it is invalid or does not match its path."""
    manifest = read_manifest(read_stored_bytes(tree, path), path)
    move = "Move the file out of registry/ and `kernelindex add` it, which chooses its path."
    folder = layout.FOLDER_OF_KIND[manifest.kind]
    if folder != slot.folder:
        message = f"The kind {manifest.kind} belongs in {folder}, not in {slot.folder}."
        raise RefusedError(manifest.origin.place(("kind",)).error("wrong-folder", message, move))
    if slot.suffix is None:
        message = f"The file's name must end in -{short(manifest.digest)}, the start of its digest."
        raise RefusedError(Place(path).error("name-mismatch", message, move))
    if slot.suffix != short(manifest.digest):
        named = "folder" if manifest.kind in ROOT_KINDS else "file"
        message = f"The digest starts {short(manifest.digest)}, but the {named}'s name says {slot.suffix}."
        hint = (
            "A stored `spec` is never edited. Restore the file, `kernelindex add` the edited copy as a new record, "
            "and retract or supersede a wrong run."
        )
        raise RefusedError(manifest.origin.place(("spec",)).error("name-mismatch", message, hint))
    return manifest


class SharedManifests:
    """The manifests outside the partitions, such as protocols and machines. Each is read only when it is needed."""

    def __init__(self, tree: Tree, files: Sequence[TreeFile]) -> None:
        self._tree = tree
        self._files = files
        self._read: dict[str, Manifest] = {}
        self._loaded_by_suffix: dict[str, LoadedFiles] = {}
        self._files_by_suffix: dict[str, list[TreeFile]] = defaultdict(list)
        self.strays = []
        """An error for each file that has no place here. Its name shows that, so it is not read."""
        for file in files:
            slot = layout.slot_of(file.path)
            if slot:
                self._files_by_suffix[slot.suffix or ""].append(file)
            else:
                self.strays.append(stray(file))

    @cached_property
    def all(self) -> LoadedFiles:
        return self._load(self._files)

    def find(self, digest: str) -> Manifest | None:
        if short(digest) not in self._files_by_suffix:
            return None
        return self._with_suffix(short(digest)).manifests.get(digest)

    def is_broken(self, suffix: str) -> bool:
        return suffix in self._files_by_suffix and suffix in self._with_suffix(suffix).broken

    def with_cited(self, suffixes: Iterable[str]) -> LoadedFiles:
        """Load the files whose names have these digest suffixes, and the files that they cite."""
        files: dict[str, list[TreeFile]] = {}
        pending = list(suffixes)
        while pending:
            suffix = pending.pop()
            if suffix in files or suffix not in self._files_by_suffix:
                continue
            files[suffix] = self._files_by_suffix[suffix]
            for manifest in self._with_suffix(suffix).manifests.values():
                pending += (short(digest) for _, digest in manifest.references())
        return self._load([file for same_suffix in files.values() for file in same_suffix])

    def _with_suffix(self, suffix: str) -> LoadedFiles:
        if suffix not in self._loaded_by_suffix:
            self._loaded_by_suffix[suffix] = self._load(self._files_by_suffix[suffix])
        return self._loaded_by_suffix[suffix]

    def _load(self, files: Sequence[TreeFile]) -> LoadedFiles:
        loaded = load_manifests(self._tree, files, LoadedFiles(by_path=self._read))
        self._read.update(loaded.by_path)
        return loaded
