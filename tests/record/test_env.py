import getpass
import json
import re
import socket
from pathlib import Path

import pytest

from tests.builders import cli, digest, real_data, report
from tests.record.inventories import CSV, ROCM, card, install_tool, inventory


def described(*options):
    result = cli("env", *options, "--format", "json")
    assert result.exit_code == 0, result.output
    return json.loads(result.stdout)


def saved(text, encoding="utf-8"):
    Path("saved.txt").write_text(text, encoding=encoding)
    return "--from", "saved.txt"


def test_without_a_gpu_it_is_the_cpu_the_same_each_time_and_not_personal(monkeypatch):
    monkeypatch.setenv("PATH", "")
    printed = cli("env").stdout
    assert (printed, report("validate", "-", stdin=printed)["findings"]) == (cli("env").stdout, [])
    assert described()["spec"]["hardware"]["formFactor"].endswith("-core")
    assert not {socket.gethostname(), getpass.getuser()} & set(re.findall(r"[\w.-]+", printed))


def test_xml_and_csv_of_one_card_are_one_environment():
    from_xml = described(*saved(inventory(card())))
    assert from_xml["spec"] == {
        "hardware": {
            "vendor": "nvidia",
            "product": "NVIDIA H100",
            "architecture": "sm_90",
            "formFactor": "PCIe",
            "memoryBytes": 81559 * 2**20,
            "count": 1,
        },
        "software": {"driver": "570.10"},
        "settings": {"persistenceMode": True, "powerLimitWatts": 350},
    }
    assert (
        described(*saved(CSV, "utf-16")) == described(*saved(CSV.replace(" MiB,", ",").replace(" W,", ","))) == from_xml
    )


def test_a_slice_is_never_its_whole_card_or_a_slice_of_another_size(monkeypatch):
    cards = (
        card("NVIDIA H200"),
        card("NVIDIA H200", slices=[]),
        card("NVIDIA H200", slices=[16]),
        card("NVIDIA H200", slices=[32]),
    )
    assert len({described(*saved(inventory(one)))["spec"]["hardware"]["product"] for one in cards}) == 4
    assert "does not give the size" in cli("env", *saved(CSV.replace("Disabled", "Enabled"))).stderr
    assert "MIG" in report("env", *saved("name\nNVIDIA A100-SXM4-40GB\n")).only["message"]


def test_of_cards_that_differ_one_must_be_chosen(monkeypatch):
    mixed = inventory(card(), card("NVIDIA L4", uuid="GPU-bbbb"), card(slices=[16, 32]))
    install_tool(monkeypatch, "nvidia-smi", mixed)
    assert "1 (NVIDIA L4), 2:0 (NVIDIA H100 PCIe, a slice)" in report("env").only["hint"]
    assert "32-SM" in described("--device", "2:1")["spec"]["hardware"]["product"]
    for visible, product in (
        ("1,0", "NVIDIA L4"),
        ("GPU-bbbb", "NVIDIA L4"),
        ("", described("--cpu")["spec"]["hardware"]["product"]),
    ):
        monkeypatch.setenv("CUDA_VISIBLE_DEVICES", visible)
        assert described()["spec"]["hardware"]["product"] == product


def test_a_live_machine_has_its_toolkit_and_frameworks(monkeypatch):
    install_tool(monkeypatch, "nvidia-smi", inventory(card(), card(uuid="GPU-bbbb")))
    install_tool(monkeypatch, "nvcc", "Cuda compilation tools, release 12.10, V12.10.1")
    software = described()["spec"]["software"]
    assert (software["cudaToolkit"], software["driver"], "framework" in software) == ("12.10", "570.10", True)
    assert report("digest", "-", stdin=cli("env").stdout)["manifests"][0]["digest"] == digest(described())


def test_a_tool_that_fails_is_no_reason_to_describe_the_cpu(monkeypatch):
    install_tool(monkeypatch, "nvidia-smi", "It could not communicate with the driver.", status=9)
    assert "could not communicate" in report("env").only["message"]
    install_tool(monkeypatch, "rocm-smi", f"WARNING: a GPU is in a low-power state\n{ROCM}")
    assert described()["spec"]["hardware"]["architecture"] == "gfx942"


@pytest.mark.parametrize(
    ("text", "code"),
    [
        (inventory(card())[:-40], "cut-off"),
        (CSV[:-30], "cut-off"),
        (inventory(), "no-gpu"),
        ('<!DOCTYPE a [<!ENTITY b "c">]><a/>', "wrong-format"),
        ("+-----+\n| NVIDIA-SMI 570.10 |\n", "wrong-format"),
        (inventory(card("Graphics Device")), "missing-flag"),
    ],
)
def test_what_is_no_usable_inventory_says_why(text, code):
    assert report("env", *saved(text)).only["code"] == code


def test_every_real_inventory():
    files = [file for tool in ("nvidia-smi", "rocm-smi") for file in real_data(tool).glob("*/*.*")]
    found, nameless = {}, set()
    for file in files:
        if cli("env", "--from", file).exit_code:
            assert "--gpu" in report("env", "--from", file).only["hint"]
            nameless.add(file.name)
        printed = cli("env", "--from", file, *(("--gpu", "Some model") if file.name in nameless else ())).stdout
        (manifest,) = report("digest", "-", stdin=printed)["manifests"]
        found[file.name] = manifest["digest"]
        assert not re.search(r"GPU-|0x[0-9a-f]{8}|N/A|[0-9]{13}", printed), file
    assert (len(files), nameless) == (22, {"gtx-1660-ti.xml", "rx6700xt_rocm430.json", "vega-10-XT.json"})
    idle = {name: value for name, value in found.items() if ".idle." in name}
    assert [found[name.replace(".idle.", ".load.")] for name in idle] == list(idle.values())
    assert len(set(idle.values())) == 3
