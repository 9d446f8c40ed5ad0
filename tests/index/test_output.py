import pytest

from kernelindex.index import output
from tests.builders import basics, run, snapshot


@pytest.mark.parametrize("can_exchange", [True, False])
def test_an_earlier_build_is_replaced_whole(registry, monkeypatch, can_exchange):
    if not can_exchange:
        monkeypatch.setattr(output, "_exchange", lambda first, second: False)
    registry.add(*basics(), run())
    before = {path.name for path in registry.root.iterdir()}
    registry.build()
    registry.file_of(run()).unlink()
    assert registry.build()["groups"] == []
    assert not (registry.root / "site" / "runs").exists()
    assert {path.name for path in registry.root.iterdir()} == {*before, "site"}


def test_a_refused_build_leaves_the_earlier_one(registry):
    registry.add(*basics(), run())
    registry.build()
    registry.write("stray.txt", "")
    before = snapshot(registry.root)
    assert registry.do("build").exit_code == 1
    assert snapshot(registry.root) == before


@pytest.mark.parametrize("out", ["site", "notes", "notes/mine.txt", "registry/site", ".", "..", ".git"])
def test_nothing_else_is_ever_replaced(registry, out):
    registry.build()
    (registry.root / "site" / "CNAME").write_text("mine")
    (registry.root / "notes").mkdir()
    (registry.root / "notes" / "mine.txt").write_text("mine")
    before = snapshot(registry.root)
    refused = registry.do("build", "--out", registry.root / out)
    assert (refused.exit_code, refused.codes(), snapshot(registry.root)) == (2, ["bad-output"], before)


def test_an_empty_folder_a_new_path_and_a_link_are_fine(registry, tmp_path):
    (tmp_path / "empty").mkdir()
    (tmp_path / "link").symlink_to("empty")
    for out in ("empty", "new/deep", "link"):
        assert registry.do("build", "--no-site", "--out", out).exit_code == 0
        assert (tmp_path / out / "index.json").is_file()
    assert (tmp_path / "link").is_symlink()
