"""The JSON Schemas and their two validators. jsonschema-rs checks quickly, and jsonschema explains a failure."""

import json
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import jsonschema_rs
    from jsonschema.protocols import Validator

SUFFIX = ".schema.json"
# The schemas have no $id, so that their relative references work from a folder and from any host.
_BASE = "file:///kernelindex/schemas/"


@cache
def schema_folder() -> Path:
    """Return the schemas' folder: inside the package in a wheel, or at the top of a checkout."""
    package = Path(__file__).resolve().parent.parent
    packaged = package / "schemas"
    if packaged.is_dir():
        return packaged
    return package.parent.parent / "schemas"


@cache
def all_schemas() -> dict[str, dict[str, Any]]:
    """Return every schema, by file name."""
    paths = sorted(schema_folder().glob(f"*{SUFFIX}"))
    return {path.name: json.loads(path.read_bytes()) for path in paths}


@cache
def fast_validator(schema: str) -> "jsonschema_rs.Validator":
    import jsonschema_rs  # Slow to import, and a reader of an index does without it.

    resources = [(_BASE + name, content) for name, content in all_schemas().items()]
    registry = jsonschema_rs.Registry(resources)
    return jsonschema_rs.Draft202012Validator({"$ref": _BASE + schema + SUFFIX}, registry=registry)


@cache
def explaining_validator(schema: str) -> "Validator":
    # Slow to import, and not needed while every file is valid.
    from jsonschema import Draft202012Validator, validators
    from referencing import Registry
    from referencing.jsonschema import DRAFT202012

    check_other_fields = Draft202012Validator.VALIDATORS["additionalProperties"]

    def in_written_order(validator: Any, rule: Any, value: Any, node: Any) -> Iterator[Any]:
        # The library goes through free keys as a set, so the order of its errors would differ from run to run.
        parts = [value]
        if isinstance(rule, dict) and isinstance(value, dict):
            parts = [{key: item} for key, item in value.items()]
        for part in parts:
            yield from check_other_fields(validator, rule, part, node)

    resources = []
    for name, content in all_schemas().items():
        # At a `$schema`, the library would go back to its own validator.
        rules = {keyword: rule for keyword, rule in content.items() if keyword != "$schema"}
        resources.append((_BASE + name, DRAFT202012.create_resource(rules)))
    ordered: Any = validators.extend(Draft202012Validator, {"additionalProperties": in_written_order})  # type: ignore[no-untyped-call]
    validator: Validator = ordered({"$ref": _BASE + schema + SUFFIX}, registry=Registry().with_resources(resources))
    return validator


def in_field_order(value: Any, schema: str) -> Any:
    """Copy a valid document, with its fields in the schema's order. A mapping with free keys keeps its order."""
    return _ordered(value, all_schemas()[schema + SUFFIX], schema + SUFFIX)


def _ordered(value: Any, node: dict[str, Any], file: str) -> Any:
    """Order `value` by `node`, which is a part of the schema in `file`."""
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
    ordered = {}
    if "properties" in node:
        for key, child in node["properties"].items():
            if key in value:
                ordered[key] = _ordered(value[key], child, file)
    else:
        for key, item in value.items():
            ordered[key] = _ordered(item, node["additionalProperties"], file)
    return ordered
