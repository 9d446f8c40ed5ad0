"""A file's YAML or JSON documents, and the place of any value in them."""

import json
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeVar

from kernelindex.format.findings import Finding, Place, Pointer, RefusedError, SetupError, Violation
from kernelindex.format.limits import STORED, Limits
from kernelindex.format.parsing.builder import SourcePositions, ValueBuilder
from kernelindex.format.parsing.json_reader import feed_json, load_json
from kernelindex.format.parsing.stored_yaml import read_plain_yaml
from kernelindex.format.parsing.text import Text, decode, pasting_fault

_T = TypeVar("_T")
_Reader = Callable[[Text, Callable[[], ValueBuilder]], ValueBuilder]
_STARTS_LIKE_JSON = re.compile(r"\s*[{\[]")


def _read_yaml(text: Text, new_builder: Callable[[], ValueBuilder]) -> ValueBuilder:
    from kernelindex.format.parsing.yaml_reader import read_yaml  # Slow to import, and most stored files do without it.

    return read_yaml(text, new_builder)


def _read_json(text: Text, new_builder: Callable[[], ValueBuilder]) -> ValueBuilder:
    return feed_json(text, new_builder())


@dataclass(frozen=True)
class _Locator:
    """Reads a text a second time to find where its values are. Only a file with a finding needs that."""

    text: Text
    limits: Limits
    reader: _Reader

    @cached_property
    def positions(self) -> SourcePositions:
        positions = SourcePositions()
        self.reader(self.text, lambda: ValueBuilder(self.text, self.limits, positions))
        return positions


@dataclass(frozen=True)
class Origin:
    """Where a value came from: a pointer into a parsed text, or only a place if an importer made the value."""

    source: _Locator | Place
    pointer: Pointer = ()

    @property
    def path(self) -> str:
        if isinstance(self.source, Place):
            return self.source.path
        return self.source.text.path

    def child(self, *pointer: str | int) -> "Origin":
        return Origin(self.source, self.pointer + pointer)

    def place(self, pointer: Pointer = (), at_key: bool = False) -> Place:
        """Return the place of a field, or of its nearest ancestor that is written in the file."""
        if isinstance(self.source, Place):
            return self.source
        positions = self.source.positions
        full = self.pointer + pointer
        while full and full not in positions.values:
            full = full[:-1]
        # A block or an empty value starts on another field's line, so point at its key instead.
        if full in positions.keys and (at_key or not positions.spellings.get(full)):
            line, column = positions.keys[full]
        else:
            line, column = positions.values.get(full, (0, 0))
        return self.source.text.place(line, column)

    def spelling(self, pointer: Pointer) -> str | None:
        """Return a scalar as it was typed: `12.10`, where its value is 12.1."""
        if isinstance(self.source, Place):
            return None
        return self.source.positions.spellings.get(self.pointer + pointer)

    def finding(self, violation: Violation) -> Finding:
        place = self.place(violation.pointer, violation.at_key)
        report = place.error if violation.severity == "error" else place.warning
        return report(violation.code, violation.message, violation.hint)


@dataclass(frozen=True)
class Document:
    value: Any
    origin: Origin

    def child(self, key: str | int) -> "Document":
        return Document(self.value[key], self.origin.child(key))


@dataclass(frozen=True)
class ParsedFile:
    documents: tuple[Document, ...]
    findings: tuple[Finding, ...]
    """Faults in single values. The documents can still be checked for more, but must not be used."""


def parse(text: Text, limits: Limits, json_only: bool = False) -> ParsedFile:
    """Read JSON as JSON and anything else as YAML, strictly. Raises RefusedError."""
    values, reader = _read_quickly(text, json_only or _has_json_name(text))
    findings: tuple[Finding, ...] = ()
    if values is None:
        builder = reader(text, lambda: ValueBuilder(text, limits))
        values = builder.documents
        findings = tuple(builder.findings)

    locator = _Locator(text, limits, reader)
    documents = []
    for number, value in enumerate(values):
        if value is not None:
            documents.append(Document(value, Origin(locator, (number,))))
    if not documents:
        hint = "`kernelindex new submission` prints a template to start from."
        empty = text.place(0, 0).error("empty-file", "The file is empty.", hint)
        raise RefusedError(*findings, empty)
    return ParsedFile(tuple(documents), findings)


def read_stored(data: bytes, path: str, interpret: Callable[[Document], _T]) -> _T:
    """Parse the one document of a stored file, and return what `interpret` makes of it.

    Raises RefusedError with the findings of both steps.
    """
    parsed = parse(decode(data, path, STORED), STORED)
    findings = []
    if len(parsed.documents) > 1:
        hint = "Keep one. `kernelindex add` splits a file of several manifests."
        place = parsed.documents[1].origin.place()
        findings.append(place.error("several-documents", "A stored file holds one document.", hint))
    try:
        result = interpret(parsed.documents[0])
        if not findings and not parsed.findings:
            return result
    except SetupError:
        raise  # The file is not at fault, so this is not listed among its findings.
    except RefusedError as refusal:
        findings += refusal.findings
    raise RefusedError(*parsed.findings, *beside(parsed.findings, findings))


def beside(unreadable: Sequence[Finding], later: Sequence[Finding]) -> list[Finding]:
    """Return the `later` findings, except those at the place of a value that could not be read."""
    taken = {(finding.line, finding.column) for finding in unreadable}
    return [finding for finding in later if (finding.line, finding.column) not in taken]


def _read_quickly(text: Text, json_only: bool) -> tuple[list[Any] | None, _Reader]:
    """Try a quick reader. Return its documents, or None if it gives up, and the full reader for this text.

    Raises RefusedError.
    """
    if json_only or _STARTS_LIKE_JSON.match(text.content):
        try:
            return load_json(text), _read_json
        except json.JSONDecodeError as error:
            if json_only:
                raise RefusedError(_json_syntax_finding(text, error)) from None
    elif len(text.content) <= STORED.max_bytes:
        mapping = read_plain_yaml(text.content)
        if mapping:
            return [mapping], _read_yaml
    return None, _read_yaml


def _has_json_name(text: Text) -> bool:
    return text.path.lower().endswith(".json")


def _json_syntax_finding(text: Text, error: json.JSONDecodeError) -> Finding:
    if pasted := pasting_fault(text, error.lineno - 1):
        return pasted
    rest = text.content[error.pos :].strip()
    if not rest or (error.msg.startswith("Unterminated") and "\n" not in rest):
        message, hint = "The JSON is cut off here.", "Save or download the whole file again."
    else:
        message = f"This is not valid JSON: {error.msg.removesuffix(' at')}."
        hint = "JSON has no comments, trailing commas or single quotes."
        if _has_json_name(text):
            hint += " If this is YAML, name the file *.yaml."
    return text.place_at(error.pos).error("syntax", message, hint)
