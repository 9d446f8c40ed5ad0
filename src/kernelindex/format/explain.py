"""Turns what a schema refuses into words that say how to fix it."""

import re
from collections.abc import Iterator
from itertools import islice
from typing import TYPE_CHECKING, Any

from kernelindex.format.findings import Pointer, RefusedError, Violation, choose_from, field_name, nearest, shown
from kernelindex.format.parsing.documents import Document, Origin
from kernelindex.format.schemas import explaining_validator, fast_validator
from kernelindex.format.times import duration_hint, utc_spelling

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
    """Check a document against a schema, and return one violation for each field at fault."""
    if fast_validator(schema).is_valid(document.value):
        return []
    errors = explaining_validator(schema).iter_errors(document.value)
    violations: dict[object, Violation] = {}
    for error in islice(errors, _MAX_PER_DOCUMENT):
        for violation in _explain(error, document.origin):
            violations.setdefault(_subject_of(violation), violation)
    if not violations:
        hint = f"Compare it with {schema}.schema.json."
        return [Violation("bad-value", (), "The schema refuses this.", hint)]
    return list(violations.values())


def checked(schema: str, document: Document) -> Document:
    """Return the document if the schema accepts it. Raises RefusedError otherwise."""
    if violations := schema_violations(document, schema):
        raise RefusedError(*map(document.origin.finding, violations))
    return document


def _subject_of(violation: Violation) -> object:
    """Return a key that is equal for two violations of the same thing."""
    if violation.code == "missing-field":
        # All the fields that a mapping lacks share its pointer.
        return violation.pointer, violation.message
    return violation.pointer, violation.at_key


def _explain(error: "ValidationError", origin: Origin) -> Iterator[Violation]:
    pointer: Pointer = tuple(error.absolute_path)
    schema: dict[str, Any] = error.schema if isinstance(error.schema, dict) else {}
    if error.validator == "additionalProperties":
        yield from _unknown_fields(error.instance, schema, pointer)
    elif error.validator == "required":
        yield from _missing_fields(error.instance, schema, pointer)
    elif error.validator in ("oneOf", "anyOf"):
        if isinstance(error.instance, dict):
            options = schema[str(error.validator)]
            fields = " and ".join(f"`{option['required'][0]}`" for option in options)
            amount = "exactly" if error.validator == "oneOf" else "at least"
            message = f"{field_name(pointer)} needs {amount} one of {fields}."
            yield Violation("missing-field", pointer, message, f"Give {amount} one of them.")
    elif "propertyNames" in error.absolute_schema_path:
        key = str(error.instance)
        hint = _format_hint(schema, key) if "title" in schema else "Shorten it."
        message = f"The key {shown(key)} is not allowed in {field_name(pointer)}."
        yield Violation("bad-key", (*pointer, key), message, hint, at_key=True)
    else:
        spelling = origin.spelling(pointer)
        code, problem, hint = _bad_value(str(error.validator), error.instance, schema, spelling)
        yield Violation(code, pointer, f"{field_name(pointer)} {problem}.", hint)


def _misspelt(instance: dict[str, Any], schema: dict[str, Any]) -> dict[str, str | None]:
    """Map each unknown field to the absent field that it most resembles, or to None."""
    known = schema.get("properties", {})
    absent = [field for field in known if field not in instance]
    unknown = (field for field in instance if field not in known)
    meant = {}
    for field in islice(unknown, _MAX_PER_DOCUMENT):
        completions = [name for name in absent if len(field) > 2 and name.startswith(field)]
        meant[field] = completions[0] if completions else nearest(field, absent)
    return meant


def _unknown_fields(instance: Any, schema: dict[str, Any], pointer: Pointer) -> Iterator[Violation]:
    for field, meant in _misspelt(instance, schema).items():
        if meant:
            hint = f"Did you mean `{meant}`?"
        else:
            known = ", ".join(schema["properties"])
            hint = f"The fields here are: {known}."
        if "concurrency" in field.lower() and "arrival" in schema["properties"]:
            hint = "The format has no such field. Write it in `arrival`, as in `arrival: concurrency_64`."
        message = f"{field_name(pointer)} has no field {shown(field)}."
        yield Violation("unknown-field", (*pointer, field), message, hint, at_key=True)


def _missing_fields(instance: Any, schema: dict[str, Any], pointer: Pointer) -> Iterator[Violation]:
    already_reported = _misspelt(instance, schema).values()
    for field in schema["required"]:
        if field not in instance and field not in already_reported:
            field_schema = schema.get("properties", {}).get(field, {})
            description = field_schema.get("description", "")
            hint = f"Add `{field}`. {description}".strip()
            yield Violation("missing-field", pointer, f"{field_name(pointer)} lacks `{field}`.", hint)


def _bad_value(keyword: str, value: Any, schema: dict[str, Any], spelling: str | None) -> tuple[str, str, str]:
    """Return the finding's code, what is wrong with the value, and a hint."""
    if value is None:
        return "wrong-type", "has no value", "Give it one, or remove the field. An empty mapping is written {}."
    if schema.get("title") == "duration":
        return "bad-duration", f"is {shown(value)}, which is no duration", duration_hint(value)
    if keyword == "type":
        problem, hint = _wrong_type(value, schema["type"], spelling or shown(value))
        return "wrong-type", problem, hint
    if keyword in ("enum", "const"):
        allowed = schema.get("enum", [schema.get("const")])
        choices = [str(choice) for choice in allowed]
        hint = f"Write `{choices[0]}`." if len(choices) == 1 else choose_from(str(value), choices)
        return "bad-value", f"cannot be {shown(value)}", hint
    if keyword in _BOUNDS:
        actual = len(value) if isinstance(value, str | list) else value
        rule = _BOUNDS[keyword].format(schema[keyword])
        return "bad-value", f"{rule}, not {actual}", "Bring it within that limit."
    # Only `pattern` and `not` are left. A failed `not` comes with the schema that holds it, so both have a title.
    return "bad-value", f"is {shown(value)}, which is no valid {schema['title']}", _format_hint(schema, value)


def _wrong_type(value: Any, expected: str | list[str], spelling: str) -> tuple[str, str]:
    """Return what is wrong with a value of the wrong type, and a hint."""
    allowed = [expected] if isinstance(expected, str) else expected
    wanted = " or ".join(_TYPE_NAMES[name] for name in allowed)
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
    if title == "axis expression":
        return rule
    separator = "_" if title == "token" else "-"
    lower_case = value.lower()
    simplified = re.sub(r"[^a-z0-9]+", separator, lower_case).strip(separator)
    for repaired in (lower_case, simplified):
        if len(repaired) <= 200 and re.fullmatch(schema["pattern"], repaired):
            return f"{rule} Did you mean `{repaired}`?"
    return rule
