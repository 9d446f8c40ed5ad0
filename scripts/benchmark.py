"""Measures the commands against their targets, beside the released version, and prints Markdown tables.

python scripts/benchmark.py [--registry DIR] [--runs 10000] [--shapes 1000] [--rounds 3]

It needs a POSIX system, and this repository's history. It installs check-jsonschema in a scratch folder.
"""

import argparse
import compileall
import json
import os
import random
import shutil
import sys
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import benchmark_registry as made
from benchmark_changes import commit, stage_one_run
from benchmark_costs import GIT, OURS, Command, Cost, aside, cost_of, medians, print_table
from benchmark_rivals import RELEASE, check_jsonschema_commands, export_release, install_check_jsonschema
from benchmark_shapes import report_growth

import kernelindex
from kernelindex.registry.parallel import available_cores

READ_AND_HASH = (
    "import hashlib, os\n"
    "for folder, _, names in os.walk('registry'):\n"
    "    for name in names: hashlib.sha256(open(f'{folder}/{name}', 'rb').read()).digest()"
)
# A quick command varies more, so it is measured several times in each round.
QUICK_REPEATS = 3

# The rows of the table of times.
FLOOR = "Read and hash every file"
RIVAL = "check-jsonschema"
VALIDATE = "`validate`"
COLD_BUILD = "`build`, with an empty cache"
WARM_BUILD = "`build`, after one added run"
VERIFY = "`verify`"
CHECK = "`check --staged`, one run into the largest partition"
SEARCH = "`search`, in an unchanged clone"
SEARCH_INDEX = "`search --index`"
RELEASED = f" at `{RELEASE}`"

Measurements = Iterator[tuple[str, Cost]]


@dataclass(frozen=True)
class Bench:
    """A scratch copy of a registry, and the other tools that are run on it."""

    root: Path
    release: Command
    check_jsonschema: Path

    def ours(self, *arguments: str) -> Cost:
        return cost_of([(*OURS, *arguments)], self.root)

    def released(self, *arguments: str) -> Cost:
        return cost_of([(*self.release, *arguments)], self.root)

    def remove(self, *folders: str) -> None:
        """Remove folders, and wait until the disk is idle."""
        cost_of([("rm", "-rf", *folders), ("sync",)], self.root)


def measurements(bench: Bench, rounds: int) -> Measurements:
    """Run the commands in turns, so that a machine whose speed drifts slows them all alike."""
    bench.ours("build")  # This fills the cache for the first round.
    operations = json.loads((bench.root / "site/catalog.json").read_bytes())["operations"]
    operations.sort(key=lambda operation: operation["runCount"])
    search = ("search", operations[len(operations) // 2]["name"])
    for number in range(rounds):
        stage_one_run(bench.root, number)
        for _ in range(QUICK_REPEATS):
            yield CHECK, bench.ours("check", "--staged")
            yield CHECK + RELEASED, bench.released("check", "--staged")
        commit(bench.root)
        yield from builds(bench)
        yield VERIFY, bench.ours("verify", "site")
        yield VERIFY + RELEASED, bench.released("verify", "../released-site")
        yield VALIDATE, bench.ours("validate")
        yield VALIDATE + RELEASED, bench.released("validate")
        # The first question after a change makes the index that the next ones read.
        bench.ours(*search)
        bench.released(*search)
        for _ in range(QUICK_REPEATS):
            yield FLOOR, cost_of([(sys.executable, "-c", READ_AND_HASH)], bench.root)
            yield SEARCH, bench.ours(*search)
            yield SEARCH + RELEASED, bench.released(*search)
            yield SEARCH_INDEX, bench.ours(*search, "--index", "site")
            yield SEARCH_INDEX + RELEASED, bench.released(*search, "--index", "../released-site")
    # It is slow, so it is measured once.
    yield RIVAL, cost_of(aside(check_jsonschema_commands, bench.check_jsonschema, bench.root), bench.root)


def builds(bench: Bench) -> Measurements:
    """Build with the cache of the commit before, and then with an empty one. Exit if the bytes differ."""
    checksums = bench.root / "site/SHA256SUMS"
    yield WARM_BUILD, bench.ours("build")
    from_cache = checksums.read_bytes()
    bench.remove("site", os.environ["KERNELINDEX_CACHE"])
    yield COLD_BUILD, bench.ours("build")
    if checksums.read_bytes() != from_cache:
        sys.exit("The cached build and the cold one differ.")
    bench.remove("../released-site", "../released-cache")
    yield COLD_BUILD + RELEASED, bench.released("build", "--out", "../released-site")


def targets(costs: dict[str, Cost], runs: int) -> Iterator[list[str]]:
    seconds = {name: cost.seconds for name, cost in costs.items()}
    validate_of_10_000 = seconds[VALIDATE] * 10_000 / runs
    largest = max(cost.megabytes for name, cost in costs.items() if name != RIVAL and not name.endswith(RELEASED))
    yield at_most("`search` in a clone, over `search --index`", seconds[SEARCH] / seconds[SEARCH_INDEX], 3)
    yield at_least(f"Cold `build`{RELEASED}, over today's", seconds[COLD_BUILD + RELEASED] / seconds[COLD_BUILD], 1)
    yield at_least("check-jsonschema, over `validate`", seconds[RIVAL] / seconds[VALIDATE], 10)
    yield at_most("`validate`, over reading and hashing", seconds[VALIDATE] / seconds[FLOOR], 5)
    yield at_most("`check --staged`, over `validate` scaled to 10,000 runs", seconds[CHECK] / validate_of_10_000, 0.2)
    yield at_most("`verify`, over `validate`", seconds[VERIFY] / seconds[VALIDATE], 3)
    yield at_most("The largest process, in GB", largest / 1000, 1)


def at_most(what: str, value: float, target: float) -> list[str]:
    return [what, f"≤ {target}", judged(value, met=value <= target)]


def at_least(what: str, value: float, target: float) -> list[str]:
    return [what, f"≥ {target}", judged(value, met=value >= target)]


def judged(value: float, met: bool) -> str:
    return f"{value:.2f}" if met else f"**{value:.2f}, missed**"


def report(title: str, bench: Bench, rounds: int) -> None:
    costs = medians(measurements(bench, rounds))
    catalog = json.loads((bench.root / "site/catalog.json").read_bytes())
    counts = catalog["counts"]
    largest = max(operation["runCount"] for operation in catalog["operations"])
    print(f"## {title}\n")
    print(f"{counts['runs']:,} runs in {counts['groups']:,} groups of {counts['operations']:,} operations.", end=" ")
    print(f"The largest partition has {largest:,} runs.\n")
    rows = []
    for name in (FLOOR, RIVAL, VALIDATE, COLD_BUILD, WARM_BUILD, VERIFY, CHECK, SEARCH, SEARCH_INDEX):
        released = costs.get(name + RELEASED)
        before = f"{released.seconds:.2f} s" if released else ""
        rows.append([name, f"{costs[name].seconds:.2f} s", before, f"{costs[name].megabytes:,.0f} MB"])
    print_table(["Command", "Time", f"Time{RELEASED}", "Largest process"], rows)
    print_table(["What", "Target", "Measured"], targets(costs, counts["runs"]))
    shutil.rmtree(bench.root)


def write_made_up(root: Path, runs: int) -> None:
    made.write_registry(root, made.catalog(runs, random.Random(runs)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    of_registry = "A Git repository with a real registry that the release can read. A clone of it is measured."
    parser.add_argument("--registry", type=Path, action="append", default=[], metavar="DIR", help=of_registry)
    parser.add_argument("--runs", type=int, default=10_000, help="Of the made-up registry. 0 leaves it out.")
    parser.add_argument("--shapes", type=int, default=1000, help="Runs of each shape at first. 0 leaves them out.")
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    compileall.compile_dir(Path(kernelindex.__file__).parent, quiet=1)  # As pip does, and did for check-jsonschema.
    print(f"{available_cores()} cores. Times are medians of wall time, unless a table says otherwise.\n", flush=True)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        os.environ["KERNELINDEX_CACHE"] = str(folder / "cache")
        os.environ.pop("KERNELINDEX_INDEX", None)
        bench = Bench(folder / "registry", export_release(folder), install_check_jsonschema(folder))
        for real in options.registry:
            cost_of([(*GIT, "clone", real.resolve(), bench.root)], folder)
            # With a remote, `check` would count the runs of earlier rounds as part of the change.
            cost_of([(*GIT, "remote", "remove", "origin")], bench.root)
            report(f"The registry in {real}", bench, options.rounds)
        if options.runs:
            aside(write_made_up, bench.root, options.runs)
            commit(bench.root)
            report("The made-up registry", bench, options.rounds)
        if options.shapes:
            report_growth(folder, options.shapes, options.rounds)


if __name__ == "__main__":
    main()
