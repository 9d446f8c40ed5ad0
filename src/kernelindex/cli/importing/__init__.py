"""`import`, with one command for each source. Importing `sources` adds those to the group."""

from kernelindex.cli.importing import sources
from kernelindex.cli.importing.group import import_group

__all__ = ["import_group", "sources"]
