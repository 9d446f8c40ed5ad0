"""Checks the raw measurements of a job, and makes its runs from them."""

from collections.abc import Mapping
from dataclasses import dataclass

from kernelindex.analysis.hardware.names import full_name
from kernelindex.bench.recording import Files, Result, Setting, correctness_of, run_result, timing_of
from kernelindex.bench.reruns import kernelbench
from kernelindex.bench.reruns.jobs import Job, KernelBenchJob, Measured, MeasuredRun, RecordingJob, bad_measurements
from kernelindex.format import kinds
from kernelindex.format.digests import short
from kernelindex.format.fields import stated
from kernelindex.format.findings import Finding, Place, RefusedError
from kernelindex.format.manifests import Manifest
from kernelindex.format.naming import named_manifest
from kernelindex.format.parsing.documents import Origin
from kernelindex.format.wording.text import inert

_MAX_PROBLEM = 400
_MAX_WARNINGS = 5


@dataclass(frozen=True)
class Remeasured:
    environment: Manifest
    results: Mapping[str, Result]
    """By the implementation's digest. The job's own kernel is always among them."""
    files: Files
    findings: tuple[Finding, ...]


def remeasured(job: Job, measured: Measured, place: Place) -> Remeasured:
    """Return the runs that the measurements give. Raises RefusedError unless they are of just this job."""
    if measured.workload != job.workload.digest:
        raise bad_measurements(place, f"These are not measurements of the workload {job.workload.name}.")
    implementations = {job.implementation.digest: job.implementation}
    if isinstance(job, RecordingJob) and job.baseline:
        implementations[job.baseline.digest] = job.baseline
    measured_digests = [run.implementation for run in measured.runs]
    if job.implementation.digest not in measured_digests:
        raise bad_measurements(place, f"There is no measurement of {job.implementation.name}.")
    if len(set(measured_digests)) < len(measured_digests) or set(measured_digests) - implementations.keys():
        raise bad_measurements(place, "There are measurements that were not asked for.")

    setting = Setting(job.workload, job.protocol, _environment(measured, place))
    files: Files = {}
    results = {}
    for run in measured.runs:
        _check_run(job, run, place)
        results[run.implementation] = _result(job, run, implementations[run.implementation], setting, files, place)
    findings = []
    for warning in measured.warnings[:_MAX_WARNINGS]:
        findings.append(place.warning("rerun-warning", inert(warning[:_MAX_PROBLEM]), "Read the kernel's code."))
    return Remeasured(setting.environment, results, files, tuple(findings))


def _environment(measured: Measured, place: Place) -> Manifest:
    spec = dict(measured.environment)
    # The title is made from the spec, so that has to be checked first.
    checked = named_manifest(kinds.ENVIRONMENT, "machine", "machine", spec, Origin(place))
    title = full_name(checked.spec["hardware"])
    return named_manifest(kinds.ENVIRONMENT, title, title, spec, Origin(place))


def _check_run(job: Job, run: MeasuredRun, place: Place) -> None:
    if run.protocol != job.protocol.digest:
        message = f"It was measured by another method here than its protocol, {short(job.protocol.digest)}, states."
        hint = "Use the version of this tool that recorded it, on the same kind of device."
        raise RefusedError(place.error("other-protocol", message, hint))
    wanted = job.sample_count if run.status == "passed" else 0
    if len(run.samples) != wanted or any(sample <= 0 for sample in run.samples):
        raise bad_measurements(place, f"A run should have {wanted} samples, all above zero.")


def _result(job: Job, run: MeasuredRun, kernel: Manifest, setting: Setting, files: Files, place: Place) -> Result:
    correctness = None
    if isinstance(job, KernelBenchJob):
        timing = kernelbench.timing_of(run.samples) if run.samples else None
    else:
        timing = timing_of(run.samples) if run.samples else None
        correctness = correctness_of(run.status, run.largest_error, job.protocol)
    spec = stated({"observedAt": run.observed_at, "status": run.status, "correctness": correctness, "timing": timing})
    problem = None
    if run.status != "passed":
        problem = inert((run.problem or run.status)[:_MAX_PROBLEM])
    name = f"{kernel.name[:70]} rerun"
    return run_result(name, kernel, setting, spec, run.samples, problem, files, place)
