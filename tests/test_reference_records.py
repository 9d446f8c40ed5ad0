"""The five run pages that define the product, against the project's own registry."""

import json
import re

import pytest

from tests.builders import RECORDS, SHUFFLENET, commit, digest, git, report, snapshot

PAGES = sorted(RECORDS.glob("*.txt"))


def bundle_of(page):
    text = page.read_text(encoding="utf-8")
    return json.JSONDecoder().raw_decode(text, text.index("{"))[0]


def test_there_are_five():
    assert len(PAGES) == 5


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_validates_as_saved_with_or_without_a_registry(page, seeded):
    assert seeded.do("validate", page)["findings"] == []
    alone = report("validate", page)
    assert (alone.exit_code, alone.codes("warning")) == (0, ["unknown-source", *["unresolved-reference"] * 2])


def test_adding_them_changes_nothing(seeded):
    before = snapshot(seeded.root)
    added = seeded.do("add", *PAGES, RECORDS / "referenced.json")
    assert (added.exit_code, added["added"], added["findings"], len(added["runs"])) == (0, [], [], 5)
    assert snapshot(seeded.root) == before


def test_a_page_alone_names_the_import_that_brings_the_rest(registry):
    refused = registry.do("add", RECORDS / "softplus.txt")
    hints = [finding["hint"] for finding in refused["findings"] if finding["severity"] == "error"]
    assert len(hints) == 2
    assert all(re.search("import kernelbench .* --only level1/29_Softplus.py", hint) for hint in hints)
    assert len(registry.do("add", *PAGES, RECORDS / "referenced.json")["runs"]) == 5


def test_the_registry_has_each_problem_on_both_hosts_in_both_modes(seeded):
    operations = {digest(document) for document in json.loads((RECORDS / "referenced.json").read_bytes())}
    groups = [
        group
        for group in seeded.build()["groups"]
        if group["operation"]["digest"] in operations and group["environment"]["name"].startswith("kernelbench-")
    ]
    imported = [run for group in groups for run in group["runs"] if run["source"] == "kernelbench"]
    assert (len(groups), len(imported)) == (10, 20)
    assert {run["implementation"]["project"]["title"] for run in imported} == {"PyTorch"}
    assert seeded.dossier(bundle_of(RECORDS / "softplus.txt")["run"])["group"]["lead"] == "within_noise"


def test_the_shufflenet_dossier_has_every_fact_of_its_page(seeded):
    seeded.write(
        "registry.yaml", "formatVersion: 1\nbaseUrl: https://example.com/k/\nrepository: https://example.com/r"
    )
    git(seeded.root, "init")
    commit(seeded.root, "2026-08-26T10:00:00Z")
    seeded.build("--as-of", "2026-12-25")
    page = bundle_of(RECORDS / "shufflenet-page.txt")
    dossier = seeded.published(f"runs/{SHUFFLENET[7:]}.json")

    def has(facts, **expected):
        assert {key: facts[key] for key in expected} == expected

    has(dossier, digest=SHUFFLENET, status="passed", evidence="reported", stale=True, rank=1, correctnessChecked=False)
    has(dossier, value=13_500_000, interval=[13_487_985, 13_512_015], samples=100, artifacts=[], attestations=[])
    has(dossier, observedAt="2026-03-05T08:38:15.000Z", publishedAt="2026-08-26T10:00:00Z")
    has(dossier["metric"], name="latency", statistic="mean", unit="ns")
    assert dossier["group"]["key"].startswith("sha256:3dfb9714892f4eaf")
    has(dossier["group"], profile="source_native")
    has(dossier["implementation"], label="torch.compile (inductor)", revision=None)
    has(dossier["implementation"]["project"], title="PyTorch")
    has(dossier["operation"], title="ShuffleNet")
    axes = {"width": 224, "height": 224, "batch_size": 10, "input_channels": 3}
    has(dossier["workload"], axes=axes, dtypes=["fp32"], comparator="not_asserted")
    assert dossier["tensors"] == [{"name": "input_1", "dtype": "fp32", "shape": [10, 3, 224, 224]}]
    assert {(m["statistic"], m["value"], m["samples"]) for m in dossier["measurements"]} == {
        ("maximum", 13_700_000, 100),
        ("mean", 13_500_000, 100),
        ("minimum", 13_300_000, 100),
        ("std", 61_300, None),
    }
    has(dossier["protocol"], harness="KernelBench timing scripts", timer="cuda_events", primaryStatistic="mean")
    has(dossier["protocol"], comparabilityFamily="kernelbench_baseline_timing")
    has(dossier["environment"], product="NVIDIA H100", architecture="sm_90")
    has(
        dossier["provenance"],
        externalId="H100_PCIe_LambdaLabs/torch-compile-inductor/level3/26_ShuffleNet.py",
        metrics={"max_ms": 13.7, "min_ms": 13.3, "std_ms": 0.0613, "mean_ms": 13.5},
    )
    has(dossier["provenance"]["credit"], name="KernelBench baseline timings", licence="MIT")
    has(dossier["manifests"], **page)
    links = dossier["links"]
    has(links, permalink=f"https://example.com/k/runs/{SHUFFLENET[7:]}.json", repository="https://example.com/r")
    assert seeded.published(links["json"]) == dossier
    assert seeded.published(links["operation"])["operation"]["title"] == "ShuffleNet"
