"""A clone's remotes: which has the main registry, which takes pushes, and their web addresses."""

import re
from dataclasses import dataclass
from urllib.parse import quote

from kernelindex.format.findings import Place, SetupError
from kernelindex.registry.git.repository import Repository

_URL_START = r"(?:https?|ssh|git)://(?:[^/]*@)?(?P<url_host>[^/:]+)(?::\d+)?/"  # ssh://git@host:22/
_SCP_START = r"(?:[^/:]*@)?(?P<scp_host>[^/:]+):/?"  # git@host:
_URL = re.compile(rf"(?:{_URL_START}|{_SCP_START})(?P<owner>[\w.-]+)/(?P<name>[\w.-]+)/?")


@dataclass(frozen=True)
class DefaultBranch:
    remote: str
    name: str
    commit: str

    def __str__(self) -> str:
        return f"{self.remote}/{self.name}"


@dataclass(frozen=True)
class _HostedRepository:
    host: str
    owner: str
    name: str


def remote_names(repository: Repository) -> list[str]:
    """Return the remotes' names: `upstream` first, then `origin`, then the others.

    In a fork, `upstream` is the main registry.
    """
    names = repository.text("remote").splitlines()
    preferred = [name for name in ("upstream", "origin") if name in names]
    others = [name for name in names if name not in preferred]
    return preferred + others


def default_branch(repository: Repository) -> DefaultBranch | None:
    """Return the default branch of the first remote that has one, as it was last fetched.

    Only `git clone` records a remote's HEAD, so `main` and `master` are tried too.
    """
    for remote in remote_names(repository):
        refs = f"refs/remotes/{remote}/"
        head_ref = repository.text("symbolic-ref", "--quiet", f"{refs}HEAD", allow=1)
        names = ["main", "master"]
        if recorded := head_ref.removeprefix(refs):
            names.insert(0, recorded)
        for name in names:
            if commit := repository.commit(refs + name):
                return DefaultBranch(remote, name, commit.id)
    return None


def push_remote(repository: Repository, asked: str | None) -> str:
    """Return the name of the remote to push to. Raises SetupError if it does not exist."""
    names = remote_names(repository)
    name = asked or repository.setting("remote.pushDefault")
    if not name:
        name = names[0] if len(names) == 1 else "origin"
    if name in names:
        return name

    message = f"There is no remote `{name}` to push to."
    hint = "Add your fork: `git remote add origin URL`."
    if names:
        hint = f"Pass --remote with one of: {', '.join(names)}."
    raise SetupError(Place(".").error("no-remote", message, hint))


def pull_request_link(
    repository: Repository, remote: str, branch: str, base: DefaultBranch | None, stated_url: str | None
) -> str | None:
    """Return GitHub's page for opening a pull request, or None if the addresses do not show one.

    `stated_url` is the `repository` in the registry's settings. It comes before the remotes.
    """
    source = _remote_address(repository, remote, "pushurl") or _remote_address(repository, remote, "url")
    target = _parse_address(stated_url or "")
    if target is None:
        if base:
            target = _remote_address(repository, base.remote, "url")
        target = target or source
        if target is None or not re.search(r"github|\.ghe\.com$", target.host):
            return None
    if re.search("gitlab|bitbucket", target.host):
        return None

    compared = quote(branch)
    if source and source.owner.lower() != target.owner.lower():  # The branch is in a fork.
        compared = f"{source.owner}:{compared}"
    if base:
        compared = f"{quote(base.name)}...{compared}"
    return f"https://{target.host}/{target.owner}/{target.name}/compare/{compared}?quick_pull=1"


def _remote_address(repository: Repository, remote: str, field: str) -> _HostedRepository | None:
    """Parse the address in a remote's `url` or `pushurl` setting."""
    written = repository.setting(f"remote.{remote}.{field}")
    if not written:
        return None
    address = _parse_address(written)
    if address and "." in address.host:
        return address
    # It may be a short form, which Git expands with an `insteadOf` setting.
    expanded = repository.text("ls-remote", "--get-url", "--", written)
    return _parse_address(expanded) or address


def _parse_address(url: str) -> _HostedRepository | None:
    match = _URL.fullmatch(url)
    if match is None:
        return None
    host = (match["url_host"] or match["scp_host"]).lower()
    # People with two accounts name hosts such as `github.com-work` in their SSH configuration.
    if re.fullmatch(r"(ssh\.)?github(\.com)?([-_][\w-]+)?", host):
        host = "github.com"
    return _HostedRepository(host, match["owner"], match["name"].removesuffix(".git"))
