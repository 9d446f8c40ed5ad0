"""Reads other tools' files and their fields. A bad number in an unused field, such as a NaN, is not a fault."""

import math
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, TypeVar

from kernelindex.format.fields import get_at
from kernelindex.format.findings import Place, RefusedError, SetupError, field_name, shown
from kernelindex.format.limits import MIB, Limits
from kernelindex.format.parsing.documents import Document, parse
from kernelindex.format.parsing.scalars import NUMBER_LIMIT
from kernelindex.format.parsing.text import Text, decode

_T = TypeVar("_T")

RESULTS = Limits("a file of results", 128 * MIB, 0, 0, "Split it into several files.")
AS_WRITTEN = "Import the file as the tool wrote it."
"""The hint for a file that seems to have been edited."""
_COLOUR_CODE = re.compile(r"\x1b\[[0-9;]*m")
_KEPT_AS_TEXT = ("bad-number", "lone-surrogate")
_NOUNS: dict[type, str] = {str: "text", int: "a whole number", bool: "true or false", dict: "a mapping", list: "a list"}


def read_text(path: Path) -> Text:
    """Read a file of results as text. Raises SetupError if there is no such file, and RefusedError for a bad one."""
    if path.is_dir() or not path.exists():
        problem = "This is a folder, not a file." if path.exists() else "There is no such file."
        raise SetupError(Place(str(path)).error("unreadable", problem, "Check the path."))
    with path.open("rb") as file:
        text = decode(file.read(RESULTS.max_bytes + 1), str(path), RESULTS)
    if not text.content.strip():
        raise RefusedError(text.place(0, 0).error("empty-file", "The file is empty.", "Save the results again."))
    return text


def without_colours(output: str) -> str:
    """Remove the codes that colour a program's output in a terminal."""
    return _COLOUR_CODE.sub("", output)


def json_documents(text: Text) -> tuple[Document, ...]:
    """Parse the text's JSON documents. A number that JSON cannot hold is kept as text. Raises RefusedError."""
    parsed = parse(text, RESULTS, json_only=True)
    faults = [finding for finding in parsed.findings if finding.code not in _KEPT_AS_TEXT]
    if faults:
        raise RefusedError(*faults)
    return parsed.documents


def json_records(text: Text) -> Iterator[Document]:
    """Yield each of the text's JSON documents, or its items if it is a list. Raises RefusedError."""
    for document in json_documents(text):
        yield from one_or_many(document)


def one_or_many(document: Document) -> Iterator[Document]:
    """Yield the items of a list, or else the value itself."""
    if isinstance(document.value, list):
        yield from map(document.child, range(len(document.value)))
    else:
        yield document


def only_json(path: Path) -> Document:
    """Read a file that must hold exactly one JSON document. Raises RefusedError."""
    first, *others = json_documents(read_text(path))
    if others:
        message = "A second JSON document starts here."
        hint = "Give each a file of its own."
        raise RefusedError(others[0].origin.place().error("several-documents", message, hint))
    return first


def optional(document: Document, kind: type[_T], *pointer: str) -> _T | None:
    """Return a field's value, or None if it is absent or null. Raises RefusedError for a wrong type."""
    value = get_at(document.value, pointer)
    if value is None or type(value) is kind:
        return value
    message = f"`{field_name(pointer)}` is {shown(value)}, not {_NOUNS[kind]}."
    raise RefusedError(document.origin.place(pointer).error("wrong-type", message, AS_WRITTEN))


def required(document: Document, kind: type[_T], *pointer: str) -> _T:
    """Return a field's value. Raises RefusedError if it is absent, null, empty text, or of a wrong type."""
    value = optional(document, kind, *pointer)
    if value is None or value == "":
        message = f"It has no `{field_name(pointer)}`."
        raise RefusedError(document.origin.place(pointer).error("missing-field", message, AS_WRITTEN))
    return value


def items(document: Document, key: str) -> list[Document]:
    """Return the items of the list at `key`, which may be absent or null. Raises RefusedError."""
    values = optional(document, list, key) or []
    return [document.child(key).child(number) for number in range(len(values))]


def entries(document: Document, key: str) -> dict[str, Document]:
    """Return the entries of the mapping at `key`, which may be absent or null. Raises RefusedError."""
    mapping = optional(document, dict, key) or {}
    return {name: document.child(key).child(name) for name in mapping}


def finite(value: Any) -> int | float | None:
    """Return a number, or numeric text, as a number that a manifest can hold, or else None.

    A whole number is returned as an int.
    """
    if type(value) not in (str, int, float):
        return None
    try:
        number = float(value)
    except ValueError:
        return None
    if math.isnan(number) or abs(number) >= NUMBER_LIMIT:
        return None
    return int(number) if number.is_integer() else number


# The numbers in a row of serving results.


def number(row: Document, key: str) -> float:
    """Return a field that is a number of 0 or more. Raises RefusedError."""
    value = finite(row.value.get(key))
    if value is None or value < 0:
        raise bad_field(row, key, "a number of 0 or more")
    return value


def count(row: Document, key: str, least: int = 1) -> int:
    """Return a field that is a whole number, also if it is written `8.0`. Raises RefusedError."""
    value = finite(row.value.get(key))
    if not isinstance(value, int) or value < least:
        raise bad_field(row, key, f"a whole number of {least} or more")
    return value


def bad_field(row: Document, key: str, wanted: str) -> RefusedError:
    place = row.origin.place((key,))
    value = row.value.get(key)
    if value in (None, ""):
        return RefusedError(place.error("missing-field", f"It has no `{key}`.", AS_WRITTEN))
    return RefusedError(place.error("bad-value", f"`{key}` is {shown(value)}, not {wanted}.", AS_WRITTEN))
