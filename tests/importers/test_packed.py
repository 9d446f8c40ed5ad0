"""A large import keeps its manifests as bytes."""

import gc
import tracemalloc
from pathlib import Path

from kernelindex.importers import collector
from kernelindex.importers.options import ImportOptions
from kernelindex.importers.table.importer import TableOptions, import_table
from tests.importers.samples import write

OPTIONS = ImportOptions(gpu="L4", observed_at="2026-01-01", project="p", revision="1")


def bytes_held_by_import(table):
    """What stays in memory once every manifest has been looked at, apart from the few that are kept unpacked."""
    tracemalloc.start()
    try:
        imported = import_table(table, OPTIONS, TableOptions(unit="ms"))
        assert all(manifest.spec and manifest.name for manifest in imported.submission.manifests)
        collector._unpack.cache_clear()
        gc.collect()
        return tracemalloc.get_traced_memory()[0]
    finally:
        tracemalloc.stop()


def test_packing_saves_memory(monkeypatch):
    table = write(Path("t.csv"), "N,Ours\n" + "".join(f"{size},1.5\n" for size in range(1, 61)))
    import_table(table, OPTIONS, TableOptions(unit="ms"))  # This fills the caches that every import uses.
    plain = bytes_held_by_import(table)
    monkeypatch.setattr(collector, "_ROWS_BEFORE_PACKING", 0)
    assert bytes_held_by_import(table) < 0.7 * plain
