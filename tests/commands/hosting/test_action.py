"""The steps of action.yml, as a kernel's own repository would run them."""

import os
import re
import shutil
import subprocess
import sysconfig

import pytest
from ruamel.yaml import YAML

from tests.builders import PROJECT
from tests.commands.hosting.actions import Job
from tests.test_docs import example, page

ACTION = YAML(typ="safe").load(PROJECT / "action.yml")
PROGRAMS = sysconfig.get_path("scripts")
TABLE = {"format": "table", "import-options": '--gpu "NVIDIA H100"\n--unit ms --benchmark softmax\n'}


def run_action(folder, inputs, revision, base=""):
    """Run the steps with the tool of these tests. The job's expressions cannot spell a name with a hyphen."""
    context = {
        "github.event.repository.name": "my-kernels",
        "github.sha": revision,
        "github.event.pull_request.base.sha": base,
    }
    files = {"GITHUB_OUTPUT": "output", "GITHUB_STEP_SUMMARY": "summary", "RUNNER_TEMP": "."}
    environ = os.environ | {name: str(folder / file) for name, file in files.items()}
    job = Job(folder, context, environ | {"PATH": f"{PROGRAMS}{os.pathsep}{environ['PATH']}"})
    (folder / "summary").write_text("")
    given = {name: job.expand(about.get("default")) for name, about in ACTION["inputs"].items()}
    assert inputs.keys() <= given.keys()
    for name, value in (given | {"install": "false"} | inputs).items():
        job.context[f"inputs.{name.replace('-', '_')}"] = value
    for step in ACTION["runs"]["steps"]:
        if job.passed and job.evaluate(step.get("if", "True")):
            env = {name: re.sub(r"(?<=\w)-(?=\w)", "_", value) for name, value in step["env"].items()}
            job.run(step | {"env": env})
    return job


def results(folder, name, small, large):
    (folder / "workspace").mkdir(exist_ok=True)
    (folder / "workspace" / name).write_text(f"N,Triton\n1024,{small}\n4096,{large}\n")
    return name


def test_a_first_night_passes_and_a_slower_pull_request_fails(tmp_path, registry):
    inputs = TABLE | {"registry": str(registry.root)}
    night = run_action(tmp_path, inputs | {"results": results(tmp_path, "night.csv", 1, 4)}, "a" * 40)
    assert (night.passed, night.outputs["compared"]) == (True, "0"), night.log
    assert "No earlier revision has results yet" in night.summary

    change = run_action(tmp_path, inputs | {"results": results(tmp_path, "new.csv", 1.01, 5.6)}, "c" * 40, "b" * 40)
    assert (change.passed, change.outputs) == (False, {"regressions": "1", "compared": "2", "geometric-mean": "1.1891"})
    assert "aaaaaaaa to cccccccc: 1 regression over 5%" in change.summary
    assert "bbbbbbbb has no results, so aaaaaaaa stands in" in change.summary
    assert "::error title=Kernel regression::" in change.log


def test_two_files_need_no_registry_and_inputs_stay_text(tmp_path):
    inputs = TABLE | {
        "results": results(tmp_path, "new $(touch ran).csv", 1.2, 4),
        "base-results": results(tmp_path, "it's old.csv", 1, 4),
        "project": 'my "kernels"; touch ran',
        "import-options": TABLE["import-options"] + "--author '`touch ran`' --author $HOME",
        "fail-over": "25%",
    }
    job = run_action(tmp_path, inputs, "c" * 40, "b" * 40)
    assert (job.passed, job.outputs["regressions"]) == (True, "0"), job.log
    assert "| 1 ms | 1.2 ms | +20.0% | ±5.0% | 20.0% slower |" in job.summary
    assert not list(tmp_path.rglob("ran"))


def test_no_script_holds_an_expression_and_python_is_pinned_as_in_the_workflows():
    steps = ACTION["runs"]["steps"]
    assert not any("${{" in step.get("run", "") for step in steps)
    assert steps[0]["uses"] in (PROJECT / ".github" / "workflows" / "registry-check.yml").read_text()


def test_the_nightly_job_in_the_docs_is_a_valid_workflow_that_uses_real_inputs():
    text = example("history.md", "yaml")
    steps = YAML(typ="safe").load(text)["jobs"]["benchmark"]["steps"]
    (step,) = [step for step in steps if step.get("uses") == "OWNER/REPO@COMMIT"]
    assert step["with"].keys() <= ACTION["inputs"].keys()
    assert all(f"`{name}`" in page("history.md") for name in (*ACTION["inputs"], *ACTION["outputs"]))
    program = shutil.which("actionlint") or pytest.skip("needs actionlint")
    done = subprocess.run([program, "-"], input=text, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


def test_zizmor():
    program = shutil.which("zizmor", path=PROGRAMS) or pytest.skip("needs zizmor")
    command = [program, "--offline", "--strict-collection", "--persona=pedantic", PROJECT / "action.yml"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
