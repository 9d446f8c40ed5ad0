"""The one table from GPU names to `hardware`. A row is part of every digest made with it, so none is ever changed."""

_KNOWN = {
    "NVIDIA H100 80GB HBM3": ("nvidia", "NVIDIA H100", "sm_90", "80GB HBM3"),
    "NVIDIA H100 PCIe": ("nvidia", "NVIDIA H100", "sm_90", "PCIe"),
}
_VENDORS = ("nvidia", "amd", "intel")


def hardware(gpu_name: str) -> dict[str, str]:
    """An unknown name is kept as the product, with nothing guessed but a vendor that it names."""
    if gpu_name in _KNOWN:
        return dict(zip(("vendor", "product", "architecture", "formFactor"), _KNOWN[gpu_name], strict=True))
    vendor = next((word for word in gpu_name.lower().split() if word in _VENDORS), "unknown")
    return {"vendor": vendor, "product": gpu_name, "architecture": "unknown"}
