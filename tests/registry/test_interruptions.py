"""Real processes, stopped at each step that changes the disk, and run side by side."""

import json
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from tests.builders import COMMAND, Registry, basics, operation, run, snapshot

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")

# Runs the command, and strikes just before its nth rename or file opened for writing.
STRIKE = """
import errno, os, signal, sys
from kernelindex.cli import main
how, left = sys.argv[1], int(sys.argv[2])
def strike(event, arguments):
    global left
    if event == "os.rename" or (event == "open" and "w" in str(arguments[1]) and "kernelindex-" in str(arguments[0])):
        left -= 1
        if left == 0 and how == "ENOSPC":
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        if left == 0:
            signal.raise_signal(getattr(signal, how))
signal.signal(signal.SIGINT, signal.default_int_handler)
sys.dont_write_bytecode = True
sys.addaudithook(strike)
main(sys.argv[3:])
"""
EXIT_CODES = {"SIGINT": 130, "SIGTERM": 130, "ENOSPC": 2}


def struck(how, step, registry, *arguments):
    command = [sys.executable, "-c", STRIKE, how, str(step), *arguments, "--root", registry.root]
    done = subprocess.run(command, capture_output=True, text=True, timeout=120)
    assert "Traceback" not in done.stderr
    return done.returncode


@pytest.fixture
def submission():
    Path("submission.json").write_text(json.dumps([*basics(), run()]))
    return "submission.json"


@pytest.mark.parametrize("how", EXIT_CODES)
@pytest.mark.parametrize("step", [1, 5, 9, 10, 13, 15])
def test_a_stopped_add_leaves_nothing(registry, submission, how, step):
    before = snapshot(registry.root)
    assert struck(how, step, registry, "add", submission) == EXIT_CODES[how]
    assert snapshot(registry.root) == before


@pytest.mark.parametrize("step", range(1, 17))
def test_a_killed_add_leaves_a_valid_registry_and_running_again_completes_it(registry, submission, tmp_path, step):
    whole = Registry(shutil.copytree(registry.root, tmp_path / "whole"))
    whole.do("add", submission)
    before = snapshot(registry.root / "registry")
    assert struck("SIGKILL", step, registry, "add", submission) == -signal.SIGKILL
    found = registry.do("validate")
    is_partial = snapshot(registry.root / "registry") not in (before, snapshot(whole.root / "registry"))
    assert found.exit_code == 0
    assert found.codes("warning") == (["unfinished-write"] if is_partial else [])
    assert registry.do("add", submission).exit_code == 0
    assert snapshot(registry.root) == snapshot(whole.root)


@pytest.mark.parametrize("how", [*EXIT_CODES, "SIGKILL"])
@pytest.mark.parametrize("step", [2, 5, 20])
def test_a_stopped_build_leaves_the_earlier_one_whole(registry, how, step):
    registry.build()
    registry.add(*basics(), run())
    before, site = snapshot(registry.root), snapshot(registry.root / "site")
    assert struck(how, step, registry, "build") == EXIT_CODES.get(how, -signal.SIGKILL)
    assert snapshot(registry.root / "site") == site
    assert how == "SIGKILL" or snapshot(registry.root) == before
    assert registry.build()["counts"]["runs"] == 1
    assert not list(registry.root.glob(".site*"))


def test_the_workers_of_a_killed_build_do_not_keep_its_locks(registry):
    registry.add(*(operation(name) for name in "abcd"))
    code = (
        "import os, pathlib, signal; from kernelindex.commands import build;"
        "build(workers=2, progress=lambda *_: os.kill(os.getpid(), signal.SIGKILL))"
    )
    assert subprocess.run([sys.executable, "-c", code], cwd=registry.root).returncode == -signal.SIGKILL
    assert subprocess.run([*COMMAND, "build"], cwd=registry.root, timeout=120, capture_output=True).returncode == 0


def test_adds_and_builds_side_by_side(registry):
    commands = []
    for number in range(4):
        # Each names the shared manifests in its own way, so that a race would store them twice.
        documents = [*basics(), *(run(f"run-{number}-{n}", 1000 + 100 * number + n) for n in range(50))]
        for document in documents[:5]:
            document["metadata"]["name"] += f"-{number}"
        Path(f"{number}.json").write_text(json.dumps(documents))
        commands += [["add", f"{number}.json"], ["build"]]
    processes = [
        subprocess.Popen([*COMMAND, *command, "--root", registry.root, "--format=json"], stdout=subprocess.PIPE)
        for command in commands
    ]
    outputs = [json.loads(process.communicate(timeout=300)[0]) for process in processes]
    assert [process.returncode for process in processes] == [0] * 8
    assert all(built["counts"]["runs"] % 50 == 0 for built in outputs[1::2])
    assert registry.published("index.json")["counts"]["runs"] == len(list(registry.root.glob("site/runs/*.json")))
    final = registry.do("validate")
    assert (final["findings"], final["counts"]["runs"]) == ([], 200)
