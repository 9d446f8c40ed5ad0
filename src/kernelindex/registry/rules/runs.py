"""The rules for a kernel's run and for a serving run: each must agree with itself, and with what it cites."""

from collections.abc import Container, Iterator, Mapping
from itertools import pairwise
from typing import Any

from kernelindex.format.digests import short
from kernelindex.format.findings import Pointer, Violation, nearest
from kernelindex.format.kinds import LATENCY
from kernelindex.format.manifests import Manifest
from kernelindex.format.units import BETTER
from kernelindex.registry.rules.comparison import (
    COMPARED,
    PrimaryMeasurement,
    concurrency_of,
    has_compared_figure,
    has_unexpected_unit,
    is_compared,
)

_ASCENDING = (("minimum", "p05", "median", "p95", "maximum"), ("minimum", "mean", "maximum"))


def run_violations(
    run: Manifest, primary: PrimaryMeasurement | None, cited: Mapping[str, Manifest], sources: Container[str]
) -> Iterator[Violation]:
    """Apply every rule about a run.

    `cited` holds the manifests that were found, by role. A rule that needs a missing one is skipped.
    """
    yield from _measurement(run, primary)
    yield from _statistics_order(run, primary)
    yield from _unknown_source(run, sources)
    passed = run.spec["status"] == "passed"
    if passed and primary and "protocol" in cited:
        yield from _protocol_statistic(run, primary, cited["protocol"])
    if passed and "workload" in cited:
        yield from _matched_ratio(run, cited["workload"])
    if "workload" in cited and "implementation" in cited:
        yield from _one_operation(cited["workload"], cited["implementation"])
    if "environment" in cited and "implementation" in cited:
        yield from _architecture(cited["environment"], cited["implementation"])


def _measurement(run: Manifest, primary: PrimaryMeasurement | None) -> Iterator[Violation]:
    passed = run.spec["status"] == "passed"
    if primary is None:
        if timing := run.spec.get("timing"):
            yield _bad_primary_statistic(timing)
        elif passed:
            hint = "Add `timing` or `measurements`, or give the status that says why there is none."
            yield Violation("no-measurement", ("spec", "status"), "A passed run has no measurement.", hint)
        return
    if passed and primary.value <= 0:
        hint = "Give the measured figure, or a status that says why there is none."
        message = f"A passed run cannot measure {primary.value}."
        yield Violation("not-positive", primary.pointer, message, hint)
    if primary.metric.better is None:
        meant = nearest(primary.metric.unit, BETTER)
        hint = f"Did you mean `{meant}`?" if meant else f"These units rank: {', '.join(BETTER)}."
        message = f"It is not known whether more `{primary.metric.unit}` is better, so the run is not ranked."
        yield Violation("unknown-unit", ("spec", "measurements", 0, "unit"), message, hint, "warning")


def _bad_primary_statistic(timing: Mapping[str, Any]) -> Violation:
    statistic = timing["primaryStatistic"]
    if statistic in ("mean", "median"):
        message = f"The primary statistic `{statistic}` is not in latencyNs."
    else:
        message = f"The primary statistic `{statistic}` is neither mean nor median."
    given = [f"`{name}`" for name in ("median", "mean") if name in timing["latencyNs"]]
    hint = f"Write {' or '.join(given)}, which latencyNs gives."
    return Violation("primary-statistic", ("spec", "timing", "primaryStatistic"), message, hint)


def _statistics_order(run: Manifest, primary: PrimaryMeasurement | None) -> Iterator[Violation]:
    latency = run.spec.get("timing", {}).get("latencyNs", {})
    hint = "Check each figure and its unit: a bare number is nanoseconds."
    neighbours: set[tuple[str, str]] = set()
    for chain in _ASCENDING:
        stated = [name for name in chain if name in latency]
        neighbours.update(pairwise(stated))
    for lower, upper in sorted(neighbours):
        if latency[lower] > latency[upper]:
            message = f"The {lower} ({latency[lower]} ns) is above the {upper} ({latency[upper]} ns)."
            yield Violation("statistics-order", (*LATENCY, lower), message, hint)
    if primary and primary.interval:
        low, high = primary.interval
        if not low <= primary.value <= high:
            message = f"The {primary.metric.statistic} ({primary.value} ns) is outside [{low}, {high}]."
            pointer = (*LATENCY, "confidence95")
            yield Violation("statistics-order", pointer, message, f"It is [low, high]. {hint}")


def _unknown_source(run: Manifest, sources: Container[str]) -> Iterator[Violation]:
    native = run.spec.get("sourceNative")
    if native and native["source"] not in sources:
        slug = native["source"]
        hint = f"Write registry/sources/{slug}.yaml with its name, url, licence and attribution."
        message = f"The source `{slug}` has no file, so the run is published without credit."
        yield Violation("unknown-source", ("spec", "sourceNative", "source"), message, hint, "warning")


def _protocol_statistic(run: Manifest, primary: PrimaryMeasurement, protocol: Manifest) -> Iterator[Violation]:
    required = protocol.spec["measurement"]["primaryStatistic"]
    if primary.metric.statistic != required:
        field = ("timing", "primaryStatistic") if "timing" in run.spec else ("measurements", 0, "statistic")
        message = f"The run gives a {primary.metric.statistic}, but the protocol {protocol.name} ranks by {required}."
        hint = f"Give the {required}, or cite a protocol that says what was measured."
        yield Violation("statistic-mismatch", ("spec", *field), message, hint)


def _matched_ratio(run: Manifest, workload: Manifest) -> Iterator[Violation]:
    matched = run.spec.get("correctness", {}).get("matchedRatio", 1)
    required = workload.spec["correctness"].get("requiredMatchedRatio", 0)
    if matched < required:
        message = f"A passed run matched {matched} of its output, but the workload requires {required}."
        pointer = ("spec", "correctness", "matchedRatio")
        yield Violation("matched-ratio", pointer, message, "Give it the status `incorrect_numerical`.")


def _one_operation(workload: Manifest, implementation: Manifest) -> Iterator[Violation]:
    measured = workload.spec["operationSpecDigest"]
    implemented = implementation.spec["operation"]["specDigest"]
    if measured != implemented:
        message = (
            f"The implementation {implementation.name} and the workload {workload.name} are of different "
            f"operations ({short(implemented)} and {short(measured)})."
        )
        hint = "Cite an implementation and a workload of one operation."
        yield Violation("operation-mismatch", ("spec", "implementationDigest"), message, hint)


def _architecture(environment: Manifest, implementation: Manifest) -> Iterator[Violation]:
    architecture = environment.spec["hardware"]["architecture"]
    supported = implementation.spec["support"]["hardwareArchitectures"]
    listed = [name for name in supported if name != "unknown"]
    if architecture != "unknown" and listed and architecture not in listed:
        message = f"The run is on {architecture}, but {implementation.name} lists only {', '.join(listed)}."
        hint = "Check the environment, or add the architecture to the implementation's `support`."
        yield Violation("unlisted-architecture", ("spec", "environmentDigest"), message, hint, "warning")


# The rules about a serving run, its workload, and what is attested of it.


def serving_run_violations(run: Manifest, sources: Container[str]) -> Iterator[Violation]:
    yield from _unknown_source(run, sources)
    yield from _repeated_measurements(run)
    if run.spec["status"] != "valid":
        return
    for position, measurement in enumerate(run.spec["measurements"]):
        yield from _serving_measurement(measurement, ("spec", "measurements", position))
    yield from _nothing_compared(run)


def serving_workload_violations(workload: Manifest) -> Iterator[Violation]:
    if concurrency_of(workload) is not None:
        return
    if "concurrency" in workload.spec.get("arrival", ""):
        message = "The concurrency cannot be read from `arrival`, so it is not shown."
        pointer = ("spec", "arrival")
    elif workload.spec["loadGeneration"] == "closed_loop":
        message = "A closed loop states no concurrency, so runs at any concurrency would be compared."
        pointer = ("spec", "loadGeneration")
    else:
        return
    hint = "End `arrival` with the most requests in flight, as in `arrival: concurrency_64`."
    yield Violation("no-concurrency", pointer, message, hint, "warning")


def serving_attestation_violations(attestation: Manifest) -> Iterator[Violation]:
    """Refuse the parts of an attestation that need a primary figure, which a serving run does not have."""
    if attestation.spec["type"] == "controlled_rerun":
        message = "A serving run has no primary figure, so no controlled rerun can verify it."
        hint = "Say reproduced, could_not_reproduce, environment_note or regression_observed."
        yield Violation("bad-value", ("spec", "type"), message, hint)
    for field in ("observedNs", "rerunDigest"):
        if field in attestation.spec:
            message = f"A serving run has no primary figure to compare spec.{field} with."
            hint = "Leave it out. Give your figures in the body, or add them as a serving run of your own."
            yield Violation("bad-value", ("spec", field), message, hint)


def _repeated_measurements(run: Manifest) -> Iterator[Violation]:
    """Refuse a compared figure that is given twice and differs, because a frontier could take either."""
    first_of: dict[tuple[str, str], tuple[float, str]] = {}
    for position, one in enumerate(run.spec["measurements"]):
        metric, statistic = one["metric"], one["statistic"]
        figure = (one["value"], one["unit"])
        first = first_of.setdefault((metric, statistic), figure)
        if figure != first and is_compared(metric, statistic):
            message = f"The {statistic} {metric} is given twice, and the two differ."
            hint = "Keep one. Each repetition of a benchmark is a run of its own."
            yield Violation("repeated-measurement", ("spec", "measurements", position), message, hint)


def _serving_measurement(measurement: Mapping[str, Any], pointer: Pointer) -> Iterator[Violation]:
    metric, statistic, value = measurement["metric"], measurement["statistic"], measurement["value"]
    if not is_compared(metric, statistic):
        return
    known = COMPARED[metric]
    if value < 0 or (value == 0 and not known.may_be_zero):
        hint = "Give the measured figure, or the status `invalid`."
        yield Violation("not-positive", (*pointer, "value"), f"A valid run's {metric} cannot be {value}.", hint)
    if has_unexpected_unit(metric, statistic, measurement["unit"]):
        message = f"{metric} is in `{measurement['unit']}` and units are not converted, so the run is not compared."
        yield Violation("unknown-unit", (*pointer, "unit"), message, f"Give it in `{known.units[0]}`.", "warning")


def _nothing_compared(run: Manifest) -> Iterator[Violation]:
    if has_compared_figure(run):
        return
    meant = nearest(run.spec["measurements"][0]["metric"], COMPARED)
    hint = f"Did you mean `{meant}`?" if meant else f"These are compared: {', '.join(COMPARED)}."
    message = "None of its figures is one that is compared, so the run is on no frontier."
    yield Violation("no-measurement", ("spec", "measurements", 0, "metric"), message, hint, "warning")
