"""The workflows' own steps, in the situations that GitHub really brings about."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from ruamel.yaml import YAML

from tests.builders import PROJECT, SHUFFLENET, commit, git
from tests.commands.hosting.actions import open_pull_request, run_job
from tests.commands.hosting.test_end_to_end import clone_of, gate
from tests.commands.test_issue_form import form

HOSTILE = "`touch owned` $(touch owned) '; touch owned; ' ${{ github.token }}\n::error::x @octocat #1"
GH = f"""#!{sys.executable}
import json, pathlib, sys
words = sys.argv[1:]
log = pathlib.Path(__file__).with_name("calls")
earlier = [json.loads(line) for line in log.read_text().splitlines()]
if words[:2] == ["pr", "list"] and any(call[:2] == ["pr", "create"] for call in earlier):
    print(8)
if "--body-file" in words:
    words[-1] = pathlib.Path(words[-1]).read_text()
with log.open("a") as file:
    print(json.dumps(words), file=file)
"""


@pytest.fixture
def gh(tmp_path, offline, monkeypatch):
    """A stand-in for GitHub's command. The fixture gives the calls that began with some words."""
    (tmp_path / "programs").mkdir()
    (tmp_path / "programs" / "gh").write_text(GH)
    (tmp_path / "programs" / "gh").chmod(0o755)
    log = tmp_path / "programs" / "calls"
    log.touch()
    monkeypatch.setenv("PATH", f"{tmp_path / 'programs'}{os.pathsep}{os.environ['PATH']}")
    return lambda *words: [c for c in map(json.loads, log.read_text().splitlines()) if c[: len(words)] == list(words)]


def labelled(upstream, body, label="attest"):
    if not shutil.which("jq"):
        pytest.skip("needs jq")
    Path("event.json").write_text(json.dumps({"issue": {"body": body}}))
    issue = {"number": 7, "user.login": "Someone", "user.id": 42, "html_url": "https://example.com/issues/7"}
    context = {f"github.event.issue.{name}": value for name, value in issue.items()}
    context["github.event.label.name"] = label
    environ = {"GITHUB_EVENT_PATH": str(Path("event.json").resolve())}
    job = run_job(upstream, "refs/heads/main", "registry-attest.yml", "attest", "issues", context, environ)
    assert job.passed, job.log
    assert not list(Path().rglob("owned"))
    assert not [line for line in job.log.splitlines() if line.lstrip().startswith("::error::x")]


def test_a_labelled_issue_becomes_an_attestation_in_the_index(upstream, gh):
    labelled(upstream, form(SHUFFLENET), label="question")
    assert gh() == []

    labelled(upstream, form(SHUFFLENET, figure=HOSTILE))
    ((*_, comment),) = gh("issue", "comment", "7")
    assert "Your figure" in comment
    assert "@octocat" not in comment
    assert (gh("issue", "edit", "7", "--remove-label", "attest") != [], gh("pr")) == (True, [])

    labelled(upstream, form(SHUFFLENET, details="A first try."))
    labelled(upstream, form(SHUFFLENET, details=HOSTILE))
    assert (len(gh("pr", "create", "--head", "attest/issue-7")), len(gh("pr", "edit", "8"))) == (1, 1)
    assert gh("pr", "edit")[0][-1].endswith("Closes #7.\n")
    authors = git(upstream, "log", "--format=%an <%ae>", "main..attest/issue-7")
    assert authors == "Someone <42+Someone@users.noreply.github.com>"

    merge = open_pull_request(upstream, upstream, "attest/issue-7")
    assert gate(upstream, merge).passed
    git(upstream, "update-ref", "refs/heads/main", merge)
    site = run_job(upstream, "refs/heads/main", "registry-publish.yml", "build", "push").uploaded
    (said,) = json.loads((site / "attestations" / f"{SHUFFLENET[7:]}.json").read_bytes())["attestations"]
    assert (said["author"], said["type"], said["body"], said["observedNs"]) == (
        "Someone",
        "reproduced",
        HOSTILE,
        13.6e6,
    )
    assert said["evidenceUrl"] == "https://example.com/issues/7"


@pytest.mark.parametrize("folder", [".", "perf"])
def test_the_pull_request_that_starts_a_registry_is_judged(upstream, tmp_path, folder):
    subprocess.run([sys.executable, "-m", "virtualenv", "--quiet", "tool"], check=True)
    subprocess.run(["tool/bin/pip", "install", "--quiet", f"git+{upstream.as_uri()}"], check=True)
    git(tmp_path, "init", "--initial-branch=main", "project")
    (tmp_path / "project" / "README.md").write_text("A project with no registry yet.")
    commit(tmp_path / "project")
    git(tmp_path, "clone", "--bare", "project", "project.git")
    git(tmp_path / "project", "switch", "--create", "add-benchmarks")
    subprocess.run(["tool/bin/kernelindex", "init", f"project/{folder}"], check=True)
    Path("project", folder, ".github").rename("project/.github")
    commit(tmp_path / "project")
    assert "branches: [main]" in Path("project/.github/workflows/registry-publish.yml").read_text()

    remote = tmp_path / "project.git"
    job = gate(remote, open_pull_request(remote, tmp_path / "project", "add-benchmarks"))
    assert (job.passed, job.outputs) == (True, {"verdict": "review"}), job.log
    assert "::warning::The base names no tool" in job.log


def test_an_entry_of_a_queue_fails_on_top_of_one_that_failed(upstream):
    clone = clone_of(upstream, "clone")
    clone.git("rm", min((clone.root / "registry").glob("operations/kernelbench-*/runs/*")))
    failed_entry = commit(clone.root)
    clone.write("sources/lab.yaml", "name: Lab\n")
    commit(clone.root)
    queued = "refs/heads/gh-readonly-queue/main/pr-2"
    clone.git("push", "origin", f"HEAD:{queued}")
    event = {"github.event.merge_group.base_sha": failed_entry, "github.event.merge_group.base_ref": "refs/heads/main"}
    job = gate(upstream, queued, "merge_group", event)
    assert (job.passed, "record-gone" in job.summary) == (False, True), job.log


def test_no_workflow_that_a_merge_needs_can_be_disabled_for_its_schedule(upstream, gh):
    for file in (PROJECT / ".github" / "workflows").iterdir():
        triggers = set(YAML(typ="safe").load(file)["on"])
        assert "schedule" not in triggers or triggers <= {"schedule", "workflow_dispatch"}, file.name
    environ = {"GITHUB_REPOSITORY": "team/kernels", "GITHUB_REF": "refs/heads/main"}
    assert run_job(upstream, "refs/heads/main", "registry-daily.yml", "start", "schedule", environ=environ).passed
    ((_, _, started, *_),) = gh("workflow", "run")
    assert "workflow_dispatch" in YAML(typ="safe").load(PROJECT / ".github" / "workflows" / started)["on"]
