import json
from pathlib import Path

import pytest

from tests.builders import (
    RECORDS,
    SHUFFLENET,
    basics,
    digest,
    environment,
    implementation,
    operation,
    project,
    protocol,
    report,
    run,
    sha256,
    snapshot,
    stored_artifact,
    timing,
    workload,
)

ALL = [*basics(), run()]
BUNDLE = {"run": run(), "protocol": protocol(), "environment": environment()}
BY_NAME = {
    "implementationDigest": "fast",
    "workloadDigest": "rows-8",
    "protocolDigest": "events",
    "environmentDigest": "h100",
}


def digests(result):
    assert result.exit_code == 0, result["findings"]
    return {file["digest"] for file in result["added"]}


def saved(name, value):
    Path(name).parent.mkdir(exist_ok=True)
    Path(name).write_text(json.dumps(value))
    return name


@pytest.mark.parametrize(
    "text",
    [
        json.dumps(ALL[::-1]),
        "\n---\n".join(map(json.dumps, ALL)),
        "\n".join(map(json.dumps, ALL)),
        json.dumps([*basics()[:3], BUNDLE]),
        "# A comment\n" + "".join(f"- {json.dumps(item)}\n" for item in (*basics()[:3], BUNDLE)),
        f"operations: {json.dumps(basics()[:3])}\nruns:\n- {json.dumps(BUNDLE)}",
    ],
    ids=["list", "documents", "JSON Lines", "run bundle", "YAML list", "lists in YAML"],
)
def test_shapes(registry, text):
    assert digests(registry.do("add", "-", stdin=text)) == set(map(digest, ALL))


def test_a_bundle_of_lists_links_implementations_to_projects(registry):
    bundle = {
        "projects": [project("other"), project()],
        "operations": [operation()],
        "workloads": [workload()],
        "implementations": [{"projectSlug": "kernels", "manifest": implementation()}],
        "runs": [BUNDLE],
    }
    registry.add(bundle)
    assert registry.build()["groups"][0]["runs"][0]["implementation"]["project"]["digest"] == digest(project())


def test_a_sole_project_in_the_same_file_is_meant(registry):
    registry.add(project(), *ALL)
    assert digest(project()) in registry.file_of(implementation()).read_text()


def test_an_unknown_part_of_a_bundle_is_not_dropped_silently(registry):
    assert "`workloads`" in registry.offer({"operations": [operation()], "workload": [workload()]}).only["hint"]


def test_a_dossier_carries_a_run_and_its_credit_to_another_registry(seeded, registry):
    seeded.build()
    path = f"runs/{SHUFFLENET[7:]}.json"
    assert registry.do("add", seeded.root / "site" / path)["findings"] == []
    registry.build()
    for part in ("manifests", "provenance"):
        assert registry.published(path)[part] == seeded.published(path)[part]
    assert registry.do("add", seeded.root / "site" / "index.json").codes() == ["wrong-format"]


def test_pages_pasted_together_are_all_read():
    text = (RECORDS / "lstm.txt").read_bytes() + (RECORDS / "shufflenet-page.txt").read_bytes()
    assert [m["kind"] for m in report("digest", "-", stdin=text)["manifests"]].count("BenchmarkRun") == 2


def test_a_fault_in_a_page_is_placed_in_the_page(seeded):
    text = (RECORDS / "shufflenet-page.txt").read_text(encoding="utf-8")
    line = text.splitlines().index('"status": "passed",') + 1
    finding = seeded.do("add", "-", stdin=text.replace('"passed"', '"pased"')).only
    assert (finding["line"], finding["column"]) == (line, 11)
    assert seeded.do("add", "-", stdin=text[:3000]).codes() == ["syntax"]


def test_an_edited_environment_in_a_bundle_is_not_ignored(registry):
    registry.add(*basics())
    changed = environment(software={"driver": "1"})
    assert registry.offer(BUNDLE | {"environment": changed}).codes() == ["bundle-mismatch"]
    unbound = {"run": run(environmentDigest=None), "environment": changed}
    assert digest(run(environmentDigest=digest(changed))) in digests(registry.offer(unbound, environment()))


def test_references_may_be_left_out(registry):
    bare = run(**dict.fromkeys(BY_NAME))
    documents = [bare, workload(operationSpecDigest=None), implementation(operation=None), operation()]
    assert digests(registry.offer(*documents, protocol(), environment())) == set(map(digest, ALL))


def test_names_and_prefixes_are_looked_up_in_the_registry(registry):
    registry.add(*basics())
    assert digests(registry.offer(run(**BY_NAME))) == {digest(run())}
    prefixes = {"workloadDigest": digest(workload())[7:15], "protocolDigest": digest(protocol())[:19]}
    assert digests(registry.offer(run(mean=900, **prefixes))) == {digest(run(mean=900))}


def test_the_submission_comes_before_the_registry(registry):
    registry.add(*basics())
    newer = implementation("fast", projectRevision={"version": "2"})
    assert digest(run(by=newer)) in digests(registry.offer(newer, run(**BY_NAME)))


def test_each_file_means_its_own_manifests_first(registry):
    registry.add(*basics())
    kernels = [implementation("mine", projectRevision={"version": version}) for version in "12"]
    files = [saved(f"{n}.json", [kernel, run(implementationDigest="mine")]) for n, kernel in enumerate(kernels)]
    assert digests(registry.do("add", *files)) >= {digest(run(by=kernel)) for kernel in kernels}


def test_ambiguity_lists_the_candidates(registry):
    twins = [implementation("twin", projectRevision={"version": version}) for version in "12"]
    registry.add(*basics(), *twins)
    for found in (
        registry.offer(run(implementationDigest="twin")),
        registry.offer(*twins, run(implementationDigest=None)),
    ):
        assert found.only["code"] == "ambiguous-reference"
        assert all(digest(twin)[:19] in found.only["message"] for twin in twins)


def test_a_name_found_nowhere(registry):
    text = json.dumps([*basics(), run(implementationDigest="fsat")])
    assert "`fast`" in registry.do("add", "-", stdin=text).only["hint"]
    assert report("validate", "-", stdin=text).codes("warning") == ["unresolved-reference"]
    digested = report("digest", "-", stdin=text)
    assert (digested.exit_code, len(digested["manifests"])) == (1, 5)


def test_a_misspelt_stored_name_gets_the_nearest(registry):
    registry.add(*basics())
    found = registry.offer(
        run(workloadDigest="row-8", protocolDigest="event"), workload(operationSpecDigest="scales", name="z")
    )
    assert {finding["hint"] for finding in found["findings"]} == {
        f"Did you mean `{name}`?" for name in ("rows-8", "events", "scale")
    }


def test_a_damaged_artifact_is_not_reported_as_added(registry):
    logged = run(evidence={"logs": stored_artifact(b"[1]")})
    registry.place_artifact(b"[1]").write_bytes(b"damaged")
    assert registry.offer(*basics(), logged, options=["--artifact", saved("log", [1])]).codes() == ["artifact-mismatch"]


def test_a_refused_manifest_is_not_blamed_on_what_cites_it_and_hides_nothing(registry):
    bad_protocol = protocol(harness={})
    bad_run = run(**BY_NAME, timing=timing(10, minimum=11))
    found = registry.offer(operation(), workload(), implementation(), environment(), bad_protocol, bad_run)
    assert found.codes() == ["missing-field", "statistics-order"]


def test_a_misspelt_kind_is_one_finding(registry):
    documents = [operation() | {"kind": "operationspec"}, workload(operationSpecDigest=None)]
    assert registry.offer(*documents).codes() == ["unknown-kind"]


def test_adding_twice_changes_nothing_and_says_when_metadata_differs(registry):
    registry.add(*ALL)
    before = snapshot(registry.root)
    assert registry.add(*ALL)["findings"] == []
    assert registry.add(run("renamed")).codes("warning") == ["metadata-kept"]
    assert snapshot(registry.root) == before


def test_a_dry_run_says_where_a_run_would_rank(registry):
    registry.add(*basics(), run("a", 500), run("b", 2000))
    before = snapshot(registry.root)
    (placed,) = registry.offer(run(), options=["--dry-run"])["runs"]
    assert (placed["rank"], placed["rankedCount"]) == (2, 3)
    assert snapshot(registry.root) == before


def test_file_names_are_plain_and_short(registry):
    long = "a.b_" + "c" * 190
    paths = [file["path"] for file in registry.add(operation(long), workload(long, of=operation(long)))["added"]]
    folder = f"registry/operations/a-b-{'c' * 44}-{digest(operation(long))[7:19]}"
    name = f"a-b-{'c' * 56}-{digest(workload(of=operation(long)))[7:19]}.yaml"
    assert paths == [f"{folder}/operation.yaml", f"{folder}/workloads/{name}"]


def test_files_beside_a_submission_are_stored(registry):
    kernel = implementation(source={"file": "kernel.cu"})
    observed = run(implementationDigest=None, timing=timing() | {"rawSamples": {"file": "out/samples.json"}})
    submission = saved("work/submission.json", [operation(), workload(), protocol(), environment(), kernel, observed])
    saved("work/out/samples.json", [999, 1001])
    Path("work/kernel.cu").write_bytes(b"code\r\n")
    assert registry.do("add", submission)["runs"][0]["evidence"] == "reproducible"
    source = {"contentDigest": sha256(b"code\r\n"), "fileName": "kernel.cu", "sizeBytes": 6}
    assert registry.file_of(implementation(source=source)).exists()


@pytest.mark.parametrize("name", ["../outside.log", "link.log", ".env", "missing.log", "empty.log", "big.log", "a\0"])
def test_a_submission_cannot_store_just_any_file(registry, name):
    submission = saved("work/submission.json", [*basics(), run(evidence={"logs": {"file": name}})])
    for path, content in {
        "outside.log": "a",
        "work/.env": "a",
        "work/empty.log": "",
        "work/big.log": "a" * 2**21,
    }.items():
        Path(path).write_text(content)
    Path("work/link.log").symlink_to("../outside.log")
    assert registry.do("add", submission).codes() == ["bad-artifact"]


def test_an_artifact_can_be_supplied_later_if_it_is_the_right_one(registry):
    good = run(timing=timing() | {"rawSamples": stored_artifact(b"[1000]")})
    wrong = run("wrong", timing=timing() | {"rawSamples": stored_artifact(b"[5]")})
    registry.add(*basics(), good, wrong)
    assert registry.offer(good, options=["--artifact", saved("five.json", [5])]).codes() == ["bad-artifact"]
    assert registry.offer(wrong, options=["--artifact", "five.json"]).codes() == ["samples-disagree"]
    assert digests(registry.offer(good, options=["--artifact", saved("good.json", [1000])])) == {sha256(b"[1000]")}
