"""The JSON Schemas, and their two validators: jsonschema-rs says yes quickly, jsonschema explains a no."""

import json
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

import jsonschema_rs

if TYPE_CHECKING:
    from jsonschema.protocols import Validator

SUFFIX = ".schema.json"
# The schemas have no $id, so that their relative references work from a folder and from any host.
_BASE = "file:///kernelindex/schemas/"


@cache
def schema_folder() -> Path:
    """Inside the package when installed from a wheel; at the top of the repository in a checkout."""
    package = Path(__file__).resolve().parent.parent
    return package / "schemas" if (package / "schemas").is_dir() else package.parent.parent / "schemas"


@cache
def all_schemas() -> dict[str, dict[str, Any]]:
    """Every schema, by file name."""
    return {path.name: json.loads(path.read_bytes()) for path in sorted(schema_folder().glob(f"*{SUFFIX}"))}


@cache
def fast_validator(schema: str) -> jsonschema_rs.Validator:
    registry = jsonschema_rs.Registry([(_BASE + name, content) for name, content in all_schemas().items()])
    return jsonschema_rs.Draft202012Validator({"$ref": _BASE + schema + SUFFIX}, registry=registry)


@cache
def explaining_validator(schema: str) -> "Validator":
    # Slow to import, and not needed while every file is valid.
    from jsonschema import Draft202012Validator
    from referencing import Registry, Resource

    resources = [(_BASE + name, Resource.from_contents(content)) for name, content in all_schemas().items()]
    return Draft202012Validator({"$ref": _BASE + schema + SUFFIX}, registry=Registry().with_resources(resources))


def in_field_order(value: Any, schema: str) -> Any:
    """A copy of a valid document with its fields in the schema's order. Maps with free keys keep their own."""
    return _ordered(value, all_schemas()[schema + SUFFIX], schema + SUFFIX)


def _ordered(value: Any, node: dict[str, Any], file: str) -> Any:
    if not isinstance(value, dict | list):
        return value
    while "$ref" in node:
        other_file, _, fragment = node["$ref"].partition("#")
        file = other_file or file
        node = all_schemas()[file]
        for part in fragment.split("/")[1:]:
            node = node[part]
    if isinstance(value, list):
        return [_ordered(item, node["items"], file) for item in value]
    if "properties" in node:
        return {key: _ordered(value[key], child, file) for key, child in node["properties"].items() if key in value}
    return {key: _ordered(item, node["additionalProperties"], file) for key, item in value.items()}
