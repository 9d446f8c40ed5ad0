from contextlib import closing

import pytest

from kernelindex.registry.git.objects import GitObjects
from kernelindex.registry.tree import FolderTree
from tests.builders import commit


@pytest.mark.parametrize("size", [0, 5, 2**20, 2**20 + 1])
def test_a_file_is_cut_at_its_limit_as_in_a_folder(registry, size):
    registry.write("file", b"x" * size)
    commit(registry.root)
    with closing(GitObjects(registry.root)) as objects:
        for limit in (0, 4, 5, 2**20 - 1, 2**20, 2**21, 0):
            expected = FolderTree(registry.root).read("registry/file", limit)
            assert objects.tree("HEAD").read("registry/file", limit) == expected


def test_files_that_are_read_ahead_are_the_same(registry):
    for size in range(250):
        registry.write(f"many/{size}", b"x" * size)
    registry.write("many/twin", b"x")
    commit(registry.root)
    folder = FolderTree(registry.root)
    with closing(GitObjects(registry.root)) as objects:
        tree = objects.tree("HEAD")
        tree.read_ahead(["registry/many"], 200)
        for file in folder.files("registry/many"):
            assert tree.read(file.path, 100) == folder.read(file.path, 100)
