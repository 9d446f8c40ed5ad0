"""The gate's report shows a reviewer the code that a change brings."""

import json
import re

import pytest

from kernelindex.gate.code import MAX_FILE_CHARACTERS
from kernelindex.registry.contents import Registry
from tests.builders import commit, implementation, operation, run, sha256, stored_artifact, workload
from tests.gate.test_report import HOSTILE, PARSER, shown

SOURCE = b"def run(x):\n\treturn x * 2\n"


def stored_path(data):
    return f"registry/artifacts/{sha256(data)[7:9]}/{sha256(data)[7:]}"


def kernel(name, data, file_name="kernel.py"):
    return implementation(name, source={"contentDigest": sha256(data), "fileName": file_name})


def add_kernel(registry, name, data, file_name="kernel.py"):
    registry.place_artifact(data)
    registry.add(kernel(name, data, file_name))


def fences(markdown):
    return [token.content for token in PARSER.parse(markdown) if token.type == "fence"]


def test_a_new_kernel_is_shown_under_its_own_name(published):
    add_kernel(published, "double", SOURCE, "double.py")
    checked = published.check()
    (code,) = checked["code"]
    assert checked.outcome == ("pass",)
    assert (code["role"], code["name"], code["storedPath"]) == ("kernel", "double", stored_path(SOURCE))
    assert code["files"] == [{"name": "double.py", "text": SOURCE.decode(), "isWhole": True}]
    text = shown(published)
    assert re.search(rf"kernel double +double.py +{stored_path(SOURCE)}", text)
    assert "return x" not in text
    markdown = shown(published, "markdown")
    assert "<details><summary><code>double.py</code> · <code>kernel double</code></summary>" in markdown
    assert stored_path(SOURCE) in markdown
    assert fences(markdown) == ["  1  def run(x):\n  2          return x * 2\n"]


def test_each_file_of_a_bundle_has_its_own_path(published):
    bundle = json.dumps({"main.py": "import ops\n", "csrc/ops.cu": "::std::size_t n;\n"}).encode()
    add_kernel(published, "split", bundle, "sources.json")
    assert re.search(rf"kernel split +csrc/ops.cu +{stored_path(bundle)}", shown(published))
    markdown = shown(published, "markdown")
    assert re.findall(r"<summary><code>(.*?)<", markdown) == ["main.py", "csrc/ops.cu"]
    assert fences(markdown) == ["  1  import ops\n", "  1  ::std::size_t n;\n"]


@pytest.mark.parametrize("data", [b"{}", b"[1]", b"{", b"\xff\0"])
def test_a_broken_bundle_is_shown_as_it_is(published, data):
    add_kernel(published, "odd", data, "sources.json")
    assert [file["name"] for file in published.check()["code"][0]["files"]] == ["sources.json"]
    assert len(fences(shown(published, "markdown"))) == 1


def test_the_reference_and_the_inputs_are_shown_once(published):
    reference, inputs, values = b"def reference(x): ...\n", b"def inputs(): ...\n", b"\0\1\2"
    new = operation("new", reference={"language": "python", "artifact": stored_artifact(reference)})
    cases = []
    for rows, data in enumerate([reference, inputs, inputs, values], start=1):
        published.place_artifact(data)
        made = {"generator": "python", "artifact": stored_artifact(data)}
        tensors = {"x": {"shape": [rows, 64], "dtype": "fp16", "data": made}}
        cases.append(workload(f"rows-{rows}", new, axes={"rows": rows}, tensors=tensors))
    eager = implementation("eager", new, source={"contentDigest": sha256(reference), "fileName": "eager.py"})
    published.add(new, eager, *cases)
    assert [(code["role"], code["name"], code["sameAs"]) for code in published.check()["code"]] == [
        ("kernel", "eager", None),
        ("reference", "new", "eager"),
        ("inputs", "rows-2", None),
    ]
    markdown = shown(published, "markdown")
    assert fences(markdown) == ["  1  def reference(x): ...\n", "  1  def inputs(): ...\n"]
    assert "<code>reference of new</code>: the same file as for <code>eager</code>" in markdown


def test_a_reference_of_its_own_is_shown(published):
    published.place_artifact(SOURCE)
    published.add(operation("new", reference={"language": "python", "artifact": stored_artifact(SOURCE)}))
    assert re.search(rf"reference of new +- +{stored_path(SOURCE)}", shown(published))
    assert len(fences(shown(published, "markdown"))) == 1


def test_a_kernel_with_no_stored_source_says_so(published):
    revision = {"repository": "https://example.com/kernels", "commit": "a" * 40}
    published.add(kernel("absent", SOURCE), implementation("elsewhere", projectRevision=revision))
    text = shown(published)
    assert "The source of absent is not stored, and no repository is given." in text
    assert "The source of elsewhere is not stored. See https://example.com/kernels at aaaaaaaaaaaa" in text
    assert [code["storedPath"] for code in published.check()["code"]] == [None, None]


def test_a_source_that_arrives_after_its_kernel_is_shown(published):
    late = kernel("late", SOURCE)
    published.add(late, run("late", 2000, by=late))
    commit(published.root)
    published.place_artifact(SOURCE)
    assert [(code["name"], code["storedPath"]) for code in published.check()["code"]] == [("late", stored_path(SOURCE))]


def test_published_code_is_neither_shown_nor_read_for_the_report(published, monkeypatch):
    old = b"old = 1\n"
    add_kernel(published, "old", old)
    commit(published.root)
    add_kernel(published, "new", SOURCE)
    read = []
    original = Registry.read_artifact
    monkeypatch.setattr(Registry, "read_artifact", lambda self, one: read.append(one) or original(self, one))
    published.check("--workers", "1")
    with_report = read.count(sha256(old))
    assert [code["name"] for code in published.check()["code"]] == ["new"]
    read.clear()
    monkeypatch.setattr("kernelindex.gate.verdict.with_stored_files", lambda *_: ())
    published.check("--workers", "1")
    assert read.count(sha256(old)) == with_report


def test_a_strangers_code_and_names_stay_text(published):
    code = f"```\n{'`' * 300}\n~~~\n</details>\n\n{HOSTILE}\n# note\rhidden()\n\u202e"
    name = f"</code></summary>\n\n{HOSTILE}"
    # The last is too long to be shown after the others, so it is only named.
    files = {name: code, **{f"{number}{name}": "x" * MAX_FILE_CHARACTERS for number in range(3)}}
    add_kernel(published, "odd", json.dumps(files).encode(), "sources.json")
    for output_format in ("text", "markdown", "github"):
        output = shown(published, output_format)
        assert "octocat" in output
        assert not re.search(r"##\[|\x1b|\u202e|^\s*::", output, re.MULTILINE)
    markdown = shown(published, "markdown")
    assert "not shown" in markdown
    assert re.search(r"^ +\d+  hidden\(\)$", fences(markdown)[0], re.MULTILINE)
    html = PARSER.render(markdown)
    assert html.count("<details>") == html.count("</details>") == 3
    outside_code = re.sub(r"<code[^>]*>[^<]*</code>", "", html)
    assert not re.search(r"octocat|hidden|`|<(?!/?(h[23]|p|pre|details|summary)>)", outside_code)


def test_a_long_file_is_cut_and_says_so(published):
    data = b"value = 1  # of many\n" * 5000
    add_kernel(published, "long", data)
    markdown = shown(published, "markdown")
    assert ": only its start</summary>" in markdown
    assert stored_path(data) in markdown


@pytest.mark.parametrize("count", [100, 600])
def test_many_kernels_fit_in_a_comment(published, count):
    body = "é = 1\n" * 200
    sources = [f"# {number}\n{body}".encode() for number in range(count)]
    for data in sources:
        published.place_artifact(data)
    published.add(*(kernel(f"kernel-{number}", data) for number, data in enumerate(sources)))
    markdown = shown(published, "markdown")
    assert len(markdown.encode()) < 65_536
    assert fences(markdown)
    named = sum(stored_path(data) in markdown for data in sources)
    assert named == count if count == 100 else f"and {count - named} more files" in markdown
    assert f"and {count - 40} more files" in shown(published)
    assert {code["storedPath"] for code in published.check()["code"]} == set(map(stored_path, sources))
