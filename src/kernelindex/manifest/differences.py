"""The fields in which two documents differ."""

import json
from collections.abc import Iterator, Sequence
from itertools import takewhile
from typing import Any

from kernelindex.manifest.hints import field_name
from kernelindex.model.attestations import Difference
from kernelindex.model.findings import Pointer

_MAX_VALUE_WIDTH = 40


def leaves(value: Any, pointer: Pointer = ()) -> Iterator[tuple[Pointer, Any]]:
    """A list of plain values, such as a shape, is one leaf."""
    if value and isinstance(value, dict):
        for key, item in value.items():
            yield from leaves(item, (*pointer, key))
    elif isinstance(value, list) and any(isinstance(item, dict) for item in value):
        for number, item in enumerate(value):
            yield from leaves(item, (*pointer, number))
    else:
        yield pointer, value


def stated_fields(document: Any) -> Iterator[tuple[Pointer, str]]:
    """Each leaf that says something, as text."""
    for pointer, value in leaves(document):
        if pointer and value not in ({}, []):
            yield pointer, value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def differing(documents: Sequence[Any], *pointer: str) -> list[tuple[Pointer, tuple[Any, ...]]]:
    """Each field that is not the same in all, with its value in each."""
    flat = [dict(leaves(document, pointer)) for document in documents]
    rows = {field: tuple(one.get(field) for one in flat) for fields in flat for field in fields}
    found = {field: values for field, values in rows.items() if len(set(map(repr, values))) > 1}
    # An empty mapping changes a digest, but beside another document's fields it says nothing more.
    parents = {field[:length] for field in found for length in range(len(field))}
    return [(field, values) for field, values in found.items() if field not in parents]


def differences(value: Any, published: Any, *pointer: str) -> list[Difference]:
    return [Difference(field_name(field), *values) for field, values in differing((value, published), *pointer)]


def described(found: Sequence[Difference], most: int = 3) -> str:
    parts = [f"{d.field} is {written(d.value, d.published)}, not {written(d.published, d.value)}" for d in found[:most]]
    return "; ".join([*parts, f"and {len(found) - most:,} more"] if len(found) > most else parts)


def written(value: Any, other: Any) -> str:
    """A long value is cut around the place where it first differs from the other."""
    text, beside = ("unstated" if one is None else json.dumps(one, ensure_ascii=False) for one in (value, other))
    if (shared := sum(1 for _ in takewhile(bool, map(str.__eq__, text, beside)))) > _MAX_VALUE_WIDTH * 3 // 4:
        text = f"…{text[shared - _MAX_VALUE_WIDTH // 4 :]}"
    return text if len(text) <= _MAX_VALUE_WIDTH else f"{text[: _MAX_VALUE_WIDTH - 1]}…"
