"""A quick reader for the plain block YAML that `writer` makes.

With the full parser, handling its events takes most of a validation's time. This reader reports no faults.
At the first line of any other form it gives up, and the full parser reads the whole file.
A property test and a fuzzer check that the two give the same values.
"""

import re
from functools import lru_cache
from typing import Any

from kernelindex.format.limits import MAX_DEPTH
from kernelindex.format.parsing.scalars import ScalarError, plain_value

# The groups are the indent, a list item's dash, the key, and the text of the value.
# The writer quotes the key "n", which YAML 1.1 reads as false, and which every GEMM has.
_LINE = re.compile(r'( *)(- )?(?:([A-Za-z][A-Za-z0-9_]{0,99}|"[A-Za-z]+"):(?: (?=.)|$))?(.*)')
_WORD = r"[A-Za-z][A-Za-z0-9_]*|-?[0-9]+"
_INLINE_LIST = re.compile(rf"\[(?:(?:{_WORD})(?:, (?:{_WORD}))*)?\]")
_PLAIN = re.compile(r"[A-Za-z0-9]|-[0-9]")
_QUOTED = re.compile(r"""(?:"[^"\\]*"|'[^']*')""")
_CONTAINERS = frozenset((list, dict))
_OPENS_BLOCK: Any = object()
"""Stands for the value of a key that ends its line. The real value is the block below it."""


def read_plain_yaml(content: str) -> dict[str, Any] | None:
    """Return the one mapping in the text, or None if the full parser must read it."""
    root: dict[str, Any] = {}
    # The open containers with their columns. A mapping's column is that of its keys.
    # A list's column is one past that of its dashes.
    stack: list[tuple[int, Any]] = [(0, root)]
    open_column, container = stack[-1]
    open_key = None
    # For speed, this loop calls no helper but the cached one: it runs for every stored line.
    for parts in map(_split_line, content.removesuffix("\n").split("\n")):
        if parts is None:
            return None
        column, is_item, key, value = parts

        # If the line above ended with a key, this line starts that key's block.
        if open_key:
            if column <= open_column or len(stack) >= MAX_DEPTH - 2:
                return None
            block: Any = [] if is_item else {}
            container[open_key] = block
            open_column, container = column, block
            stack.append((column, block))
        while open_column > column:
            stack.pop()
            open_column, container = stack[-1]

        # Give up on a wrong indent. That covers a mix of items and keys, since only a list's column is odd.
        if open_column != column:
            return None

        if type(value) in _CONTAINERS:
            value = value.copy()  # The original belongs to the cache.
        if not is_item:
            if key in container:
                return None
            container[key] = value
        elif key:
            mapping = {key: value}
            container.append(mapping)
            open_column, container = column + 1, mapping
            stack.append((open_column, mapping))
        else:
            container.append(value)
        open_key = key if value is _OPENS_BLOCK else None
    return None if open_key else root


@lru_cache(maxsize=4096)
def _split_line(line: str) -> tuple[int, bool, str | None, Any] | None:
    """Return a line's column, whether it starts a list item, its key and its value.

    Return None for a line of another form. The cache helps because most lines recur from file to file.
    """
    if len(line) >= 4096 or not line.isprintable():
        return None
    match = _LINE.fullmatch(line)
    if match is None:
        return None
    indent, dash, key, text = match.groups()
    if len(indent) % 2 != 0:
        return None
    if key:
        if plain_value(key) != key:  # A key such as `true` is not text.
            return None
        key = key.strip('"')
    elif not dash or not text:
        return None
    try:
        value = _value(text) if text else _OPENS_BLOCK
    except ScalarError:
        return None
    if dash:
        return len(indent) + 1, True, key, value
    return len(indent), False, key, value


def _value(text: str) -> Any:
    """Return the value written on a line. Raises ScalarError if the full parser must read it."""
    if _PLAIN.match(text) and ": " not in text and " #" not in text and text[-1] not in ": ":
        return plain_value(text)
    if _QUOTED.fullmatch(text):
        return text[1:-1]
    if _INLINE_LIST.fullmatch(text):
        return [plain_value(item) for item in text[1:-1].split(", ") if item]
    if text == "{}":
        return {}
    raise ScalarError("syntax", "This is not of the writer's form.", "The parser reads it.")
