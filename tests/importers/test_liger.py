from pathlib import Path

import pytest

from tests.builders import cli
from tests.importers.samples import digests, liger, liger_row, skips, standings, write
from tests.site.markup import Markup


@pytest.fixture
def load(registry):
    return lambda content, *options: registry.do("import", "liger", write(Path("data.csv"), content), *options)


def test_passes_metrics_and_configurations_stay_apart(load, registry):
    cases = ({}, {"mode": "backward"}, {"metric": "memory,MB"}, {"config": {"M": 16}}, {"x": "llama_3"}, {"mode": ""})
    result = load(
        liger(*(liger_row(who, median, **case) for case in cases for who, median in (("torch", 2), ("liger", 1))))
    )
    assert (result["findings"], result["notes"]) == ([], ["Times that state no zone are taken as UTC."])
    assert standings(registry) == [[("liger", 1), ("torch", 2)], *[[("liger", 10**6), ("torch", 2 * 10**6)]] * 5]
    groups = registry.published("index.json")["groups"]
    assert {(g["metric"]["unit"], g["lead"], g["runs"][0]["speedup"]) for g in groups} == {
        ("ns", "unknown", 2),
        ("mib", "unknown", 2),
    }


def test_the_version_is_of_liger_s_own_providers_alone(load, registry):
    load(liger(*(liger_row(who, 1 + n, version=f"0.{n}.0") for who in ("liger_tiled", "huggingface") for n in (1, 2))))
    (group,) = registry.build("--no-site")["groups"]
    kernels = {run["implementation"]["digest"]: run["implementation"] for run in group["runs"]}.values()
    assert sorted((one["label"], one["revision"] or "", one["licence"]) for one in kernels) == [
        ("huggingface", "", None),
        ("liger_tiled", "0.1.0", "BSD-2-Clause"),
        ("liger_tiled", "0.2.0", "BSD-2-Clause"),
    ]


def test_search_and_pages_show_real_names_and_never_another_source_s_machine(seeded):
    rows = [liger_row(mode=mode).replace("A100-SXM4-80GB", "H100 PCIe") for mode in ("forward", "backward")]
    (run, _) = digests(seeded.do("import", "liger", write(Path("data.csv"), liger(*rows))))
    seeded.build()
    site = seeded.root / "site"
    found = cli("search", "rms_norm", "--gpu", "h100", "--dtype", "bf16", "--index", site).stdout
    assert ("rms_norm · forward · bf16" in found, "rms_norm · backward · bf16" in found) == (True, True)
    dossier = seeded.published(f"runs/{run[7:]}.json")
    pages = [f"runs/{run[7:]}.html", dossier["links"]["operation"].replace(".json", ".html"), "operations.html"]
    texts = [Markup(site / page).text for page in pages]
    assert "benchmark rms_norm dtype bf16 pass" in texts[0]
    assert ("h 1024 m 8 eps fp64 1e-06" in texts[0], "latency · p20 450 µs" in texts[0]) == (True, True)
    texts += [cli("show", one, "--index", site).stdout for one in (run, dossier["operation"]["digest"])]
    assert not [text for text in texts if "unspecified" in text or "opaque" in text or "Lambda" in text]


def test_bad_rows_are_skipped_with_their_lines(load):
    rows = [
        liger_row(config={"H": None, "shape": [1, 2]}),
        liger_row(config={"H": 1024, "shape": [1, 2]}),
        liger_row(median=float("nan")),
        liger_row(config={"h": 5}),
        liger_row(config=[1]),
        liger_row(metric="speed,furlongs"),
        liger_row().replace("2025-01-02 03:04:05", "1/2/2025 3:04"),
        liger_row().rpartition(",")[0],
    ]
    result = load(liger(*rows))
    assert (result["rows"]["added"], result["rows"]["present"]) == (1, 1)
    assert skips(result) == ["no-figure", "name-collision", "wrong-type", "unknown-unit", "bad-value", "missing-field"]
    assert [skip["reason"]["line"] for skip in result["skipped"]] == [4, 5, 6, 7, 8, 9]


@pytest.mark.parametrize("lost", [3, 30, 70])
def test_a_cut_off_file_says_where(load, lost):
    finding = load(liger(liger_row(), liger_row("torch"))[:-lost]).only
    assert (finding["code"], finding["line"]) == ("cut-off", 3)


def test_percentiles_out_of_order_get_a_caveat(load):
    assert "out of order" in load(liger(liger_row().replace("0.45", "0.6")))["runs"][0]["caveat"]


def test_a_name_in_another_letter_case_is_the_same_name(load):
    def rows(*providers, mode="forward"):
        first, *others = providers
        later = [liger_row(provider, x=str(size)) for size, provider in enumerate(others, 1)]
        return liger(liger_row(first, mode=mode), *later)

    clean = digests(load(rows("liger", "liger", "torch", "megatron", "megatron")))
    retyped = load(rows("Liger", "LIGER", "Torch", "Megatron", "megatron", mode="Forward."))
    assert (digests(retyped), retyped["added"]) == (clean, [])


def test_a_name_that_every_row_spells_alike_keeps_its_digest(load, registry):
    load(liger(liger_row("FlashAttn"), liger_row("FlashAttn", x="2")))
    assert standings(registry) == [[("FlashAttn", 500_000)]] * 2
