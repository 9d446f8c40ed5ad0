"""Arguments in, text out."""

from kernelindex.cli.commands import main

__all__ = ["main"]
