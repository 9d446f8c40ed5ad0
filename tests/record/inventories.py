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


def card(name="NVIDIA H100 PCIe", slices=None, uuid="GPU-aaaa"):
    devices = "".join(
        f"<mig_device><device_attributes><shared><multiprocessor_count>{count}</multiprocessor_count></shared>"
        f"</device_attributes><fb_memory_usage><total>{count * 600} MiB</total></fb_memory_usage></mig_device>"
        for count in slices or ()
    )
    return (
        f"<gpu><product_name>{name}</product_name><uuid>{uuid}</uuid><persistence_mode>Enabled</persistence_mode>"
        f"<mig_mode><current_mig>{'N/A' if slices is None else 'Enabled'}</current_mig></mig_mode>"
        f"<mig_devices>{devices}</mig_devices><fb_memory_usage><total>81559 MiB</total></fb_memory_usage>"
        "<gpu_power_readings><current_power_limit>350.00 W</current_power_limit></gpu_power_readings></gpu>"
    )


def inventory(*cards):
    versions = "<driver_version>570.10</driver_version><cuda_version>13.9</cuda_version>"
    return f'<?xml version="1.0" ?>\n<nvidia_smi_log>{versions}{"".join(cards)}</nvidia_smi_log>\n'


def install_tool(monkeypatch, name, output, status=0):
    """The path then holds only such programs."""
    program = Path("bin", name).resolve()
    program.parent.mkdir(exist_ok=True)
    program.write_text(f"#!/bin/sh\nprintf '%s' {shlex.quote(output)}\nexit {status}\n")
    program.chmod(0o755)
    monkeypatch.setenv("PATH", str(program.parent))
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
