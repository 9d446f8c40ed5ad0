"""What this tool is measured beside: its released version, and check-jsonschema. Both go in a scratch folder."""

import compileall
import json
import sys
from collections import defaultdict
from pathlib import Path
from typing import Any

from benchmark_costs import OURS, Command, cost_of

from kernelindex.format.kinds import KINDS
from kernelindex.format.manifests import read_manifest
from kernelindex.format.schemas import SUFFIX, all_schemas
from kernelindex.registry import layout
from kernelindex.registry.tree import FolderTree

RELEASE = "757de8a3"
LIBRARIES = ("check-jsonschema==0.40.0", "ruamel.yaml.clib")
FILES_IN_A_CALL = 5000


def export_release(folder: Path) -> Command:
    """Take the released code from this repository's history, and return the command that runs it."""
    cost_of([("git", "archive", "--output", folder / "release.tar", RELEASE)], Path(__file__).parent.parent)
    cost_of([("mkdir", "release"), ("tar", "-xf", "release.tar", "-C", "release")], folder)
    compileall.compile_dir(folder / "release/src", quiet=1)
    return ("env", f"PYTHONPATH={folder / 'release/src'}", f"KERNELINDEX_CACHE={folder / 'released-cache'}", *OURS)


def install_check_jsonschema(folder: Path) -> Path:
    cost_of([(sys.executable, "-m", "venv", "rival"), ("rival/bin/pip", "install", *LIBRARIES)], folder)
    return folder / "rival/bin/check-jsonschema"


def check_jsonschema_commands(program: Path, root: Path) -> list[Command]:
    """Return the commands that check each manifest of a registry against its schema. Run them in the root."""
    paths_by_schema = defaultdict(list)
    for file in FolderTree(root).files(layout.REGISTRY):
        if layout.slot_of(file.path):
            kind = read_manifest((root / file.path).read_bytes(), file.path).kind
            paths_by_schema[KINDS[kind].schema + SUFFIX].append(file.path)
    commands: list[Command] = []
    for name, paths in paths_by_schema.items():
        schema = program.with_name(name)
        schema.write_text(json.dumps(inlined(all_schemas()[name], name)))
        for start in range(0, len(paths), FILES_IN_A_CALL):
            commands.append((program, "--schemafile", schema, *paths[start : start + FILES_IN_A_CALL]))
    return commands


def inlined(node: Any, file: str) -> Any:
    """With no references. check-jsonschema crawls another file anew for each, which would be most of its time."""
    if isinstance(node, list):
        return [inlined(item, file) for item in node]
    if not isinstance(node, dict):
        return node
    rest = {key: inlined(value, file) for key, value in node.items() if key not in ("$ref", "$defs")}
    if "$ref" not in node:
        return rest
    other, _, fragment = node["$ref"].partition("#")
    target = all_schemas()[other or file]
    for part in fragment.split("/")[1:]:
        target = target[part]
    return inlined(target, other or file) | rest
