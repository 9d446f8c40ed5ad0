import os
import shutil

import pytest
from hypothesis import HealthCheck, settings

from tests.builders import PROJECT, Registry, basics, commit, report, run
from tests.keys import Key, list_signers

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def _isolated(tmp_path, monkeypatch):
    """No test finds the project's own registry by accident, or the Git settings of whoever runs it."""
    monkeypatch.chdir(tmp_path)
    for name in [name for name in os.environ if name.startswith("GIT_")]:
        monkeypatch.delenv(name)
    for name in ("SSH_AUTH_SOCK", "KERNELINDEX_INDEX", "NO_COLOR"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("KERNELINDEX_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", os.devnull)
    monkeypatch.setenv("GIT_CONFIG_NOSYSTEM", "1")
    for role in ("AUTHOR", "COMMITTER"):
        monkeypatch.setenv(f"GIT_{role}_NAME", "Test")
        monkeypatch.setenv(f"GIT_{role}_EMAIL", "test@example.com")


@pytest.fixture
def registry(tmp_path):
    """An empty registry in a new Git repository, in a folder with a space and an accent."""
    root = tmp_path / "my régistry"
    assert report("init", root).exit_code == 0
    return Registry(root)


@pytest.fixture
def published(registry):
    """With one run, committed."""
    registry.add(*basics(), run())
    commit(registry.root)
    return registry


@pytest.fixture(scope="session")
def keys(tmp_path_factory):
    folder = tmp_path_factory.mktemp("keys")
    types = {"runner-a": "ed25519", "runner-b": "ecdsa", "runner-c": "rsa", "helper": "ed25519", "stranger": "ed25519"}
    return {name: Key.generate(folder / name, key_type) for name, key_type in types.items()}


@pytest.fixture
def lab(published, keys):
    """Published, with three runners and a contributor listed. The first and third share an operator."""
    list_signers(published, keys)
    commit(published.root)
    return published


@pytest.fixture
def seeded(tmp_path):
    """A copy of the project's own registry."""
    shutil.copytree(PROJECT / "registry", tmp_path / "seeded" / "registry")
    return Registry(tmp_path / "seeded")
