"""The changes that the benchmark makes to a registry. They work on a real one as well as on a made-up one."""

import json
from pathlib import Path

from benchmark_costs import GIT, OURS, aside, cost_of

from kernelindex.format.kinds import RUN_KINDS
from kernelindex.registry.contents import Registry
from kernelindex.registry.tree import FolderTree


def commit(root: Path) -> None:
    # The setting puts the files into a pack, as a clone has them.
    cost_of([(*GIT, "-c", "core.bigFileThreshold=1", "add", "--all"), (*GIT, "commit", "-qm", "More")], root)


def stage_one_run(root: Path, number: int) -> None:
    """Add a run to the largest partition, and stage it. Each `number` gives another run."""
    file = root.with_name("one-run.json")
    file.write_text(aside(_another_run, root, number))
    cost_of([(*OURS, "add", file), (*GIT, "add", "--all")], root)


def _another_run(root: Path, number: int) -> str:
    """Return the JSON of a stored run with one more measurement, which makes it a new run of the same group."""
    registry = Registry(FolderTree(root))
    largest = max(map(registry.partition_files, registry.partitions()), key=len)
    manifests = registry.load(largest).manifests.values()
    run = next(manifest for manifest in manifests if manifest.kind in RUN_KINDS)
    extra = {"metric": f"round_{number}", "unit": "count", "statistic": "mean", "value": 1}
    spec = {**run.spec, "measurements": [*run.spec.get("measurements", ()), extra]}
    return json.dumps({**run.document, "metadata": {"name": f"round-{number}"}, "spec": spec})
