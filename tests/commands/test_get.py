import json
import shutil
from pathlib import Path

import pytest

from kernelindex import Index
from kernelindex.commands.getting import save_source
from kernelindex.index.kernel_source import NOTICE_FILE
from tests.builders import PROJECT, Registry, basics, cli, implementation, run, sha256, snapshot
from tests.conftest import isolate

COMMIT = "1" * 40
CODE = b"raise SystemExit('it was run')\r\n# \xff\n"
UNSAFE_NAMES = ["../up.py", "/tmp/root.py", "..\\up.py", "C:up.py", ".bashrc", "NUL.txt", "-rf", "a\x1b[2J", ""]
UNSAFE_BUNDLES = [["a.h", "../b.h"], ["a.h", ".git/config"], ["a.h", "A.h"], ["a", "a/b.h"], ["a", NOTICE_FILE]]


def bundle(*paths):
    return json.dumps({path: f"// {path}" for path in paths}).encode()


STORED = {
    "plain": ("kernel.py", CODE),
    "bundle": ("sources.json", bundle("main.cpp", "src/kernel.cu")),
    **{f"name-{number}": (name, CODE) for number, name in enumerate(UNSAFE_NAMES)},
    **{f"bundle-{number}": ("sources.json", bundle(*paths)) for number, paths in enumerate(UNSAFE_BUNDLES)},
}


@pytest.fixture(scope="module")
def site(tmp_path_factory, template_registry):
    """An index with a run named after each kernel."""
    folder = tmp_path_factory.mktemp("get")
    registry = Registry(shutil.copytree(template_registry, folder / "registry"))
    package = {"kind": "pip", "package": "fast; rm x", "version": "1.2"}
    kernels = [
        implementation("pinned", projectRevision={"repository": "https://example.com/k", "commit": COMMIT}),
        implementation("packaged", buildVariants=[{"name": "default", "install": package}]),
        implementation("nowhere", licensing={}),
    ]
    for name, (file_name, data) in STORED.items():
        registry.place_artifact(data)
        kernels.append(implementation(name, source={"contentDigest": sha256(data), "fileName": file_name}))
        kernels[-1]["metadata"]["authors"] = [{"name": "The Team"}]
    with pytest.MonkeyPatch.context() as monkeypatch:
        isolate(monkeypatch, folder)
        registry.add(*basics(), *kernels, *(run(kernel["metadata"]["name"], by=kernel) for kernel in kernels))
        registry.build("--no-site")
    return registry.root / "site"


def files_in(folder):
    return {path: data for path, data in snapshot(folder).items() if data is not None}


def test_the_source_is_written_unchanged_with_its_licence_and_credit(site, tmp_path):
    assert cli("get", "plain", "--index", site).exit_code == 0
    (folder,) = tmp_path.glob("plain-*")
    written = files_in(folder)
    assert (written.pop("kernel.py"), list(written)) == (CODE, [NOTICE_FILE])
    assert {"licence: MIT", "authors: The Team"} <= set(written[NOTICE_FILE].decode().splitlines())
    assert cli("get", "plain", "--index", site).exit_code == 0


def test_a_bundle_becomes_its_files(site, tmp_path):
    saved = json.loads(cli("get", "bundle", "--index", site, "--out", ".", "--format", "json").stdout)
    assert saved["files"] == ["main.cpp", "src/kernel.cu", NOTICE_FILE]
    assert (tmp_path / "src/kernel.cu").read_text() == "// src/kernel.cu"


@pytest.mark.parametrize("name", [name for name in STORED if "-" in name])
def test_a_stranger_s_file_name_stays_inside_the_folder(site, tmp_path, name):
    assert cli("get", name, "--index", site, "--out", "deep/out").exit_code == 0
    written = files_in(tmp_path)
    del written[f"deep/out/{NOTICE_FILE}"]
    ((path, data),) = written.items()
    assert path.removeprefix("deep/out/") in ("up.py", "root.py", "source.txt", "sources.json")
    assert data == STORED[name][1]


@pytest.mark.parametrize("mine", ["out", "out/kernel.py", "out/other.py"])
def test_nothing_is_written_over_or_among_a_user_s_files(site, tmp_path, mine):
    (tmp_path / mine).parent.mkdir(exist_ok=True)
    (tmp_path / mine).write_text("mine")
    result = cli("get", "plain", "--index", site, "--out", "out")
    assert (result.exit_code, "already-exists" in result.stderr) == (2, True)
    assert files_in(tmp_path) == {mine: b"mine"}


def test_a_failed_write_leaves_nothing(site, tmp_path, monkeypatch):
    source = Index(site).source("bundle")
    real_open = Path.open

    def full_disk(path, *arguments):
        if path.name == NOTICE_FILE:
            raise OSError("No space left on device")
        return real_open(path, *arguments)

    monkeypatch.setattr(Path, "open", full_disk)
    with pytest.raises(OSError, match="No space"):
        save_source(source, tmp_path / "out")
    assert snapshot(tmp_path) == {}


def test_without_stored_source_it_says_where_the_kernel_is(site, tmp_path):
    assert f"git clone https://example.com/k kernel && git -C kernel checkout {COMMIT}" in (
        cli("get", "pinned", "--index", site).stdout
    )
    assert "pip install -- 'fast; rm x==1.2'" in cli("get", "packaged", "--index", site).stdout
    nowhere = cli("get", "nowhere", "--index", site)
    assert (nowhere.exit_code, "licence is unknown" in nowhere.stdout) == (1, True)
    assert snapshot(tmp_path) == {}


def test_a_group_s_key_is_said_to_be_a_group(site):
    result = cli("get", Index(site).run("plain").group.key, "--index", site)
    assert (result.exit_code, "That is a group" in result.stderr) == (1, True)


def test_source_that_is_not_the_run_s_is_refused(site, tmp_path):
    copy = shutil.copytree(site, tmp_path / "site")
    (copy / f"artifacts/{sha256(CODE)[7:]}.txt").write_bytes(b"other")
    assert "checksum-mismatch" in cli("get", "plain", "--index", copy, "--out", "out").stderr

    # A publisher could also point the dossier at the other source, and mend its checksum.
    dossier = copy / Index(copy).run("plain").links.json
    before = dossier.read_bytes()
    dossier.write_bytes(before.replace(sha256(CODE).encode(), sha256(b"other").encode()))
    sums = copy / "SHA256SUMS"
    sums.write_text(sums.read_text().replace(sha256(before)[7:], sha256(dossier.read_bytes())[7:]))
    assert "do not have the digests" in cli("get", "plain", "--index", copy, "--out", "out").stderr
    assert not (tmp_path / "out").exists()


def test_an_index_of_the_first_release():
    index = Index(PROJECT / "tests/released/format-1/index")
    sources = [index.source(one.digest) for group in index.groups() for one in group.runs]
    stored = [source for source in sources if source.files]
    assert stored
    assert all(sha256(source.files[0].data) == source.kernel.source_digest for source in stored)
