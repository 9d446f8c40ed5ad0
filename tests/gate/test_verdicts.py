import shutil

import pytest

from kernelindex.registry import loading
from kernelindex.registry.git.objects import GitTree
from tests.builders import (
    basics,
    commit,
    correction,
    digest,
    environment,
    implementation,
    operation,
    rival,
    run,
    sha256,
    stored_artifact,
    timing,
    workload,
)

LATER = "2026-02-01T00:00:00Z"
LOG = b"all good\n"
OTHER = operation("other")
OTHER_RUN = run("other-run", by=implementation(of=OTHER), on=workload(of=OTHER))
OTHER_PARTITION = [OTHER, workload(of=OTHER), implementation(of=OTHER), OTHER_RUN]


def logged():
    return run("logged", 3000, evidence={"logs": stored_artifact(LOG)})


@pytest.mark.parametrize(
    ("documents", "outcome"),
    [
        (rival(), ("pass",)),
        (OTHER_PARTITION, ("pass",)),
        ([environment("b", software={"driver": "1"})], ("pass",)),
        (rival(mean=10, status="incorrect_numerical"), ("pass",)),
        (rival(mean=900, observedAt=LATER), ("review", "leader")),
        (rival(observedAt="2025-01-01T00:00:00Z"), ("review", "past-records")),
        (rival(labels={"role": "baseline"}), ("review", "baseline")),
        (rival(sourceNative={"source": "elsewhere"}), ("review", "profile")),
        ([correction(run())], ("review", "correction")),
    ],
)
def test_additions(published, documents, outcome):
    published.add(*documents)
    checked = published.check()
    assert checked.outcome == outcome
    assert not checked["validatedWhole"]
    assert {file["digest"] for file in checked["added"]} == set(map(digest, documents))
    assert published.check("--require-pass").exit_code == (outcome[0] != "pass")


@pytest.mark.parametrize(
    ("document", "code"),
    [
        (run("bad", timing=timing(0)), "not-positive"),
        (run("bad", by=implementation("absent")), "unresolved-reference"),
        (run("bad", observedAt="2999-01-01T00:00:00Z"), "future-observation"),
        (run("bad", status="fine"), "bad-value"),
    ],
)
def test_a_bad_record_placed_by_hand_fails(published, document, code):
    published.place(document)
    assert published.check().outcome == ("fail", code)


def test_admission_rules_are_for_what_is_new_alone(published):
    samples = b"[1, 2]"
    disagreeing = run("sampled", 5000, evidence={"rawSamples": stored_artifact(samples)})
    published.place(run("early", 4000, observedAt="2999-01-01T00:00:00Z"), disagreeing)
    published.place_artifact(samples)
    assert published.check().outcome == ("fail", "future-observation", "samples-disagree")
    commit(published.root)
    published.place(*rival())
    checked = published.check()
    assert (checked.outcome, checked["findings"]) == (("pass",), [])


def test_a_slip_of_the_unit_is_flagged(published):
    published.add(*rival(mean=1, observedAt=LATER))
    checked = published.check()
    assert (checked.outcome, checked.codes("warning")) == (("review", "leader"), ["suspicious-lead"])


def test_a_deleted_run_fails(published):
    published.file_of(run()).unlink()
    checked = published.check()
    assert checked.outcome == ("fail", "record-gone")
    assert "retract or supersede" in checked.only["hint"]


def test_an_edited_spec_fails_with_or_without_a_new_name(published):
    file = published.file_of(run())
    published.edit(file, "mean: 1000", "mean: 500")
    assert published.check().outcome == ("fail", "name-mismatch")
    file.rename(file.with_name(f"first-{digest(run(mean=500))[7:19]}.yaml"))
    assert published.check().outcome == ("fail", "record-gone")


def test_deleting_everything_fails(published):
    shutil.rmtree(published.root / "registry")
    assert published.check().outcome == ("fail", "no-settings", *["record-gone"] * 6)


def test_records_are_compared_by_digest_not_by_path(published):
    folder = published.file_of(run()).parent.parent
    folder.rename(folder.with_name(f"renamed-{folder.name}"))
    checked = published.check()
    assert (checked.outcome, checked["added"], checked["operations"]) == (("review", "deletion"), [], [])


def test_other_metadata_needs_review_and_a_plain_copy_does_not(published):
    published.place(run())
    assert published.check().outcome == ("pass",)
    published.git("reset", "--hard")
    for name in ("a-thief", "z-thief"):  # Whether or not its path is the one that supplies the metadata.
        copy = published.file_of(run()).with_name(f"{name}-{digest(run())[7:19]}.yaml")
        copy.write_text(published.file_of(run()).read_text().replace("name: first", f"name: {name}"))
        assert published.check().outcome == ("review", "metadata")
        published.git("reset", "--hard")
    published.edit(published.file_of(run()), "name: first", "name: second")
    (concern,) = published.check()["concerns"]
    assert concern["message"] == 'Edits the metadata of the run first: name is "second", not "first".'


def test_relabelling_a_published_kernel_as_the_baseline_shows_its_effect(published):
    published.edit(published.file_of(implementation()), "name: fast", "name: fast\n  labels: {role: baseline}")
    assert published.check().outcome == ("review", "baseline", "metadata")


@pytest.mark.parametrize(
    ("path", "content", "outcome"),
    [
        ("../README.md", "Hello", ("review", "outside-registry")),
        ("../registry.txt", "Hello", ("review", "outside-registry")),
        ("signers.yaml", "signers: []  # None yet.\n", ("review", "settings")),
        (".gitattributes", "* text\n", ("review", "settings")),
        ("sources/lab.yaml", "name: Lab\n", ("pass",)),
        ("sources/lab.yaml", "nome: Lab\n", ("fail", "unknown-field")),
        ("sources/aux.yaml", "name: Aux\n", ("fail", "bad-path")),
        ("notes.txt", "", ("fail", "stray-file")),
        ("operations/notes.txt", "", ("fail", "stray-file")),
        ("operations/file-0123456789ab", "", ("fail", "stray-file")),
        ("operations/.DS_Store", "", ("fail", "stray-file")),
        (f"artifacts/00/{'0' * 64}", "other bytes", ("fail", "artifact-mismatch")),
        pytest.param(f"artifacts/00/{'0' * 64}", "x" * 2**21, ("fail", "too-large"), id="large"),
    ],
)
def test_other_files(published, path, content, outcome):
    published.write(path, content)
    assert published.check().outcome == outcome


@pytest.mark.parametrize("folder", ["con", "old.", "x" * 150])
def test_a_path_that_some_system_cannot_check_out_fails(published, folder):
    published.add(*rival())
    file = published.file_of(rival()[1])
    (file.parent / folder).mkdir()
    file.rename(file.parent / folder / file.name)
    assert published.check().outcome == ("fail", "bad-path")


@pytest.mark.parametrize("path", ["protocols/p-0123456789ab.yaml", "operations/p-0123456789ab", "artifacts"])
@pytest.mark.parametrize("mode", ["120000", "160000"])
def test_links_and_submodules_fail_even_where_git_is_told_to_ignore_them(published, path, mode):
    target = published.git("rev-parse", "HEAD" if mode == "160000" else "HEAD:.gitignore")
    published.git("config", "diff.ignoreSubmodules", "all")
    published.git("update-index", "--add", "--cacheinfo", f"{mode},{target},registry/{path}")
    assert published.do("check", "--staged").outcome == ("fail", "not-a-file")


def test_artifacts(published):
    published.place(logged())
    published.place_artifact(LOG)
    checked = published.check()
    assert (checked.outcome, checked["validatedWhole"]) == (("pass",), False)
    commit(published.root)
    published.place_artifact(LOG).unlink()
    assert published.check().outcome == ("fail", "record-gone")
    published.git("reset", "--hard")
    published.place_artifact(b"nobody's")
    checked = published.check()
    assert (checked.outcome, checked["validatedWhole"]) == (("review", "uncited-artifact"), True)


def test_an_artifact_that_arrives_late_moves_its_run_s_evidence(published):
    kernel = implementation("open", projectRevision={"repository": "https://example.com/k", "commit": "a" * 40})
    published.add(kernel, run("late", 3000, by=kernel, evidence={"logs": stored_artifact(LOG)}))
    commit(published.root)
    published.place_artifact(LOG)
    checked = published.check()
    (moved,) = checked["operations"][0]["groups"][0]["runs"]
    assert (checked.outcome, moved["evidenceBefore"], moved["evidence"]) == (
        ("review", "evidence"),
        "reported",
        "reproducible",
    )


def test_a_takedown_is_two_changes(published):
    published.place(logged())
    log = published.place_artifact(LOG)
    commit(published.root)
    published.take_down(sha256(LOG), digest(run()))
    listed = published.check()
    assert (listed.outcome, listed.codes("warning")) == (("review", "takedown"), ["removed", "removed"])
    log.unlink()
    published.file_of(run()).unlink()
    together = published.check()
    assert together.outcome == ("fail", "record-gone", "record-gone")
    assert "two changes" in together["findings"][0]["hint"]

    published.git("commit", "--message", "List them", "registry/registry.yaml")
    assert published.check().outcome == ("review", "deletion")
    commit(published.root)
    published.place(run())
    published.place_artifact(LOG)
    assert published.check().outcome == ("fail", "removed", "removed")


def test_the_removed_list_of_a_change_excuses_nothing_in_it(published):
    bad = run("bad", timing=timing(0))
    published.place(bad)
    published.take_down(digest(bad))
    assert published.do("validate").exit_code == 0
    assert published.check().outcome == ("fail", "not-positive")


def test_emptying_the_removed_list_does_not_let_its_records_back(published):
    published.take_down(digest(rival()[1]))
    commit(published.root)
    published.git("checkout", "HEAD~", "--", "registry/registry.yaml")
    published.place(*rival())
    assert published.check().outcome == ("fail", "removed")


def test_the_head_must_also_hold_under_its_own_settings(published):
    published.take_down(digest(implementation()))
    published.file_of(implementation()).unlink()
    commit(published.root)
    published.git("checkout", "HEAD~", "--", "registry/registry.yaml")
    assert published.check().outcome == ("fail", "unresolved-reference")


def test_a_lead_is_judged_by_the_base_s_policy(published):
    published.edit("registry.yaml", "minimumEffect: 0.01", "minimumEffect: 0")
    published.add(*rival(mean=999, observedAt=LATER))
    checked = published.check()
    assert checked["operations"][0]["groups"][0]["after"]["lead"] == "within_noise"
    assert "Changes the settings: policy.minimumEffect is 0, not 0.01." in [c["message"] for c in checked["concerns"]]
    published.place(run("bad", timing=timing(0)))
    assert published.check().outcome == ("fail", "not-positive")


def test_only_touched_partitions_are_read_unless_a_shared_file_changes(published, monkeypatch):
    published.add(*OTHER_PARTITION)
    published.edit(published.file_of(OTHER_RUN), "mean: 1000", "mean: 1")
    commit(published.root)
    seen, read = [], GitTree.read
    monkeypatch.setattr(GitTree, "read", lambda tree, path, limit: seen.append(path) or read(tree, path, limit))
    published.add(*rival(), environment("new", software={"driver": "1"}))
    assert published.check().outcome == ("pass",)
    assert [path for path in seen if "/scale-" in path]
    assert not [path for path in seen if "/other-" in path]
    published.edit(published.file_of(environment()), "name: h100", "name: hopper")
    assert published.check().outcome == ("fail", "name-mismatch")


def test_a_change_can_mend_a_damaged_base(published):
    published.edit(published.file_of(run()), "mean: 1000", "mean: 1")
    commit(published.root)
    published.git("checkout", "HEAD~", "--", "registry")
    assert published.check().outcome == ("review", "edit")


def test_workers_change_nothing(registry):
    commit(registry.root)
    registry.add(*basics(), run(), *OTHER_PARTITION)
    registry.edit("registry.yaml", "180", "90")
    assert registry.check("--workers", 2) == registry.check("--workers", 1)


def test_a_newer_format_is_never_fine(published):
    published.edit("registry.yaml", "formatVersion: 1", "formatVersion: 2")
    checked = published.check()
    assert (checked.exit_code, checked.codes()) == (2, ["newer-format"])


def test_add_and_the_gate_read_only_the_shared_files_that_a_change_cites(published, monkeypatch):
    unused, newer = (environment(name, software={"driver": name}) for name in ("unused", "newer"))
    published.add(unused)
    commit(published.root)
    read = set()
    load = loading._load
    monkeypatch.setattr(loading, "_load", lambda tree, path, slot: read.add(path) or load(tree, path, slot))
    published.add(newer, *rival(environmentDigest=digest(newer)))
    assert published.check().outcome == ("pass",)
    machines = {path.split("/")[2].partition("-")[0] for path in read if "/environments/" in path}
    assert machines == {"h100", "newer"}


def test_a_damaged_shared_file_fails_the_changes_that_cite_it(published):
    damaged = environment("damaged", software={"driver": "1"})
    published.add(damaged)
    published.file_of(damaged).write_text("{")
    commit(published.root)
    cites_it = run("cites", environmentDigest=digest(damaged))
    assert published.offer(cites_it).exit_code == 1
    published.add(*rival())
    assert published.check().outcome == ("pass",)
    published.place(cites_it)
    assert {finding["path"].split("/")[1] for finding in published.check()["findings"]} == {"environments"}
