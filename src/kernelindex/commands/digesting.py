"""`digest` and `validate FILE...`: read some files, which need not be in the registry yet."""

import os
from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from kernelindex.commands.planning import make_plan
from kernelindex.format.findings import Finding, in_order
from kernelindex.format.manifests import Manifest
from kernelindex.registry import layout, transaction
from kernelindex.registry.contents import Registry
from kernelindex.registry.intake.submission import InputFile, is_missing_attachment, read_submission
from kernelindex.registry.loading import artifact_findings, stray
from kernelindex.registry.rules.references import UNRESOLVED
from kernelindex.registry.tree import TreeFile, optional_root, tree_at
from kernelindex.report.validation import Digests, ManifestDigest, Validation


def digest_files(files: Sequence[str | Path], root: Path | None = None) -> Digests:
    """Return the digest of each manifest in the files. Raises SetupError.

    No registry is needed. If there is one, the names that the manifests cite are looked up in it.
    """
    inputs = [InputFile.read(name) for name in files]
    registry = _RegistryIfNeeded(optional_root(root))
    submission = read_submission(inputs, registry, must_resolve=False)
    digests = []
    for manifest in submission.manifests:
        if manifest.digest not in submission.provisional:
            path = manifest.origin.path
            digests.append(ManifestDigest(manifest.digest, manifest.kind, manifest.name, path))

    findings = submission.findings
    if len(digests) < len(submission.manifests):
        # The findings explain why a digest is missing, so even the warnings count as errors.
        findings = [replace(finding, severity="error") for finding in findings]
    return Digests(in_order(findings), tuple(digests))


def validate_files(files: Sequence[str | Path], root: Path | None = None) -> Validation:
    """Check some files. Raises SetupError.

    A file inside the registry is checked as a stored file. The others are checked together, as
    one submission.
    """
    root = optional_root(root)
    stored_paths = set()
    loose_names = []
    for name in files:
        path = _stored_path(name, root) if root else None
        if path:
            stored_paths.add(path)
        else:
            loose_names.append(name)
    loose_files = [InputFile.read(name) for name in loose_names]

    lock = transaction.reading(root) if root else nullcontext()
    with lock:
        registry = Registry(tree_at(root))
        findings = _stored_findings(registry, stored_paths)
        findings += _loose_findings(registry, loose_files)
    return Validation(in_order(findings), len(files), None)


def validate_text(text: str, root: Path | None = None) -> Validation:
    """Check a submission's text. No file that it cites is opened, so each gets a warning. Raises SetupError."""
    root = optional_root(root)
    # Nothing can lie below the null device.
    file = InputFile("<submission>", text.encode(errors="surrogatepass"), Path(os.devnull))
    lock = transaction.reading(root) if root else nullcontext()
    with lock:
        found = _loose_findings(Registry(tree_at(root)), [file])
    findings = []
    for finding in found:
        if is_missing_attachment(finding):
            hint = "`kernelindex validate FILE` checks it."
            finding = replace(finding, severity="warning", message="The file cited here was not read.", hint=hint)
        findings.append(finding)
    return Validation(in_order(findings), 1, None)


@dataclass(frozen=True)
class _RegistryIfNeeded:
    """Opens the registry only when something is first looked up in it."""

    root: Path | None

    @cached_property
    def _registry(self) -> Registry:
        return Registry(tree_at(self.root))

    def named(self, name: str, kinds: tuple[str, ...]) -> Sequence[Manifest]:
        return self._registry.named(name, kinds)

    def starting_with(self, hex_digits: str) -> Sequence[Manifest]:
        return self._registry.starting_with(hex_digits)

    def similar_name(self, name: str, kinds: tuple[str, ...]) -> str | None:
        return self._registry.similar_name(name, kinds)


def _stored_path(name: str | Path, root: Path) -> str | None:
    """Return a file's path from the root, or None if it is not a file of the registry."""
    path = Path(name).parent.resolve() / Path(name).name
    if path.is_file() and path.is_relative_to(root / layout.REGISTRY):
        return path.relative_to(root).as_posix()
    return None


def _stored_findings(registry: Registry, paths: set[str]) -> list[Finding]:
    artifacts = [TreeFile(path, True) for path in paths if path.startswith(f"{layout.ARTIFACTS}/")]
    findings = [*registry.shared_findings(), *artifact_findings(registry.tree, artifacts)]
    partitions = set()
    for path in paths:
        if partition := layout.partition_of(path):
            partitions.add(partition)
        elif layout.parent_folder_of(path):
            findings.append(stray(TreeFile(path, True)))
    for partition in partitions:
        _, partition_findings = registry.check(registry.partition_files(partition))
        findings += partition_findings
    return [finding for finding in findings if finding.path in paths]


def _loose_findings(registry: Registry, files: Sequence[InputFile]) -> list[Finding]:
    submission = read_submission(files, registry, must_resolve=False)
    plan = make_plan(registry, submission, now=None)
    findings = list(submission.findings)
    for fault in plan.faults:
        finding = fault.finding()
        if finding.code == UNRESOLVED:  # What a loose file cites may simply be somewhere else.
            finding = replace(finding, severity="warning")
        findings.append(finding)
    return findings
