import json
import shutil

import pytest

from tests.builders import (
    basics,
    commit,
    correction,
    digest,
    implementation,
    operation,
    protocol,
    report,
    run,
    sha256,
    stored_artifact,
    workload,
)


@pytest.fixture
def filled(registry):
    registry.add(*basics(), run())
    return registry


def test_an_edited_spec_shows_without_git_and_is_reported_once(filled):
    file = filled.file_of(workload())
    file.write_text(file.read_text().replace("0.99", "0.5"))
    finding = filled.do("validate").only
    assert finding["code"] == "name-mismatch"
    assert "retract or supersede" in finding["hint"]
    assert filled.do("validate", file).only == finding
    assert filled.offer(run("more", 5)).codes() == ["name-mismatch"]


def test_metadata_and_names_may_change_and_sub_folders_are_allowed(filled):
    file = filled.file_of(run())
    moved = file.parent / "2026" / f"anything-{digest(run())[7:19]}.yml"
    moved.parent.mkdir()
    moved.write_text(file.read_text().replace("name: first", "name: renamed"))
    file.unlink()
    assert filled.build()["groups"][0]["runs"][0]["name"] == "renamed"


def test_a_file_in_the_folder_of_another_kind(filled):
    file = filled.file_of(run())
    file.rename(file.parent.parent / "workloads" / file.name)
    assert filled.do("validate").codes() == ["wrong-folder"]


@pytest.mark.parametrize("document", [run(), workload(), implementation()])
def test_a_file_in_the_folder_of_another_operation(filled, document):
    filled.add(operation("other"))
    filled.file_of(document).unlink()
    filled.place(document, of=operation("other"))
    finding = filled.do("validate").only
    assert finding["code"] == "wrong-folder"
    assert digest(operation())[7:19] in finding["hint"]


def test_two_folders_with_one_suffix_are_one_partition_and_the_smallest_path_names_a_copy(filled):
    filled.place(operation(), run("copy"), run("second", 2000))
    assert filled.do("validate").codes("warning") == ["stored-twice", "stored-twice"]
    (group,) = filled.build()["groups"]
    assert [entry["name"] for entry in group["runs"]] == ["copy", "second"]


def test_two_digests_may_share_a_name_and_a_suffix(registry):
    # Found by search: both digests start with the same 12 hex digits.
    first, second = run("twin", 1226117), run("twin", 2488556)
    assert digest(first)[:19] == digest(second)[:19]
    registry.add(*basics(), first)
    commit(registry.root, "2026-03-01T00:00:00Z")
    registry.add(second)
    commit(registry.root, "2026-04-01T00:00:00Z")
    assert registry.do("build")["findings"] == []
    assert [registry.dossier(twin)["publishedAt"][:7] for twin in (first, second)] == ["2026-03", "2026-04"]


@pytest.mark.parametrize(
    ("path", "content", "code"),
    [
        ("README.md", "", "stray-file"),
        ("protocols/Upper-0123456789ab.yaml", "", "stray-file"),
        ("operations/loose.yaml", "", "stray-file"),
        ("operations/no-suffix/operation.yaml", "", "stray-file"),
        ("artifacts/notes.txt", "", "stray-file"),
        ("protocols/plain.json", json.dumps(protocol()), "name-mismatch"),
        (f"protocols/two-{digest(protocol())[7:19]}.json", json.dumps(protocol()) * 2, "several-documents"),
        (f"artifacts/{sha256(b'a')[7:9]}/{sha256(b'a')[7:]}", "b", "artifact-mismatch"),
        ("sources/mine.yaml", "name: Mine\nlicense: MIT\n", "unknown-field"),
        ("signers.yaml", "signers: [{handle: a, key: ssh-rsa AAAA, role: runner, status: active}]", "missing-field"),
        ("registry.yaml", "formatVersion: 1\npolicy: {staleAfterDay: 3}\n", "unknown-field"),
        ("registry.yaml", "", "empty-file"),
    ],
)
def test_bad_files(registry, path, content, code):
    file = registry.write(path, content)
    finding = registry.do("validate").only
    assert (finding["code"], finding["path"]) == (code, f"registry/{path}")
    assert registry.do("validate", file).only == finding


def test_an_artifact_is_at_most_one_mebibyte(registry):
    registry.place_artifact(b"a" * 2**20)
    registry.place_artifact(b"b" * (2**20 + 1))
    assert registry.do("validate").codes() == ["too-large"]


@pytest.mark.parametrize("what", ["protocols", "operations", "registry.yaml"])
def test_symbolic_links_are_refused_not_followed(filled, tmp_path, what):
    inside = filled.root / "registry" / what
    inside.symlink_to(shutil.move(inside, tmp_path / what))
    assert "not-a-file" in filled.do("validate").codes()
    assert "not-a-file" in filled.offer(run("more", 5)).codes()


def test_file_manager_litter_is_ignored(filled):
    head = commit(filled.root)
    filled.write("operations/.DS_Store", "litter")
    assert filled.build()["commit"] == head


def test_a_mistyped_root_is_never_an_empty_registry(filled):
    for command in (["validate"], ["build"], ["add", "-"], ["digest", "-"], ["validate", "-"]):
        found = report(*command, "--root", filled.root / "typo", stdin="")
        assert (found.exit_code, found.codes()) == (2, ["no-registry"])
    assert str(filled.root) in report("validate", "--root", filled.root / "registry").only["hint"]
    assert report("validate").exit_code == 2


def test_the_root_is_found_from_a_folder_inside(filled, monkeypatch):
    monkeypatch.chdir(filled.root / "registry" / "protocols")
    assert report("validate")["counts"] == {"operations": 1, "groups": 1, "runs": 1}


def test_a_newer_format_is_refused_before_anything_else_is_judged(filled):
    filled.write("registry.yaml", "formatVersion: 2\nshards: 4\n")
    for found in (filled.do("validate"), filled.do("build"), filled.offer(run("more", 5))):
        assert (found.exit_code, found.codes()) == (2, ["newer-format"])


def test_all_faults_of_the_settings_are_reported_at_once(registry):
    registry.write("registry.yaml", "formatVersion: 1\ntitle: 0192117\npolcy: {}\n")
    assert registry.do("validate").codes() == ["bad-number", "unknown-field"]


def test_what_cites_a_removed_digest_is_left_out_with_a_warning(filled):
    leaky = implementation("leaky")
    by_leaky, with_log = run("by-leaky", 500, by=leaky), run("log", 700, evidence={"logs": stored_artifact(b"key")})
    filled.place_artifact(b"key")
    filled.add(leaky, by_leaky, with_log, correction(by_leaky))
    filled.file_of(leaky).unlink()
    removed = [{"digest": gone, "reason": "A secret."} for gone in (digest(leaky), sha256(b"key"))]
    filled.write("registry.yaml", json.dumps({"formatVersion": 1, "removed": removed}))
    assert filled.do("build").codes("warning") == ["removed"] * 3
    assert [entry["name"] for entry in filled.published("index.json")["groups"][0]["runs"]] == ["first"]
    assert not (filled.root / "site" / "artifacts").exists()
    assert filled.offer(leaky).codes() == ["removed"]


def test_workers_report_the_same_findings(registry):
    for name in "abcd":
        registry.place(operation(name), workload(of=operation(name), axes={"rows": 0}), of=operation(name))
    assert registry.do("validate", "--workers", 3) == registry.do("validate", "--workers", 1)
    assert registry.do("validate", "--workers", 3).codes() == ["workload-mismatch"] * 8
