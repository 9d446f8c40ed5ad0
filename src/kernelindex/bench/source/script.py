"""Collects the imports and the blocks of a captured text, so that each name in it has one meaning."""

import builtins
import itertools
import sys
from collections.abc import Callable, Collection
from dataclasses import dataclass

from kernelindex.bench.source.scopes import bound_names, outer_names, parsed_or_empty

ENTRY = "kernel"
_CONSTANTS = (type(None), bool, int, float, complex, str, bytes, range)


class Script:
    def __init__(self) -> None:
        self.imports: set[str] = set()
        self.blocks: list[str] = []
        self.gaps: list[str] = []
        self.has_own_code = False
        # It also keeps each value alive, so that its id is not reused.
        self._meanings: dict[str, object] = {}
        self._assigned: set[tuple[str, int]] = set()
        self._being_assigned: list[str] = []

    def claim(self, name: str, value: object, avoid: Collection[str] = ()) -> str:
        """Return a name for the value: `name` itself, or else `name_2`, `name_3`, and so on."""
        stem = name.rstrip("_") or "unnamed"  # In a class, Python would change a name such as `__2`.
        numbered = (f"{stem}_{number}" for number in itertools.count(2))
        for candidate in itertools.chain([name], numbered):
            if candidate not in avoid and _are_the_same(self._meanings.setdefault(candidate, value), value):
                break
        return candidate

    def assign(self, name: str, value: object, write: Callable[[], str]) -> None:
        """Add `name = …` once, for a name that was claimed. `write` returns the right side."""
        if (name, id(value)) in self._assigned:
            return
        self._assigned.add((name, id(value)))
        self._being_assigned.append(name)
        written = write()
        self._being_assigned.pop()
        if written != name:
            self.blocks.append(f"{name} = {written}")

    def module(self, dotted_name: str) -> str:
        """Import a module, and return the Python that refers to it."""
        top = top_package(dotted_name)
        package = sys.modules.get(top)
        # For `from copy import copy`, the text is `import copy` and then `copy = copy.copy`.
        is_being_assigned = dotted_name == top and self._being_assigned[-1:] == [top]
        is_own_member = is_being_assigned and getattr(package, top, None) is self._meanings[top]
        if is_own_member or self.claim(top, package) == top:
            self.imports.add(f"import {dotted_name}")
            return dotted_name
        alias = self.claim(dotted_name.replace(".", "_"), sys.modules.get(dotted_name))
        self.imports.add(f"import {dotted_name} as {alias}")
        return alias

    def builtin(self, name: str) -> str:
        """Return the Python for a built-in function, whose name the user's code may have taken."""
        if self.claim(name, getattr(builtins, name)) == name:
            return name
        return f"{self.module('builtins')}.{name}"

    def gap(self, name: str) -> str:
        """Note something whose code Python cannot show, and return a placeholder for it."""
        without_folders = name.rpartition("/")[2]
        self.gaps.append(without_folders)
        return f"unknown({without_folders!r})"

    def packages(self) -> tuple[str, ...]:
        packages = {top_package(line.split()[1]) for line in self.imports}
        return tuple(sorted(packages - sys.stdlib_module_names))

    def text(self, entry: str) -> str:
        imports = "\n".join(sorted(self.imports))
        blocks = [imports, *_in_running_order(self.blocks), f"{ENTRY} = {entry}"]
        if _annotates_too_early(blocks):
            blocks.insert(0, "from __future__ import annotations")
        return "\n\n\n".join(block for block in blocks if block) + "\n"


def top_package(module_name: str) -> str:
    return module_name.partition(".")[0]


def _are_the_same(first: object, second: object) -> bool:
    if first is second:
        return True
    if type(first) is not type(second):
        return False
    if isinstance(first, tuple) and isinstance(second, tuple):
        return len(first) == len(second) and all(map(_are_the_same, first, second))
    return type(first) in _CONSTANTS and repr(first) == repr(second)


@dataclass(frozen=True)
class _Block:
    text: str
    binds: set[str]
    needs: set[str]
    """The names from other blocks that it reads as soon as it is run."""


def _block(text: str) -> _Block:
    tree = parsed_or_empty(text)
    binds = bound_names(tree.body)
    reads = {use.node.id for use in outer_names(tree) if not (use.is_deferred or use.is_annotation)}
    return _Block(text, binds, reads - binds)


def _in_running_order(texts: list[str]) -> list[str]:
    """Put a block later if it needs a later one. That happens where definitions refer to each other."""
    blocks = [_block(text) for text in texts]
    unbound = {name for block in blocks for name in block.binds}
    waiting: list[_Block] = []
    ordered = []
    for block in blocks:
        waiting.append(block)
        while ready := next((one for one in waiting if one.needs.isdisjoint(unbound)), None):
            waiting.remove(ready)
            ordered.append(ready)
            unbound -= ready.binds
    return [block.text for block in (*ordered, *waiting)]


def _annotates_too_early(blocks: list[str]) -> bool:
    """Return whether an annotation names something that is not defined yet, or only for type checkers."""
    trees = [parsed_or_empty(block) for block in blocks]
    anywhere = set(vars(builtins)).union(*(bound_names(tree.body) for tree in trees))
    so_far = set(vars(builtins))
    for tree in trees:
        for use in outer_names(tree):
            known = anywhere if use.is_deferred else so_far
            if use.is_annotation and use.node.id not in known:
                return True
        so_far |= bound_names(tree.body)
    return False
