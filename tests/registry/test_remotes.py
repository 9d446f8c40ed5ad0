import pytest

from kernelindex.registry.git.remotes import DefaultBranch, default_branch, pull_request_link
from kernelindex.registry.git.repository import Repository

TEAM = "https://github.com/team/kernels"


@pytest.mark.parametrize(
    ("origin", "stated", "link"),
    [
        (f"{TEAM}.git", None, f"{TEAM}/compare/main...a%23b"),
        ("https://user:secret@github.com/team/kernels/", None, f"{TEAM}/compare/main...a%23b"),
        ("ssh://git@ssh.github.com:443/team/kernels.git", None, f"{TEAM}/compare/main...a%23b"),
        ("git@github.com-work:team/kernels.git", None, f"{TEAM}/compare/main...a%23b"),
        ("gh:team/kernels", None, f"{TEAM}/compare/main...a%23b"),
        ("git@github.com:someone/renamed.git", TEAM, f"{TEAM}/compare/main...someone:a%23b"),
        (
            "git@code.example.com:a/k",
            "https://code.example.com/b/k",
            "https://code.example.com/b/k/compare/main...a:a%23b",
        ),
        ("git@gitlab.com:team/kernels.git", None, None),
        ("git@gitlab.com:team/kernels.git", "https://gitlab.com/team/kernels", None),
        ("/srv/github/kernels.git", None, None),
    ],
)
def test_the_link_to_a_pull_request(registry, origin, stated, link):
    registry.git("config", "url.https://github.com/.insteadOf", "gh:")
    registry.git("remote", "add", "origin", origin)
    found = pull_request_link(Repository(registry.root), "origin", "a#b", DefaultBranch("origin", "main", ""), stated)
    assert found == (link and f"{link}?quick_pull=1")


def test_the_default_branch_may_have_any_name(published, tmp_path):
    published.git("switch", "--create", "release/trunk")
    found = default_branch(Repository(published.clone(tmp_path / "clone").root))
    assert str(found) == "origin/release/trunk"
