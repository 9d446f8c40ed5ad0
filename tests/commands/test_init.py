import json
from pathlib import Path

import pytest
from ruamel.yaml import YAML

from tests.builders import PROJECT, Registry, cli, commit, git, report, snapshot

RUNNER = ".github/workflows/registry-rerun.yml"


def test_in_an_existing_repository_it_only_adds_files(tmp_path):
    git(tmp_path, "init")
    Path("notes.txt").write_text("mine")
    commit(tmp_path)
    assert report("init", "--title", "No: 12.10").exit_code == 0
    assert git(tmp_path, "status", "--porcelain") == "?? .github/\n?? .pre-commit-config.yaml\n?? registry/"
    assert Registry(tmp_path).build()["title"] == "No: 12.10"


def test_it_never_overwrites(registry, tmp_path):
    Path("registry").mkdir()
    Path("registry/docker.txt").write_text("another kind of registry")
    before = snapshot(tmp_path)
    for folder in (registry.root, tmp_path):
        refused = report("init", folder)
        assert (refused.exit_code, refused.codes()) == (2, ["already-exists"])
    assert report("init", "long", "--title", "a" * 201).exit_code == 1
    assert snapshot(tmp_path) == before


def test_the_workflows_are_the_project_s_own(registry):
    workflows = sorted(registry.root.glob(".github/workflows/*"))
    assert [file.name for file in workflows] == [
        f"registry-{job}.yml" for job in ("attest", "check", "daily", "publish")
    ]
    for file in workflows:
        assert file.read_text() == (PROJECT / ".github" / "workflows" / file.name).read_text()


def test_a_team_s_own_files_are_kept_and_not_shadowed(tmp_path):
    own = (".pre-commit-config.yaml", "docs/CODEOWNERS", "PULL_REQUEST_TEMPLATE.md")
    Path("docs").mkdir()
    for path in own:
        Path(path).write_text("mine")
    made = report("init")
    kept = {finding["path"]: finding["hint"] for finding in made["findings"] if finding["code"] == "file-kept"}
    assert (made.exit_code, set(kept)) == (0, set(own))
    assert {Path(path).read_text() for path in own} == {"mine"}
    assert not Path(".github/CODEOWNERS").exists()
    assert json.loads(kept[own[0]].partition("`repos`: ")[2])["hooks"][0]["id"] == "kernelindex-check"


def test_below_the_top_of_a_repository_the_files_name_the_folder_and_the_branch(tmp_path):
    git(tmp_path, "init", "--initial-branch=trunk")
    assert "not-at-top" in report("init", "perf/bench").codes("warning")
    load = YAML(typ="safe").load
    publish = load(Path("perf/bench/.github/workflows/registry-publish.yml"))
    assert publish["on"]["push"]["branches"] == ["trunk"]
    assert publish["jobs"]["build"]["env"] == {"REGISTRY_ROOT": "perf/bench"}
    assert load(Path("perf/bench/.pre-commit-config.yaml"))["repos"][0]["hooks"][0]["args"] == ["--root=perf/bench"]
    assert "\n/perf/bench/registry/operations/\n" in Path("perf/bench/.github/CODEOWNERS").read_text()


@pytest.mark.parametrize(
    ("first", "options", "published", "warns"),
    [
        ("main", [], "main", False),
        ("master", [], "master", False),
        ("develop", [], "main", True),
        ("develop", ["--branch=develop"], "develop", False),
    ],
)
def test_a_feature_branch_is_never_the_one_to_publish_from(tmp_path, first, options, published, warns):
    git(tmp_path, "init", f"--initial-branch={first}")
    git(tmp_path, "commit", "--allow-empty", "--message", "Start")
    git(tmp_path, "switch", "--create", "add-benchmarks")
    assert ("unknown-branch" in report("init", *options).codes("warning")) == warns
    publish = YAML(typ="safe").load(Path(".github/workflows/registry-publish.yml"))
    assert publish["on"]["push"]["branches"] == [published]


def test_a_failure_leaves_nothing(tmp_path):
    Path(".github").mkdir()
    Path(".github/ISSUE_TEMPLATE").write_text("GitHub once took a file of this name.")
    git(tmp_path, "init")
    before = snapshot(tmp_path)
    assert report("init").codes() == ["system-error"]
    assert snapshot(tmp_path) == before


def test_a_new_registry_with_a_runner():
    made = cli("init", "--runner")
    assert (made.exit_code, Path(RUNNER).is_file()) == (0, True)
    assert "Made an empty registry" in made.stdout
    assert "RERUN_KEY" in made.stdout


def test_an_existing_registry_gains_only_the_runner_s_workflow(registry):
    registry.root.joinpath(".kernelindex-staging").mkdir()  # As a killed `add` leaves it.
    before = snapshot(registry.root)
    made = registry.do("init", "--runner")
    assert (made.exit_code, made["files"], made["newRegistry"]) == (0, [RUNNER], False)
    after = snapshot(registry.root)
    assert after.pop(RUNNER).startswith(b"# Reruns")
    assert after == before


def test_an_edited_runner_s_workflow_is_kept(registry):
    assert registry.do("init", "--runner", "--title", "Other").codes() == ["bad-value"]
    assert "Made an empty" not in cli("init", registry.root, "--runner").stdout
    (registry.root / RUNNER).write_text("mine")
    assert registry.do("init", "--runner").codes() == ["already-exists"]
    assert (registry.root / RUNNER).read_text() == "mine"


def test_below_the_top_both_of_the_runner_s_jobs_name_the_folder(tmp_path):
    git(tmp_path, "init")
    report("init", "perf")
    assert report("init", "perf", "--runner").codes("warning") == ["not-at-top"]
    jobs = YAML(typ="safe").load(Path("perf", RUNNER))["jobs"]
    assert [job["env"]["REGISTRY_ROOT"] for job in jobs.values()] == ["perf", "perf"]
