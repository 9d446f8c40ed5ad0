import getpass
import json
import re
import socket
from pathlib import Path

import pytest

from tests.bench.inventories import AMD_SMI, CSV, ROCM, amd_card, amd_inventory, card, install_tool, inventory
from tests.builders import cli, digest, real_data, report


def described(*options):
    result = cli("env", *options, "--format", "json")
    assert result.exit_code == 0, result.output
    return json.loads(result.stdout)


def described_hardware(*options):
    return described(*options)["spec"]["hardware"]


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


def test_retyped_headings_lose_no_field():
    retyped = CSV.replace("driver_version", "Driver Version").replace("memory.total", "Memory Total")
    assert described(*saved(retyped)) == described(*saved(CSV))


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
    monkeypatch.setenv("CUDA_DEVICE_ORDER", "PCI_BUS_ID")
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
        ("[]", "no-gpu"),
        ('[{"gpu": 0, "bdf": "0000:05:00.0"}]', "no-gpu"),
        ('{"gpu_data": [null, 1, {"asic": "N/A"}]}', "missing-flag"),
        ("gpu,market_name,name,version\n0,MI300X,amdgpu,6.8\n", "wrong-format"),
    ],
)
def test_what_is_no_usable_inventory_says_why(text, code):
    assert report("env", *saved(text)).only["code"] == code


def test_amd_smi_s_list_and_object_give_the_card():
    mi300x = {"vendor": "amd", "product": "AMD Instinct MI300X", "architecture": "gfx942", "count": 1}
    for text in (
        amd_inventory(amd_card()),
        json.dumps([amd_card(), amd_card(1)]),
        json.dumps(amd_card()),
        f"[WARNING] The user is not in the group render.\n{amd_inventory(amd_card())}",
        f'[{{"cpu": 0}}]\n{amd_inventory(amd_card())}',
        amd_inventory(amd_card(name="AMD Radeon Graphics", board={"product_name": "Aqua Vanjaram [Instinct MI300X]"})),
    ):
        assert described_hardware(*saved(text)) == mi300x, text
    assert described(*saved(AMD_SMI))["spec"] == {
        "hardware": mi300x | {"memoryBytes": 206141652992},
        "software": {"driver": "6.10.5"},
    }


def test_every_version_of_amd_smi_gives_one_environment():
    watts = {"value": 750, "unit": "W"}
    banner = "Linuxversion6.8.5-45-generic(someone@their-host)(gcc13.2.0)"
    megabytes = {"value": 196592, "unit": "MB"}
    versions = (
        {"driver": {"driver_version": "6.8.5"}, "vram": {"vram_size_mb": 196592}, "limit": {"current_power": 750}},
        {"driver": {"version": "6.8.5"}, "vram": {"size": megabytes}, "limit": {"socket_power": watts}},
        {"driver": {"version": banner}, "vram": {"size": megabytes}, "limit": {"ppt0": {"socket_power_limit": watts}}},
    )
    for sections in versions:
        spec = described(*saved(amd_inventory(amd_card(**sections))))["spec"]
        assert spec["hardware"]["memoryBytes"] == 196592 * 2**20
        assert (spec["software"], spec["settings"]) == ({"driver": "6.8.5"}, {"powerLimitWatts": 750})


def test_a_partition_is_never_its_whole_card():
    first = amd_card(partition={"accelerator_partition": "CPX", "partition_id": 0})
    second = amd_card(1, partition={"accelerator_partition": "N/A", "partition_id": 1})
    whole = amd_card(2, partition={"compute_partition": "SPX", "partition_id": 0})
    options = saved(amd_inventory(first, second, whole))
    products = [described_hardware(*options, "--device", number)["product"] for number in "012"]
    assert products == ["AMD Instinct MI300X CPX", "AMD Instinct MI300X CPX", "AMD Instinct MI300X"]


def rocm(series, version):
    return json.dumps({"card0": {"Card Series": series, "GFX Version": version}})


@pytest.mark.parametrize(
    ("text", "architecture"),
    [
        ("name, memory.total [MiB], compute_cap\nNVIDIA GeForce RTX 2080 SUPER, 8192 MiB, 7.5\n", "sm_75"),
        ("name, compute_cap\nNVIDIA New, 10.3\n", "sm_103"),
        ("name;compute_cap\nNVIDIA New;7,5\n", "sm_75"),
        ("name,compute_cap\nNVIDIA New,9\n", "sm_90"),
        ("name, compute_cap\nNVIDIA New, [N/A]\n", "unknown"),
        (inventory(card("NVIDIA New", architecture="Ada Lovelace")), "sm_89"),
        (inventory(card("NVIDIA New", architecture="Ampere")), "unknown"),
        (inventory(card("NVIDIA B300 SXM6 AC", architecture="Blackwell")), "sm_103"),
        (inventory(card("NVIDIA H100", slices=[16])), "sm_90"),
        (rocm("Navi 22 [Radeon RX 6700 XT]", "gfx1031"), "gfx1031"),
        (rocm("New", "gfx1010"), "gfx1010"),
        (rocm("New", "gfx9010"), "gfx90a"),
        (rocm("New", "gfx11000"), "gfx1100"),
        (rocm("New", "gfx12001"), "gfx1201"),
        (rocm("AMD Instinct MI300X VF", "N/A"), "gfx942"),
        (amd_inventory(amd_card(name="New", target="gfx950")), "gfx950"),
        (amd_inventory(amd_card(name="New", target=f"gfx{2**64 - 1}")), "unknown"),
    ],
)
def test_the_architecture_is_the_inventory_s_or_the_table_s(text, architecture):
    assert described_hardware(*saved(text))["architecture"] == architecture


def test_amd_smi_is_asked_where_it_is_the_only_tool_that_works(monkeypatch):
    split = amd_inventory(amd_card(partition={"accelerator_partition": "DPX"}))
    install_tool(monkeypatch, "amd-smi", AMD_SMI, given={"--partition": (split, 0)})
    assert described_hardware()["product"] == "AMD Instinct MI300X DPX"
    install_tool(monkeypatch, "amd-smi", "The driver is not loaded.", status=255)
    assert "not loaded" in report("env").only["message"]
    install_tool(monkeypatch, "amd-smi", AMD_SMI, given={"--limit": ("A virtual machine has no such option.", 2)})
    assert described()["spec"]["software"]["driver"] == "6.10.5"
    install_tool(monkeypatch, "rocm-smi", ROCM)
    assert described()["spec"]["software"]["driver"] == "6.8"


def test_cuda_s_number_picks_no_card_where_its_order_may_differ(monkeypatch):
    install_tool(monkeypatch, "nvidia-smi", inventory(card("NVIDIA L4"), card(uuid="GPU-bbbb")))
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "0")
    assert "--device with one of 0 (NVIDIA L4)" in report("env").only["hint"]
    assert described_hardware("--device", "1")["product"] == "NVIDIA H100"
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "GPU-bbbb")
    assert described_hardware()["product"] == "NVIDIA H100"
    install_tool(monkeypatch, "nvidia-smi", inventory(card(), card(uuid="GPU-bbbb")))
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "1")
    assert described_hardware()["product"] == "NVIDIA H100"


def test_a_slice_is_found_by_either_form_of_its_name(monkeypatch):
    listing = (
        "GPU 0: NVIDIA L4 (UUID: GPU-aaaa)\n"
        "GPU 1: NVIDIA H100 PCIe (UUID: GPU-bbbb)\n"
        "  MIG 1g.10gb     Device  0: (UUID: MIG-1111)\n"
        "  MIG 2g.20gb     Device  1: (UUID: MIG-2222)\n"
    )
    cards = inventory(card("NVIDIA L4"), card(slices=[16, 32], uuid="GPU-bbbb"))
    install_tool(monkeypatch, "nvidia-smi", cards, given={"-L": (listing, 0)})
    for visible, size in (("MIG-1111", "16-SM"), ("MIG-2222,MIG-1111", "32-SM"), ("MIG-GPU-bbbb/4/0", "32-SM")):
        monkeypatch.setenv("CUDA_VISIBLE_DEVICES", visible)
        assert size in described_hardware()["product"]
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "MIG-3333")
    assert "--device with one of 1:0" in report("env").only["hint"]
    install_tool(monkeypatch, "nvidia-smi", inventory(card()))
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "MIG-1111")
    assert "lists none" in report("env").only["message"]


def test_slices_of_one_size_need_no_choice():
    assert "16-SM" in described_hardware(*saved(inventory(card(slices=[16, 16]))))["product"]


@pytest.mark.parametrize(
    ("variables", "product"),
    [
        ({"ROCR": "1", "HIP": "0"}, "MI210"),
        ({"ROCR": "2,0", "HIP": "1"}, "MI100"),
        ({"ROCR": "2,1"}, "MI300X"),
        ({"HIP": "1", "CUDA": "2"}, "MI210"),
        ({"ROCR": "1,2", "CUDA": "1"}, "MI300X"),
        ({"ROCR": "GPU-000000000000ABC2"}, "MI300X"),
        ({"ROCR": "1", "HIP": "1"}, "MI210"),
        ({"ROCR": "", "HIP": "0"}, None),
        ({"ROCR": "1", "HIP": "-1"}, None),
    ],
)
def test_hip_counts_within_rocr_s_list(monkeypatch, variables, product):
    cards = amd_inventory(amd_card(0, "MI100"), amd_card(1, "MI210"), amd_card(2, "MI300X"))
    install_tool(monkeypatch, "amd-smi", cards)
    for runtime, value in variables.items():
        monkeypatch.setenv(f"{runtime}_VISIBLE_DEVICES", value)
    expected = f"AMD Instinct {product}" if product else described_hardware("--cpu")["product"]
    assert described_hardware()["product"] == expected


def test_the_triton_of_pytorch_s_rocm_build_has_its_version(monkeypatch, tmp_path):
    folder = tmp_path / "packages" / "triton_rocm-3.6.0.dist-info"
    folder.mkdir(parents=True)
    (folder / "METADATA").write_text("Name: triton-rocm\nVersion: 3.6.0\n")
    monkeypatch.syspath_prepend(folder.parent)
    install_tool(monkeypatch, "amd-smi", AMD_SMI)
    assert described()["spec"]["software"]["libraries"]["triton"] == "3.6.0"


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
