"""The frozen table from GPU names to an environment's `hardware`.

Never change or add a row: what `hardware` returns is part of imported digests, also for a name that
it does not know. A new GPU goes in `gpus.csv`.
"""

import re
from collections.abc import Mapping
from typing import Any

# The GPUs of each architecture, named as the driver names them.
# A name that includes a form factor is written as (name, product, form factor).
_NVIDIA: dict[str, tuple[str | tuple[str, str, str], ...]] = {
    "sm_60": (
        "Quadro GP100",
        ("Tesla P100-PCIE-16GB", "P100", "PCIE-16GB"),
        ("Tesla P100-SXM2-16GB", "P100", "SXM2-16GB"),
    ),
    "sm_61": (
        *("Tesla P4", "Tesla P40", "Quadro P400", "Quadro P2000"),
        *(f"GeForce GTX {model}" for model in ("1070", "1070 Ti", "1080", "1080 Ti")),
    ),
    "sm_70": (
        *("Quadro GV100", "TITAN V"),
        *((f"Tesla V100-{form}", "V100", form) for form in ("PCIE-16GB", "PCIE-32GB", "SXM2-16GB", "SXM2-32GB")),
    ),
    "sm_75": (
        *("Tesla T4", "TITAN RTX", "Quadro RTX 6000", "Quadro RTX 8000", "GeForce GTX 1650", "GeForce GTX 1660 Ti"),
        *(f"GeForce RTX {model}" for model in ("2060", "2070", "2080", "2080 Ti")),
    ),
    "sm_80": (
        "A30",
        ("A100 80GB PCIe", "A100", "80GB PCIe"),
        *((f"A100-{form}", "A100", form) for form in ("SXM4-40GB", "SXM4-80GB", "PCIE-40GB")),
        ("A800 80GB PCIe", "A800", "80GB PCIe"),
        *((f"A800-{form}", "A800", form) for form in ("SXM4-40GB", "SXM4-80GB")),
    ),
    "sm_86": (
        *("A2", "A10", "A10G", "A16", "A40"),
        *(f"RTX {model}" for model in ("A400", "A2000", "A4000", "A4500", "A5000", "A6000")),
        *(f"GeForce RTX {model}" for model in ("3050", "3060", "3060 Ti", "3070", "3070 Ti", "3080", "3080 Ti")),
        *("GeForce RTX 3090", "GeForce RTX 3090 Ti"),
    ),
    "sm_89": (
        *("L4", "L20", "L40", "L40S"),
        *(f"RTX {model} Ada Generation" for model in (2000, 4000, 5000, 6000)),
        *(f"GeForce RTX {model}" for model in ("4060", "4060 Ti", "4070", "4070 SUPER", "4070 Ti", "4070 Ti SUPER")),
        *(f"GeForce RTX {model}" for model in ("4080", "4080 SUPER", "4090", "4090 D")),
    ),
    "sm_90": (
        *("H20", "H200", "H800", ("H200 NVL", "H200", "NVL"), ("H800 PCIe", "H800", "PCIe")),
        *((f"H100 {form}", "H100", form) for form in ("80GB HBM3", "PCIe", "NVL")),
        *((f"GH200 {form}", "GH200", form) for form in ("120GB", "480GB")),
    ),
    "sm_100": ("B200", "GB200"),
    "sm_120": (
        *(f"GeForce RTX {model}" for model in ("5060", "5060 Ti", "5070", "5070 Ti", "5080", "5090")),
        *(f"RTX PRO 6000 Blackwell {edition} Edition" for edition in ("Server", "Workstation")),
    ),
    "sm_121": ("GB10",),
}
_AMD = {
    "gfx908": ("Instinct MI100",),
    "gfx90a": ("Instinct MI210", "Instinct MI250", "Instinct MI250X"),
    "gfx942": ("Instinct MI300A", "Instinct MI300X", "Instinct MI325X"),
    "gfx950": ("Instinct MI350X", "Instinct MI355X"),
    "gfx1100": ("Radeon RX 7900 XT", "Radeon RX 7900 XTX"),
}
_VENDORS = ("nvidia", "amd", "intel")
_BRANDS = (*_VENDORS, "geforce", "tesla", "instinct", "radeon")
_VAGUE_WORDS = (*_BRANDS, "gpu", "graphics", "device", "unknown", "cuda", "tm", "n", "a")


def _words(name: str) -> list[str]:
    return re.findall(r"[^\W_]+", name.casefold())


def _key(name: str) -> str:
    """Return a name's key in the table. It has no brand, since drivers and people may leave that out."""
    return "".join(word for word in _words(name) if word not in _BRANDS)


def _table() -> dict[str, dict[str, str]]:
    rows = {}
    for vendor, table in (("NVIDIA", _NVIDIA), ("AMD", _AMD)):
        for architecture, entries in table.items():
            for entry in entries:
                if isinstance(entry, str):
                    name, product, form_factor = entry, entry.removeprefix("Tesla "), ""
                else:
                    name, product, form_factor = entry
                row = {
                    "vendor": vendor.lower(),
                    "product": f"{vendor} {product}",
                    "architecture": architecture,
                }
                if form_factor:
                    row["formFactor"] = form_factor
                rows[_key(name)] = row
    return rows


_KNOWN = _table()


def hardware(gpu_name: str) -> dict[str, str]:
    """Return the `hardware` fields for a GPU's name.

    An unknown name is kept as the product. Nothing is guessed, except a vendor that is in the name.
    """
    if known := _KNOWN.get(_key(gpu_name)):
        return dict(known)
    vendors = [word for word in gpu_name.lower().split() if word in _VENDORS]
    vendor = vendors[0] if vendors else "unknown"
    return {"vendor": vendor, "product": gpu_name, "architecture": "unknown"}


def full_name(found: Mapping[str, Any]) -> str:
    return f"{found['product']} {found.get('formFactor', '')}".strip()


def names_no_gpu(gpu_name: str) -> bool:
    """Return whether a name is too vague to tell the model, like `AMD GPU` or `Graphics Device`."""
    return all(word in _VAGUE_WORDS for word in _words(gpu_name))
