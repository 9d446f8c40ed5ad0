"""Times an operation's published kernels on this machine, so that a new recording has rivals in its group."""

import pickle
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from kernelindex.analysis.eligibility import reasons_unranked
from kernelindex.bench.recording import Recording
from kernelindex.bench.reruns import rebuilding
from kernelindex.bench.reruns.jobs import RecordingJob, measure_in_child
from kernelindex.bench.reruns.remeasured import remeasured
from kernelindex.format import kinds
from kernelindex.format.findings import Finding, Place, RefusedError
from kernelindex.format.manifests import Manifest
from kernelindex.format.wording.text import clipped, counted, inert, short_key
from kernelindex.registry import layout
from kernelindex.registry.contents import Registry

MAX_RIVALS = 50


@dataclass(frozen=True)
class Rivals:
    operation: Manifest
    reference: bytes
    kernels: Mapping[str, tuple[Manifest, bytes]]
    """Each implementation and its code, by a name for the results."""
    findings: tuple[Finding, ...]
    """Why other kernels of the operation cannot be run."""

    def not_run(self) -> list[Finding]:
        """Return warnings that show what `run_code=True` would execute."""
        if not self.kernels:
            return []
        files = {"the reference": rebuilding.reference_digest(self.operation)}
        for name, (implementation, _) in self.kernels.items():
            files[name] = rebuilding.source_digest(implementation)
        listing = "; ".join(f"{name} in {layout.artifact_path(digest or '')}" for name, digest in files.items())
        message = f"{counted(len(self.kernels), 'rival')} would run, and nothing of theirs did: {listing}."
        hint = "That is strangers' code, and there is no sandbox. Read it, and then pass run_code=True."
        return [Place("against").warning("code-not-run", message, hint)]

    def added_to(
        self,
        own: Recording,
        baseline: str,
        inputs: object,
        input_function: bytes | None,
        environment: Path | None,
        time_limit: float,
    ) -> Recording:
        """Time each rival in the setting of one case of the caller's. One that cannot be timed is a warning."""
        setting = {manifest.kind: manifest for manifest in own.manifests}
        pickled_inputs = None if input_function else pickle.dumps(inputs)
        baseline_ns = own.results[baseline].median_ns
        results = dict(own.results)
        manifests = list(own.manifests)
        files = dict(own.files)
        findings = list(own.findings)
        for name, (implementation, code) in self.kernels.items():
            job = RecordingJob(
                operation=self.operation,
                workload=setting[kinds.CASE],
                protocol=setting[kinds.PROTOCOL],
                implementation=implementation,
                code=code,
                environment=environment,
                reference=self.reference,
                baseline=None,
                input_function=input_function,
                pickled_inputs=pickled_inputs,
            )
            try:
                found = remeasured(job, measure_in_child(job, time_limit), Place(name))
            except RefusedError as refusal:
                findings.append(_left_out(name, refusal.findings[0].message))
                continue
            if found.environment.digest != setting[kinds.ENVIRONMENT].digest:
                findings.append(_left_out(name, "Its process saw another machine than yours did."))
                continue
            result = found.results[implementation.digest]
            if baseline_ns and result.median_ns:
                result = replace(result, speedup=baseline_ns / result.median_ns)
            results[name] = result
            manifests += [implementation, result.run]
            files |= found.files
            findings += found.findings
        return Recording(results, tuple(manifests), files, tuple(findings))


def find_rivals(registry: Registry, operation: Manifest, own_codes: set[str]) -> Rivals:
    """Find the operation's kernels that have a ranked run, and whose code is stored and is not the caller's own."""
    read = registry.read_artifact
    partition = registry.checked_partition(operation.digest)
    ranked: dict[str, Manifest] = {}
    for resolved in sorted(partition.runs, key=lambda one: one.run.spec["observedAt"], reverse=True):
        if resolved.operation.digest == operation.digest and not reasons_unranked(resolved, partition):
            ranked.setdefault(resolved.implementation.digest, resolved.implementation)

    reference = read(rebuilding.reference_digest(operation) or operation.digest) or b""
    of_reference = list(rebuilding.reference_obstacles(operation, read))
    kernels: dict[str, tuple[Manifest, bytes]] = {}
    findings = []
    for implementation in ranked.values():
        digest = rebuilding.source_digest(implementation)
        if digest in own_codes:
            continue
        symbol = implementation.spec["callable"].get("symbol", implementation.name)
        name = inert(f"{clipped(symbol, 40)} ({short_key(implementation.digest)})")
        obstacles = of_reference + rebuilding.kernel_obstacles(operation, implementation, read)
        code = read(digest) if digest else None
        if code and not obstacles:
            missing = rebuilding.missing_packages(rebuilding.packages_needed([code, reference]))
            obstacles = [f"{package} is not installed" for package in missing]
        if len(kernels) == MAX_RIVALS:
            obstacles = [f"only the {MAX_RIVALS} that were measured last are run"]
        if obstacles or not code:
            findings.append(_left_out(name, f"It cannot be run: {'; '.join(obstacles)}."))
        else:
            kernels[name] = implementation, code
    return Rivals(operation, reference, kernels, tuple(findings))


def _left_out(name: str, message: str) -> Finding:
    return Place(name).warning("rival-left-out", inert(message), "The other kernels are recorded without it.")
