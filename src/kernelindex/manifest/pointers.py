"""Reading and replacing values deep inside a document."""

from collections.abc import Mapping
from typing import Any

from kernelindex.model.findings import Pointer


def get_at(value: Any, pointer: Pointer) -> Any:
    """The value at a pointer, or None where the document has no such place."""
    for part in pointer:
        if isinstance(part, str) and isinstance(value, dict):
            value = value.get(part)
        elif isinstance(part, int) and isinstance(value, list) and part < len(value):
            value = value[part]
        else:
            return None
    return value


def with_value(value: Any, pointer: Pointer, new: Any) -> Any:
    """A copy with one value set, and mappings made on the way. YAML aliases share values, so none is changed."""
    if not pointer:
        return new
    part, rest = pointer[0], pointer[1:]
    if isinstance(part, int):
        return [with_value(item, rest, new) if index == part else item for index, item in enumerate(value)]
    if not isinstance(value, dict):
        return value  # Of the wrong type, which the schema reports.
    return {**value, part: with_value(value.get(part, {}), rest, new)}


def stated(fields: Mapping[str, Any]) -> dict[str, Any]:
    """Without the fields that are None: a manifest leaves out what it does not state."""
    return {key: value for key, value in fields.items() if value is not None}
