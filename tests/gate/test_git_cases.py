"""The gate in every state that Git can be in. Commits go through the real pre-commit."""

import json
import os
import shlex
import shutil
import subprocess
import sys

import pytest
from ruamel.yaml import YAML

from tests.builders import COMMAND, PROJECT, Registry, basics, cli, commit, git, report, rival, run, stored_artifact


@pytest.fixture(autouse=True)
def _own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("PRE_COMMIT_HOME", str(tmp_path / "pre-commit"))


def hooked(registry):
    """The published hook, but running the code under test."""
    (hook,) = YAML(typ="safe").load(PROJECT / ".pre-commit-hooks.yaml")
    hook |= {"language": "unsupported", "entry": hook["entry"].replace("kernelindex", shlex.join(COMMAND), 1)}
    config = registry.root.parent / "hooks.json"
    config.write_text(json.dumps({"repos": [{"repo": "local", "hooks": [hook]}]}))
    subprocess.run([sys.executable, "-m", "pre_commit", "install", "-c", config], cwd=registry.root, check=True)
    return registry


def committing(registry, *arguments):
    """The verdict that the hook printed, having checked that the commit went as it says."""
    done = subprocess.run(["git", "commit", "-m", "Try", *arguments], cwd=registry.root, capture_output=True, text=True)
    verdict = done.stderr.partition("Verdict: ")[2].split()[:1]
    assert (done.returncode != 0) == (verdict == ["fail"]), done.stderr
    return verdict[0]


def damage(registry, document=None):
    file = registry.file_of(document or run())
    registry.edit(file, "status: passed", "status: timeout")
    return file


@pytest.fixture
def clone(published, tmp_path):
    return published.clone(tmp_path / "clone")


def test_the_hook_refuses_a_commit_that_only_deletes(published):
    hooked(published).git("rm", published.file_of(run()))
    assert committing(published) == "fail"


@pytest.mark.parametrize("how", ["staged", "-a", "path"])
def test_the_hook_refuses_an_edited_run(published, how):
    file = damage(hooked(published))
    if how == "staged":
        published.git("add", file)
    assert committing(published, *{"staged": [], "-a": ["-a"], "path": [file]}[how]) == "fail"


def test_a_commit_of_one_path_is_judged_without_what_else_is_staged(published):
    hooked(published).git("add", damage(published))
    published.edit("registry.yaml", "180", "90")
    assert committing(published, "registry/registry.yaml") == "review"


def test_a_bad_staged_file_fails_although_the_working_copy_is_good(published):
    hooked(published).add(*rival())
    file = published.file_of(rival()[1])
    good = file.read_bytes()
    published.git("add", damage(published, rival()[1]), "registry")
    file.write_bytes(good)
    assert published.do("validate").exit_code == 0
    assert published.do("check", "--staged").outcome == ("fail", "name-mismatch")
    assert committing(published) == "fail"


def test_files_that_are_not_staged_neither_help_nor_harm(published):
    hooked(published).add(*rival())
    published.git("add", published.file_of(rival()[1]))
    assert committing(published) == "fail"
    published.git("add", "registry")
    published.write("scratch.txt", "")
    published.git("add", "--intent-to-add", published.write("later.txt", ""))
    damage(published)
    assert published.do("check", "--staged").outcome == ("pass",)


@pytest.mark.parametrize("pushed", [False, True])
def test_one_s_own_unmerged_run_may_be_amended(clone, pushed):
    hooked(clone).git("switch", "--create", "mine")
    clone.add(*rival())
    commit(clone.root)
    if pushed:
        clone.git("push", "--set-upstream", "origin", "mine")
    clone.file_of(rival()[1]).unlink()
    clone.add(*rival(mean=2100))
    clone.git("add", "--all")
    assert committing(clone, "--amend") == "pass"
    clone.git("rm", clone.file_of(run()))
    assert committing(clone) == "fail"


def test_in_a_fork_upstream_decides_what_is_published(published, tmp_path):
    fork = published.clone(tmp_path / "fork")
    fork.add(*rival())
    commit(fork.root)
    clone = fork.clone(tmp_path / "clone")
    clone.file_of(rival()[1]).unlink()
    assert clone.check().outcome == ("fail", "record-gone")
    clone.git("remote", "add", "--fetch", "upstream", published.root)
    checked = clone.check()
    assert (checked.outcome, checked["baseName"]) == (("pass",), "upstream/main")
    assert clone.check("--base", "origin/main").outcome == ("fail", "record-gone")


def test_a_linked_worktree(published, tmp_path):
    hooked(published).git("worktree", "add", tmp_path / "linked")
    linked = Registry(tmp_path / "linked")
    linked.add(*rival())
    linked.git("add", "--all")
    assert committing(linked) == "pass"
    damage(linked)
    assert committing(linked, "-a") == "fail"


@pytest.mark.parametrize("option", ["--index-version=4", "--split-index"])
def test_other_forms_of_the_index(published, option):
    published.git("update-index", *option.split("="))
    hooked(published).add(*rival())
    published.git("add", "--all")
    assert committing(published) == "pass"
    damage(published)
    assert committing(published, "-a") == "fail"


@pytest.mark.parametrize("object_format", ["sha1", "sha256"])
def test_a_first_commit_and_the_next(tmp_path, object_format):
    git(tmp_path, "init", f"--object-format={object_format}", "new")
    assert report("init", "new").exit_code == 0
    new = hooked(Registry(tmp_path / "new"))
    new.add(*basics(), run())
    stray = new.write("stray.txt", "")
    new.git("add", "--all")
    assert committing(new) == "fail"
    new.git("rm", "--force", stray)
    assert committing(new) == "review"
    new.git("rm", new.file_of(run()))
    assert committing(new) == "fail"


def test_a_hook_s_variables_do_not_leak_into_another_repository(published, clone):
    published.git("rm", published.file_of(run()))
    hook = os.environ | {"GIT_INDEX_FILE": str(published.root / ".git/index"), "GIT_DIR": str(published.root / ".git")}
    for root, code in ((published.root, 1), (clone.root, 0)):
        command = [*COMMAND, "check", "--staged", "--root", root]
        assert subprocess.run(command, cwd=published.root, env=hook, capture_output=True).returncode == code


def test_the_index_is_neither_written_nor_locked(published):
    published.add(*rival())
    published.git("add", "--all")
    index = published.root / ".git" / "index"
    before = index.read_bytes()
    index.with_suffix(".lock").touch()
    assert published.do("check", "--staged").outcome == ("pass",)
    assert index.read_bytes() == before


def test_main_and_the_change_each_add_a_run(published, clone):
    published.add(*rival("theirs"))
    commit(published.root)
    clone.add(*rival("ours"))
    commit(clone.root)
    clone.git("fetch")
    for checked in (clone.do("check", "--base", "origin/main"), clone.do("check", "--staged")):
        assert checked.outcome == ("pass",)
        assert sorted(file["name"] for file in checked["added"]) == ["ours", "ours-run"]


def test_a_merge_in_progress_is_not_blamed_for_what_main_did(published, clone):
    published.take_down(published.add(run())["present"][0]["digest"])
    published.file_of(run()).unlink()
    commit(published.root)
    clone.add(*rival())
    commit(clone.root)
    clone.git("pull", "--no-rebase", "--no-commit")
    assert clone.do("check", "--staged").outcome == ("pass",)


def test_a_conflict_is_named(published, clone):
    for side, days in ((published, "1"), (clone, "2")):
        side.edit("registry.yaml", "180", days)
        commit(side.root)
    with pytest.raises(subprocess.CalledProcessError):
        clone.git("pull", "--no-rebase")
    checked = clone.do("check", "--staged")
    assert (checked.exit_code, checked.only["code"], checked.only["path"]) == (
        2,
        "unfinished-merge",
        "registry/registry.yaml",
    )


def test_a_shallow_clone_with_no_merge_base_is_told_how_to_fetch_more(published, tmp_path):
    for branch in ("topic", "main"):
        published.git("checkout", "-B", branch, "main")
        published.add(*rival(branch))
        commit(published.root)
    shallow = published.clone(tmp_path / "shallow", "--depth=1", "--no-single-branch", "--branch=topic")
    for base, code in (("origin/main", "no-merge-base"), ("HEAD^1", "unknown-revision")):
        refused = shallow.do("check", "--base", base)
        assert (refused.exit_code, refused.codes()) == (2, [code])
        assert "git fetch --unshallow" in refused.only["hint"]
    staged = shallow.do("check", "--staged")
    assert (staged["baseName"], staged.codes("warning")) == ("HEAD", ["no-merge-base"])
    shallow.git("fetch", "--unshallow")
    assert shallow.do("check", "--base", "origin/main").outcome == ("pass",)


def test_a_clone_that_converts_line_ends(published, tmp_path):
    clone = published.clone(tmp_path / "windows", "--config=core.autocrlf=true")
    assert b"\r\n" in clone.file_of(run()).read_bytes()
    clone.place(run("logged", 3000, evidence={"logs": stored_artifact(b"one\r\ntwo\n")}))
    clone.place_artifact(b"one\r\ntwo\n")
    checked = clone.check()
    assert (checked.outcome, checked["findings"], checked["changedFiles"]) == (("pass",), [], 2)


def test_commits_are_judged_with_no_working_files_and_whatever_their_attributes_say(published, tmp_path):
    published.write("../.gitattributes", "*.txt export-ignore -diff\n")
    published.write("hidden.txt", "")
    commit(published.root)
    bare_of_files = published.clone(tmp_path / "empty", "--no-checkout")
    assert bare_of_files.do("check", "--base", "HEAD~").outcome == ("fail", "stray-file")
    assert bare_of_files.do("check", "--base", "HEAD~", "--head", "HEAD~").outcome == ("pass",)


def test_a_registry_below_the_top_of_its_repository(published, tmp_path, monkeypatch):
    below = Registry(tmp_path / "mono" / "bench marks")
    shutil.copytree(published.root / "registry", below.root / "registry")
    git(tmp_path / "mono", "init")
    commit(tmp_path / "mono")
    below.add(*rival())
    assert below.check().outcome == ("pass",)
    below.git("rm", below.file_of(run()))
    monkeypatch.chdir(below.root / "registry" / "operations")
    assert report("check", "--staged").only["path"].startswith("registry/operations/")
    assert "::error file=bench marks/registry/operations/" in cli("check", "--staged", "--format", "github").stdout


@pytest.mark.parametrize(
    ("arguments", "code"),
    [
        (["--staged", "--root", "absent"], "no-registry"),
        (["--staged", "--root", "my régistry/registry"], "no-registry"),
        (["--staged"], "no-repository"),
        (["--base", "mian", "--root", "my régistry"], "unknown-revision"),
        (["--base=--output=written", "--root", "my régistry"], "unknown-revision"),
        (["--base", "HEAD", "--head", "HEAD:registry", "--root", "my régistry"], "unknown-revision"),
    ],
)
def test_a_wrong_set_up_is_never_a_pass(published, arguments, code):
    refused = report("check", *arguments)
    assert (refused.exit_code, refused.codes()) == (2, [code])


@pytest.mark.parametrize("arguments", [[], ["--head", "HEAD"], ["--staged", "--head", "HEAD"], ["--staged", "--base="]])
def test_wrong_usage(published, arguments):
    assert cli("check", *arguments, "--root", published.root).exit_code == 2


def test_a_lost_object_is_an_error(published):
    published.add(*rival())
    published.git("add", "--all")
    lost = published.git("hash-object", published.file_of(run()))
    (published.root / ".git" / "objects" / lost[:2] / lost[2:]).unlink()
    refused = published.do("check", "--staged")
    assert (refused.exit_code, refused.codes()) == (2, ["git-failed"])
