"""Finds an operation or a workload in the registry, so that new results can compete in it."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from kernelindex.bench.checks.outputs import SCALED, Tolerance
from kernelindex.format import kinds
from kernelindex.format.digests import hex_in, short
from kernelindex.format.findings import wrong_argument
from kernelindex.format.manifests import Manifest
from kernelindex.format.wording.text import listed
from kernelindex.registry.contents import Registry
from kernelindex.registry.tree import FolderTree, find_root

_KINDS = (kinds.CASE, kinds.OPERATION)


@dataclass(frozen=True)
class PublishedOperation:
    operation: Manifest
    workload: Manifest | None

    def tolerance(self, ours: Tolerance, asked: Tolerance | None) -> Tolerance:
        """Return the workload's tolerance, or `ours` if it states none.

        Raises SetupError if the user asked for a tolerance other than the workload's.
        """
        limits = self.workload.spec["correctness"] if self.workload else {}
        if limits.get("comparator") == SCALED:
            theirs = Tolerance(limits.get("maxAbsoluteError"), limits.get("maxRelativeError"))
        elif "maxAbsoluteError" in limits or "maxRelativeError" in limits:
            theirs = Tolerance(limits.get("maxAbsoluteError", 0), limits.get("maxRelativeError", 0))
        else:
            return ours
        if asked is not None and not _agrees(asked, theirs):
            message = f"The workload has atol={theirs.absolute} and rtol={theirs.relative}."
            hint = "Leave atol and rtol out, or reuse its operation instead."
            raise wrong_argument("atol", message, hint)
        return theirs

    def workload_for(self, derived: Manifest) -> Manifest:
        """Return the published workload, or `derived` if only an operation is reused.

        Raises SetupError if the inputs are not those of the published workload.
        """
        if self.workload is None:
            return derived
        _check_arguments(derived, self.workload)
        _check_sizes(derived, self.workload)
        return self.workload


def _agrees(asked: Tolerance, theirs: Tolerance) -> bool:
    return asked.absolute in (None, theirs.absolute) and asked.relative in (None, theirs.relative)


def _check_arguments(derived: Manifest, published: Manifest) -> None:
    for section in ("tensors", "scalars"):
        derived_arguments = derived.spec.get(section, {})
        for name, argument in published.spec.get(section, {}).items():
            if name not in derived_arguments:
                continue
            ours = _essentials(derived_arguments[name])
            theirs = _essentials(argument)
            if ours != theirs:
                message = f"`{name}` is {ours}, but in {published.name} it is {theirs}."
                hint = "Give the workload's inputs, or reuse its operation instead."
                raise wrong_argument("inputs", message, hint)


def _check_sizes(derived: Manifest, published: Manifest) -> None:
    differing = []
    for axis, size in derived.spec["axes"].items():
        if published.spec["axes"].get(axis, size) != size:
            differing.append(axis)
    if differing:
        message = f"{published.name} has other sizes for {listed(differing)}."
        raise wrong_argument("inputs", message, "Give its sizes.")


def _essentials(argument: Mapping[str, Any]) -> dict[str, Any]:
    return {key: argument[key] for key in ("dtype", "shape", "strides", "value") if key in argument}


def find_published(reference: str, root: Path | None) -> PublishedOperation:
    """Find a workload or an operation by its name or the start of its digest. Raises RefusedError."""
    registry = Registry(FolderTree(find_root(root)))
    by_digest = []
    if digits := hex_in(reference):
        by_digest = [one for one in registry.starting_with(digits) if one.kind in _KINDS]
    matches = registry.named(reference, _KINDS) or by_digest
    found = {one.digest: one for one in matches}
    if len(found) > 1:
        fitting = listed([f"the {one.noun} {short(digest)}" for digest, one in found.items()], 10)
        raise wrong_argument("name", f"{reference} fits {fitting}.", "Give the digits of one.")
    if not found:
        meant = registry.similar_name(reference, _KINDS)
        hint = f"Did you mean `{meant}`?" if meant else "`kernelindex show RUN` names a run's workload."
        raise wrong_argument("name", f"The registry has no workload or operation {reference}.", hint)
    (manifest,) = found.values()
    if manifest.kind == kinds.OPERATION:
        return PublishedOperation(manifest, None)
    operation = registry.find(manifest.spec["operationSpecDigest"])
    if not operation:
        message = f"The operation of {reference} cannot be read."
        raise wrong_argument("name", message, "Run `kernelindex validate`.")
    return PublishedOperation(operation, manifest)
