"""Checks and times kernels on one set of inputs, and describes that as manifests."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from kernelindex.bench import arrays
from kernelindex.bench.checks.outputs import Tolerance
from kernelindex.bench.checks.trials import trials_for
from kernelindex.bench.inputs import Inputs
from kernelindex.bench.machine.environment import environment_for
from kernelindex.bench.measuring import Harness, Measurements, expected_of
from kernelindex.bench.modes import always_compiled, modes_sentence, modes_to_state
from kernelindex.bench.published import PublishedOperation
from kernelindex.bench.recording import Files, Recording, Result, Setting, correctness_of, run_result, timing_of
from kernelindex.bench.reruns.rebuilding import RECORDER, reference_digest
from kernelindex.bench.signature import derived_operation, derived_workload, names_requiring_grad, with_labels
from kernelindex.bench.timers import OwnTimer, clock_for, protocol_of
from kernelindex.format import kinds
from kernelindex.format.digests import digest_of_bytes
from kernelindex.format.fields import stated
from kernelindex.format.findings import Finding, Place, wrong_argument
from kernelindex.format.manifests import Manifest
from kernelindex.format.naming import named_manifest
from kernelindex.format.parsing.documents import Origin
from kernelindex.format.times import instant_of
from kernelindex.format.wording.text import listed
from kernelindex.importers.files import finite
from kernelindex.registry.rules.labels import work_labels
from kernelindex.registry.rules.samples import latency_of

_ORIGIN = Origin(Place("record"))
_CHECK = (
    "the baseline, on the given values and on fresh ones in the same arrays: before timing, in timed calls and after,"
    " with outputs overwritten beforehand and gradients compared"
)


@dataclass(frozen=True)
class Entrant:
    function: Callable[..., Any]
    implementation: Callable[[Manifest], Manifest]
    """Gives its implementation manifest, for the operation."""


@dataclass(frozen=True, kw_only=True)
class Case:
    name: str
    entrants: Mapping[str, Entrant]
    baseline: str
    reference: bytes
    """The baseline's code, which identifies the computation."""
    reference_is_stored: bool
    inputs: object
    other_inputs: Callable[[int], object] | None = None
    """Makes inputs of the same shapes with other values, from a seed above 0."""
    input_data: Mapping[str, Any] | None = None
    """How the inputs are made, as the `data` of the workload's tensors."""
    atol: float | None = None
    rtol: float | None = None
    axes: Mapping[str, Sequence[str]] = field(default_factory=dict)
    work: Mapping[str, str | None] = field(default_factory=dict)
    """The expressions for `bytes` and `flops`."""
    published: PublishedOperation | None = None
    samples: int = 100
    timer: OwnTimer | None = None
    environment: str | Path | None = None


def record_case(case: Case) -> Recording:
    """Measure one case. Of the files that its manifests cite, the recording has only the samples."""
    functions = {key: entrant.function for key, entrant in case.entrants.items()}
    published = case.published
    given = Inputs(case.inputs, functions[case.baseline])
    clock = clock_for(given.device, case.timer is not None)
    machine = environment_for(given.device, case.environment)
    findings = list(machine.findings)

    tolerance = _tolerance(case.atol, case.rtol, published)

    with clock.selected(), always_compiled(), given.borrowed():
        baseline = functions[case.baseline]
        trials = trials_for(baseline, given, expected_of(baseline, given), tolerance, case.other_inputs)
        findings += trials.findings
        expected = trials.given.expected
        if published:
            operation = published.operation
            findings += _other_reference(operation, case.reference)
        else:
            operation = derived_operation(
                case.name, given, expected, case.reference, case.axes, case.reference_is_stored
            )
        # Make every manifest that can be refused before the measuring, which takes long.
        workload = derived_workload(operation, given, tolerance, case.input_data)
        if labels := work_labels(case.work, workload.spec["axes"]):
            operation = with_labels(operation, labels)
        if published:
            workload = published.workload_for(workload)
        modes = {}
        if any(arrays.is_tensor(array) for array in given.arrays):
            modes = modes_to_state(names_requiring_grad(operation, given))
        harness = Harness(given, expected, tolerance, clock, case.timer, case.samples, trials)
        protocol = _protocol(harness, case.samples, modes)
        implementations = {key: entrant.implementation(operation) for key, entrant in case.entrants.items()}
        measured = harness.measure(functions, case.baseline)

    if measured.cut_short_at:
        protocol = _protocol(harness, measured.cut_short_at, modes)
    setting = Setting(workload, protocol, machine.manifest)
    findings += measured.findings
    findings += _device_lost(functions, measured)
    files: Files = {}
    results = {}
    for key in functions:
        if key in measured.verdicts:
            results[key] = _result(key, implementations[key], setting, measured, case.baseline, files)
    manifests = [operation, setting.workload, setting.protocol, setting.environment]
    manifests += [implementations[key] for key in results]
    manifests += [result.run for result in results.values()]
    return Recording(results, tuple(manifests), files, tuple(findings))


def _tolerance(atol: float | None, rtol: float | None, published: PublishedOperation | None) -> Tolerance:
    ours = Tolerance(_limit(atol), _limit(rtol))
    if not published:
        return ours
    asked = None if atol is None and rtol is None else ours
    return published.tolerance(ours, asked)


def _limit(given: float | None) -> float | None:
    if given is None:
        return None
    limit = finite(float(given))
    if limit is None or limit < 0:
        raise wrong_argument("atol", "A tolerance is negative or not finite.", "Give numbers such as 1e-3.")
    return limit


def _other_reference(operation: Manifest, reference: bytes) -> list[Finding]:
    if reference_digest(operation) == digest_of_bytes(reference):
        return []
    message = f"Outputs are checked against your baseline, which is not the reference code of {operation.name}."
    return [Place("baseline").warning("other-reference", message, "Make sure that it computes the same.")]


def _device_lost(kernel_names: Iterable[str], measured: Measurements) -> list[Finding]:
    unreached = [name for name in kernel_names if name not in measured.verdicts]
    if unreached:
        message = f"A kernel left the GPU unusable, so there is no run of {listed(unreached)}."
    elif measured.cut_short_at:
        message = f"A kernel left the GPU unusable, so the others have only {measured.cut_short_at} samples."
    else:
        return []
    hint = "Record them in a new process, without it."
    return [Place("kernels").warning("device-lost", message, hint)]


def _protocol(harness: Harness, samples: int, modes: Mapping[str, str]) -> Manifest:
    """Build the protocol manifest.

    It names no version of this tool, so a later version that measures alike joins the same groups.
    """
    if harness.timer:
        fields, notes = harness.timer.protocol()
    else:
        fields, notes = protocol_of(harness.clock, samples)
    spec = {
        "harness": {"name": RECORDER},
        "measurement": {**fields, "primaryStatistic": "median"},
        "correctness": {
            "reference": _CHECK,
            "comparator": harness.tolerance.comparator,
        },
        "comparability": {
            "family": "kernelindex_record",
            "notes": f"{notes} The 95% interval is the median's, from order statistics.{modes_sentence(modes)}",
        },
    }
    title = f"Recorded by {fields['timer']}"
    if "samples" in fields:
        title += f", {fields['samples']} samples"
    return named_manifest(kinds.PROTOCOL, title, title, spec, _ORIGIN)


def _result(
    name: str, implementation: Manifest, setting: Setting, measured: Measurements, baseline: str, files: Files
) -> Result:
    """Build one kernel's run and result, and add its samples to `files`."""
    verdict = measured.verdicts[name]
    samples = measured.samples.get(name, [])
    timing = timing_of(samples) if samples else None
    if timing and timing["latencyNs"]["median"] <= 0:
        hint = "Give larger inputs, or check the timer's unit."
        raise wrong_argument("inputs", f"{name} is too quick for the timer.", hint)
    outcome = {
        "observedAt": instant_of(datetime.now(UTC), "milliseconds"),
        "status": verdict.status,
        "correctness": correctness_of(verdict.status, verdict.largest_error, setting.protocol),
        "timing": timing,
    }
    run_name = f"{setting.workload.name[:60]} {name}"
    result = run_result(
        run_name, implementation, setting, stated(outcome), samples, verdict.problem, files, Place(name)
    )
    baseline_samples = measured.samples.get(baseline)
    if result.median_ns and baseline_samples:
        return replace(result, speedup=latency_of(baseline_samples)["median"] / result.median_ns)
    return result
