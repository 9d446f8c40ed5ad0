"""Each rule across manifests, on a stored registry and through `add`, which must agree."""

from datetime import UTC, datetime, timedelta

import pytest

from tests.builders import (
    basics,
    correction,
    digest,
    environment,
    implementation,
    manifest,
    operation,
    protocol,
    run,
    stored_artifact,
    timing,
    workload,
)

NOWHERE = "sha256:" + "e" * 64
AMPERE = environment("a100", hardware={"vendor": "nvidia", "product": "A100", "architecture": "sm_80"})
UNSTATED = environment("any", hardware={"vendor": "nvidia", "product": "B200", "architecture": "unknown"})


def measured(unit, value=5, statistic="mean"):
    return run(timing=None, measurements=[{"metric": "speed", "unit": unit, "statistic": statistic, "value": value}])


def tensor(shape, dtype="fp16"):
    return {"x": {"shape": shape, "dtype": dtype}}


def suite(*sizes):
    cases = [{"externalId": str(rows), "axes": {"rows": rows}} for rows in sizes]
    aggregation = {"metric": "latency", "statistic": "mean"}
    spec = {"cases": cases, "correctness": {"comparator": "allclose"}, "aggregation": aggregation}
    return manifest("WorkloadSuite", "all", {"operationSpecDigest": digest(operation()), **spec})


ERRORS = [
    ("unresolved-reference", [run(protocolDigest=NOWHERE)]),
    ("unresolved-reference", [run(workloadDigest=NOWHERE)]),
    ("unresolved-reference", [run(environmentDigest="sha256:" + "0" * 64)]),
    ("unresolved-reference", [implementation("lost", labels={"project": NOWHERE})]),
    ("wrong-kind", [run(environmentDigest=digest(protocol()))]),
    ("wrong-kind", [run(workloadDigest=digest(operation()))]),
    ("no-measurement", [run(timing=None)]),
    ("no-measurement", [run(timing=None, measurements=[])]),
    ("not-positive", [run(mean=0)]),
    ("not-positive", [measured("tflops", -1)]),
    ("statistic-mismatch", [run(timing={"primaryStatistic": "median", "latencyNs": {"median": 5}})]),
    ("statistic-mismatch", [measured("tflops", statistic="max")]),
    ("primary-statistic", [run(timing={"primaryStatistic": "p95", "latencyNs": {"mean": 5, "p95": 6}})]),
    ("primary-statistic", [run(status="timeout", timing={"primaryStatistic": "mean", "latencyNs": {"median": 5}})]),
    ("statistics-order", [run(timing=timing(10, minimum=11))]),
    ("statistics-order", [run(timing=timing(10, maximum=9))]),
    ("statistics-order", [run(timing=timing(10, p05=9, p95=8))]),
    ("statistics-order", [run(timing=timing(10, median=20, maximum=15))]),
    ("statistics-order", [run(timing=timing(10, confidence95=[11, 12]))]),
    ("statistics-order", [run(timing=timing(10, confidence95=[12, 8]))]),
    ("workload-mismatch", [workload(axes={"rows": 8, "width": 32}, tensors={})]),
    ("workload-mismatch", [workload(axes={"rows": 0}, tensors={})]),
    ("workload-mismatch", [workload(axes={"rows": 4097}, tensors={})]),
    ("workload-mismatch", [workload(tensors=tensor([8, 64], "bf16"))]),
    ("workload-mismatch", [workload(tensors=tensor([8, 65]))]),
    ("workload-mismatch", [workload(tensors=tensor([8, 64, 1]))]),
    ("workload-mismatch", [workload(scalars={"alpha": {"dtype": "int32", "value": 1}})]),
    ("workload-mismatch", [suite(1, 5000)]),
    ("matched-ratio", [run(correctness={"comparator": "allclose", "matchedRatio": 0.98})]),
    ("bad-replacement", [run(), correction(run(), run())]),
    ("bad-replacement", [run(), correction(run()), correction(correction(run()), run())]),
]
WARNINGS = [
    ("unlisted-architecture", [AMPERE, run(environmentDigest=digest(AMPERE))]),
    ("undeclared-axis", [workload(axes={"rows": 8, "depth": 2})]),
    ("artifact-absent", [run(evidence={"logs": stored_artifact(b"gone")})]),
    ("repeated-run", [run(), run("again", observedAt="2026-01-02T00:00Z")]),
    ("unknown-licence", [implementation("odd", licensing={"declared": "MIT", "concluded": "Apache 2"})]),
    ("unknown-licence", [implementation("odd", licensing={"declared": "MIT OR"})]),
    ("unknown-source", [run(sourceNative={"source": "somewhere"})]),
    ("unknown-unit", [measured("tflop")]),
]
OPAQUE = operation("opaque", family="opaque", axes={})
FINE = [
    [run(timing=timing(10, maximum=11, confidence95=[9, 12]))],
    [run(timing=timing(10, p05=11, median=12))],
    [run(status="compile_error", timing=None)],
    [run(status="incorrect_numerical", mean=0, correctness={"comparator": "allclose", "matchedRatio": 0})],
    [run(correctness={"comparator": "allclose", "matchedRatio": 0.99})],
    [run(evidence={"logs": {"uri": "https://example.com/log", "digest": NOWHERE}})],
    [UNSTATED, run(environmentDigest=digest(UNSTATED))],
    [workload(axes={}, tensors=tensor([123, 64]))],
    [implementation("lower", licensing={"declared": "mit or apache-2.0"})],
    [suite(1, 2), run(on=suite(1, 2))],
]


@pytest.mark.parametrize(("code", "documents"), ERRORS)
def test_errors(registry, code, documents):
    assert registry.offer(*basics(), *documents).codes() == [code]
    registry.place(*basics(), *documents)
    assert registry.do("validate").codes() == registry.do("build").codes() == [code]
    assert not (registry.root / "site").exists()


@pytest.mark.parametrize(("code", "documents"), WARNINGS)
def test_warnings(registry, code, documents):
    assert registry.add(*basics(), *documents).only["code"] == code
    built = registry.do("build")
    assert (built.exit_code, built.codes("warning")) == (0, [code])


@pytest.mark.parametrize("documents", [*FINE, [OPAQUE, workload(of=OPAQUE, axes={"anything": 1})]])
def test_what_real_runs_do_is_no_finding(registry, documents):
    assert registry.add(*basics(), *documents)["findings"] == []
    assert registry.do("build")["findings"] == []


def test_a_run_across_two_operations(registry):
    other = operation("other")
    registry.add(*basics(), other, implementation("foreign", of=other))
    mixed = run(by=implementation("foreign", of=other))
    assert registry.offer(mixed).codes() == ["operation-mismatch"]
    registry.place(mixed)
    assert registry.do("validate").codes() == ["operation-mismatch"]


def test_a_replacement_of_another_operation(registry):
    other = operation("other")
    foreign = run("foreign", by=implementation(of=other), on=workload(of=other))
    registry.add(*basics(), run(), other, implementation(of=other), workload(of=other), foreign)
    assert registry.offer(correction(run(), foreign)).codes() == ["bad-replacement"]


def test_derived_axes_decide_shapes(registry):
    axes = operation()["spec"]["axes"] | {"width": {"role": "derived", "type": "integer", "expression": "rows * 2"}}
    doubling = operation(axes=axes)
    assert "[8, 16]" in registry.offer(doubling, workload(of=doubling)).only["message"]
    assert registry.add(doubling, workload(of=doubling, tensors=tensor([8, 16])))["findings"] == []


def test_admission_rules_apply_only_to_what_is_new(registry):
    def observed_in(hours):
        return run(mean=hours, observedAt=f"{datetime.now(UTC) + timedelta(hours=hours):%Y-%m-%dT%H:%MZ}")

    late = observed_in(25)
    registry.add(*basics(), observed_in(23))
    assert registry.offer(late).codes() == ["future-observation"]
    registry.place(late)
    assert registry.do("validate")["findings"] == registry.add(late)["findings"] == []


def test_a_run_far_ahead_of_a_published_leader_is_flagged(registry):
    assert registry.add(*basics(), run(mean=1_000_000), run("new-too", mean=10_000))["findings"] == []
    assert registry.add(run("ten-times", mean=1000))["findings"] == []
    assert registry.add(run("slip", mean=99)).codes("warning") == ["suspicious-lead"]
