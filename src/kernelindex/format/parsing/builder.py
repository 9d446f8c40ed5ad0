"""Builds values from a parser's events. It does not recurse, and it checks the limits as each event arrives.

A value has two measures. Its *weight* estimates its size, and limits how much aliases may copy.
Its *height* is how many levels of lists and mappings it has, which is 0 for a scalar.
"""

from dataclasses import dataclass, field
from typing import Any, NoReturn

from kernelindex.format.findings import Finding, Pointer, RefusedError, reading_stopped, shown, too_many_values
from kernelindex.format.limits import MAX_DEPTH, MAX_FINDINGS, MAX_VALUES, Limits
from kernelindex.format.parsing.scalars import ScalarError, plain_value, quoted_value
from kernelindex.format.parsing.text import Text

Mark = tuple[int, int]
"""A line and a column, counted from 0."""

_VALUE_WEIGHT = 16
_MERGE_KEY = "<<"


@dataclass
class SourcePositions:
    """Where each key and value is, by pointer. A pointer starts with the number of its document."""

    keys: dict[Pointer, Mark] = field(default_factory=dict)
    values: dict[Pointer, Mark] = field(default_factory=dict)
    spellings: dict[Pointer, str] = field(default_factory=dict)

    def note(self, pointer: Pointer, key: Mark | None, value: Mark, spelling: str | None) -> None:
        self.values[pointer] = value
        if key:
            self.keys[pointer] = key
        if spelling is not None:
            self.spellings[pointer] = spelling


@dataclass(slots=True)
class _OpenContainer:
    """A list or mapping that is still being read."""

    container: Any
    anchor: str | None
    mark: Mark
    weight_before: int
    height: int = 1
    key: str | None = None
    key_mark: Mark | None = None
    merging: bool = False
    key_marks: dict[str, Mark] = field(default_factory=dict)


class ValueBuilder:
    """Collects a file's documents from a parser's events.

    A fault is added to `findings` if reading can go on after it. Any other fault raises RefusedError.
    """

    def __init__(self, text: Text, limits: Limits, positions: SourcePositions | None = None) -> None:
        self.documents: list[Any] = []
        self.findings: list[Finding] = []
        self._text = text
        self._limits = limits
        self._positions = positions
        self._stack = [_OpenContainer(self.documents, None, (0, 0), 0)]
        # The value, weight and height that each anchor names.
        self._anchors: dict[str, tuple[Any, int, int]] = {}
        self._value_count = 0
        self._alias_count = 0
        self._weight = 0
        self._alias_weight = 0

    def scalar(self, spelling: str, plain: bool, mark: Mark, anchor: str | None = None) -> None:
        value: Any
        try:
            value = plain_value(spelling) if plain else quoted_value(spelling)
        except ScalarError as error:
            self.report(mark, error.code, error.message, error.hint)
            value = spelling.encode(errors="replace").decode()
        weight = _VALUE_WEIGHT + len(spelling)
        self._weight += weight
        if anchor:
            self._anchors[anchor] = (value, weight, 0)
        if self._expects_key():
            self._start_pair(value, spelling, mark, merging=plain and spelling == _MERGE_KEY)
        else:
            self._put(value, mark, 0, spelling)

    def start(self, container: list[Any] | dict[str, Any], mark: Mark, anchor: str | None = None) -> None:
        if self._expects_key():
            hint = "Use text as the key. If the braces are meant as text, quote the whole value."
            self.refuse(mark, "bad-key", "A list or mapping is used as a key.", hint)
        self._check_depth(1, mark)
        if anchor:
            self._anchors.pop(anchor, None)
        self._stack.append(_OpenContainer(container, anchor, mark, self._weight))
        self._weight += _VALUE_WEIGHT

    def end(self) -> None:
        done = self._stack.pop()
        if done.anchor:
            weight = self._weight - done.weight_before
            self._anchors[done.anchor] = (done.container, weight, done.height)
        self._put(done.container, done.mark, done.height)

    def alias(self, anchor: str, mark: Mark) -> None:
        if anchor not in self._anchors:
            if any(frame.anchor == anchor for frame in self._stack):
                problem = "is cyclic: it stands inside the value that it names"
            else:
                problem = "has no anchor before it"
            hint = "Write the value out. Quote text that starts with *."
            self.refuse(mark, "bad-alias", f"The alias *{anchor[:60]} {problem}.", hint)
        value, weight, height = self._anchors[anchor]
        self._alias_count += 1
        self._weight += weight
        self._alias_weight += weight
        limits = self._limits
        if self._alias_count > limits.max_aliases:
            message = f"More than {limits.max_aliases} aliases, the limit for {limits.subject}."
            self.refuse(mark, "too-large", message, "Write the values out.")
        if self._alias_weight > limits.max_expansion:
            message = f"Aliases expand beyond the limit for {limits.subject}."
            self.refuse(mark, "too-large", message, "Use fewer aliases, and none inside another's value.")
        self._check_depth(height, mark)
        if self._expects_key():
            self._start_pair(value, f"*{anchor}", mark, merging=False)
        else:
            self._put(value, mark, height)

    def report(self, mark: Mark, code: str, message: str, hint: str) -> None:
        self.findings.append(self._text.place(*mark).error(code, message, hint))
        if len(self.findings) >= MAX_FINDINGS:
            raise RefusedError(*self.findings, reading_stopped(self._text.place(*mark)))

    def refuse(self, mark: Mark, code: str, message: str, hint: str) -> NoReturn:
        raise RefusedError(*self.findings, self._text.place(*mark).error(code, message, hint))

    def _check_depth(self, height: int, mark: Mark) -> None:
        if len(self._stack) - 1 + height > MAX_DEPTH:
            message = f"Values are nested more than {MAX_DEPTH} levels deep."
            self.refuse(mark, "too-deep", message, "No manifest needs that: look for unclosed brackets.")

    def _expects_key(self) -> bool:
        frame = self._stack[-1]
        return frame.key is None and type(frame.container) is dict

    def _start_pair(self, key: Any, spelling: str, mark: Mark, merging: bool) -> None:
        frame = self._stack[-1]
        if not isinstance(key, str):
            self.report(mark, "bad-key", f"The key {spelling[:60]} is not text.", f"Quote it: {shown(spelling)}.")
            key = spelling
        elif key in frame.key_marks:
            first = self._text.place(*frame.key_marks[key])
            message = f"The key {shown(key)} is repeated; it is first at line {first.line}, column {first.column}."
            self.report(mark, "duplicate-key", message, "Keep one. Put a line of `---` between two manifests.")
        frame.key = key
        frame.key_mark = mark
        frame.merging = merging
        frame.key_marks.setdefault(key, mark)

    def _put(self, value: Any, mark: Mark, height: int, spelling: str | None = None) -> None:
        """Add a finished value to the innermost open list or mapping."""
        frame = self._stack[-1]
        self._value_count += 1
        if self._value_count > MAX_VALUES:
            raise RefusedError(*self.findings, too_many_values(self._text.place(*mark)))
        if height >= frame.height:
            frame.height = height + 1
        if self._positions is not None:
            self._positions.note(self._pointer(), frame.key_mark, mark, spelling)
        if frame.key is None:
            frame.container.append(value)
        elif frame.merging:
            self._merge(frame.container, value, mark)
        else:
            frame.container[frame.key] = value
        frame.key = None

    def _merge(self, target: dict[str, Any], value: Any, mark: Mark) -> None:
        """Apply YAML's `<<` key: copy into `target` the fields that it does not have yet."""
        mappings = value if isinstance(value, list) else [value]
        for mapping in mappings:
            if not isinstance(mapping, dict):
                self.refuse(mark, "bad-alias", "`<<` merges only mappings.", "Give it the alias of a mapping.")
            for key, item in mapping.items():
                target.setdefault(key, item)

    def _pointer(self) -> Pointer:
        """Return the pointer of the value that is about to be added."""
        parts: list[str | int] = []
        for frame in self._stack:
            if frame.key is None:
                parts.append(len(frame.container))
            else:
                parts.append(frame.key)
        return tuple(parts)
