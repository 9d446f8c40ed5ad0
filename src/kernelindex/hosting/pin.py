"""Where this tool was installed from, in the forms that pip and pre-commit take. Installers record it (PEP 610)."""

import json
import re
from contextlib import suppress
from dataclasses import dataclass
from importlib import metadata
from pathlib import Path
from urllib.parse import urlsplit
from urllib.request import url2pathname

from kernelindex import __version__
from kernelindex.model.findings import SetupError
from kernelindex.store.git import Repository
from kernelindex.store.remotes import remote_names

DISTRIBUTION = "kernelindex-registry"
_SCP_FORM = re.compile(r"([^/:]{2,}):(?!//)/?(.+)")


@dataclass(frozen=True)
class Pin:
    requirement: str
    repository: str | None = None
    commit: str | None = None
    """With `repository`, where pre-commit can clone the hook from."""

    @property
    def is_public(self) -> bool:
        """Whether its form is one that another machine can fetch with no key."""
        return re.search(r" @ (git\+)?https://", self.requirement) is not None


def installed_pin() -> Pin:
    try:
        return pin_of(metadata.distribution(DISTRIBUTION).read_text("direct_url.json"))
    except metadata.PackageNotFoundError:
        return pin_of(None)


def pin_of(direct_url: str | None) -> Pin:
    if not direct_url:
        return Pin(f"{DISTRIBUTION}=={__version__}")
    record = json.loads(direct_url)
    url, subdirectory = _without_secret(record["url"]), record.get("subdirectory")
    fragments = [f"subdirectory={subdirectory}"] if subdirectory else []
    if vcs := record.get("vcs_info"):
        if vcs["vcs"] == "git" and not subdirectory:
            return _git_pin(url, vcs["commit_id"])
        url = f"{vcs['vcs']}+{url}@{vcs['commit_id']}"
    elif checksum := record.get("archive_info", {}).get("hashes", {}).get("sha256"):
        fragments.insert(0, f"sha256={checksum}")
    elif "dir_info" in record and (pin := _checkout_pin(Path(url2pathname(urlsplit(url).path)))):
        return pin
    return Pin(f"{DISTRIBUTION} @ {url}{'#' * bool(fragments)}{'&'.join(fragments)}")


def _checkout_pin(folder: Path) -> Pin | None:
    """A clone's commit, at a remote that has it; else in the clone itself."""
    repository = Repository(folder)
    with suppress(SetupError):
        if (folder / ".git").exists() and (head := repository.commit()):
            for remote in remote_names(repository):
                if repository.text("for-each-ref", "--count=1", "--contains", head.id, f"refs/remotes/{remote}/"):
                    return _git_pin(_as_url(repository.text("remote", "get-url", "--", remote), folder), head.id)
            return _git_pin(folder.as_uri(), head.id)
    return None


def _as_url(address: str, folder: Path) -> str:
    if match := _SCP_FORM.fullmatch(address):
        return f"ssh://{match[1]}/{match[2]}"
    return _without_secret(address) if "://" in address else (folder / address).resolve().as_uri()


def _git_pin(url: str, commit: str) -> Pin:
    # People clone over SSH, and GitHub's runners have no key.
    for_runners = re.sub(r"\Assh://git@github\.com/", "https://github.com/", url)
    return Pin(f"{DISTRIBUTION} @ git+{for_runners}@{commit}", url, commit)


def _without_secret(url: str) -> str:
    return re.sub(r"\A(https?://)[^/]*@", r"\1", url)
