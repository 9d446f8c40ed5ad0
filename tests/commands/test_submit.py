import json
import os
import signal
import subprocess
from pathlib import Path

import pytest

from tests.builders import (
    COMMAND,
    Registry,
    cli,
    commit,
    digest,
    environment,
    git,
    report,
    rival,
    run,
    sha256,
    snapshot,
    stored_artifact,
    timing,
)


@pytest.fixture
def fork(published, tmp_path):
    git(tmp_path, "clone", "--bare", published.root, "fork.git")
    return tmp_path / "fork.git"


@pytest.fixture
def clone(published, fork, tmp_path):
    """Of a fork, with both remotes named as on GitHub."""
    git(tmp_path, "clone", fork, "clone")
    clone = Registry(tmp_path / "clone")
    for remote, owner, folder in (("origin", "someone", fork), ("upstream", "team", published.root)):
        clone.git("config", f"remote.{remote}.url", f"git@github.com:{owner}/kernels.git")
        clone.git("config", f"remote.{remote}.fetch", f"+refs/heads/*:refs/remotes/{remote}/*")
        clone.git("config", f"url.{folder}.insteadOf", f"git@github.com:{owner}/kernels.git")
    clone.git("fetch", "upstream")
    return clone


def submit(registry, *documents, options=()):
    return registry.do("submit", *["-"] * bool(documents), *options, stdin=json.dumps(documents))


def start_other_work(registry):
    (registry.root / "staged.txt").write_text("staged")
    registry.git("add", "staged.txt")
    (registry.root / "staged.txt").write_text("staged, and changed again")
    (registry.root / "untracked.txt").write_text("untracked")
    registry.edit("registry.yaml", "180", "90")
    registry.write("operations/notes.txt", "not a record")


def work(registry):
    return (
        registry.git("status", "--porcelain", "--untracked-files=all"),
        registry.git("diff"),
        registry.git("diff", "--cached"),
    )


def everything(registry):
    refs = registry.git("for-each-ref"), registry.git("rev-parse", "HEAD", "--symbolic-full-name", "HEAD")
    return snapshot(registry.root), work(registry), refs, (registry.root / ".git" / "config").read_text()


def names_in(folder, revisions):
    paths = git(folder, "diff", "--name-only", revisions).splitlines()
    return sorted(Path(path).name.rpartition("-")[0] or path for path in paths)


def hook(folder, name, script):
    (folder / "hooks").mkdir(exist_ok=True)
    (folder / "hooks" / name).write_text(f"#!/bin/sh\n{script}\n")
    (folder / "hooks" / name).chmod(0o755)


def test_from_a_file_to_a_link(clone, fork):
    start_other_work(clone)
    before = work(clone)
    done = submit(clone, *rival(), options=["--push"])
    branch = clone.git("branch", "--show-current")
    assert (done.exit_code, done["branch"], done["check"]["verdict"]) == (0, branch, "pass")
    assert done["pullRequestUrl"] == f"https://github.com/team/kernels/compare/main...someone:{branch}?quick_pull=1"
    assert names_in(fork, f"main..{branch}") == ["rival", "rival-run"]
    assert work(clone) == before
    assert done["leftAlone"] == ["registry/operations/notes.txt", "registry/registry.yaml"]
    subject, _, line, *_ = clone.git("log", "-1", "--format=%B").splitlines()
    assert (subject, line[:-8]) == ("Add 1 run of scale", "- rival-run: 2 µs, rank 2 in group ")
    clone.git("switch", "-")
    assert clone.git("branch", "--show-current") == "main"


def test_what_add_wrote_even_if_git_ignores_it_and_a_push_later(clone, fork):
    (clone.root / ".git" / "info").mkdir(exist_ok=True)
    (clone.root / ".git" / "info" / "exclude").write_text("runs/\n")
    clone.add(*rival())
    start_other_work(clone)
    done = submit(clone, options=["--message", "# Mine"])
    assert (len(done["files"]), done["remote"], clone.git("log", "-1", "--format=%s")) == (2, None, "# Mine")
    assert "To push it: kernelindex submit --push" in cli("submit", "--root", clone.root).stdout
    again = submit(clone, options=["--push"])
    assert (again["commit"], again["files"]) == (done["commit"], [])
    assert git(fork, "rev-parse", done["branch"]) == done["commit"]
    assert cli("submit", "--root", clone.root).stdout.splitlines()[-1] == "It is pushed to origin already."


def test_a_file_takes_along_what_it_cites_and_nothing_else(clone):
    machine = environment("mine", software={"driver": "1"})
    clone.add(machine, *rival("unrelated"))
    clone.place_artifact(b"log")
    clone.write("sources/lab.yaml", "name: Lab\n")
    fields = {"evidence": {"logs": stored_artifact(b"log")}, "sourceNative": {"source": "lab"}}
    done = submit(clone, run("new", environmentDigest=digest(machine), **fields))
    assert [Path(path).name.split("-")[0] for path in done["files"]] == [sha256(b"log")[7:], "mine", "new", "lab.yaml"]
    assert len(done["leftAlone"]) == 2


def test_more_and_amendments_go_to_the_open_branch_until_it_is_merged(published, clone):
    first = submit(clone, *rival())
    clone.file_of(rival()[1]).unlink()
    clone.add(*rival(mean=2100))
    second = submit(clone)
    assert (second["branch"], work(clone)[0]) == (first["branch"], "")
    assert names_in(clone.root, "main..HEAD") == ["rival", "rival-run"]
    apart = submit(clone, *rival("apart"), options=["--branch", "apart"])
    assert (apart["checkedOut"], names_in(clone.root, "main..apart")) == (False, ["apart", "apart-run"])
    published.git("pull", clone.root, first["branch"])
    clone.git("fetch", "upstream")
    assert submit(clone, *rival("third"))["branch"] != first["branch"]


@pytest.mark.parametrize("branch", ["main", "feature"])
@pytest.mark.parametrize("from_file", [False, True])
def test_unmerged_commits_of_other_work_are_never_pushed(clone, fork, branch, from_file):
    clone.git("checkout", "-B", branch)
    (clone.root / "private.txt").write_text("not for publication")
    commit(clone.root)
    (clone.root / "private.txt").unlink()  # Still in the history.
    clone.add(rival()[0])
    commit(clone.root)
    start_other_work(clone)
    before = snapshot(clone.root), work(clone), clone.git("rev-parse", "HEAD")
    if not from_file:
        clone.add(rival()[1])
        clone.git("add", clone.file_of(rival()[1]))
    done = submit(clone, *rival()[1:] * from_file, options=["--push"])
    assert git(fork, "rev-parse", f"{done['branch']}~") == git(fork, "rev-parse", "main")
    assert names_in(fork, f"main..{done['branch']}") == ["rival", "rival-run"]
    assert (snapshot(clone.root), work(clone), clone.git("rev-parse", "HEAD")) == before


def test_records_committed_on_main_by_hand_get_a_branch(clone, fork):
    clone.add(*rival())
    by_hand = commit(clone.root)
    done = submit(clone, options=["--push"])
    assert (git(fork, "rev-parse", done["branch"]), git(fork, "rev-parse", "main")) == (
        by_hand,
        clone.git("rev-parse", "HEAD~"),
    )


def test_the_same_records_again_find_their_branch(clone, fork):
    first = submit(clone, *rival(), options=["--push"])
    clone.git("switch", "main")
    clone.git("branch", "--delete", "--force", first["branch"])
    again = submit(clone, *rival(), options=["--push", "--message", "Would be another commit"])
    assert (again["branch"], again["commit"], work(clone)[0]) == (first["branch"], first["commit"], "")
    kernel, measured = rival()
    kernel["metadata"]["title"] = "Same paths, other bytes"
    assert submit(clone, kernel, measured)["branch"] == f"{first['branch']}-2"


@pytest.mark.parametrize("documents", [[], [run()]])
def test_nothing_new(clone, documents):
    clone.edit(clone.file_of(run()), "name: first", "name: edited")
    before = everything(clone)
    done = submit(clone, *documents, options=["--push"])
    assert (done.exit_code, done["branch"], len(done["leftAlone"])) == (0, None, 1)
    assert everything(clone) == before
    assert "Nothing to submit" in cli("submit", "--root", clone.root).stdout


FAILURES = {
    "commit-failed": lambda clone, fork: hook(clone.root / ".git", "commit-msg", "echo No sign-off; exit 1"),
    "push-failed": lambda clone, fork: hook(fork, "pre-receive", "exit 1"),
    "git-failed": lambda clone, fork: (clone.root / ".git" / "index.lock").touch(),
    "no-remote": lambda clone, fork: clone.git("config", "remote.pushDefault", "absent"),
    "unfinished-merge": lambda clone, fork: (clone.root / ".git/MERGE_HEAD").write_text(clone.git("rev-parse", "HEAD")),
}


@pytest.mark.parametrize("code", FAILURES)
@pytest.mark.parametrize("state", ["on main", "detached", "on its branch"])
def test_a_failure_puts_everything_back(clone, fork, code, state):
    if state == "detached":
        clone.git("switch", "--detach")
    elif state == "on its branch":
        submit(clone, *rival("earlier"))
    start_other_work(clone)
    clone.add(rival()[0])
    clone.git("add", clone.file_of(rival()[0]))
    FAILURES[code](clone, fork)
    before = everything(clone), git(fork, "for-each-ref")
    failed = submit(clone, *rival(), options=["--push"])
    assert (failed.exit_code, failed.codes()) == (2, [code])
    assert (everything(clone), git(fork, "for-each-ref")) == before


def test_a_refused_record_changes_nothing(clone):
    before = everything(clone)
    assert submit(clone, run(timing=timing(0))).codes() == ["not-positive"]
    assert everything(clone) == before
    clone.place(run("early", 3000, observedAt="2999-01-01T00:00:00Z"))
    before = everything(clone)
    refused = submit(clone)
    assert (refused.exit_code, refused["check"]["verdict"], refused["branch"]) == (1, "fail", None)
    assert everything(clone) == before


def test_an_interruption_puts_everything_back(clone):
    Path("submission.json").write_text(json.dumps(rival()))
    os.mkfifo("reached")
    hook(clone.root / ".git", "pre-push", f"echo > '{Path('reached').resolve()}'; sleep 60")
    before = everything(clone)
    command = [*COMMAND, "submit", "submission.json", "--push", "--root", clone.root]
    with subprocess.Popen(command, start_new_session=True) as process:
        Path("reached").read_text()
        os.killpg(process.pid, signal.SIGTERM)
    assert process.returncode == 130
    assert everything(clone) == before


@pytest.mark.parametrize("moment", ["pre-commit", "post-commit", "pre-push"])
def test_after_a_kill_running_again_finishes(clone, fork, moment):
    Path("submission.json").write_text(json.dumps(rival()))
    hook(clone.root / ".git", moment, 'rm "$0"; kill -KILL 0')
    command = [*COMMAND, "submit", "submission.json", "--push", "--root", clone.root]
    assert subprocess.run(command, start_new_session=True).returncode == -signal.SIGKILL
    done = submit(clone, *rival(), options=["--push"])
    assert (names_in(fork, f"main..{done['branch']}"), work(clone)[0]) == (["rival", "rival-run"], "")


def test_a_committed_record_that_was_only_unstaged_needs_no_commit(clone):
    first = submit(clone, *rival())
    clone.git("rm", "--cached", clone.file_of(rival()[1]))
    again = submit(clone)
    assert (again["commit"], again["files"], work(clone)[0]) == (first["commit"], [], "")


def test_the_user_s_hooks_run_as_they_would_for_git_commit(clone):
    validate = " ".join([*COMMAND, "validate"])  # It takes the registry's lock.
    hook(clone.root / ".git", "pre-commit", f"{validate} && git diff --cached --name-only -- '*.yaml' > ../seen")
    submit(clone, *rival())
    assert len(Path("seen").read_text().splitlines()) == 2


@pytest.mark.parametrize("aside", [False, True])
def test_commits_are_signed_where_the_user_signs(clone, aside):
    if aside:
        start_other_work(clone)
        commit(clone.root)
    subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", "key"], check=True)
    for name, value in (("gpg.format", "ssh"), ("user.signingKey", Path("key").resolve()), ("commit.gpgSign", "yes")):
        clone.git("config", name, value)
    assert "BEGIN SSH SIGNATURE" in clone.git("cat-file", "commit", submit(clone, *rival())["commit"])


@pytest.mark.parametrize("name", ["main", "--force", "a..b", "HEAD", "", "taken"])
def test_a_bad_branch(clone, name):
    clone.git("branch", "taken")
    before = everything(clone)
    assert submit(clone, *rival(), options=[f"--branch={name}"]).codes() == ["bad-branch"]
    assert everything(clone) == before


def test_titles_stay_out_of_the_message(clone):
    documents = rival()
    for document in documents:
        document["metadata"]["title"] = "[skip ci] fixes #1 @octocat"
    submit(clone, *documents)
    assert "skip" not in clone.git("log", "-1", "--format=%B")


def test_a_registry_below_the_top_with_no_remote(tmp_path):
    git(tmp_path, "init", "mono")
    assert report("init", "mono/bench").exit_code == 0
    below = Registry(tmp_path / "mono" / "bench")
    assert submit(below, environment()).codes() == ["not-committed"]
    commit(tmp_path / "mono")
    below.add(environment())
    below.git("add", "registry")
    below.git("remote", "add", "origin", tmp_path / "absent")
    before = work(below)
    assert (submit(below, options=["--push"]).codes(), work(below)) == (["push-failed"], before)
    assert submit(below)["files"] == [below.file_of(environment()).relative_to(below.root).as_posix()]
    assert work(below)[0] == ""
