import shutil

import pytest

from tests.builders import Registry, basics, commit, git, report, run


def published(registry):
    return {entry["name"]: entry["publishedAt"] for entry in registry.build()["groups"][0]["runs"]}


def test_a_run_is_published_when_its_digest_reaches_the_first_parent_line(registry):
    root = registry.root
    registry.add(*basics(), run())
    commit(root, "2026-03-01T00:00:00+02:00")
    git(root, "switch", "--create", "topic")
    registry.add(run("merged", 900))
    commit(root, "2026-03-02T00:00:00Z")
    git(root, "switch", "main")
    file = registry.file_of(run())
    file.rename(file.with_name(f"renamed-{file.name}"))
    commit(root, "2026-03-03T00:00:00Z")
    git(root, "merge", "--no-ff", "--no-edit", "topic", date="2026-03-04T00:00:00Z")
    registry.add(run("uncommitted", 800))
    for setting in ("log.showRoot=false", "diff.renames=copies", "color.ui=always", "log.diffMerges=combined"):
        git(root, "config", *setting.split("="))
    assert published(registry) == {
        "first": "2026-02-28T22:00:00Z",
        "merged": "2026-03-04T00:00:00Z",
        "uncommitted": None,
    }


def test_the_commit_is_named_only_while_the_registry_is_as_committed(registry):
    registry.add(*basics(), run())
    assert registry.build()["commit"] is None
    head = commit(registry.root, "2026-09-01T10:00:00Z")
    (registry.root / "notes.txt").write_text("outside the registry")
    index = registry.build()
    assert (index["commit"], index["asOf"]) == (head, "2026-09-01T10:00:00Z")
    (registry.root / ".git" / "info").mkdir(exist_ok=True)
    (registry.root / ".git" / "info" / "exclude").write_text("ignored-*")
    registry.add(run("ignored", 900))
    assert registry.build()["commit"] is None


def test_a_shallow_clone_builds_with_a_warning_and_no_dates(registry, tmp_path):
    registry.add(*basics(), run())
    commit(registry.root)
    git(tmp_path, "clone", "--depth=1", registry.root.as_uri(), "shallow")
    shallow = Registry(tmp_path / "shallow")
    assert shallow.do("build").codes("warning") == ["shallow-clone"]
    assert published(shallow) == {"first": None}


@pytest.mark.parametrize("object_format", ["sha1", "sha256"])
def test_a_registry_in_a_sub_folder_of_a_linked_worktree(tmp_path, object_format):
    git(tmp_path, "init", f"--object-format={object_format}", "main")
    assert report("init", "main/bench marks")["newRepository"] is False
    Registry(tmp_path / "main" / "bench marks").add(*basics(), run())
    head = commit(tmp_path / "main")
    git(tmp_path / "main", "worktree", "add", "../linked")
    linked = Registry(tmp_path / "linked" / "bench marks")
    assert (published(linked), linked.build()["commit"]) == ({"first": "2026-03-01T12:00:00Z"}, head)


def test_a_repository_that_never_held_the_registry_does_not_date_it(tmp_path):
    git(tmp_path, "init")
    git(tmp_path, "commit", "--allow-empty", "--message=Old", date="2001-01-01T00:00:00Z")
    report("init", "scratch")
    assert Registry(tmp_path / "scratch").build()["asOf"] > "2026"


def test_without_a_repository(registry):
    shutil.rmtree(registry.root / ".git")
    registry.add(*basics(), run())
    assert published(registry) == {"first": None}
