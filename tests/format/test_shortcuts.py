"""Each shortcut gives what the library that it stands in for does."""

import json
import math

import pytest
import rfc8785
from hypothesis import example, given, settings
from hypothesis import strategies as st

from kernelindex.format.digests import canonical_json
from kernelindex.format.limits import STORED
from kernelindex.format.parsing.builder import ValueBuilder
from kernelindex.format.parsing.stored_yaml import read_plain_yaml
from kernelindex.format.parsing.text import Text
from kernelindex.format.parsing.yaml_reader import read_yaml
from kernelindex.format.writer import as_yaml
from tests.builders import PROJECT

numbers = st.integers(-(2**53) + 1, 2**53 - 1) | st.floats(allow_nan=False, allow_infinity=False)


def values(leaves, keys):
    return st.recursive(leaves, lambda inner: st.lists(inner, max_size=3) | st.dictionaries(keys, inner, max_size=3))


def assert_read_as_by_the_parser(content):
    if (value := read_plain_yaml(content)) is not None:
        text = Text("file.yaml", content)
        builder = read_yaml(text, lambda: ValueBuilder(text, STORED))
        assert (json.dumps(builder.documents), builder.findings) == (json.dumps([value]), [])
    return value is not None


def test_every_stored_manifest_takes_the_shortcut():
    files = list((PROJECT / "registry").glob("*/**/*.yaml"))
    assert [assert_read_as_by_the_parser(file.read_text(encoding="utf-8")) for file in files] == [True] * len(files)


@settings(max_examples=300)
@given(
    values(st.booleans() | numbers | st.text("ab1-:# \"'µ,[]", max_size=6), st.sampled_from(["a", "shape", "no", "n"]))
)
def test_whatever_the_writer_writes(value):
    assert_read_as_by_the_parser(as_yaml({"key": value}).decode())


PIECES = [
    "a:",
    "b:",
    "- ",
    "-",
    " ",
    "  ",
    "x",
    "1",
    "007",
    "1e3",
    "null",
    "true:",
    "{}",
    "[a, 1]",
    '"q"',
    '"a":',
    "'q'",
    "'",
    "#",
    ":",
    "&a",
]


@settings(max_examples=1500)
@given(st.lists(st.lists(st.sampled_from(PIECES), max_size=4).map("".join), max_size=5).map("\n".join))
@example("a:\n- b:\n  c: 1\n")
@example("a:\n- b:\n  - 1\n  c: 1\n- 2\nd: x")
@example("a: x\n  b: y\n")
@example("a:\n  b: 1\n- 2\n")
@example("a: 1\na: 2\n")
@example('a: 1\n"a": 2\n')
@example("a: 'it''s'\n")
@example("".join(f"{'  ' * depth}a:\n" for depth in range(32)) + "  " * 32 + "a: 1\n")
def test_any_lines(content):
    assert_read_as_by_the_parser(content)


@settings(max_examples=500)
@given(values(st.none() | st.booleans() | numbers | st.text(), st.text(max_size=3)))
@example({"\ue000": 1, "😀": 2})
@example([1e-5, 1e-7, 1e21, 100.0, -0.0, 1e16, 0.0001, "\x7f\u2028"])
def test_canonical_json(value):
    assert canonical_json(value) == rfc8785.dumps(value)


@pytest.mark.parametrize("digits", ["1", "-1", "1.5", "1.2345678901234567"])
def test_canonical_json_of_a_number_alone_at_every_magnitude(digits):
    for number in (float(f"{digits}e{exponent}") for exponent in range(-324, 309)):
        for value in (number, [number, 1], {"a": number}):
            assert canonical_json(value) == rfc8785.dumps(value)


@pytest.mark.parametrize("value", [2**53, [-(2**53)], 2**64, {"a": float("nan")}, -math.inf, {1: 2}, "\ud800"])
def test_what_has_no_canonical_form_is_still_refused(value):
    with pytest.raises(rfc8785.CanonicalizationError):
        canonical_json(value)
