"""`add`, `import` and `build`, with their workers: killed at random points, out of disk, and side by side."""

import json
import os
import random
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.builders import COMMAND, Registry, basics, run, snapshot
from tests.importers.test_catalog_export import ROWS, export, rows_of_operation

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs forked workers and mount namespaces")

ROUNDS = int(os.environ.get("KERNELINDEX_FAULT_ROUNDS", "4"))
COMMANDS = {
    "add": ["add", "submission.json"],
    "import": ["import", "kernelindex", "export.jsonl", "--workers=2"],
    "build": ["build", "--workers=2", "--as-of=2026-03-01"],
}
# Counts each use of the registry's folder, by any of its processes. At the nth, it kills the main one or that one.
STRIKE = """
import multiprocessing, os, signal, sys
from kernelindex.cli import main
from kernelindex.importers.catalog_export import parts
parts._PART_BYTES = 2000
step, victim, first, uses = int(sys.argv[1]), sys.argv[2], os.getpid(), multiprocessing.RawValue("i")
def strike(event, arguments):
    if event in ("os.remove", "os.rmdir") or (event.startswith(("open", "os.")) and sys.argv[-1] in str(arguments[:1])):
        uses.value += 1
        if uses.value == step:
            os.kill(first if victim == "main" else os.getpid(), signal.SIGKILL)
sys.addaudithook(strike)
try:
    main(sys.argv[3:])
finally:
    print(uses.value)
"""


@pytest.fixture
def started(registry):
    """With an earlier build that is out of date, and inputs that share manifests."""
    Path("submission.json").write_text(json.dumps([*basics(), *(run(f"run-{n}", 2000 + n) for n in range(8))]))
    rows = [*ROWS, *(row for name in "abc" for row in rows_of_operation(name)[:5])]
    Path("export.jsonl").write_bytes(export(rows))
    registry.build()
    Path("earlier.jsonl").write_bytes(export([*ROWS[:2], *(row for name in "yz" for row in rows_of_operation(name))]))
    assert registry.do("import", "kernelindex", "earlier.jsonl").exit_code == 0
    return registry


def copy_of(registry, name):
    return Registry(shutil.copytree(registry.root, Path(name).resolve()))


def struck(step, victim, command, registry):
    arguments = [sys.executable, "-c", STRIKE, str(step), victim, *COMMANDS[command], "--root", registry.root]
    done = subprocess.run(arguments, capture_output=True, text=True, timeout=120)
    assert "Traceback" not in done.stderr
    return done


@pytest.mark.parametrize("command", COMMANDS)
def test_a_kill_at_any_point_loses_nothing_and_running_again_completes_the_work(started, command):
    whole, chance = copy_of(started, "whole"), random.Random(command)
    steps = int(struck(0, "main", command, whole).stdout.split()[-1])
    ends = {folder: [snapshot(one.root / folder) for one in (started, whole)] for folder in ("registry", "site")}
    assert (
        ends["site" if command == "build" else "registry"][0] != ends["site" if command == "build" else "registry"][1]
    )
    for step in chance.sample(range(1, steps), min(ROUNDS, steps - 1)):
        hit = copy_of(started, f"step-{step}")
        struck(step, chance.choice(["main", "any"]), command, hit)
        found, is_partial = hit.do("validate"), snapshot(hit.root / "registry") not in ends["registry"]
        assert (found.exit_code, "unfinished-write" in found.codes("warning") or not is_partial) == (0, True), step
        assert snapshot(hit.root / "site") in ends["site"], step
        assert hit.do(*COMMANDS[command]).exit_code == 0
        assert snapshot(hit.root) == snapshot(whole.root), step


@pytest.mark.parametrize("command", COMMANDS)
@pytest.mark.parametrize("room", ["size=$((`du -sk . | cut -f1` + 24))k", "nr_inodes=$((`find . | wc -l` + 9))"])
def test_a_full_disk_leaves_all_as_it_was(started, command, room):
    unshared = ["unshare", "--map-root-user", "--mount", "sh", "-ec"]
    Path("disk").mkdir()
    if not shutil.which("unshare") or subprocess.run([*unshared, "mount -t tmpfs none disk"]).returncode:
        pytest.skip("needs to mount a tmpfs in a namespace of its own")
    # Without the source `none`, a remount repeats the old options, whose uid is unknown in a plain user's namespace.
    script = f"""
        mount -t tmpfs none disk; cp -a "$0/." disk; (cd disk; mount -o remount,{room} none .)
        "$@" --root disk --format json && exit 9; cp -a disk full
        mount -o remount,size=50m,nr_inodes=9999 none disk; "$@" --root disk > /dev/null; cp -a disk done
    """
    done = subprocess.run([*unshared, script, started.root, *COMMAND, *COMMANDS[command]], capture_output=True)
    assert done.returncode == 0, done.stderr
    (finding,) = json.loads(done.stdout)["findings"]
    assert (finding["code"], finding["message"]) == ("system-error", "No space left on device.")
    assert snapshot(Path("full")) == snapshot(started.root)
    started.do(*COMMANDS[command])
    assert snapshot(Path("done")) == snapshot(started.root)


def test_side_by_side_they_give_what_they_give_in_turn(started):
    in_turn = copy_of(started, "in-turn")
    twice = [[*COMMAND, *arguments, "--root", started.root] for arguments in COMMANDS.values()] * 2
    processes = [subprocess.Popen(command, stdout=subprocess.DEVNULL) for command in twice]
    assert [process.wait(timeout=300) for process in processes] == [0] * 6
    assert started.do("verify")["findings"] == []
    for arguments in COMMANDS.values():
        in_turn.do(*arguments)
    # Which of the two brought a shared manifest decides its metadata, so only the names are compared.
    assert snapshot(started.root / "registry").keys() == snapshot(in_turn.root / "registry").keys()
    assert started.do("validate")["counts"] == {"operations": 6, "groups": 6, "runs": 19}
