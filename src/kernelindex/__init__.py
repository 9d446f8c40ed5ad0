"""A Git-backed registry of GPU-kernel benchmark results. `Index` reads a published one."""

from typing import TYPE_CHECKING

from kernelindex.format.findings import RefusedError, SetupError

if TYPE_CHECKING:
    from kernelindex.index.client import Index

__all__ = ["Index", "RefusedError", "SetupError", "__version__"]
__version__ = "0.2.0"
GENERATOR = f"kernelindex-registry {__version__}"


def __getattr__(name: str) -> object:
    if name == "Index":  # Every command imports this module, and few need the client.
        from kernelindex.index.client import Index

        return Index
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
