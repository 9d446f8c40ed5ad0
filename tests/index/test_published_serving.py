"""The published serving files, and the commands that read them."""

import csv
import io
import json
import shutil

import pytest

from kernelindex import Index
from kernelindex.format.schemas import explaining_validator
from kernelindex.format.zstandard import zstd
from tests.builders import (
    PROJECT,
    Registry,
    attestation,
    basics,
    cli,
    commit,
    correction,
    digest,
    real_data,
    report,
    run,
    sha256,
)
from tests.conftest import isolate
from tests.serving_builders import configuration, from_source, measured, requests, served, serving_basics

BOUND = {"metric": "ttft_ms", "statistic": "p99", "operator": "<=", "value": 450, "unit": "ms"}
TUNED = configuration("tuned", parallelism={"tensor": 8})
BOUNDED = requests("bounded", slo=[BOUND], tokens={"prompt": {"distribution": "fixed", "mean": 1024}})
QUICK = served("quick", 500, 20, by=TUNED, sourceNative=from_source(), caveats=["=1+1 \x1b[31m"])
WRONG = served("wrong", 5000, 10)
SECONDS = served("seconds", measurements=[measured("ttft_ms", 0.1, "s"), served()["spec"]["measurements"][1]])
RUNS = [served(), QUICK, served("beaten", 900, 150), WRONG, SECONDS, served("alone", on=BOUNDED)]


@pytest.fixture(scope="module")
def built(tmp_path_factory, template_registry, keys):
    folder = tmp_path_factory.mktemp("serving")
    with pytest.MonkeyPatch.context() as monkeypatch:
        isolate(monkeypatch, folder)
        registry = Registry(shutil.copytree(template_registry, folder / "registry"))
        registry.write("sources/lab.yaml", "name: Lab\nattribution: By the lab\n")
        said = attestation(QUICK, type="reproduced")
        registry.add(*basics(), run(), *serving_basics(), TUNED, BOUNDED, *RUNS, correction(WRONG), said)
        key = keys["stranger"]
        key.signature_file(registry.file_of(said)).write_bytes(key.signature_of(said))
        commit(registry.root)
        registry.build()
    return registry


def dossier_path(document):
    return f"serving/runs/{digest(document)[7:]}.json"


def test_cohorts_and_their_frontiers(built):
    alone, cohort = sorted(built.published("serving.json")["cohorts"], key=lambda one: len(one["runs"]))
    assert cohort["frontier"] == [digest(served()), digest(QUICK)]
    assert [one["name"] for one in cohort["runs"][:3]] == ["served", "quick", "beaten"]
    reasons = {one["name"]: one["reasons"] for one in cohort["runs"] if one["reasons"]}
    assert reasons == {"wrong": ["RETRACTED"], "seconds": ["UNEXPECTED_UNIT"]}
    assert (cohort["workload"]["concurrency"], cohort["topology"]["family"]) == (8, "H100")
    assert cohort["runs"][1]["configuration"]["settings"] == {"parallelism.tensor": "8"}
    assert cohort["runs"][1]["publishedAt"] == "2026-03-01T12:00:00Z"
    assert alone["workload"]["slo"] == [BOUND]


def test_a_dossier_lists_no_other_run_so_it_does_not_grow_with_its_cohort(built):
    dossier = built.published(dossier_path(QUICK))
    assert dossier["onFrontier"]
    assert digest(served()) not in json.dumps(dossier)


def test_the_kernel_files_keep_to_kernels(built):
    index = built.published("index.json")
    assert index["counts"] == {"operations": 1, "groups": 1, "runs": 1}
    assert [path.stem for path in (built.root / "site" / "runs").glob("*.json")] == [digest(run())[7:]]


def test_the_files_meet_their_schemas(built):
    serving = built.published("serving.json")
    explaining_validator("serving").validate(serving)
    explaining_validator("model-cohorts").validate(built.published(serving["models"][0]["file"]))
    for document in (QUICK, WRONG):
        explaining_validator("serving-dossier").validate(built.published(dossier_path(document)))


def test_it_verifies(built):
    verified = built.do("verify")
    assert (verified["findings"], verified["signatures"]) == ([], 1)
    assert verified["serving"] == {"models": 1, "cohorts": 2, "runs": 6}


def without_models(content):
    return json.dumps(json.loads(content) | {"models": [], "cohorts": []})


@pytest.mark.parametrize(
    ("path", "change", "code"),
    [
        ("serving.json", lambda text: text.replace('"onFrontier":false', '"onFrontier":true'), "not-as-computed"),
        ("serving.json", lambda text: text.replace('"value":450', '"value":45'), "not-as-computed"),
        ("serving.json", without_models, "unexpected-file"),
        (dossier_path(QUICK), lambda text: text.replace('"value":500', '"value":501'), "digest-mismatch"),
        (dossier_path(QUICK), lambda text: text.replace("Ran it.", "Faked."), "bad-signature"),
        (dossier_path(WRONG), lambda text: text.replace('["RETRACTED"]', "[]"), "not-as-computed"),
    ],
)
def test_verify_notices_an_edit_with_fresh_checksums(built, tmp_path, path, change, code):
    site = shutil.copytree(built.root / "site", tmp_path / "site")
    old = (site / path).read_bytes()
    new = change(old.decode()).encode()
    (site / path).write_bytes(new)
    (site / "SHA256SUMS").write_text((site / "SHA256SUMS").read_text().replace(sha256(old)[7:], sha256(new)[7:]))
    assert code in report("verify", site).codes()


def test_show(built):
    def show(*arguments):
        return cli("show", *arguments, "--index", built.root / "site")

    text = show("quick").stdout
    assert text == show(digest(QUICK)[7:15]).stdout
    for part in ("500 tokens/s", "parallelism.tensor", "Lab · By the lab", "v1/7", "runner-a (unlisted): reproduced"):
        assert part in text
    assert "Caveat: =1+1" in text
    assert "\x1b" not in text
    assert "RETRACTED, says maintainer" in show("wrong").stdout
    key = built.published(dossier_path(QUICK))["cohort"]["key"]
    assert "unexpected unit" in show(key[7:15]).stdout
    assert "llama: 2 cohorts" in show("Llama").stdout
    assert "serving run" in show("quick", "--cite").stderr


def test_export(built):
    rows = list(csv.DictReader(io.StringIO(cli("export", "--serving", "--index", built.root / "site").stdout)))
    assert len(rows) == 2 * len(RUNS)
    (row,) = (row for row in rows if (row["name"], row["metric"]) == ("quick", "ttft_ms"))
    assert (row["value"], row["better"], row["on_frontier"], row["concurrency"]) == ("20.0", "lower", "true", "8")
    assert row["caveats"].startswith("'=1+1")
    assert len(cli("export", "--index", built.root / "site").stdout.splitlines()) == 2


def test_a_dossier_can_be_added_to_another_registry(built, registry):
    added = registry.do("add", built.root / "site" / dossier_path(QUICK))
    assert (added["findings"], added["servingRuns"][0]["digest"]) == ([], digest(QUICK))


def test_an_older_index_has_no_serving_results():
    older = PROJECT / "tests" / "released" / "format-1" / "index"
    with Index(older) as index:
        assert index._answer(lambda reader: reader.serving.cohorts) == ()
    assert len(cli("export", "--serving", "--index", older).stdout.splitlines()) == 1


def test_the_serving_template_needs_no_digest(registry):
    added = registry.do("add", "-", stdin=cli("new", "serving").stdout)
    assert (added["findings"], len(added["added"]), added["servingRuns"][0]["onFrontier"]) == ([], 5, True)


def test_every_exported_digest_and_key(registry):
    with real_data("kernelindex-export/catalog-serving.jsonl.zst").open("rb") as file:
        lines = [json.loads(line) for line in zstd.decompress(file.read()).splitlines()]
    rows = [line["row"] for line in lines if line["table"] != "projects" and "manifest" in line["row"]]
    added = registry.add(*(row["manifest"] for row in rows))
    exported = {value for row in rows for name, value in row.items() if name.endswith("Digest")}
    assert {file["digest"] for file in added["added"]} == exported
    keys = {one["digest"]: one["key"] for one in added["servingRuns"]}
    assert keys == {row["runDigest"]: row["cohortKey"] for row in rows if "runDigest" in row}
    assert (len(keys), len(set(keys.values()))) == (362, 135)
