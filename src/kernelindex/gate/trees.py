"""Finds the registry in two of a repository's trees, and judges the change from one to the other."""

from contextlib import closing
from dataclasses import replace
from datetime import UTC, datetime

from kernelindex.gate.report import Check, Sides
from kernelindex.gate.verdict import judge
from kernelindex.model.findings import Place, SetupError
from kernelindex.model.progress import Progress
from kernelindex.store import layout
from kernelindex.store.git import Repository
from kernelindex.store.git_tree import GitTree, Objects


def judge_trees(
    repository: Repository,
    sides: Sides,
    tree: str,
    search_upward: bool,
    workers: int | None,
    progress: Progress,
    sender: str | None,
) -> Check:
    """The registry is at the prefix of `sides`, or with `search_upward` the nearest above it. Raises SetupError."""
    with closing(Objects(repository.folder)) as objects:
        trees = objects.tree(sides.base), objects.tree(tree)
        if (prefix := _root_prefix(sides.prefix, trees, search_upward)) is not None:
            return judge(*trees, replace(sides, prefix=prefix), datetime.now(UTC), workers, progress, sender)
    message = f"Neither side of the change has a {layout.SETTINGS} in this folder{' or above it' * search_upward}."
    hint = "--root is the folder that holds registry/. If the registry is new, `git add` it."
    raise SetupError(Place(str(repository.folder)).error("no-registry", message, hint))


def _root_prefix(start: str, trees: tuple[GitTree, GitTree], search_upward: bool) -> str | None:
    parts = start.split("/")[:-1]
    prefixes = ["".join(f"{part}/" for part in parts[:length]) for length in range(len(parts), -1, -1)]
    tried = prefixes if search_upward else prefixes[:1]
    return next((prefix for prefix in tried if any(tree.entry(prefix + layout.SETTINGS) for tree in trees)), None)
