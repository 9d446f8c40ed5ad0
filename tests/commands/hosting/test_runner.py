"""The runner's workflow: its own shell steps in real repositories, with stand-ins for pip and `gh`."""

import json
import os
import shlex
from dataclasses import dataclass
from pathlib import Path

import pytest
from ruamel.yaml import YAML

from kernelindex.record import record
from tests.builders import COMMAND, PROJECT, Registry, commit, digest, git, needs_confinement, run
from tests.commands.hosting.actions import Job, run_job
from tests.keys import Key

WORKFLOW = "registry-rerun.yml"
BRANCH = "rerun/7-1"

# It stands in for `rerun` alone. A run called `slow` is not measured, and a file that is not its run's is refused.
RERUN = """\
if [ "$1" = rerun ]; then
  echo "$*" >> "$CALLS"
  if [ "$3" = --run-code ]; then
    [ "$2" != slow ] && echo "$2" > "${!#}"
    exit
  fi
  [ "$(cat "$4")" = "$2" ] || { echo "Refused."; exit 1; }
  set -- attest "$2" --type controlled_rerun --body Measured. "${@:5}"
fi
"""


@dataclass
class Hosted:
    registry: Registry
    programs: Path
    key: Key

    @property
    def remote(self):
        return self.programs.parent / "remote.git"

    def program(self, name, script):
        (self.programs / name).write_text(f"#!/bin/bash\n{script}\n")
        (self.programs / name).chmod(0o755)

    def install(self, stand_in=""):
        tool = f"PYTHONPATH={shlex.quote(str(PROJECT / 'src'))} exec {shlex.join(COMMAND)}"
        self.program("kernelindex", f'{stand_in}{tool} "$@"')

    def job(self, name, runs, ref="refs/heads/main", context=None):
        known = {
            "inputs.runs": runs,
            "inputs.seconds": 60,
            "github.event.repository.default_branch": "main",
            "github.run_id": 7,
            "github.run_attempt": 1,
            "vars.RERUN_AUTHOR": "runner-a",
            "secrets.RERUN_KEY": self.key.file.read_text().strip(),
        }
        environ = {
            "PATH": f"{self.programs}{os.pathsep}{os.environ['PATH']}",
            "CALLS": str(self.programs / "calls"),
            "GIT_CONFIG_COUNT": "1",
            "GIT_CONFIG_KEY_0": f"url.{self.remote}.insteadOf",
            "GIT_CONFIG_VALUE_0": "https://github.com/ScalingIntelligence/KernelBench",
        }
        return run_job(self.remote, ref, WORKFLOW, name, "workflow_dispatch", known | (context or {}), environ)

    def push(self):
        commit(self.registry.root)
        self.registry.git("push", self.remote, "main", "main:unmerged")

    def merged(self):
        clone = self.programs.parent / "merged"
        git(self.remote, "clone", "--branch", BRANCH, self.remote, clone)
        merged = Registry(clone)
        merged.build()
        return merged


@pytest.fixture
def hosted(lab, keys, tmp_path, monkeypatch):
    hosted = Hosted(lab, tmp_path / "programs", keys["runner-a"])
    hosted.programs.mkdir()
    hosted.program("python", 'echo "python $*" >> "$CALLS"')
    hosted.program("python3", 'mkdir -p "$3/bin" && cp "$(dirname "$0")/python" "$3/bin"')
    hosted.program("gh", '[ "$2" != create ] || cp "${!#}" "$(dirname "$0")/pull-request"')
    hosted.install(RERUN)
    monkeypatch.setattr(Job, "setup_python", lambda job, inputs: None)
    assert lab.do("init", "--runner").exit_code == 0
    git(tmp_path, "init", "--bare", "--initial-branch=main", hosted.remote)
    hosted.push()
    return hosted


def test_the_job_that_runs_code_holds_nothing_worth_taking():
    workflow = YAML(typ="safe").load(PROJECT / "src" / "kernelindex" / "commands" / WORKFLOW)
    measure, sign = workflow["jobs"]["measure"], workflow["jobs"]["sign"]
    assert (list(workflow["on"]), workflow["permissions"]) == (["workflow_dispatch"], {})
    assert (measure["permissions"], measure["runs-on"][0]) == ({"contents": "read"}, "self-hosted")
    assert not {"environment", "outputs"} & measure.keys()
    assert not any(word in json.dumps(measure) for word in ("secrets.", "github.token"))
    assert (sign["runs-on"], sign["environment"], sign["needs"]) == ("ubuntu-latest", "runner", "measure")
    assert "--run-code" not in json.dumps(sign)
    for step in (*measure["steps"], *sign["steps"]):
        assert "${{" not in step.get("run", "")
        if "checkout@" in step.get("uses", ""):
            assert step["with"] == {"persist-credentials": False}


def test_a_request_that_is_no_list_of_merged_runs_stops_at_once(hosted):
    for runs in ("", "first; date", "$(date)", "first --run-code", "first\nsecond", "*", "first " * 11):
        job = hosted.job("measure", runs)
        assert (job.passed, "Give 1 to 10 runs" in job.log) == (False, True), runs
    job = hosted.job("measure", "first", ref="refs/heads/unmerged")
    assert (job.passed, "default branch" in job.log) == (False, True)
    assert not (hosted.programs / "calls").exists()


def test_what_was_measured_is_signed_and_the_rest_is_reported(hosted):
    runs = "slow  first other"
    context = {"inputs.kernelbench": True, "vars.RERUN_PACKAGES": "torch==2.13.0 triton"}
    measure = hosted.job("measure", runs, context=context)
    assert measure.passed, measure.log
    temp = measure.folder / "temp"
    install, _, second, _ = (hosted.programs / "calls").read_text().splitlines()
    assert install.endswith("registry-requirements.txt torch==2.13.0 triton")
    options = f"--run-code --time-limit 60 --checkout {temp}/KernelBench"
    assert second == f"rerun first {options} --out {temp}/measured/1.json"

    (measure.uploaded / "2.json").write_text("first")
    (measure.uploaded / "3.json").write_text("Nobody asked for this one.")
    sign = hosted.job("sign", runs)
    assert (sign.passed, sign.context["steps.sign.outputs.failed"]) == (False, "2"), sign.log
    assert "3.json" not in (hosted.programs / "calls").read_text()
    assert not (sign.folder / "temp" / "key").exists()
    body = (hosted.programs / "pull-request").read_text()
    assert all(words in body for words in ("slow\n\nIt was not measured", "vouches", "other\n\nRefused."))
    assert hosted.merged().dossier(run())["evidence"] == "verified"


def test_with_nothing_measured_there_is_nothing_to_sign(hosted):
    measure = hosted.job("measure", "slow")
    assert (measure.passed, "The rerun of slow failed" in measure.log) == (False, True)
    assert "--checkout" not in (hosted.programs / "calls").read_text()


def test_a_missing_key_is_named(hosted):
    assert hosted.job("measure", digest(run())).passed
    sign = hosted.job("sign", digest(run()), context={"secrets.RERUN_KEY": ""})
    assert (sign.passed, "the secret RERUN_KEY" in sign.log) == (False, True)


def double(x):
    return x * 2


def seeded_inputs():
    import numpy

    return numpy.random.default_rng(0).random(4096, dtype="float32")


@needs_confinement
def test_the_real_rerun_of_a_recorded_run_counts(hosted):
    recording = record("double", {"double": double}, seeded_inputs, baseline="double", samples=20)
    (added,) = hosted.registry.do("add", recording.save("double.yaml"))["runs"]
    hosted.push()
    hosted.install()
    for name in ("measure", "sign"):
        job = hosted.job(name, added["digest"])
        assert job.passed, job.log
    dossier = hosted.merged().published(f"runs/{added['digest'][7:]}.json")
    (attestation,) = dossier["attestations"]
    assert attestation["effect"] in ("confirms", "disputes")  # The machine may be busy.
    assert (dossier["evidence"] == "verified") == attestation["agrees"]
