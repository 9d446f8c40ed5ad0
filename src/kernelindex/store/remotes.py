"""A clone's remotes: which holds the registry that counts, which takes pushes, and where they are on the web."""

import re
from dataclasses import dataclass
from urllib.parse import quote

from kernelindex.model.findings import Place, SetupError
from kernelindex.store.git import Repository

_URL = re.compile(
    r"(?:(?:https?|ssh|git)://(?:[^/]*@)?([^/:]+)(?::\d+)?/|(?:[^/:]*@)?([^/:]+):/?)([\w.-]+)/([\w.-]+)/?"
)


@dataclass(frozen=True)
class DefaultBranch:
    remote: str
    name: str
    commit: str

    def __str__(self) -> str:
        return f"{self.remote}/{self.name}"


@dataclass(frozen=True)
class _Hosted:
    host: str
    owner: str
    name: str


def remote_names(repository: Repository) -> list[str]:
    """In a fork, `upstream` is the registry that counts, so it comes first."""
    return sorted(repository.text("remote").splitlines(), key=lambda name: (name != "upstream", name != "origin"))


def default_branch(repository: Repository) -> DefaultBranch | None:
    """As it was last fetched. Only `git clone` records a remote's HEAD, so the usual names are tried too."""
    for remote in remote_names(repository):
        refs = f"refs/remotes/{remote}/"
        recorded = repository.text("symbolic-ref", "--quiet", f"{refs}HEAD", allow=1).removeprefix(refs)
        for name in filter(None, (recorded, "main", "master")):
            if commit := repository.commit(refs + name):
                return DefaultBranch(remote, name, commit.id)
    return None


def push_remote(repository: Repository, asked: str | None) -> str:
    """Raises SetupError."""
    names = remote_names(repository)
    name = asked or repository.setting("remote.pushDefault") or (names[0] if len(names) == 1 else "origin")
    if name in names:
        return name
    hint = f"Pass --remote with one of: {', '.join(names)}." if names else "Add your fork: `git remote add origin URL`."
    raise SetupError(Place(".").error("no-remote", f"There is no remote `{name}` to push to.", hint))


def pull_request_link(
    repository: Repository, remote: str, branch: str, base: DefaultBranch | None, stated_url: str | None
) -> str | None:
    """GitHub's page for opening one, where the addresses show which. `stated_url` is the registry's own word."""
    source = _hosted_remote(repository, remote, "pushurl") or _hosted_remote(repository, remote, "url")
    target = _hosted(stated_url or "")
    if target is None:
        target = (base and _hosted_remote(repository, base.remote, "url")) or source
        if target is None or not re.search(r"github|\.ghe\.com$", target.host):
            return None
    if re.search("gitlab|bitbucket", target.host):
        return None
    fork = f"{source.owner}:" if source and source.owner.lower() != target.owner.lower() else ""
    compared = f"{quote(base.name)}..." if base else ""
    return f"https://{target.host}/{target.owner}/{target.name}/compare/{compared}{fork}{quote(branch)}?quick_pull=1"


def _hosted_remote(repository: Repository, remote: str, field: str) -> _Hosted | None:
    written = repository.setting(f"remote.{remote}.{field}")
    found = _hosted(written)
    if written and not (found and "." in found.host):  # It may be short for something, by `insteadOf`.
        found = _hosted(repository.text("ls-remote", "--get-url", "--", written)) or found
    return found


def _hosted(url: str) -> _Hosted | None:
    if not (match := _URL.fullmatch(url)):
        return None
    host = (match[1] or match[2]).lower()
    # People with two accounts name hosts such as `github.com-work` in their SSH configuration.
    if re.fullmatch(r"(ssh\.)?github(\.com)?([-_][\w-]+)?", host):
        host = "github.com"
    return _Hosted(host, match[3], match[4].removesuffix(".git"))
