"""Feeds YAML events to the builder. The pure-Python parser takes over if the C parser refuses a text.

The C parser refuses some valid YAML.
"""

import re
from collections.abc import Callable, Iterable
from typing import Any

from _ruamel_yaml import CParser
from ruamel.yaml import YAML, events
from ruamel.yaml.error import YAMLError

from kernelindex.format.findings import Finding, RefusedError
from kernelindex.format.parsing.builder import ValueBuilder
from kernelindex.format.parsing.text import Text, pasting_fault

# The pure parser is some thirty times slower, so it is never used for a large file.
_PURE_PARSER_MAX_CHARS = 64 * 1024
_HIDDEN_BREAK = re.compile("[\x85\u2028\u2029]")
_UNPRINTABLE = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\ufeff\ufffe\uffff]")
_TAB_INDENT = re.compile(r"[ -]*\t")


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
