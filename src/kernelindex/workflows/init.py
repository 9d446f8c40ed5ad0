"""`init`: a new, empty registry."""

import shutil
from dataclasses import dataclass
from pathlib import Path

from kernelindex.manifest.settings import Settings, read_settings
from kernelindex.manifest.writer import to_yaml
from kernelindex.model.findings import Finding, Place, SetupError
from kernelindex.model.index import FORMAT_VERSION, Policy
from kernelindex.store import layout
from kernelindex.store.git import Repository
from kernelindex.store.locks import locked
from kernelindex.store.transaction import STAGING

_SETTINGS_HELP = f"""\
# baseUrl: https://example.com/kernels  # where the index is published; permalinks start with it
# repository: https://example.com/team/kernels  # where pull requests and reports go
policy:
  minimumEffect: {Policy.minimum_effect}  # a lead of at most this share is within noise
  rerunTolerance: {Policy.rerun_tolerance}  # a rerun within this share agrees
  staleAfterDays: {Policy.stale_after_days}
"""
_ATTRIBUTES = (
    "# These are identified by their bytes, so Git must not convert line ends.\nartifacts/** -text\n*.sig -text\n"
)


@dataclass(frozen=True)
class Initialised:
    findings: tuple[Finding, ...]
    root: str
    files: tuple[str, ...]
    new_repository: bool


def init(folder: Path, title: str | None = None) -> Initialised:
    """Outside a Git repository it makes one too. No existing file is changed. Raises RefusedError."""
    settings = {"formatVersion": FORMAT_VERSION, "title": (title or Settings.title).encode(errors="replace").decode()}
    files = {
        layout.SETTINGS: to_yaml(settings, "registry") + _SETTINGS_HELP.encode(),
        layout.SIGNERS: to_yaml({"signers": []}, "signers"),
        layout.ATTRIBUTES: _ATTRIBUTES.encode(),
    }
    read_settings(files[layout.SETTINGS], "--title")
    folder.mkdir(parents=True, exist_ok=True)
    with locked(folder, exclusive=True):
        _refuse_existing(folder / layout.REGISTRY)
        new_repository = Repository.around(folder) is None
        if new_repository:
            Repository(folder).create()
            files |= {} if (folder / ".gitignore").exists() else {".gitignore": b"/site/\n"}
        _write(folder, files)
    return Initialised((), str(folder.resolve()), tuple(files), new_repository)


def _refuse_existing(registry: Path) -> None:
    if (registry / "registry.yaml").exists():
        message, hint = "There is a registry here already.", "Add to it with `kernelindex add`."
    elif registry.exists() and (not registry.is_dir() or any(registry.iterdir())):
        message, hint = "This exists, and is no registry.", "Move it away, or choose another folder."
    else:
        return
    raise SetupError(Place(str(registry)).error("already-exists", message, hint))


def _write(folder: Path, files: dict[str, bytes]) -> None:
    staging = folder / STAGING
    shutil.rmtree(staging, ignore_errors=True)
    try:
        (staging / layout.REGISTRY).mkdir(parents=True)
        for path, data in files.items():
            (staging / path).write_bytes(data)
        for entry in sorted(staging.iterdir()):
            entry.replace(folder / entry.name)
    finally:
        shutil.rmtree(staging, ignore_errors=True)
