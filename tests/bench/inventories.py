"""Inventories of our own making, and programs that print them."""

import json
import shlex
from pathlib import Path

CSV = (
    "name, serial, driver_version, memory.total [MiB], power.limit [W], persistence_mode, ecc.mode.current, "
    "mig.mode.current\nNVIDIA H100 PCIe, 1650000000000, 570.10, 81559 MiB, 350.00 W, Enabled, [N/A], Disabled\n"
)
ROCM = json.dumps(
    {"card0": {"Card Series": "AMD Instinct MI300X", "Unique ID": "0xabc"}, "system": {"Driver version": "6.8"}}
)
AMD_SMI = """{"gpu_data": [{"gpu": 0,
  "asic": {"market_name": "AMD Instinct MI300X", "target_graphics_version": "gfx942"},
  "driver": {"name": "amdgpu", "version": "6.10.5"},
  "vram": {"type": "HBM", "size": {"value": 196592, "unit": "MB"}}}]}
"""


def amd_card(number=0, name="AMD Instinct MI300X", target="gfx942", **sections):
    asic = {"market_name": name, "target_graphics_version": target, "asic_serial": f"0xABC{number}"}
    return {"gpu": number, "asic": asic, **sections}


def amd_inventory(*cards):
    return json.dumps(cards, indent=2)


def card(name="NVIDIA H100 PCIe", slices=None, uuid="GPU-aaaa", architecture="N/A"):
    devices = "".join(
        f"<mig_device><gpu_instance_id>{number}</gpu_instance_id><compute_instance_id>0</compute_instance_id>"
        f"<device_attributes><shared><multiprocessor_count>{count}</multiprocessor_count></shared>"
        f"</device_attributes><fb_memory_usage><total>{count * 600} MiB</total></fb_memory_usage></mig_device>"
        for number, count in enumerate(slices or (), start=3)
    )
    return (
        f"<gpu><product_name>{name}</product_name><uuid>{uuid}</uuid><persistence_mode>Enabled</persistence_mode>"
        f"<product_architecture>{architecture}</product_architecture>"
        f"<mig_mode><current_mig>{'N/A' if slices is None else 'Enabled'}</current_mig></mig_mode>"
        f"<mig_devices>{devices}</mig_devices><fb_memory_usage><total>81559 MiB</total></fb_memory_usage>"
        "<gpu_power_readings><current_power_limit>350.00 W</current_power_limit></gpu_power_readings></gpu>"
    )


def inventory(*cards):
    versions = "<driver_version>570.10</driver_version><cuda_version>13.9</cuda_version>"
    return f'<?xml version="1.0" ?>\n<nvidia_smi_log>{versions}{"".join(cards)}</nvidia_smi_log>\n'


def install_tool(monkeypatch, name, output, status=0, given=None):
    """The path then holds only such programs. `given` maps an option to the output and status that it causes."""
    program = Path("bin", name).resolve()
    program.parent.mkdir(exist_ok=True)
    lines = ["#!/bin/sh"]
    for option, (its_output, its_status) in (given or {}).items():
        lines.append(
            f"case \" $* \" in *' {option} '*) printf '%s' {shlex.quote(its_output)}; exit {its_status};; esac"
        )
    lines.append(f"printf '%s' {shlex.quote(output)}\nexit {status}\n")
    program.write_text("\n".join(lines))
    program.chmod(0o755)
    monkeypatch.setenv("PATH", str(program.parent))
    for variable in ("CUDA_VISIBLE_DEVICES", "CUDA_DEVICE_ORDER", "HIP_VISIBLE_DEVICES", "ROCR_VISIBLE_DEVICES"):
        monkeypatch.delenv(variable, raising=False)
