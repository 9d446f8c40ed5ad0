"""Hints for a run that came from a known source, such as KernelBench."""

import re

from kernelindex.format.manifests import Manifest

KERNELBENCH_REPOSITORY = "https://github.com/ScalingIntelligence/KernelBench"
KERNELBENCH_COMMIT = "423217d9"

# Only these characters, since a stranger's text goes into a command that people will paste.
_KERNELBENCH_PROBLEM = re.compile(r"level[0-9]/[A-Za-z0-9_.-]+\Z")


def import_hint(run: Manifest) -> str | None:
    """Say how to import the manifests that a run cites, or return None if its source is not known."""
    native = run.spec.get("sourceNative", {})
    if native.get("source") == "kernelbench":
        problem = _KERNELBENCH_PROBLEM.search(native.get("externalId", ""))
        only = f" --only {problem[0]}" if problem else ""
        return (
            f"Clone {KERNELBENCH_REPOSITORY} and run "
            f"`kernelindex import kernelbench KernelBench --commit {KERNELBENCH_COMMIT}{only}`."
        )
    if native.get("source") == "flashinfer-bench":
        return "Run `kernelindex import kernelindex EXPORT` on a catalog export that holds this run."
    return None
