"""Reads YAML in two ways: line by line where this tool wrote it, and otherwise through the library's events."""

import re
from collections.abc import Callable, Iterable
from functools import lru_cache
from typing import Any

from _ruamel_yaml import CParser
from ruamel.yaml import YAML, events
from ruamel.yaml.error import YAMLError

from kernelindex.format.findings import Finding, RefusedError
from kernelindex.format.limits import MAX_DEPTH
from kernelindex.format.parsing.builder import ValueBuilder
from kernelindex.format.parsing.scalars import ScalarError, plain_value
from kernelindex.format.parsing.text import Text, pasting_fault

# The pure parser is some thirty times slower, so it is never used for a large file.
_PURE_PARSER_MAX_CHARS = 64 * 1024
_HIDDEN_BREAK = re.compile("[\x85\u2028\u2029]")
_UNPRINTABLE = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\ufeff\ufffe\uffff]")
_TAB_INDENT = re.compile(r"[ -]*\t")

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


# Feeds YAML events to the builder. The pure-Python parser takes over if the C parser refuses a text.
#
# The C parser refuses some valid YAML.


def read_yaml(text: Text, new_builder: Callable[[], ValueBuilder]) -> ValueBuilder:
    """Parse the text, and return a builder that holds its documents. Raises RefusedError."""
    _refuse_hidden_characters(text)
    try:
        parser = CParser(text.content.encode())
        return _feed(iter(parser.get_event, None), new_builder())
    except YAMLError as error:
        failure: Exception = error
    if len(text.content) <= _PURE_PARSER_MAX_CHARS:
        try:
            # A new YAML() each time: one that is reused carries a %YAML directive into the next file.
            return _feed(YAML(typ="safe", pure=True).parse(text.content), new_builder())
        except YAMLError as error:
            failure = error
        except (AssertionError, ValueError, OverflowError):
            # The pure parser raises these for an unknown %YAML version or an escape beyond Unicode.
            # The C parser's error is reported instead.
            pass
    raise RefusedError(_syntax_finding(text, failure))


def _feed(stream: Iterable[Any], builder: ValueBuilder) -> ValueBuilder:
    for event in stream:
        kind = type(event)
        if kind is events.MappingEndEvent or kind is events.SequenceEndEvent:
            builder.end()
            continue
        start = event.start_mark
        mark = (start.line, start.column)
        if getattr(event, "ctag", None) is not None:
            hint = "Remove it. Quote text that starts with !."
            builder.report(mark, "yaml-tag", f"The YAML tag {str(event.ctag)[:60]} is not allowed.", hint)
        if kind is events.ScalarEvent:
            builder.scalar(event.value, not event.style, mark, event.anchor)
        elif kind is events.MappingStartEvent:
            builder.start({}, mark, event.anchor)
        elif kind is events.SequenceStartEvent:
            builder.start([], mark, event.anchor)
        elif kind is events.AliasEvent:
            builder.alias(event.anchor, mark)
        elif kind is events.DocumentStartEvent and event.tags:
            builder.refuse(mark, "yaml-tag", "A %TAG directive is not allowed.", "Remove the %TAG line.")
    return builder


def _refuse_hidden_characters(text: Text) -> None:
    if found := _HIDDEN_BREAK.search(text.content):
        problem = "ends a line in YAML but not on screen, so it can hide a key from a reviewer"
    elif found := _UNPRINTABLE.search(text.content):
        problem = "is an invisible character"
    else:
        return
    code_point = ord(found[0])
    hint = f"Delete it, or write \\u{code_point:04x} inside double quotes."
    raise RefusedError(text.place_at(found.start()).error("hidden-character", f"U+{code_point:04X} {problem}.", hint))


def _syntax_finding(text: Text, error: Exception) -> Finding:
    mark = getattr(error, "problem_mark", None)
    line, column = (mark.line, mark.column) if mark else (0, 0)
    lines = text.content.split("\n", line + 1)
    written = lines[line] if line < len(lines) else ""
    if tab := _TAB_INDENT.match(written):
        return text.place(line, tab.end() - 1).error("syntax", "A tab is used as indentation.", "Indent with spaces.")
    if written[column : column + 1] == "\t":
        return text.place(line, column).error("syntax", "A tab is not allowed here.", "Use a space.")
    if pasted := pasting_fault(text, line):
        return pasted
    problem = getattr(error, "problem", None) or error
    message = f"This is not valid YAML: {problem}"
    context_mark = getattr(error, "context_mark", None)
    if context_mark and context_mark.line != line:
        context = getattr(error, "context", "")
        message += f", {context} from line {text.first_line + context_mark.line}"
    hint = "Check the indentation, quotes and brackets here. Quote a value that holds `:` or `#`."
    return text.place(line, column).error("syntax", f"{message}.", hint)


# A quick reader for the plain block YAML that `writer` makes.
#
# With the full parser, handling its events takes most of a validation's time. This reader reports no faults.
# At the first line of any other form it gives up, and the full parser reads the whole file.
# A property test and a fuzzer check that the two give the same values.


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
