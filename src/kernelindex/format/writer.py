"""Writes documents as block YAML that every YAML reader, 1.1 or 1.2, reads alike."""

import io
import re
from collections.abc import Callable
from functools import lru_cache
from typing import TYPE_CHECKING, Any

from _ruamel_yaml import CEmitter
from ruamel.yaml import events

from kernelindex.format.fields import stated
from kernelindex.format.kinds import KINDS
from kernelindex.format.manifests import Manifest
from kernelindex.format.schemas import in_field_order

if TYPE_CHECKING:  # A writer of manifests alone need not import the index's types.
    from kernelindex.format.published.index import Source

# Words that some YAML version reads as a boolean or null. No others start with a letter.
_RESERVED_WORDS = frozenset(("y", "n", "yes", "no", "on", "off", "true", "false", "null"))
_LOOKS_NUMERIC = re.compile(r"[eE][-+]?[0-9]+")
# A shape is easier to review on one line than as a column of numbers.
_INLINE_LISTS = frozenset(("shape", "strides", "confidence95"))
_NEVER_FOLD = 2**30


def manifest_yaml(manifest: Manifest) -> bytes:
    return to_yaml(manifest.document, KINDS[manifest.kind].schema)


def source_yaml(source: "Source") -> bytes:
    return to_yaml(stated(vars(source)), "source")


def to_yaml(value: Any, schema: str) -> bytes:
    """Write a valid document as UTF-8 YAML, in the field order of its schema."""
    return as_yaml(in_field_order(value, schema))


def as_yaml(value: Any) -> bytes:
    """Write a value as UTF-8 YAML, keeping the order of its fields."""
    stream = io.StringIO()
    emitter = CEmitter(stream, allow_unicode=True, width=_NEVER_FOLD)
    emitter.emit(events.StreamStartEvent())
    emitter.emit(events.DocumentStartEvent(explicit=False))
    _emit(value, emitter.emit)
    emitter.emit(events.DocumentEndEvent(explicit=False))
    emitter.emit(events.StreamEndEvent())
    return stream.getvalue().encode()


def _emit(value: Any, emit: Callable[[events.Event], None], inline: bool = False) -> None:
    if isinstance(value, dict):
        emit(events.MappingStartEvent(None, None, True, flow_style=False))
        for key, item in value.items():
            emit(_scalar(key))
            _emit(item, emit, key in _INLINE_LISTS)
        emit(events.MappingEndEvent())
    elif isinstance(value, list):
        emit(events.SequenceStartEvent(None, None, True, flow_style=inline))
        for item in value:
            _emit(item, emit)
        emit(events.SequenceEndEvent())
    else:
        emit(_scalar(value))


@lru_cache(maxsize=1024, typed=True)  # Most scalars recur from file to file.
def _scalar(value: str | float | bool) -> events.ScalarEvent:
    style = None
    if isinstance(value, bool):
        text = "true" if value else "false"
    elif isinstance(value, str):
        text = value
        style = None if _is_plain(value) else '"'
    else:
        text = repr(value)
        if "." not in text:
            # YAML 1.1 reads 1e-05 as text, and 1.0e-05 as a number.
            text = text.replace("e", ".0e")
    return events.ScalarEvent(None, None, (True, True), text, style=style)


def _is_plain(text: str) -> bool:
    """Say whether text can go unquoted. Line breaks and invisible characters need double quotes to escape them."""
    return (
        text[:1].isalpha()
        and text.isprintable()
        and text.lower() not in _RESERVED_WORDS
        and not _LOOKS_NUMERIC.fullmatch(text)
    )
