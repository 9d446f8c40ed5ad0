"""Measures the commands on made-up registries, beside other validators and the floor, and against the targets.

python scripts/benchmark.py [--runs 10000 100000] [--repeats 3]

It needs a POSIX system. It installs check-jsonschema, and Node's libraries where Node is present, in a scratch folder.
"""

import argparse
import json
import random
import shutil
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from itertools import islice
from pathlib import Path

import benchmark_registry as made
from benchmark_costs import GIT, OURS, Command, Cost, cost_of

from kernelindex.catalog.parallel import available_cores
from kernelindex.manifest.manifests import read_manifest
from kernelindex.manifest.schemas import schema_folder
from kernelindex.signing import ssh_keygen
from kernelindex.signing.statement import signed_bytes
from kernelindex.store import layout
from kernelindex.workflows.add import add

NODE_LIBRARIES = ("yaml@2.8.1", "ajv@8.17.1", "canonicalize@2.1.0")
RIVALS_UP_TO = 20_000
QUICK_REPEATS = 7
FLOOR = (
    "import hashlib, os\n"
    "for folder, _, names in os.walk('registry'):\n"
    "    for name in names: hashlib.sha256(open(f'{folder}/{name}', 'rb').read()).digest()"
)
SCHEMAS = {
    "operations/*/operation.yaml": "operation-spec",
    "operations/*/workloads/*": "workload-case",
    "operations/*/implementations/*": "implementation-revision",
    "operations/*/runs/*": "benchmark-run",
    "operations/*/attestations/*.yaml": "attestation",
}


def write_inputs(folder: Path, runs: int) -> str:
    """The export, and what is later added to it. Says what the registry is like."""
    rng = random.Random(runs)
    catalog = list(made.partitions(runs, rng))
    made.write_export(folder / "export.jsonl", catalog)
    by_size = sorted(catalog, key=lambda one: len(one.runs))
    middle, every = by_size[len(by_size) // 2], [(one, run) for one in catalog for run in one.runs]

    def more(one: made.Partition) -> made.Document:
        return made.run(rng.choice(one.workloads), rng.choice(one.implementations), rng)

    parts = {
        "notes": [made.note(run) for _, run in rng.sample(every, runs // 100)],
        "five": [more(middle) for _ in range(5)],
        "many": [more(one) for one in rng.choices(rng.sample(catalog, min(100, len(catalog))), k=500)],
    }
    for name, documents in parts.items():
        (folder / f"{name}.json").write_text(json.dumps(documents))
    return f"{len(catalog):,} operations of {len(middle.runs)} runs at the median and {len(by_size[-1].runs)} at most"


def attest(folder: Path, root: Path) -> None:
    """One run in a hundred gets a note, and one note in ten is signed."""
    subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", folder / "key"], check=True)
    for file in add([folder / "notes.json"], root).added[::10]:
        signature = ssh_keygen.sign(
            signed_bytes(read_manifest((root / file.path).read_bytes(), file.path)), folder / "key"
        )
        (root / layout.signature_path(file.path, signature.key.short)).write_text(signature.armour)


def rivals(folder: Path, root: Path) -> Iterator[tuple[str, list[Command]]]:
    if shutil.which("node") and shutil.which("npm"):
        cost_of([("npm", "install", "--no-audit", "--ignore-scripts", "--prefix", folder, *NODE_LIBRARIES)], folder)
        script = shutil.copy(Path(__file__).with_name("benchmark_validate.mjs"), folder)
        yield "Node script", [("node", script, root / "registry", schema_folder())]
    cost_of([(sys.executable, "-m", "venv", "rival"), ("rival/bin/pip", "install", "check-jsonschema")], folder)
    commands: list[Command] = []
    for pattern, kind in SCHEMAS.items():
        files, schema = (
            (file.relative_to(root) for file in (root / "registry").glob(pattern)),
            schema_folder() / f"{kind}.schema.json",
        )
        while batch := list(islice(files, 5000)):
            commands.append((folder / "rival/bin/check-jsonschema", "--schemafile", schema, *batch))
    yield "check-jsonschema", commands


def measure(folder: Path, runs: int, repeats: int) -> dict[str, Cost]:
    root, costs = folder / "registry", {}

    def timed(name: str, commands: Sequence[Command], times: int = repeats, reset: Callable[[], object] = int) -> None:
        found = []
        for _ in range(times):
            reset()
            found.append(cost_of(commands, root))
        costs[name] = Cost(statistics.median(one.seconds for one in found), max(one.megabytes for one in found))
        print(f"  {name:<18}{costs[name].seconds:8.2f} s{costs[name].megabytes:7.0f} MB", flush=True)

    def afresh() -> None:
        shutil.rmtree(root, ignore_errors=True)
        cost_of([(*OURS, "init", root)], folder)

    def stage(name: str) -> None:
        cost_of([(*OURS, "add", folder / f"{name}.json"), (*GIT, "add", "--all")], root)

    def without_site() -> None:
        shutil.rmtree(root / "site", ignore_errors=True)

    # Aside, because a child counts the memory of the process that it was forked from.
    with ProcessPoolExecutor(1) as aside:
        print(f"{runs:,} runs: {aside.submit(write_inputs, folder, runs).result()}", flush=True)
        timed("import", [(*OURS, "import", "kernelindex", folder / "export.jsonl", "--strict")], reset=afresh)
        aside.submit(attest, folder, root).result()
    # Into one pack, as a clone has it.
    cost_of([(*GIT, "-c", "core.bigFileThreshold=1", "add", "--all"), (*GIT, "commit", "-qm", "All")], root)
    timed("read and hash", [(sys.executable, "-c", FLOOR)])
    timed("validate", [(*OURS, "validate")])
    for name, commands in rivals(folder, root) if runs <= RIVALS_UP_TO else ():
        timed(name, commands, 1 if name == "check-jsonschema" else repeats)
    timed("build --no-site", [(*OURS, "build", "--no-site")], reset=without_site)
    timed("build", [(*OURS, "build")], reset=without_site)
    without_site()
    stage("five")
    timed("git status", [(*GIT, "status")], QUICK_REPEATS)
    timed("check --staged", [(*OURS, "check", "--staged")], QUICK_REPEATS)
    cost_of([(*GIT, "commit", "-qm", "Five")], root)
    stage("many")
    cost_of([(*GIT, "commit", "-qm", "Many")], root)
    timed("check --base", [(*OURS, "check", "--base", "HEAD~")])
    return costs


def targets(costs: dict[int, dict[str, Cost]]) -> Iterator[tuple[str, float, float]]:
    """Each ratio, with the most that it may be."""
    small, large = min(costs), max(costs)
    limits = [(small, "validate", "Node script", 1 / 3), (small, "validate", "check-jsonschema", 1 / 10)]
    limits += [(large, "check --staged", "git status", 1), (large, "check --base", "validate", 1 / 5)]
    limits += [
        (runs, name, "validate", most)
        for name, most in (("build --no-site", 2), ("build", 4), ("import", 3))
        for runs in costs
    ]
    for runs, name, other, most in limits:
        if other in costs[runs]:
            yield f"{name} / {other}, {runs:,} runs", costs[runs][name].seconds / costs[runs][other].seconds, most
    for name in ("validate", "build --no-site", "build", "import") if large > small else ():
        growth = costs[large][name].seconds / large / (costs[small][name].seconds / small)
        yield f"{name}, time per run at {large:,} / at {small:,}", growth, 1.2
    yield f"largest process in GB, {large:,} runs", max(cost.megabytes for cost in costs[large].values()) / 1000, 1


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--runs", type=int, nargs="+", default=[10_000, 100_000])
    parser.add_argument(
        "--repeats", type=int, default=3, help=f"above {RIVALS_UP_TO:,} runs, the long commands run once"
    )
    options = parser.parse_args()
    print(f"{available_cores()} cores; medians of wall time, and the memory of the largest process")
    costs = {}
    for runs in options.runs:
        with tempfile.TemporaryDirectory() as folder:
            costs[runs] = measure(Path(folder), runs, options.repeats if runs <= RIVALS_UP_TO else 1)
    for name, ratio, most in targets(costs):
        print(f"{name:<56}{ratio:6.2f}  at most {most:.2f}  {'met' if ratio <= most else 'MISSED'}")


if __name__ == "__main__":
    main()
