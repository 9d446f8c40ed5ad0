"""Measures the commands on made-up registries, beside other validators and the floor, and against the targets.

python scripts/benchmark.py [--runs 10000 100000] [--rounds 3]

It needs a POSIX system. It installs check-jsonschema, and Node's libraries where Node is present, in a scratch folder.
"""

import argparse
import compileall
import json
import random
import statistics
import subprocess
import sys
import tempfile
from collections import defaultdict
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import benchmark_registry as made
from benchmark_costs import GIT, OURS, Command, Cost, cost_of
from benchmark_rivals import rivals

import kernelindex
from kernelindex.catalog.parallel import available_cores
from kernelindex.manifest.manifests import read_manifest
from kernelindex.signing import ssh_keygen
from kernelindex.signing.statement import signed_bytes
from kernelindex.store import layout
from kernelindex.workflows.add import add

RIVALS_UP_TO = 20_000
QUICK_ROUNDS = 9
FLOOR = (
    "import hashlib, os\n"
    "for folder, _, names in os.walk('registry'):\n"
    "    for name in names: hashlib.sha256(open(f'{folder}/{name}', 'rb').read()).digest()"
)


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


def imported(folder: Path, root: Path) -> Cost:
    cost_of([(*OURS, "init", root)], folder)
    return cost_of([(*OURS, "import", "kernelindex", folder / "export.jsonl", "--strict")], root)


def commit(root: Path, added: Path | None = None) -> None:
    """Into a pack, as a clone has it."""
    adding: list[Command] = [(*OURS, "add", added)] if added else []
    cost_of([*adding, (*GIT, "-c", "core.bigFileThreshold=1", "add", "--all"), (*GIT, "commit", "-qm", "More")], root)


def measurements(folder: Path, runs: int, rounds: int) -> Iterator[tuple[str, Cost]]:
    """The commands take turns, so that a machine whose speed drifts slows them all alike."""
    root = folder / "registry"
    # Aside, because a child counts the memory of the process that it was forked from.
    with ProcessPoolExecutor(1) as aside:
        print(f"{runs:,} runs: {aside.submit(write_inputs, folder, runs).result()}", flush=True)
        yield "import", imported(folder, root)
        aside.submit(attest, folder, root).result()
    commit(root)
    whole: dict[str, list[Command]] = {"read and hash": [(sys.executable, "-c", FLOOR)]}
    whole |= {name: [(*OURS, *name.split())] for name in ("validate", "build --no-site", "build")}
    whole |= dict(rivals(folder, root)) if runs <= RIVALS_UP_TO else {}
    for number in range(rounds):
        if number:
            yield "import", imported(folder, folder / "again")
            cost_of([("rm", "-r", "again")], folder)
        for name, commands in whole.items():
            cost_of([*whole["read and hash"], ("sync",)], root)  # The files are cached, and the disk is idle.
            yield name, cost_of(commands, root)
            cost_of([("rm", "-rf", "site")], root)
    cost_of([(*OURS, "add", folder / "five.json"), (*GIT, "add", "--all"), (*GIT, "status")], root)
    for _ in range(QUICK_ROUNDS):
        yield "git status", cost_of([(*GIT, "status")], root)
        yield "check --staged", cost_of([(*OURS, "check", "--staged")], root)
    commit(root)
    commit(root, folder / "many.json")
    yield from (("check --base", cost_of([(*OURS, "check", "--base", "HEAD~")], root)) for _ in range(QUICK_ROUNDS))


def measure(runs: int, rounds: int) -> dict[str, Cost]:
    found, costs = defaultdict(list), {}
    with tempfile.TemporaryDirectory() as folder:
        for name, cost in measurements(Path(folder), runs, rounds):
            found[name].append(cost)
    for name, each in found.items():
        seconds = [one.seconds for one in each]
        cost = costs[name] = Cost(statistics.median(seconds), max(one.megabytes for one in each))
        print(
            f"  {name:<18}{cost.seconds:8.2f} s{cost.megabytes:7.0f} MB  ({min(seconds):.2f} to {max(seconds):.2f} s)"
        )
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
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    compileall.compile_dir(Path(kernelindex.__file__).parent, quiet=1)  # As pip does, and did for check-jsonschema.
    print(f"{available_cores()} cores; medians of wall time, and the memory of the largest process")
    costs = {runs: measure(runs, options.rounds) for runs in options.runs}
    for name, ratio, most in targets(costs):
        print(f"{name:<56}{ratio:6.2f}  at most {most:.2f}  {'met' if ratio <= most else 'MISSED'}")


if __name__ == "__main__":
    main()
