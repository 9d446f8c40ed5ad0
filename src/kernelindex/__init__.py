"""A Git-backed registry of GPU-kernel benchmark results."""

__version__ = "0.1.0"
