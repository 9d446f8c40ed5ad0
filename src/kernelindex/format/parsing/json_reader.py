"""Reads JSON in two ways: quickly when it has no faults, and token by token to get findings and places."""

import json
import re
from itertools import islice
from typing import Any

from kernelindex.format.findings import RefusedError, too_many_values
from kernelindex.format.limits import MAX_DEPTH, MAX_VALUES
from kernelindex.format.parsing.builder import ValueBuilder
from kernelindex.format.parsing.scalars import ScalarError, not_finite, number
from kernelindex.format.parsing.text import Text

_SPACE = re.compile(r"[ \t\n\r]*")
_TOKEN = re.compile(r'"(?:[^"\\]++|\\.)*+"|[{}\[\]\n]|[^\s,:{}\[\]"]+')
# Group 1 is the colon after a key, so it tells keys from values.
_VALUE_OR_KEY = re.compile(r'"(?:[^"\\]++|\\.)*+"?(\s*+:)?|[{\[]|[^\s,:{}\[\]"]+')
_ESCAPED_SURROGATE = re.compile(r"\\u[dD][89a-fA-F]")


def load_json(text: Text) -> list[Any] | None:
    """Return the text's documents, or None if it may have a fault that `feed_json` must report.

    Raises JSONDecodeError for bad syntax, and RefusedError for too many values.
    """
    _refuse_too_many(text)
    doubtful = bool(_ESCAPED_SURROGATE.search(text.content))

    def doubt(_: object = None) -> None:
        nonlocal doubtful
        doubtful = True

    def mapping(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        result = dict(pairs)
        if len(result) != len(pairs):
            doubt()
        return result

    def checked_number(spelling: str) -> float:
        try:
            return number(spelling)
        except ScalarError:
            doubt()
            return 0

    decoder = json.JSONDecoder(
        object_pairs_hook=mapping, parse_int=checked_number, parse_float=checked_number, parse_constant=doubt
    )
    try:
        documents = _decode_all(decoder, text.content)
    except RecursionError:
        return None
    if doubtful:
        return None
    # Counting brackets is quicker than walking the documents.
    brackets = text.content.count("{") + text.content.count("[")
    if brackets > MAX_DEPTH and _too_deep(documents):
        return None
    return documents


def _decode_all(decoder: json.JSONDecoder, content: str) -> list[Any]:
    """Decode JSON documents that follow one another. Raises JSONDecodeError."""
    documents = []
    offset = _after_space(content, 0)
    while offset < len(content):
        document, offset = decoder.raw_decode(content, offset)
        documents.append(document)
        # Without this check, `01` would be read as two documents: 0 and 1.
        next_character = content[offset : offset + 1]
        if not isinstance(document, dict | list | str) and next_character.strip():
            raise json.JSONDecodeError("Extra data", content, offset)
        offset = _after_space(content, offset)
    return documents


def feed_json(text: Text, builder: ValueBuilder) -> ValueBuilder:
    """Give the builder a text whose syntax `load_json` has accepted. Raises RefusedError."""
    line = 0
    line_start = 0
    for match in _TOKEN.finditer(text.content):
        token = match[0]
        mark = (line, match.start() - line_start)
        if token == "\n":
            line += 1
            line_start = match.end()
        elif token == "{":
            builder.start({}, mark)
        elif token == "[":
            builder.start([], mark)
        elif token in ("}", "]"):
            builder.end()
        elif token[0] == '"':
            builder.scalar(json.loads(token), False, mark)
        else:
            if token in ("NaN", "Infinity", "-Infinity"):
                error = not_finite(token)
                builder.report(mark, error.code, error.message, error.hint)
            builder.scalar(token, True, mark)
    return builder


def _refuse_too_many(text: Text) -> None:
    # A value and its separator take at least two characters, so a short text needs no count.
    if len(text.content) <= 2 * MAX_VALUES:
        return
    values = (match for match in _VALUE_OR_KEY.finditer(text.content) if not match[1])
    beyond_limit = islice(values, MAX_VALUES, None)
    first_beyond = next(beyond_limit, None)
    if first_beyond:
        raise RefusedError(too_many_values(text.place_at(first_beyond.start())))


def _after_space(content: str, offset: int) -> int:
    space = _SPACE.match(content, offset)
    return space.end() if space else offset


def _too_deep(documents: list[Any]) -> bool:
    level: list[Any] = [documents]
    for _ in range(MAX_DEPTH + 1):
        next_level = []
        for parent in level:
            children = parent.values() if isinstance(parent, dict) else parent
            for child in children:
                if isinstance(child, dict | list):
                    next_level.append(child)
        if not next_level:
            return False
        level = next_level
    return True
