from pathlib import Path

from tests.builders import Registry, commit, git, report, snapshot


def test_in_an_existing_repository_it_adds_only_the_registry(tmp_path):
    git(tmp_path, "init")
    Path("notes.txt").write_text("mine")
    commit(tmp_path)
    assert report("init", "--title", "No: 12.10").exit_code == 0
    assert git(tmp_path, "status", "--porcelain") == "?? registry/"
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
