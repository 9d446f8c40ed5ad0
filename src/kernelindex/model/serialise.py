"""Dataclasses as JSON, with field names in camel case."""

import dataclasses
from functools import cache
from typing import Any

import orjson


def camel_case(name: str) -> str:
    first, *rest = name.split("_")
    return first + "".join(word.capitalize() for word in rest)


@cache
def _json_names(cls: type) -> tuple[tuple[str, str], ...]:
    return tuple((field.name, camel_case(field.name)) for field in dataclasses.fields(cls))


def json_fields(value: object) -> dict[str, Any]:
    """One level of a dataclass: what `json.dumps` needs as its `default`."""
    cls: type = type(value)
    return {json_name: getattr(value, name) for name, json_name in _json_names(cls)}


def to_json(value: object) -> bytes:
    """Compact UTF-8 JSON, in field order."""
    return orjson.dumps(value, json_fields, orjson.OPT_PASSTHROUGH_DATACLASS)
