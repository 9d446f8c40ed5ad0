"""What each released format wrote still opens. A folder here is never changed: a new format gets a new one.

Each holds a registry with every kind of file, the index that it gave when committed at `commit`'s default date, and
lists of the pages and of the commands' options.
"""

import json
import shutil
from pathlib import Path

import click
import pytest

from kernelindex import Index
from kernelindex.cli import main
from kernelindex.model.index import FORMAT_VERSION
from tests.builders import Registry, commit, git, report, rival, sha256, snapshot

FROZEN = {"format-1": "sha256:0e9e224347653fad014535a9b56ad9f4aad39dfdc3640b80707167c7c2c81dfc"}
# The first three follow from the tool and the commit. The others are sentences, which may be reworded.
MAY_DIFFER = ("generator", "commit", "checksum", "evidenceReason", "evidenceNextStep", "explanation")


@pytest.fixture(params=FROZEN)
def release(request):
    return Path(__file__).with_name(request.param)


@pytest.fixture
def reopened(release, tmp_path):
    shutil.copytree(release / "registry", tmp_path / "old" / "registry")
    git(tmp_path / "old", "init")
    commit(tmp_path / "old")
    return Registry(tmp_path / "old")


def known_part(new, old):
    """The new value without the fields that were added since."""
    if isinstance(new, dict) and isinstance(old, dict):
        return {key: old[key] if key in MAY_DIFFER else known_part(new[key], old[key]) for key in new.keys() & old}
    if isinstance(new, list) and isinstance(old, list) and len(new) == len(old):
        return list(map(known_part, new, old))
    return new


def options_of(command, words=()):
    for parameter in command.params:
        yield from (" ".join((*words, name)) for name in parameter.opts if isinstance(parameter, click.Option))
    for name, below in getattr(command, "commands", {}).items():
        yield from options_of(below, (*words, name))


def test_the_present_format_is_kept_and_none_is_edited(release):
    files = sorted((path, sha256(data)) for path, data in snapshot(release).items() if data is not None)
    assert sha256(json.dumps(files).encode()) == FROZEN[release.name]
    assert f"format-{FORMAT_VERSION}" in FROZEN


def test_the_registry_publishes_every_path_and_field_that_it_did(release, reopened):
    reopened.build()
    old, new = snapshot(release / "index"), snapshot(reopened.root / "site")
    assert {*old, *(release / "pages.txt").read_text().split()} <= new.keys()
    for path, data in old.items():
        if path.endswith(".json") and not path.startswith("schemas/"):
            assert known_part(json.loads(new[path]), json.loads(data)) == json.loads(data), path
        elif path.startswith(("artifacts/", "allowed_signers")):
            assert new[path] == data


def test_the_registry_takes_a_new_run(reopened):
    assert reopened.add(*rival("later", 5000))["runs"][0]["rank"] > 1
    assert reopened.check().outcome == ("pass",)


def test_the_index_opens_whole_and_verifies(release):
    verified = report("verify", release / "index")
    assert (verified["findings"], verified["counts"]["runs"], verified["signatures"]) == ([], 10, 3)
    with Index(release / "index") as index:
        runs = [index.run(run.digest) for group in index.groups() for run in group.runs]
        assert {run.evidence for run in runs} == {"reported", "reproducible", "verified", "replicated"}
        assert {reason for run in runs for reason in run.reasons} >= {"RETRACTED", "SUPERSEDED", "STATUS_TIMEOUT"}
        assert len(index.attestations("first")) == 4
        assert index.compare("first", "baseline-run").margin == 2
        assert "first" in [match.run.name for match in index.search("scale", gpu="h100", dtype="fp16").matches]


def test_every_option_is_still_there(release):
    assert set((release / "options.txt").read_text().splitlines()) <= set(options_of(main))
