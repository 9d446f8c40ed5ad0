"""Turns what a schema refuses into words that say how to fix it."""

import re
from collections.abc import Iterator
from itertools import islice
from typing import TYPE_CHECKING, Any

from kernelindex.manifest.documents import Document, Origin
from kernelindex.manifest.durations import duration_hint
from kernelindex.manifest.hints import choose_from, field_name, nearest, shown
from kernelindex.manifest.instants import utc_spelling
from kernelindex.manifest.schemas import explaining_validator, fast_validator
from kernelindex.model.findings import Pointer, Violation

if TYPE_CHECKING:
    from jsonschema import ValidationError

_MAX_PER_DOCUMENT = 200
_TYPE_NAMES = {
    "string": "text",
    "integer": "a whole number",
    "number": "a number",
    "boolean": "true or false",
    "object": "a mapping",
    "array": "a list",
}
_BOUNDS = {
    "minimum": "must be at least {}",
    "exclusiveMinimum": "must be more than {}",
    "maximum": "must be at most {}",
    "minLength": "must have a length of at least {}",
    "maxLength": "must have at most {} characters",
    "minItems": "must have a length of at least {}",
    "maxItems": "must have at most {} items",
}


def schema_violations(document: Document, schema: str) -> list[Violation]:
    """What the schema refuses: one violation for each field at fault."""
    if fast_validator(schema).is_valid(document.value):
        return []
    violations: dict[object, Violation] = {}
    for error in islice(explaining_validator(schema).iter_errors(document.value), _MAX_PER_DOCUMENT):
        for violation in _explain(error, document.origin):
            about = violation.message if violation.code == "missing-field" else violation.at_key
            violations.setdefault((violation.pointer, about), violation)
    unexplained = Violation("bad-value", (), "The schema refuses this.", f"Compare it with {schema}.schema.json.")
    return list(violations.values()) or [unexplained]


def _explain(error: "ValidationError", origin: Origin) -> Iterator[Violation]:
    pointer: Pointer = tuple(error.absolute_path)
    schema: dict[str, Any] = error.schema if isinstance(error.schema, dict) else {}
    if error.validator == "additionalProperties":
        yield from _unknown_fields(error.instance, schema, pointer)
    elif error.validator == "required":
        yield from _missing_fields(error.instance, schema, pointer)
    elif error.validator in ("oneOf", "anyOf"):
        if isinstance(error.instance, dict):
            fields = " and ".join(f"`{option['required'][0]}`" for option in schema[str(error.validator)])
            amount = "exactly" if error.validator == "oneOf" else "at least"
            message = f"{field_name(pointer)} needs {amount} one of {fields}."
            yield Violation("missing-field", pointer, message, f"Give {amount} one of them.")
    elif "propertyNames" in error.absolute_schema_path:
        key = str(error.instance)
        hint = _format_hint(schema, key) if "title" in schema else "Shorten it."
        message = f"The key {shown(key)} is not allowed in {field_name(pointer)}."
        yield Violation("bad-key", (*pointer, key), message, hint, at_key=True)
    else:
        code, problem, hint = _bad_value(str(error.validator), error.instance, schema, origin.spelling(pointer))
        yield Violation(code, pointer, f"{field_name(pointer)} {problem}.", hint)


def _misspelt(instance: dict[str, Any], schema: dict[str, Any]) -> dict[str, str | None]:
    """Each unknown field, with the absent one that it most resembles."""
    known = schema.get("properties", {})
    absent = [field for field in known if field not in instance]
    unknown = islice((field for field in instance if field not in known), _MAX_PER_DOCUMENT)
    return {field: _abbreviated(field, absent) or nearest(field, absent) for field in unknown}


def _abbreviated(word: str, fields: list[str]) -> str | None:
    return next((field for field in fields if len(word) > 2 and field.startswith(word)), None)


def _unknown_fields(instance: Any, schema: dict[str, Any], pointer: Pointer) -> Iterator[Violation]:
    for field, meant in _misspelt(instance, schema).items():
        hint = f"Did you mean `{meant}`?" if meant else f"The fields here are: {', '.join(schema['properties'])}."
        message = f"{field_name(pointer)} has no field {shown(field)}."
        yield Violation("unknown-field", (*pointer, field), message, hint, at_key=True)


def _missing_fields(instance: Any, schema: dict[str, Any], pointer: Pointer) -> Iterator[Violation]:
    already_reported = _misspelt(instance, schema).values()
    for field in schema["required"]:
        if field not in instance and field not in already_reported:
            described = schema.get("properties", {}).get(field, {})
            hint = f"Add `{field}`. {described.get('description', '')}".strip()
            yield Violation("missing-field", pointer, f"{field_name(pointer)} lacks `{field}`.", hint)


def _bad_value(keyword: str, value: Any, schema: dict[str, Any], spelling: str | None) -> tuple[str, str, str]:
    """A code, what is wrong with the value, and a hint."""
    if value is None:
        return "wrong-type", "has no value", "Give it one, or remove the field. An empty mapping is written {}."
    if schema.get("title") == "duration":
        return "bad-duration", f"is {shown(value)}, which is no duration", duration_hint(value)
    if keyword == "type":
        return "wrong-type", *_wrong_type(value, schema["type"], spelling or shown(value))
    if keyword in ("enum", "const"):
        choices = [str(choice) for choice in schema.get("enum", [schema.get("const")])]
        hint = f"Write `{choices[0]}`." if len(choices) == 1 else choose_from(str(value), choices)
        return "bad-value", f"cannot be {shown(value)}", hint
    if keyword in _BOUNDS:
        actual = len(value) if isinstance(value, str | list) else value
        problem = f"{_BOUNDS[keyword].format(schema[keyword])}, not {actual}"
        return "bad-value", problem, "Bring it within that limit."
    # A failed `not` is reported with the schema that holds it, so every pattern arrives here with its title.
    return "bad-value", f"is {shown(value)}, which is no valid {schema['title']}", _format_hint(schema, value)


def _wrong_type(value: Any, expected: str, spelling: str) -> tuple[str, str]:
    wanted = _TYPE_NAMES[expected]
    if expected == "string" and not isinstance(value, dict | list):
        read_as = "a boolean" if isinstance(value, bool) else "a number"
        return f"must be text, but {spelling[:60]} reads as {read_as}", f"Quote it: {shown(spelling)}."
    problem = f"must be {wanted}, not {shown(value)}"
    if expected in ("integer", "number") and isinstance(value, str):
        return problem, "Write a finite decimal number in ASCII digits, without quotes, units or separators."
    if expected == "array":
        return problem, "Put the items in brackets, or start each on its own line with `- `."
    if expected == "object":
        return problem, "Write `key: value` pairs, indented below it."
    return problem, f"Write {wanted}."


def _format_hint(schema: dict[str, Any], value: str) -> str:
    rule = f"It must be: {schema['description']}"
    title = schema["title"]
    if title == "time":
        spelling = utc_spelling(value)
        return f"Write it in UTC, such as `{spelling}`." if spelling else rule
    if value != value.strip():
        return "Remove the spaces or the line break around it."
    if title == "digest" and value.endswith(("…", "...")):
        return "It was cut short for display. Give all 64 hex digits, which `kernelindex digest FILE` prints."
    separator = "_" if title == "token" else "-"
    for repaired in (value.lower(), re.sub(r"[^a-z0-9]+", separator, value.lower()).strip(separator)):
        if title != "axis expression" and len(repaired) <= 200 and re.fullmatch(schema["pattern"], repaired):
            return f"{rule} Did you mean `{repaired}`?"
    return rule
