import json
import subprocess
import sys
import tracemalloc
from pathlib import Path

import pytest

from kernelindex.format.findings import RefusedError
from kernelindex.format.limits import STORED, SUBMISSION
from kernelindex.format.manifests import read_manifest
from kernelindex.format.parsing import builder, json_reader
from kernelindex.format.parsing.documents import parse
from kernelindex.format.parsing.text import Text
from tests.builders import COMMAND, basics, implementation, report, snapshot

LAUGHS = "a0: &a0 [x, x, x, x, x, x, x, x]\n" + "".join(
    f"a{n}: &a{n} [{', '.join([f'*a{n - 1}'] * 8)}]\n" for n in range(1, 12)
)
DEEP_BY_ALIAS = "a0: &a0 [x]\n" + "".join(f"a{n}: &a{n} [*a{n - 1}]\n" for n in range(1, 40))


@pytest.mark.parametrize(
    ("text", "code"),
    [
        pytest.param("#" * (2**20 + 1), "too-large", id="size"),
        pytest.param("[" * 30_000 + "]" * 30_000, "too-deep", id="deep JSON"),
        pytest.param("[" * 33 + "]" * 33, "too-deep", id="JSON just too deep"),
        pytest.param("a: " + "[" * 300_000, "too-deep", id="deep flow"),
        pytest.param("- " * 30_000 + "x", "too-deep", id="deep block"),
        pytest.param(DEEP_BY_ALIAS, "too-deep", id="deep by alias"),
        pytest.param("a: &a x\nb: [" + "*a, " * 101 + "]", "too-large", id="aliases"),
        pytest.param(LAUGHS, "too-large", id="expansion"),
        pytest.param("a: 1\n" * 5000, "too-many-findings", id="findings"),
    ],
)
def test_past_a_limit_a_stored_file_is_refused_in_little_memory(text, code):
    tracemalloc.start()
    try:
        with pytest.raises(RefusedError) as refusal:
            read_manifest(text.encode(), "file.yaml")
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert refusal.value.findings[-1].code == code
    assert peak < 20 * 2**20


@pytest.mark.parametrize("text", ["[" * 32 + "]" * 32, "- " * 32 + "x", "a: &a x\nb: [" + "*a, " * 100 + "]"])
def test_at_a_limit_a_file_is_read(text):
    assert len(parse(Text("file.yaml", text), STORED).documents) == 1


@pytest.mark.parametrize("text", [LAUGHS, "#" * (SUBMISSION.max_bytes + 1)], ids=["expansion", "size"])
def test_a_submission_has_limits_too(text):
    assert report("validate", "-", stdin=text).codes() == ["too-large"]


@pytest.mark.parametrize(
    "write", [json.dumps, lambda items: "".join(f"- {item}\n" for item in items)], ids=["JSON", "YAML"]
)
def test_values_are_counted_and_keys_and_text_are_not(monkeypatch, write):
    for module in (builder, json_reader):
        monkeypatch.setattr(module, "MAX_VALUES", 9)
    items = [{"key": "1, [2], {3: 4}"}] * 4
    assert parse(Text("file", write(items)), SUBMISSION).documents[0].value == items
    with pytest.raises(RefusedError, match="values or cells"):
        parse(Text("file", write([*items, 1])), SUBMISSION)


@pytest.mark.skipif(sys.platform != "linux", reason="needs a limit on memory")
def test_running_out_of_memory_is_a_clear_error(registry):
    Path("wide.json").write_text(json.dumps({"a": [{}] * 900_000}))
    before, capped = snapshot(registry.root), ["sh", "-c", 'ulimit -d 150000; exec "$@"', "sh", *COMMAND]
    done = subprocess.run([*capped, "add", "wide.json", "--root", registry.root], capture_output=True, text=True)
    assert (done.returncode, "[out-of-memory]" in done.stderr, snapshot(registry.root)) == (2, True, before)


def test_reading_stops_after_a_thousand_refused_manifests():
    codes = report("validate", "-", stdin=json.dumps([{}] * 5000)).codes()
    assert codes == ["not-a-manifest"] * 1000 + ["too-many-findings"]


def test_add_refuses_a_manifest_that_would_be_too_large_to_read_back(registry):
    huge = implementation("huge")
    huge["spec"]["support"]["axes"] = [f"{n:0200d}" for n in range(6000)]
    assert registry.do("add", "-", stdin=json.dumps([*basics(), huge])).codes() == ["too-large"]
