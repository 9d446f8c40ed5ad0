import re
import shutil
import subprocess
import sys
import sysconfig

import pytest
from ruamel.yaml import YAML

from tests.builders import PROJECT, git, report


@pytest.fixture(params=["project", "init", "init below the top"])
def folder(request, tmp_path):
    if request.param == "project":
        return PROJECT
    if request.param == "init below the top":
        git(tmp_path, "init", "--initial-branch=1.10")
    assert report("init", "a: 'new' one", "--runner").exit_code == 0
    return tmp_path / "a: 'new' one"


def lint(name, *arguments, folder):
    program = shutil.which(name, path=sysconfig.get_path("scripts")) or shutil.which(name)
    if program is None:
        pytest.skip(f"needs {name}, which .ci/run installs where there is micromamba or conda")
    workflows = sorted(folder.glob(".github/workflows/*.yml"))
    done = subprocess.run([program, *arguments, *workflows], cwd=folder, capture_output=True, text=True)
    assert (done.returncode, len(workflows) >= 2) == (0, True), done.stdout + done.stderr


def test_actionlint(folder):
    lint("actionlint", folder=folder)


def test_zizmor(folder):
    lint("zizmor", "--offline", "--strict-collection", "--persona=pedantic", ".pre-commit-config.yaml", folder=folder)


def test_pre_commit_accepts_the_configuration(folder, tmp_path, monkeypatch):
    monkeypatch.setenv("PRE_COMMIT_HOME", str(tmp_path / "pre-commit"))
    subprocess.run(
        [sys.executable, "-m", "pre_commit", "validate-config", folder / ".pre-commit-config.yaml"], check=True
    )


def test_the_gate_always_runs_and_can_only_read():
    text = (PROJECT / ".github" / "workflows" / "registry-check.yml").read_text()
    workflow = YAML(typ="safe").load(text)
    assert workflow["on"] == {"pull_request": None, "merge_group": None}
    assert workflow["jobs"]["gate"]["permissions"] == {"contents": "read"}
    assert not re.search(r"^\s*(if|continue-on-error):|secrets\.", text, re.MULTILINE)


def test_each_action_has_one_pin():
    """Neither linter sees a mistyped commit."""
    files = (*PROJECT.glob(".github/workflows/*.yml"), *PROJECT.glob("src/kernelindex/commands/*.yml"))
    texts = (file.read_text() for file in files)
    uses = {use for text in texts for use in re.findall(r"uses: (\S+)@(.*)", text)}
    assert len(uses) == len(dict(uses)) == 6
    assert all(re.fullmatch(r"[0-9a-f]{40} # v[\d.]+", pin) for _, pin in uses)
