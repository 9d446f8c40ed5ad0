"""Files as people really save them: each is read as the clean file is, or refused with its cause."""

import codecs
import json
from pathlib import Path

import pytest

from tests.builders import cli, digest, environment, report, run

A, B, C, D = (f"sha256:{character * 64}" for character in "abcd")
RUN = f"""\
apiVersion: kernelindex.dev/v1alpha1
kind: BenchmarkRun
metadata:
  name: sample
spec:
  implementationDigest: {A}
  workloadDigest: {B}
  protocolDigest: {C}
  environmentDigest: {D}
  observedAt: "2026-03-05T08:38:15.000Z"
  status: passed
  correctness:
    comparator: allclose
    maximumAbsoluteError: 0.00001
  timing:
    primaryStatistic: mean
    samples: 100
    latencyNs:
      mean: 13500000
      minimum: 1001000
      mad: 61300
  evidence:
    logs:
      uri: https://example.com/😀
      digest: {A}
"""
RUN_VALUE = run(
    "sample",
    implementationDigest=A,
    workloadDigest=B,
    protocolDigest=C,
    environmentDigest=D,
    observedAt="2026-03-05T08:38:15.000Z",
    correctness={"comparator": "allclose", "maximumAbsoluteError": 1e-5},
    timing={
        "primaryStatistic": "mean",
        "samples": 100,
        "latencyNs": {"mean": 13500000, "minimum": 1001000, "mad": 61300},
    },
    evidence={"logs": {"uri": "https://example.com/😀", "digest": A}},
)
RUN_JSON = json.dumps(RUN_VALUE, indent=2)
ENVIRONMENT = """\
apiVersion: kernelindex.dev/v1alpha1
kind: ExecutionEnvironment
metadata: {name: machine}
spec:
  hardware: {vendor: nvidia, product: NVIDIA H100, architecture: sm_90}
  software:
    cudaToolkit: VALUE
"""
BLOCK_LOGS = f"logs:\n      uri: https://example.com/😀\n      digest: {A}"


def edited(old, new, text=RUN):
    assert old in text
    return text.replace(old, new, 1)


def saved(content, name="sample.yaml"):
    Path(name).write_bytes(content if isinstance(content, bytes) else content.encode(errors="surrogatepass"))
    return name


SAME = {
    "clean": RUN,
    "unquoted time": edited('"2026-03-05T08:38:15.000Z"', "2026-03-05T08:38:15.000Z"),
    "CRLF": RUN.replace("\n", "\r\n"),
    "CR": RUN.replace("\n", "\r"),
    "BOM": codecs.BOM_UTF8 + RUN.encode(),
    "UTF-16 LE": codecs.BOM_UTF16_LE + RUN.replace("\n", "\r\n").encode("utf-16-le"),
    "UTF-16 BE": codecs.BOM_UTF16_BE + RUN.encode("utf-16-be"),
    "no final newline": RUN.rstrip(),
    "comments": "# mine\n" + edited("passed", "passed  # yes"),
    "document markers": f"---\n{RUN}---\n",
    "YAML 1.1": f"%YAML 1.1\n---\n{RUN}",
    "YAML 1.2": f"%YAML 1.2\n---\n{RUN}...\n",
    "flow with colons": edited(BLOCK_LOGS, f"logs: {{uri: https://example.com/😀, digest: {A}}}"),
    "surrogate pair in YAML": edited("https://example.com/😀", r'"https://example.com/\ud83d\ude00"'),
    "100.0": edited("samples: 100", "samples: 100.0"),
    "1e2": edited("samples: 100", "samples: 1e2"),
    "1e-5": edited("0.00001", "1e-5"),
    "13.5 ms": edited("13500000", "13.5 ms"),
    "13.5ms": edited("13500000", "13.5ms"),
    "0.0135 s": edited("13500000", "0.0135 s"),
    "1.001 ms": edited("1001000", "1.001 ms"),
    "micro sign": edited("61300", "61.3 \u00b5s"),
    "Greek mu": edited("61300", "61.3 \u03bcs"),
    "alias": edited(f"digest: {A}", "digest: *a", edited(f"Digest: {A}", f"Digest: &a {A}")),
    "merge key": edited("mad: 61300", "<<: {mad: 61300, mean: 1}"),
    "JSON": RUN_JSON,
    "JSON with tabs": json.dumps(RUN_VALUE, indent="\t"),
    "JSON with escaped slashes": RUN_JSON.replace("/", "\\/"),
    "JSON with 1e2": edited('"samples": 100', '"samples": 1e2', RUN_JSON),
    "JSON with a BOM": codecs.BOM_UTF8 + RUN_JSON.encode(),
    "JSON in UTF-16": RUN_JSON.encode("utf-16"),
}


@pytest.mark.parametrize("case", SAME)
def test_gives_the_digest_of_the_clean_file(case):
    assert cli("digest", saved(SAME[case])).stdout == f"{digest(RUN_VALUE)}  BenchmarkRun  sample\n"


@pytest.mark.parametrize(
    ("name", "content"), [("a.yml", RUN), ("A.YAML", RUN), ("A.JSON", RUN_JSON), ("a.txt", RUN_JSON), ("a", RUN)]
)
def test_extension_does_not_matter(name, content):
    assert report("digest", saved(content, name))["manifests"][0]["digest"] == digest(RUN_VALUE)


@pytest.mark.parametrize("word", ["no", "on", "y", "12:30", "2026-01-01", "1.2.3"])
def test_yaml_1_1_words_are_text_even_after_a_1_1_file(word):
    earlier = saved(f"%YAML 1.1\n---\n{SAME['flow with colons']}", "earlier.yaml")
    found = report("digest", earlier, saved(ENVIRONMENT.replace("VALUE", word)))
    assert found["manifests"][1]["digest"] == digest(environment(software={"cudaToolkit": word}))


def test_anchored_true_is_stored_as_true_and_without_anchors(registry):
    text = ENVIRONMENT.replace("VALUE", '"no"') + "  settings: {clocksLocked: &on true, eccEnabled: *on}\n"
    registry.do("add", saved(text))
    expected = environment(software={"cudaToolkit": "no"}, settings={"clocksLocked": True, "eccEnabled": True})
    stored = registry.file_of(expected).read_text()
    assert "clocksLocked: true\n    eccEnabled: true\n" in stored
    assert 'cudaToolkit: "no"' in stored


def toolkit(value):
    return ENVIRONMENT.replace("VALUE", value)


def observed(value):
    return edited('"2026-03-05T08:38:15.000Z"', value)


def samples(value):
    return edited("samples: 100", f"samples: {value}")


def json_samples(value):
    return edited('"samples": 100', f'"samples": {value}', RUN_JSON)


# The content; the finding's code, line and column; and words of its message or hint.
REFUSED = {
    "12.10": (toolkit("12.10"), "wrong-type", 7, 18, 'Quote it: "12.10"'),
    "0192117": (toolkit("0192117"), "bad-number", 7, 18, 'quote it: "0192117"'),
    "83e2010": (toolkit("83e2010"), "bad-number", 7, 18, 'quote it: "83e2010"'),
    "1e-999": (toolkit("1e-999"), "bad-number", 7, 18, "too small"),
    "true as text": (toolkit("true"), "wrong-type", 7, 18, 'Quote it: "true"'),
    "no value": (toolkit(""), "wrong-type", 7, 5, "has no value"),
    "misspelt field": (edited("observedAt", "observedat"), "unknown-field", 10, 3, "`observedAt`"),
    "shortened field": (edited("minimum:", "min:"), "unknown-field", 20, 7, "`minimum`"),
    "misspelt reference": (edited("workloadDigest", "worklodDigest"), "unknown-field", 7, 3, "`workloadDigest`"),
    "misspelt kind": (edited("BenchmarkRun", "BenchmarkRn"), "unknown-kind", 2, 7, "`BenchmarkRun`"),
    "misspelt status": (edited("passed", "pased"), "bad-value", 11, 11, "`passed`"),
    "misspelt unit": (edited("13500000", "13.5 msec"), "bad-duration", 19, 13, "`13.5 ms`"),
    "unit in upper case": (edited("13500000", "13.5 MS"), "bad-duration", 19, 13, "`13.5 ms`"),
    "decimal comma": (edited("13500000", "13,5 ms"), "bad-duration", 19, 13, "decimal point"),
    "mean: 13.5": (edited("13500000", "13.5"), "bad-duration", 19, 13, "whole; did you mean `13.5 ms`"),
    "part of a nanosecond": (edited("13500000", "1.0005 us"), "bad-duration", 19, 13, "not a whole number"),
    "centuries": (edited("13500000", "9" * 5000 + " s"), "bad-duration", 19, 13, "104 days"),
    "offset": (observed("2026-03-05T00:38:15-08:00"), "bad-value", 10, 15, "`2026-03-05T08:38:15Z`"),
    "space in time": (observed("2026-03-05 08:38:15Z"), "bad-value", 10, 15, "`2026-03-05T08:38:15Z`"),
    "no time": (observed("2026-03-05"), "bad-value", 10, 15, "`2026-03-05T00:00:00Z`"),
    "month 13": (observed("2026-13-45T00:00:00Z"), "bad-value", 10, 15, "real UTC date"),
    "no leap year": (observed("2026-02-29T00:00:00Z"), "bad-value", 10, 15, "real UTC date"),
    "leap second": (observed("2016-12-31T23:59:60Z"), "bad-value", 10, 15, "real UTC date"),
    "yesterday": (observed("yesterday"), "bad-value", 10, 15, "such as 2026-"),
    "digest and newline": (edited(B, f'"{B}\\n"'), "bad-value", 7, 19, "line break"),
    "digest in upper case": (edited(B, B.upper()), "bad-value", 7, 19, f"`{B}`"),
    "digest cut short": (edited(B, B[:23] + "…"), "bad-value", 7, 19, "cut short"),
    "digest cut short silently": (edited(B, B[:23]), "unresolved-reference", 7, 19, "cut short"),
    "Arabic digits in a time": (observed("٢٠٢٦-03-05T08:38:15Z"), "bad-value", 10, 15, "real UTC date"),
    "Arabic digits in a count": (samples("٢٣"), "wrong-type", 17, 14, "ASCII digits"),
    "Arabic digits in a duration": (edited("13500000", "١٣ ms"), "bad-duration", 19, 13, "13.5 ms"),
    ".nan": (edited("0.00001", ".nan"), "bad-number", 14, 27, "not a finite"),
    "NaN": (edited("0.00001", "NaN"), "wrong-type", 14, 27, "finite"),
    "1e999": (samples("1e999"), "bad-number", 17, 14, "2^53"),
    "1e16": (samples("1e16"), "bad-number", 17, 14, "2^53"),
    "2^53 + 1": (samples("9007199254740993"), "bad-number", 17, 14, "2^53"),
    "5,000 digits": (samples("1" * 5000), "bad-number", 17, 14, "2^53"),
    "0x10": (samples("0x10"), "bad-number", 17, 14, "decimal digits"),
    "1_000": (samples("1_000"), "bad-number", 17, 14, "decimal digits"),
    "NaN in JSON": (json_samples("NaN"), "bad-number", 16, 18, "not a finite"),
    "1e999 in JSON": (json_samples("1e999"), "bad-number", 16, 18, "2^53"),
    "5,000 digits in JSON": (json_samples("1" * 5000), "bad-number", 16, 18, "2^53"),
    "duplicate key": (samples("100\n    samples: 5"), "duplicate-key", 18, 5, "line 17, column 5"),
    "duplicate key in JSON": (json_samples('100, "samples": 5'), "duplicate-key", 16, 23, "line 16, column 7"),
    "number as key": (toolkit('"1"\n    libraries: {1: a}'), "bad-key", 8, 17, "not text"),
    "list as key": (toolkit('"1"\n    ? [a]\n    : b'), "bad-key", 8, 7, "used as a key"),
    "key in upper case": (toolkit('"1"\n    libraries: {cuDNN: a}'), "bad-key", 8, 17, "`cudnn`"),
    "tag": (toolkit("!!str 12"), "yaml-tag", 7, 18, "not allowed"),
    "Python tag": (toolkit("!!python/name:os.getcwd a"), "yaml-tag", 7, 18, "not allowed"),
    "cyclic alias": (toolkit("&a [*a]"), "bad-alias", 7, 22, "cyclic"),
    "unknown alias": (toolkit("*a"), "bad-alias", 7, 18, "no anchor"),
    "lone surrogate": (toolkit(r'"\ud800"'), "lone-surrogate", 7, 18, "lone surrogate"),
    "lone surrogate in JSON": (edited("\\ude00", "", RUN_JSON), "lone-surrogate", 29, 16, "lone surrogate"),
    "escape beyond Unicode": (toolkit(r'"\UFFFFFFFF"'), "syntax", 7, 21, "not valid YAML"),
    "Latin-1": (toolkit("é").encode("latin-1"), "encoding", 7, 18, "UTF-8"),
    "UTF-16 with no BOM": (toolkit("a").encode("utf-16-le"), "encoding", 1, 2, "UTF-16"),
    "U+0085": (toolkit("a # b\x85    driver: c"), "hidden-character", 7, 23, "hide a key"),
    "U+2028": (toolkit("a # b\u2028    driver: c"), "hidden-character", 7, 23, "hide a key"),
    "U+2029": (toolkit("a # b\u2029    driver: c"), "hidden-character", 7, 23, "hide a key"),
    "%TAG": (f"%TAG ! tag:example.com,2026:\n---\n{RUN}", "yaml-tag", 1, 1, "%TAG"),
    "empty": ("", "empty-file", 1, 1, "empty"),
    "only a comment": ("# to do\n", "empty-file", 1, 1, "empty"),
    "empty list": ("[]", "empty-file", 1, 1, "no manifest"),
    "conflict": (samples("1\n<<<<<<< HEAD\n=======\n>>>>>>> b"), "merge-conflict", 18, 1, "merge-conflict"),
    "LFS": ("version https://git-lfs.github.com/spec/v1\noid sha256:a\nsize 1\n", "lfs-pointer", 1, 1, "LFS"),
    "tab": (edited("  status", "\tstatus"), "syntax", 11, 1, "tab is used as indentation"),
    "code fence": (f"```yaml\n{RUN}```\n", "syntax", 1, 1, "Markdown code fence"),
    "no-break space": (edited("status: ", "status:\xa0"), "syntax", 11, 10, "no-break space"),
    "archive": (b"\x1f\x8b\x08\x00", "wrong-format", 1, 1, "gzip"),
    "prose": ("It was very fast.", "not-a-manifest", 1, 1, "not a manifest"),
}


@pytest.mark.parametrize("case", REFUSED)
def test_is_refused_with_place_and_hint_and_nothing_is_written(case, registry):
    content, code, line, column, words = REFUSED[case]
    found = report("validate", saved(content))
    (finding,) = (finding for finding in found["findings"] if finding["severity"] == "error")
    assert (found.exit_code, finding["code"], finding["line"], finding["column"]) == (1, code, line, column)
    assert words in f"{finding['message']} {finding['hint']}"
    assert code in registry.do("add", "sample.yaml").codes()
    assert sorted(path.name for path in (registry.root / "registry").iterdir()) == [
        ".gitattributes",
        "registry.yaml",
        "signers.yaml",
    ]


@pytest.mark.parametrize(("content", "words"), [(RUN_JSON[:-30], "cut off"), (RUN_JSON[:-2] + ",}", "trailing commas")])
def test_bad_json_is_reported_as_json(content, words):
    finding = report("validate", saved(content, "sample.json")).only
    assert finding["code"] == "syntax"
    assert words in finding["message"] + finding["hint"]


def test_all_faults_of_a_file_are_reported_at_once():
    text = edited("passed", "pased", edited("13500000", "13.5", edited("samples: 100", "samples: 0x10", observed("x"))))
    assert [finding["line"] for finding in report("validate", saved(text))["findings"]] == [10, 11, 17, 19]


def test_a_faulty_manifest_gets_no_digest_but_its_neighbour_does():
    found = report("digest", saved(toolkit("0192117"), "bad.yaml"), saved(RUN))
    assert found.exit_code == 1
    assert [manifest["name"] for manifest in found["manifests"]] == ["sample"]
