"""The other validators, installed in a scratch folder and each at its best."""

import json
import shutil
import sys
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any

from benchmark_costs import Command, cost_of

from kernelindex.manifest.schemas import SUFFIX, all_schemas, schema_folder

NODE_LIBRARIES = ("yaml@2.8.1", "ajv@8.17.1", "canonicalize@2.1.0")
PYTHON_LIBRARIES = ("check-jsonschema==0.40.0", "ruamel.yaml.clib")
FILES_IN_A_CALL = 5000
SCHEMAS = {
    "operations/*/operation.yaml": "operation-spec",
    "operations/*/workloads/*": "workload-case",
    "operations/*/implementations/*": "implementation-revision",
    "operations/*/runs/*": "benchmark-run",
    "operations/*/attestations/*.yaml": "attestation",
}


def rivals(folder: Path, root: Path) -> Iterator[tuple[str, list[Command]]]:
    """Each one's name, and the commands to run in the root."""
    if shutil.which("node") and shutil.which("npm"):
        cost_of([("npm", "install", "--no-audit", "--ignore-scripts", "--prefix", folder, *NODE_LIBRARIES)], folder)
        script = shutil.copy(Path(__file__).with_name("benchmark_validate.mjs"), folder)
        yield "Node script", [("node", script, root / "registry", schema_folder())]
    cost_of([(sys.executable, "-m", "venv", "rival"), ("rival/bin/pip", "install", *PYTHON_LIBRARIES)], folder)
    commands: list[Command] = []
    for pattern, kind in SCHEMAS.items():
        (schema := folder / f"{kind}.json").write_text(json.dumps(inlined(all_schemas()[kind + SUFFIX], kind + SUFFIX)))
        files = (file.relative_to(root) for file in (root / "registry").glob(pattern))
        while batch := list(islice(files, FILES_IN_A_CALL)):
            commands.append((folder / "rival/bin/check-jsonschema", "--schemafile", schema, *batch))
    yield "check-jsonschema", commands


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
