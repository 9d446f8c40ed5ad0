import json

import pytest
from hypothesis import given
from hypothesis import strategies as st
from ruamel.yaml import YAML

from kernelindex.format.digests import canonical_json
from kernelindex.format.manifests import read_manifest
from kernelindex.format.times import nanoseconds
from kernelindex.format.writer import manifest_yaml
from tests.builders import digest, environment, implementation, protocol, real_data, run


def read(document):
    return read_manifest(json.dumps(document).encode(), "file.json")


@pytest.mark.parametrize("name", ["arrays", "french", "structures", "unicode", "values", "weird"])
def test_rfc_8785_vectors(name):
    value = json.loads(real_data(f"jcs/input/{name}.json").read_bytes())
    assert canonical_json(value) == real_data(f"jcs/output/{name}.json").read_bytes()


def test_numbers_and_key_order_follow_rfc_8785_where_json_dumps_does_not():
    value = {"\ufb33": 1e-7, "😂": 100.0, "a": [-0.0, 0.000001, 1e-5]}
    assert canonical_json(value).decode() == '{"a":[0,0.000001,0.00001],"😂":100,"\ufb33":1e-7}'


def test_metadata_is_no_part_of_the_digest():
    assert read(protocol("one")).digest == read(protocol("other")).digest


def test_sets_are_sorted_by_utf_16_code_unit_without_repeats():
    def supporting(products):
        return implementation(support={"hardwareArchitectures": [], "dtypes": [], "productsTested": products})

    assert read(supporting(["\ufb33", "b", "😂", "B", "b"])).digest == digest(supporting(["B", "b", "😂", "\ufb33"]))


def test_every_duration_field_becomes_an_integer():
    def timed(value):
        fields = dict.fromkeys(("median", "mean", "p05", "p95", "minimum", "maximum", "mad"), value)
        return run(timing={"primaryStatistic": "mean", "latencyNs": fields | {"confidence95": [value, value]}})

    def warmed(value):
        return protocol(measurement={"timer": "clock", "primaryStatistic": "mean", "warmupDuration": value})

    assert read(timed("2 us")).digest == digest(timed(2000))
    assert read(warmed("25 ms")).digest == digest(warmed(25_000_000))


@given(st.integers(0, 2**53 - 1), st.sampled_from([("us", 3), ("ms", 6), ("s", 9)]))
def test_durations_convert_exactly(value, unit):
    name, places = unit
    assert nanoseconds(f"{value // 10**places}.{value % 10**places:0{places}d} {name}") == value


TRICKY = ["no", "On", "y", "N", "~", "null", "12:30", "1e3", "e5", "0x1f", "1_0", "<<", "=", "", " a", "a: b", "a #b"]
TRICKY += ["2026-01-01", ".inf", "a\x85b", "a\u2028", "\ufeff", "a\nb", "a\r\n", "- a", "*a", "😀", "a:", "\0", "a\t"]
texts = st.sampled_from(TRICKY) | st.text(max_size=200)
numbers = st.integers(-(2**53) + 1, 2**53 - 1) | st.floats(-(2.0**53) + 1, 2.0**53 - 1)
tokens = st.sampled_from(["y", "n", "no", "null", "e1"]) | st.from_regex(r"[a-z][a-z0-9_]{0,8}", fullmatch=True)
documents = st.builds(
    lambda variables, locked: environment(settings={"environmentVariables": variables, "clocksLocked": locked}),
    st.dictionaries(texts, texts, max_size=4),
    st.booleans(),
) | st.builds(
    lambda name, metrics: run(sourceNative={"source": "s", "benchmark": name, "metrics": metrics}),
    texts,
    st.dictionaries(tokens, numbers, max_size=4),
)


@given(documents)
def test_write_then_read_keeps_the_digest(document):
    written = manifest_yaml(read(document))
    assert read_manifest(written, "file.yaml").digest == digest(document)
    assert manifest_yaml(read_manifest(written, "file.yaml")) == written


@given(documents)
def test_a_yaml_1_1_reader_reads_written_files_alike(document):
    assert YAML(typ="safe", pure=True).load(b"%YAML 1.1\n---\n" + manifest_yaml(read(document))) == document


@pytest.mark.parametrize("text", TRICKY)
def test_tricky_text_survives_as_key_and_value(text):
    document = environment(settings={"environmentVariables": {text: text}})
    assert read_manifest(manifest_yaml(read(document)), "file.yaml").document == document


def test_fields_are_written_in_the_order_of_the_schema():
    written = manifest_yaml(read_manifest(json.dumps(protocol(), sort_keys=True).encode(), "file.json")).decode()
    assert written.endswith("measurement:\n    timer: cuda_events\n    primaryStatistic: mean\n")
