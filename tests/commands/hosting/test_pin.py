import json

import pytest

from kernelindex import __version__
from kernelindex.commands.hosting import pin_of
from tests.builders import commit

GIT = {"vcs_info": {"vcs": "git", "commit_id": "abc", "requested_revision": "main"}}


@pytest.mark.parametrize(
    ("record", "source", "public"),
    [
        ({"url": "https://example.com/tool.git", **GIT}, "git+https://example.com/tool.git@abc", True),
        ({"url": "https://${USER}:${TOKEN}@example.com/tool", **GIT}, "git+https://example.com/tool@abc", True),
        ({"url": "ssh://git@github.com/team/tool", **GIT}, "git+https://github.com/team/tool@abc", True),
        ({"url": "ssh://git@example.com/tool", **GIT}, "git+ssh://git@example.com/tool@abc", False),
        ({"url": "https://e.com/all", "subdirectory": "t", **GIT}, "git+https://e.com/all@abc#subdirectory=t", True),
        (
            {"url": "https://e.com/t.whl", "archive_info": {"hashes": {"sha256": "1"}}},
            "https://e.com/t.whl#sha256=1",
            True,
        ),
        ({"url": "file:///since/deleted", "dir_info": {}}, "file:///since/deleted", False),
    ],
)
def test_what_an_installer_recorded(record, source, public):
    pin = pin_of(json.dumps(record))
    assert (pin.requirement, pin.is_public) == (f"kernelindex-registry @ {source}", public)


def test_an_install_by_name():
    assert (pin_of(None).requirement, pin_of(None).is_public) == (f"kernelindex-registry=={__version__}", False)


@pytest.mark.parametrize("remote", ["git@github.com:team/tool.git", "https://me:secret@github.com/team/tool.git"])
def test_a_clone_is_pinned_at_its_remote_once_that_has_the_commit(published, tmp_path, remote):
    clone = published.clone(tmp_path / "my clone")
    clone.git("remote", "set-url", "origin", remote)
    record = json.dumps({"url": clone.root.as_uri(), "dir_info": {"editable": True}})
    assert pin_of(record).requirement.endswith(f" @ git+https://github.com/team/tool.git@{clone.git('rev-parse', '@')}")
    assert "secret" not in pin_of(record).repository
    clone.write("../new.txt", "")
    unpushed = commit(clone.root)
    assert pin_of(record).requirement.endswith(f" @ git+{clone.root.as_uri()}@{unpushed}")
