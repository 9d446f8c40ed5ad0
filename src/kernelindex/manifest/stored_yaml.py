"""A shortcut for the plain block YAML that the writer makes, where the parser's events cost most of a validation.

It judges nothing: at the first line that is not of that form it gives up, and the parser reads the whole file. A
property test and a fuzzer hold the two to the same values.
"""

import re
from functools import lru_cache
from typing import Any

from kernelindex.manifest.limits import MAX_DEPTH
from kernelindex.manifest.scalars import ScalarError, plain_value

_LINE = re.compile(r"( *)(- )?(?:([A-Za-z][A-Za-z0-9_]{0,99}):(?: (?=.)|$))?(.*)")
_WORD = r"[A-Za-z][A-Za-z0-9_]*|-?[0-9]+"
_INLINE_LIST = re.compile(rf"\[(?:(?:{_WORD})(?:, (?:{_WORD}))*)?\]")
_PLAIN = re.compile(r"[A-Za-z0-9]|-[0-9]")
_QUOTED = re.compile(r'"([^"\\]*)"')
_OPENS: Any = object()
"""The value of a key that has none on its line."""


def read_plain_yaml(content: str) -> dict[str, Any] | None:
    """The one mapping of the text, or None where only the parser can judge it."""
    root: dict[str, Any] = {}
    # What is open: each mapping with the column of its keys, and each list with one past the column of its dashes.
    stack: list[tuple[int, Any]] = [(0, root)]
    open_key = None
    for parts in map(_parts, content.removesuffix("\n").split("\n")):
        if parts is None:
            return None
        column, is_item, key, value = parts
        top, container = stack[-1]
        if open_key:
            if column <= top or len(stack) >= MAX_DEPTH - 2:
                return None
            container[open_key] = [] if is_item else {}
            top, container = column, container[open_key]
            stack.append((top, container))
        while top > column:
            stack.pop()
            top, container = stack[-1]
        if top != column or is_item != (type(container) is list) or (key in container and not is_item):
            return None
        if type(value) in (list, dict):
            value = value.copy()  # The cache keeps its own.
        if is_item and key:
            container.append(container := {})
            stack.append((column + 1, container))
        if key:
            container[key] = value
        else:
            container.append(value)
        open_key = key if value is _OPENS else None
    return None if open_key else root


@lru_cache(maxsize=4096)
def _parts(line: str) -> tuple[int, bool, str | None, Any] | None:
    """Its column, whether it starts an item, its key and its value. Most lines recur from file to file."""
    match = _LINE.fullmatch(line) if len(line) < 4096 and line.isprintable() else None
    if match is None:
        return None
    indent, dash, key, text = match.groups()
    if not (key or (dash and text)) or len(indent) % 2 or (key and plain_value(key) != key):
        return None
    try:
        return len(indent) + bool(dash), bool(dash), key, _value(text) if text else _OPENS
    except ScalarError:
        return None


def _value(text: str) -> Any:
    """Raises ScalarError."""
    if _PLAIN.match(text) and ": " not in text and " #" not in text and text[-1] not in ": ":
        return plain_value(text)
    if quoted := _QUOTED.fullmatch(text):
        return quoted[1]
    if _INLINE_LIST.fullmatch(text):
        return [plain_value(item) for item in text[1:-1].split(", ") if item]
    if text == "{}":
        return {}
    raise ScalarError("syntax", "This is not of the writer's form.", "The parser reads it.")
