"""The hook and the workflows that `init` gives a new registry, pinned to this tool.

The workflows and templates are copies of this project's own, so it runs the same ones that it gives.
The runner's workflow lies beside this module instead, since only a registry with a GPU has it.
"""

import io
import json
import re
from dataclasses import dataclass
from functools import cache
from importlib import metadata
from pathlib import Path
from urllib.parse import urlsplit
from urllib.request import url2pathname

from ruamel.yaml import YAML

from kernelindex import __version__
from kernelindex.format.findings import SetupError
from kernelindex.registry.git.remotes import remote_names
from kernelindex.registry.git.repository import Repository
from kernelindex.registry.layout import REQUIREMENTS, RUNNER_WORKFLOW

_DISTRIBUTION = "kernelindex-registry"
_SCP_FORM = re.compile(r"([^/:]{2,}):(?!//)/?(.+)")  # git@host:path

HOOK_CONFIG = ".pre-commit-config.yaml"
PUBLISH_WORKFLOW = ".github/workflows/registry-publish.yml"
_CONSTRAINTS = ".github/registry-constraints.txt"
_CODE_OWNERS = ".github/CODEOWNERS"
_PULL_REQUEST_TEMPLATE = ".github/pull_request_template.md"
_COPIED = (
    ".github/workflows/registry-check.yml",
    PUBLISH_WORKFLOW,
    ".github/workflows/registry-daily.yml",
    ".github/workflows/registry-attest.yml",
    _CODE_OWNERS,
    _PULL_REQUEST_TEMPLATE,
    ".github/ISSUE_TEMPLATE/report-run.yml",
    ".github/ISSUE_TEMPLATE/reproduction.yml",
)


@dataclass(frozen=True)
class Pin:
    """Where this tool was installed from, in the forms that pip and pre-commit take."""

    requirement: str
    repository: str | None = None
    commit: str | None = None
    """The commit of `repository` from which pre-commit takes the hook."""

    @property
    def is_public(self) -> bool:
        """Whether the requirement is an https address, which another machine can fetch with no key."""
        return re.search(r" @ (git\+)?https://", self.requirement) is not None


def hosting_files(pin: Pin, prefix: str, branch: str) -> dict[str, bytes]:
    """Return the content of each file, by path.

    `prefix` is the registry's folder from the top of its repository, and `branch` is the branch
    that is published.
    """
    files = {path: _adapted(path, prefix, branch) for path in _COPIED}
    files[REQUIREMENTS] = (
        f"# What the workflows install. To upgrade, change it here and in {HOOK_CONFIG}.\n"
        f"--constraint {Path(_CONSTRAINTS).name}\n{pin.requirement}\n"
    )
    files[_CONSTRAINTS] = _constraints()
    files[HOOK_CONFIG] = _hook_config(hook_entry(pin, prefix))
    return {path: text.encode() for path, text in files.items()}


def runner_workflow(prefix: str) -> bytes:
    """Return the content of `RUNNER_WORKFLOW`, for the registry in the folder `prefix`."""
    template = Path(__file__).with_name(Path(RUNNER_WORKFLOW).name)
    return _with_root(template.read_text(encoding="utf-8"), prefix).encode()


def hook_entry(pin: Pin, prefix: str) -> dict[str, object]:
    """Return the hook as an item of `repos` in pre-commit's configuration."""
    hook: dict[str, object] = {"id": "kernelindex-check"}
    if pin.repository is None:
        # With no repository to clone, the configuration must define the whole hook.
        definitions = YAML(typ="safe").load(_shipped(".pre-commit-hooks.yaml"))
        hook.update(definitions[0])
        hook["additional_dependencies"] = [pin.requirement]
    if prefix:
        hook["args"] = [f"--root={prefix.rstrip('/')}"]
    if pin.repository:
        return {"repo": pin.repository, "rev": pin.commit, "hooks": [hook]}
    return {"repo": "local", "hooks": [hook]}


def in_the_way(path: str, folder: Path) -> Path | None:
    """Return the user's own file that `path` would replace or hide from GitHub, if there is one."""
    if path in (_CODE_OWNERS, _PULL_REQUEST_TEMPLATE):
        return _find_github_file(Path(path).name, folder)
    file = folder / path
    if file.exists() or file.is_symlink():
        return file
    return None


def installed_pin() -> Pin:
    try:
        return pin_of(metadata.distribution(_DISTRIBUTION).read_text("direct_url.json"))
    except metadata.PackageNotFoundError:
        return pin_of(None)


def pin_of(direct_url: str | None) -> Pin:
    """Return the pin for the text of `direct_url.json` (PEP 610). Without that text, pin this version."""
    if not direct_url:
        return Pin(f"{_DISTRIBUTION}=={__version__}")
    record = json.loads(direct_url)
    url = _without_secret(record["url"])
    subdirectory = record.get("subdirectory")

    fragments = []
    if vcs := record.get("vcs_info"):
        if vcs["vcs"] == "git" and not subdirectory:
            return _git_pin(url, vcs["commit_id"])
        url = f"{vcs['vcs']}+{url}@{vcs['commit_id']}"
    elif checksum := record.get("archive_info", {}).get("hashes", {}).get("sha256"):
        fragments.append(f"sha256={checksum}")
    elif "dir_info" in record:
        folder = Path(url2pathname(urlsplit(url).path))
        if pin := _checkout_pin(folder):
            return pin

    if subdirectory:
        fragments.append(f"subdirectory={subdirectory}")
    if fragments:
        url += "#" + "&".join(fragments)
    return Pin(f"{_DISTRIBUTION} @ {url}")


def _checkout_pin(folder: Path) -> Pin | None:
    """Pin the commit that a clone has checked out. Return None if `folder` has no such commit."""
    if not (folder / ".git").exists():
        return None
    repository = Repository(folder)
    try:
        head = repository.commit()
        if head is None:
            return None
        return _git_pin(_url_with_commit(repository, head.id), head.id)
    except SetupError:
        return None


def _url_with_commit(repository: Repository, commit: str) -> str:
    """Return the URL of a remote that has the commit, or else of the clone itself."""
    for remote in remote_names(repository):
        refs = f"refs/remotes/{remote}/"
        if repository.text("for-each-ref", "--count=1", "--contains", commit, refs):
            address = repository.text("remote", "get-url", "--", remote)
            return _as_url(address, repository.folder)
    return repository.folder.as_uri()


def _as_url(address: str, folder: Path) -> str:
    """Turn a remote's address into a URL. A relative path starts at `folder`."""
    if match := _SCP_FORM.fullmatch(address):
        host, path = match.groups()
        return f"ssh://{host}/{path}"
    if "://" in address:
        return _without_secret(address)
    return (folder / address).resolve().as_uri()


def _git_pin(url: str, commit: str) -> Pin:
    # People clone over SSH, and GitHub's runners have no key.
    for_runners = re.sub(r"\Assh://git@github\.com/", "https://github.com/", url)
    return Pin(f"{_DISTRIBUTION} @ git+{for_runners}@{commit}", url, commit)


def _without_secret(url: str) -> str:
    return re.sub(r"\A(https?://)[^/]*@", r"\1", url)


def _find_github_file(name: str, folder: Path) -> Path | None:
    """Look for a file in the three folders where GitHub looks, in upper or lower case."""
    for subfolder in (".github", "", "docs"):
        for file in sorted((folder / subfolder).glob("*")):
            if file.name.lower() == name.lower():
                return file
    return None


def _adapted(path: str, prefix: str, branch: str) -> str:
    """Return one of this project's files, with the new registry's folder and branch filled in."""
    text = _with_root(_shipped(path), prefix)
    if branch != "main":
        text = text.replace("branches: [main]", f"branches: [{_quoted(branch)}]")
    if path == _CODE_OWNERS:
        pattern = f"/{prefix}registry/".replace(" ", "\\ ")
        text = text.replace("/registry/", pattern)
    return text


def _with_root(text: str, prefix: str) -> str:
    if not prefix:
        return text
    root = prefix.rstrip("/")
    return text.replace("REGISTRY_ROOT: .\n", f"REGISTRY_ROOT: {_quoted(root)}\n")


def _constraints() -> str:
    heading = f"# The versions that the tool in {Path(REQUIREMENTS).name} was tested with.\n"
    lines = _shipped("constraints.txt").splitlines(keepends=True)
    pins = [line for line in lines if not line.startswith("#")]
    return heading + "".join(pins)


def _hook_config(entry: dict[str, object]) -> str:
    yaml = YAML()
    yaml.indent(mapping=2, sequence=4, offset=2)
    yaml.width = 1000
    text = io.StringIO()
    yaml.dump({"repos": [entry]}, text)
    return f"# Turn this on with: pre-commit install\n{text.getvalue()}"


def _quoted(value: str) -> str:
    return json.dumps(value, ensure_ascii=False)


@cache
def _shipped(path: str) -> str:
    """Read one of this project's own files.

    A wheel has them inside the package. A checkout has them at the top of the repository.
    """
    here = Path(__file__).resolve().parent
    folder = here / "shipped" if (here / "shipped").is_dir() else here.parents[2]
    return (folder / path).read_text(encoding="utf-8")
