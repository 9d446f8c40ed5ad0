"""Decides whether a recorded run can be measured again from what is stored, without executing any of it."""

import importlib.util
import sys
from collections.abc import Callable, Iterable, Iterator
from functools import lru_cache

from kernelindex.bench.inputs import input_function_digest
from kernelindex.bench.source import stored_code
from kernelindex.bench.timers import MAX_SAMPLES, MIN_SAMPLES
from kernelindex.format.fields import get_at
from kernelindex.format.manifests import Manifest

ReadArtifact = Callable[[str], bytes | None]

RECORDER = "kernelindex.record"


def reference_digest(operation: Manifest) -> str | None:
    digest: str | None = get_at(operation.spec, ("reference", "artifact", "digest"))
    return digest


def source_digest(implementation: Manifest) -> str | None:
    digest: str | None = get_at(implementation.spec, ("source", "contentDigest"))
    return digest


def setting_obstacles(operation: Manifest, workload: Manifest, protocol: Manifest, read: ReadArtifact) -> list[str]:
    """Say what keeps every kernel from being measured again on this workload, by this protocol."""
    harness = protocol.spec["harness"]["name"]
    if harness != RECORDER:
        return [f"it was measured by {harness}, and not by `record`"]
    found = []
    samples = protocol.spec["measurement"].get("samples")
    if samples is None:
        found.append("it was timed by the submitter's own timer, which is not stored")
    elif not MIN_SAMPLES <= samples <= MAX_SAMPLES:
        found.append(f"its protocol states {samples} samples, which `record` does not take")
    if digest := input_function_digest(workload):
        found += code_obstacles("the function that makes its inputs", digest, read)
    else:
        found.append("its inputs were not made by a stored function")
    found += reference_obstacles(operation, read)
    return found


def reference_obstacles(operation: Manifest, read: ReadArtifact) -> Iterator[str]:
    return code_obstacles("the baseline's code", reference_digest(operation), read)


def kernel_obstacles(operation: Manifest, implementation: Manifest, read: ReadArtifact) -> list[str]:
    digest = source_digest(implementation)
    if digest and digest == reference_digest(operation):
        return []  # Those of the reference say it all.
    return list(code_obstacles("the kernel's code", digest, read))


def code_obstacles(what: str, digest: str | None, read: ReadArtifact) -> Iterator[str]:
    code = read(digest) if digest else None
    if code is None:
        yield f"{what} is not stored"
        return
    for obstacle in _analysed(code):
        yield f"{what} cannot be run: {obstacle}"


@lru_cache(maxsize=64)
def _analysed(code: bytes) -> tuple[str, ...]:
    """Many runs cite one text, such as the baseline's, and analysing it is slow."""
    return tuple(stored_code.obstacles(code))


def packages_needed(codes: Iterable[bytes]) -> list[str]:
    return sorted({package for code in codes for package in stored_code.packages_of(code)})


def missing_packages(packages: Iterable[str]) -> list[str]:
    """Return the top-level packages that are not installed. Looking for one does not import it."""
    not_loaded = [package for package in packages if package not in sys.modules]
    return [package for package in not_loaded if importlib.util.find_spec(package) is None]
