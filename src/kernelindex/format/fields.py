"""The fields deep inside a document: reading them, replacing them, and finding those in which two documents differ."""

import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from os.path import commonprefix
from typing import Any

from kernelindex.format.findings import Pointer, field_name

_MAX_VALUE_WIDTH = 40


@dataclass(frozen=True)
class Difference:
    """A field in which something new differs from what is published. None means that it is not stated."""

    field: str
    """Such as software.driver."""
    value: Any
    """The rerun's; null where it is not stated."""
    published: Any
    """The attested run's; null where it is not stated."""


def get_at(value: Any, pointer: Pointer) -> Any:
    """Return the value at a pointer, or None if the document has no such place."""
    for part in pointer:
        if isinstance(value, dict) and isinstance(part, str):
            value = value.get(part)
        elif isinstance(value, list) and isinstance(part, int) and part < len(value):
            value = value[part]
        else:
            return None
    return value


def with_value(value: Any, pointer: Pointer, new: Any) -> Any:
    """Return a copy of `value` that has `new` at the pointer. Missing mappings on the way are created.

    Nothing is changed in place, because YAML aliases share values.
    """
    if not pointer:
        return new
    part, rest = pointer[0], pointer[1:]
    if isinstance(part, int):
        items = list(value)
        if 0 <= part < len(items):
            items[part] = with_value(items[part], rest, new)
        return items
    if not isinstance(value, dict):
        return value  # It has the wrong type, which the schema reports.
    child = with_value(value.get(part, {}), rest, new)
    return {**value, part: child}


def stated(fields: Mapping[str, Any]) -> dict[str, Any]:
    """Return the fields that are not None. A manifest leaves out what it does not state."""
    return {key: value for key, value in fields.items() if value is not None}


def leaves(value: Any, pointer: Pointer = ()) -> Iterator[tuple[Pointer, Any]]:
    """Yield each innermost value with its pointer. A list of plain values, such as a shape, is one leaf."""
    if value and isinstance(value, dict):
        for key, item in value.items():
            yield from leaves(item, (*pointer, key))
    elif isinstance(value, list) and any(isinstance(item, dict) for item in value):
        for number, item in enumerate(value):
            yield from leaves(item, (*pointer, number))
    else:
        yield pointer, value


def stated_fields(document: Any) -> Iterator[tuple[Pointer, str]]:
    """Yield each leaf as text, with its pointer. Empty lists and mappings are left out."""
    for pointer, value in leaves(document):
        if not pointer or value in ({}, []):
            continue
        if isinstance(value, str):
            yield pointer, value
        else:
            yield pointer, json.dumps(value, ensure_ascii=False)


def differing(documents: Sequence[Any], *pointer: str) -> list[tuple[Pointer, tuple[Any, ...]]]:
    """Return each field that is not the same in all the documents, with its value in each.

    `pointer` is put in front of each field's pointer.
    """
    flattened = [dict(leaves(document, pointer)) for document in documents]
    all_fields: dict[Pointer, Any] = {}
    for fields in flattened:
        all_fields.update(fields)

    found = {}
    parents: set[Pointer] = set()
    for field in all_fields:
        values = tuple(fields.get(field) for fields in flattened)
        spellings = {repr(value) for value in values}
        if len(spellings) > 1:
            found[field] = values
            parents.update(field[:length] for length in range(len(field)))
    # An empty mapping changes a digest, but is not worth listing if the fields inside it are listed.
    return [(field, values) for field, values in found.items() if field not in parents]


def differences(value: Any, published: Any, *pointer: str) -> list[Difference]:
    found = differing((value, published), *pointer)
    return [Difference(field_name(field), *values) for field, values in found]


def described(found: Sequence[Difference], most: int = 3) -> str:
    """Describe the first `most` differences on one line, and count the rest."""
    parts = []
    for difference in found[:most]:
        new = written(difference.value, difference.published)
        published = written(difference.published, difference.value)
        if difference.published is None:
            parts.append(f"{difference.field} is {new}, and was not stated")
        elif difference.value is None:
            parts.append(f"{difference.field} is not stated, and was {published}")
        else:
            parts.append(f"{difference.field} is {new}, not {published}")
    if len(found) > most:
        parts.append(f"and {len(found) - most:,} more")
    return "; ".join(parts)


def written(value: Any, other: Any) -> str:
    """Return `value` as short text. A long one is cut around the place where it first differs from `other`."""
    text = _as_text(value)
    shared = len(commonprefix([text, _as_text(other)]))  # noqa: RUF071 - these are not paths.
    if shared > _MAX_VALUE_WIDTH * 3 // 4:
        start = shared - _MAX_VALUE_WIDTH // 4
        text = f"…{text[start:]}"
    if len(text) > _MAX_VALUE_WIDTH:
        return f"{text[: _MAX_VALUE_WIDTH - 1]}…"
    return text


def _as_text(value: Any) -> str:
    if value is None:
        return "unstated"
    return json.dumps(value, ensure_ascii=False)
