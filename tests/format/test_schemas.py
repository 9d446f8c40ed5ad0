import calendar
import json
from functools import cache

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from jsonschema import Draft202012Validator
from ruamel.yaml import YAML

from kernelindex.format.fields import get_at, with_value
from kernelindex.format.findings import Place, RefusedError
from kernelindex.format.kinds import KINDS
from kernelindex.format.manifests import make_manifest
from kernelindex.format.parsing.documents import Document, Origin
from kernelindex.format.schemas import all_schemas, explaining_validator, fast_validator, schema_folder
from kernelindex.registry.intake.templates import TEMPLATES, template
from scripts import generate_schemas
from tests.builders import RECORDS, basics, correction, project, run


def walk(value, pointer=()):
    yield pointer, value
    children = value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ()
    for key, child in children:
        yield from walk(child, (*pointer, key))


@pytest.mark.parametrize("name", all_schemas())
def test_is_a_valid_schema(name):
    Draft202012Validator.check_schema(all_schemas()[name])
    assert all_schemas()[name]["title"]


@pytest.mark.parametrize("name", [*(kind.schema for kind in KINDS.values()), "registry", "source", "signers"])
def test_every_object_is_closed_and_every_field_described(name):
    for pointer, node in walk(all_schemas()[f"{name}.schema.json"]):
        if isinstance(node, dict) and node.get("type") == "object":
            assert "additionalProperties" in node, pointer
            for field, child in node.get("properties", {}).items():
                assert "description" in child or field in ("apiVersion", "metadata", "latencyNs"), (pointer, field)


@cache
def samples():
    """Valid manifests of every kind."""
    found = [*basics(), run(), project(), correction(run()), *json.loads((RECORDS / "referenced.json").read_bytes())]
    for name in TEMPLATES[1:]:
        document = YAML(typ="safe", pure=True).load(template(name))
        for reference in KINDS[document["kind"]].references:
            if get_at(document, reference.pointer):
                document = with_value(document, reference.pointer, "sha256:" + "a" * 64)
        found.append(document)
    return found


ODD = [None, True, 0, -1, 1, 1.0, 0.5, 2**53, "", "a\n", "A", "é", "٣", "1 ms", "1 ms\n", "😀" * 150, "x" * 201, [], {}]
ODD += ["https://a\n", "https://", "https://a b", "2026-02-30T00:00Z", "2026-01-01T00:00Z\n", [1], ["a"], {"a": 1}]


@st.composite
def mutated(draw):
    document = draw(st.sampled_from(samples()))
    pointer, old = draw(st.sampled_from(list(walk(document))[1:]))
    options = st.sampled_from(ODD) | st.text(max_size=5)
    if isinstance(old, str):
        options |= st.sampled_from([old + "\n", old.upper(), old[:-1], f" {old}"])
    if isinstance(old, dict):
        options |= st.sampled_from([dict(list(old.items())[1:]), old | {"extra\n": 1}, old | {"extra": "a"}])
    return KINDS[document["kind"]].schema, with_value(document, pointer, draw(options))


@settings(max_examples=1500)
@given(mutated())
def test_the_two_validators_agree_and_every_no_is_explained(case):
    schema, document = case
    valid = fast_validator(schema).is_valid(document)
    assert explaining_validator(schema).is_valid(document) == valid
    if not valid:
        with pytest.raises(RefusedError) as refusal:
            make_manifest(Document(document, Origin(Place("file"))))
        assert all(finding.hint and "The schema refuses" not in finding.message for finding in refusal.value.findings)


def test_the_samples_are_valid_and_cover_every_kind():
    assert {make_manifest(Document(sample, Origin(Place("file")))).kind for sample in samples()} == set(KINDS)


@pytest.mark.parametrize("year", [1900, 2000, 2024, 2026, 2100])
def test_the_time_pattern_knows_the_calendar(year):
    for month in range(14):
        for day in range(33):
            real = 1 <= month <= 12 and 1 <= day <= calendar.monthrange(year, month)[1]
            document = run(observedAt=f"{year}-{month:02d}-{day:02d}T00:00Z")
            assert fast_validator("benchmark-run").is_valid(document) == real, (month, day)


def test_the_editor_schema_has_the_fields_of_each_kind():
    for kind, loose in all_schemas()["submission.schema.json"]["$defs"].items():
        if kind in KINDS:
            strict = all_schemas()[f"{KINDS[kind].schema}.schema.json"]["properties"]["spec"]
            for pointer, node in walk(loose):
                if pointer[-1:] == ("properties",):
                    assert list(node) == list(get_at(strict, pointer)), (kind, pointer)


def test_faults_below_free_keys_come_in_the_order_in_which_they_are_written():
    keys = [f"label_{number}" for number in range(20, 0, -1)]
    value = with_value(run(), ("metadata", "labels"), {key: [] for key in keys})
    with pytest.raises(RefusedError) as refusal:
        make_manifest(Document(value, Origin(Place("run.yaml"))))
    assert len(refusal.value.findings) == len(keys)
    for key, finding in zip(keys, refusal.value.findings, strict=True):
        assert f"{key} " in finding.message


def test_the_schemas_of_the_published_files_are_those_that_their_types_give():
    stale = [name for name, text in generate_schemas.files().items() if (schema_folder() / name).read_text() != text]
    assert stale == [], "Run: python3 scripts/run.py scripts.generate_schemas"
