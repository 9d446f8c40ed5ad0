"""`rerun`: measure a stored run again, and store the new runs with the attestation that fits."""

import tempfile
from dataclasses import dataclass, replace
from pathlib import Path

from kernelindex.analysis.summaries import environment_summary, is_baseline, named_summary
from kernelindex.analysis.trust import CONTROLLED_RERUN, figures_agree, same_gpu
from kernelindex.bench.inputs import input_function_digest
from kernelindex.bench.reruns import kernelbench, rebuilding
from kernelindex.bench.reruns.jobs import (
    DEFAULT_TIME_LIMIT,
    Job,
    KernelBenchJob,
    Measured,
    RecordingJob,
    check_time_limit,
    measure_in_child,
    read_measured,
)
from kernelindex.bench.reruns.remeasured import Remeasured, remeasured
from kernelindex.commands.attesting import StatementWriter, look_up, signature_of
from kernelindex.commands.planning import access
from kernelindex.format.findings import Finding, Place, RefusedError, SetupError, has_errors, wrong_argument
from kernelindex.format.kinds import RUN
from kernelindex.format.manifests import Manifest
from kernelindex.format.serialise import to_json
from kernelindex.format.wording.cases import gpu_name
from kernelindex.format.wording.figures import figure
from kernelindex.registry import layout
from kernelindex.registry.contents import Registry
from kernelindex.registry.intake.known_sources import KERNELBENCH_REPOSITORY
from kernelindex.registry.intake.submission import InputFile, Submission
from kernelindex.registry.rules.comparison import primary_measurement
from kernelindex.registry.rules.partition import Partition, ResolvedRun
from kernelindex.registry.rules.references import operation_of
from kernelindex.registry.tree import FolderTree, find_root
from kernelindex.report.reviewing import CodeFile, RerunReport, StatementReport

_OPTIONS = {"author": "--author"}


# Works out what a rerun would execute, from what the registry holds. Nothing is executed here.


@dataclass(frozen=True)
class RerunPlan:
    original: ResolvedRun
    job: Job
    code: tuple[CodeFile, ...]
    packages: tuple[str, ...]


def obstacles_to(resolved: ResolvedRun, read: rebuilding.ReadArtifact) -> list[str]:
    """Say what is missing to measure a run again. A KernelBench baseline needs only a clone of KernelBench."""
    if kernelbench.baseline_of(resolved):
        return []
    found = rebuilding.setting_obstacles(resolved.operation, resolved.workload, resolved.protocol, read)
    return found + rebuilding.kernel_obstacles(resolved.operation, resolved.implementation, read)


def plan_rerun(registry: Registry, run: str, environment: Path | None) -> RerunPlan:
    """Raises RefusedError if the run cannot be rebuilt. A KernelBench job still lacks its code: see `runnable_job`."""
    partition, original = _resolved(registry, run)
    if obstacles := obstacles_to(original, registry.read_artifact):
        hint = "Measure it your own way, `add` that run, and name it in `kernelindex attest --rerun`."
        place = Place(original.run.origin.path)
        raise RefusedError(*(place.error("cannot-rebuild", f"It cannot be rebuilt: {why}.", hint) for why in obstacles))

    operation, workload = original.operation, original.workload
    if baseline := kernelbench.baseline_of(original):
        job: Job = KernelBenchJob(
            operation=operation,
            workload=workload,
            protocol=original.protocol,
            implementation=original.implementation,
            code=b"",
            environment=environment,
            baseline=baseline,
        )
        module = CodeFile("the problem's module", operation.spec["reference"]["artifact"]["uri"])
        return RerunPlan(original, job, (module,), ("torch",))

    digests = {
        "the kernel": rebuilding.source_digest(original.implementation) or "",
        "the baseline": rebuilding.reference_digest(operation) or "",
        "the inputs": input_function_digest(workload) or "",
    }
    code, reference, input_function = (registry.read_artifact(digest) or b"" for digest in digests.values())
    job = RecordingJob(
        operation=operation,
        workload=workload,
        protocol=original.protocol,
        implementation=original.implementation,
        code=code,
        environment=environment,
        reference=reference,
        baseline=_baseline_beside(original, partition),
        input_function=input_function,
    )
    files = [CodeFile(role, layout.artifact_path(digest)) for role, digest in digests.items()]
    packages = rebuilding.packages_needed([code, reference, input_function])
    return RerunPlan(original, job, tuple(files), tuple(packages))


def runnable_job(plan: RerunPlan, checkout: Path | None) -> Job:
    """Return the plan's job with all of its code. Raises RefusedError if this machine lacks something."""
    job = plan.job
    if isinstance(job, KernelBenchJob):
        if checkout is None:
            message = "This is a baseline of KernelBench, whose module is not stored here."
            hint = f"Clone {KERNELBENCH_REPOSITORY}, and name it with --checkout."
            raise SetupError(Place("--checkout").error("missing-flag", message, hint))
        job = replace(job, code=kernelbench.module_source(job.baseline, checkout))
    if missing := rebuilding.missing_packages(plan.packages):
        message = f"Its code imports {', '.join(missing)}, which this Python lacks."
        raise SetupError(
            Place(plan.original.run.name).error("missing-package", message, "Install what you trust of it.")
        )
    return job


def _resolved(registry: Registry, run: str) -> tuple[Partition, ResolvedRun]:
    target = look_up(registry, run, "RUN", (RUN,))
    operation = operation_of(target, registry.find) or ""
    partition = registry.checked_partition(operation)
    for resolved in partition.runs:
        if resolved.run.digest == target.digest:
            return partition, resolved
    raise wrong_argument("RUN", f"{target.name} has an error, or was taken down.", "Run `kernelindex validate`.")


def _baseline_beside(original: ResolvedRun, partition: Partition) -> Manifest | None:
    """Return the baseline of the run's group, if its code is the reference, which a rerun times anyway."""
    reference = rebuilding.reference_digest(original.operation)
    for other in partition.runs:
        kernel = other.implementation
        if other.key == original.key and is_baseline(kernel) and rebuilding.source_digest(kernel) == reference:
            return kernel
    return None


# `rerun`: measure a stored run again, and store the new runs with the attestation that fits.


@dataclass(frozen=True)
class Attester:
    author: str
    key: Path | None = None
    sign: bool = False

    @property
    def signs(self) -> bool:
        return bool(self.key or self.sign)


def preview(run: str, root: Path | None = None) -> RerunReport:
    """Report what a rerun would execute. Raises RefusedError if the run cannot be rebuilt."""
    return _report(_plan(run, find_root(root), None))


def measure_to_file(
    run: str,
    out: Path,
    root: Path | None = None,
    checkout: Path | None = None,
    environment: Path | None = None,
    time_limit: float = DEFAULT_TIME_LIMIT,
) -> RerunReport:
    """Execute the run's code, and write only the raw measurements. Raises RefusedError."""
    if out.is_dir() or not out.absolute().parent.is_dir():
        raise wrong_argument("--out", f"{out} cannot be written.", "Name a file in a folder that exists.")
    plan = _plan(run, find_root(root), environment)
    measured = _measure(plan, checkout, time_limit)
    found = remeasured(plan.job, measured, Place(plan.original.run.name))
    out.write_bytes(to_json(measured) + b"\n")
    report = _report(plan, _with_problem(_outcome(plan.original, found), plan.original, found))
    return replace(report, findings=found.findings, executed=True, out=str(out))


def store_from_file(run: str, file: str | Path, attester: Attester, root: Path | None = None) -> RerunReport:
    """Check measurements that were made elsewhere, and store them. Nothing is executed. Raises RefusedError."""
    root = find_root(root)
    given = InputFile.read(file)
    place = Place(str(file))
    plan = _plan(run, root, None)
    found = remeasured(plan.job, read_measured(given.data, place), place)
    return _store(root, plan, found, attester)


def rerun(
    run: str,
    attester: Attester,
    root: Path | None = None,
    checkout: Path | None = None,
    environment: Path | None = None,
    time_limit: float = DEFAULT_TIME_LIMIT,
) -> RerunReport:
    """Execute the run's code, and store what was measured. Raises RefusedError."""
    root = find_root(root)
    if attester.key and not attester.key.expanduser().is_file():
        raise wrong_argument("--key", f"There is no file {attester.key}.", "Name your private key, or its .pub.")
    plan = _plan(run, root, environment)
    measured = _measure(plan, checkout, time_limit)
    found = remeasured(plan.job, measured, Place(plan.original.run.name))
    try:
        report = _store(root, plan, found, attester)
    except RefusedError as refusal:
        raise type(refusal)(*refusal.findings, _kept(measured)) from None
    if has_errors(report.findings):
        report = replace(report, findings=(*report.findings, _kept(measured)))
    return replace(report, executed=True)


def _plan(run: str, root: Path, environment: Path | None) -> RerunPlan:
    with access(root, dry_run=True):
        return plan_rerun(Registry(FolderTree(root)), run, environment.absolute() if environment else None)


def _measure(plan: RerunPlan, checkout: Path | None, time_limit: float) -> Measured:
    check_time_limit(time_limit, "--time-limit")
    return measure_in_child(runnable_job(plan, checkout), time_limit)


def _kept(measured: Measured) -> Finding:
    """Save measurements that could not be stored, since they may have taken long."""
    with tempfile.NamedTemporaryFile(prefix="kernelindex-rerun-", suffix=".json", delete=False) as file:
        file.write(to_json(measured))
    hint = "Mend the error, and pass it as --from in place of --run-code."
    return Place(file.name).warning("measurements-kept", "The measurements are kept in this file.", hint)


def _store(root: Path, plan: RerunPlan, found: Remeasured, attester: Attester) -> RerunReport:
    original = plan.original
    runs = [result.run for result in found.results.values()]
    artifacts = {digest: content for digest, (_, content) in found.files.items()}
    outcome = _outcome(original, found)
    with access(root, dry_run=False) as warnings:
        registry = Registry(FolderTree(root))
        writer = StatementWriter(root, registry, original.run, _OPTIONS)
        submission = Submission([found.environment, *runs], artifacts, findings=[*warnings, *found.findings])
        rerun_manifest = found.results[original.implementation.digest].run
        tolerance = registry.settings.policy.rerun_tolerance
        if kind := _attestation_type(original, rerun_manifest, found.environment, attester, tolerance):
            fields = {
                "runDigest": original.run.digest,
                "type": kind,
                "author": attester.author,
                "body": f"Measured again by `kernelindex rerun`. {outcome}",
                "rerunDigest": rerun_manifest.digest,
            }
            attestation = writer.make_attestation(kind, fields)
            submission.manifests.append(attestation)
            if attester.signs:
                submission.signatures[attestation.digest] = signature_of(attestation, attester.key, registry)
        stored_report = writer.store(submission, dry_run=False)
    return _report(plan, _with_problem(outcome, original, found), stored_report)


def _attestation_type(
    original: ResolvedRun, rerun_manifest: Manifest, machine: Manifest, attester: Attester, tolerance: float
) -> str | None:
    """Return what the rerun lets its author say of the original, or None if it says nothing of it."""
    passed = original.run.spec["status"] == "passed"
    if not passed or not original.primary or not same_gpu(original.environment, machine):
        return None
    primary = primary_measurement(rerun_manifest)
    if primary is None:
        return "could_not_reproduce"  # A controlled rerun that failed would have no effect.
    if attester.signs:
        return CONTROLLED_RERUN
    agrees = figures_agree(primary.value, original.primary.value, tolerance)
    return "reproduced" if agrees else "could_not_reproduce"


def _outcome(original: ResolvedRun, found: Remeasured) -> str:
    result = found.results[original.implementation.digest]
    ours = primary_measurement(result.run)
    here = gpu_name(environment_summary(found.environment))
    sentence = f"On {here} it has the status {result.status}"
    if ours:
        sentence = f"On {here} it takes {figure(ours.value, ours.metric)}"
    if not same_gpu(original.environment, found.environment):
        there = gpu_name(environment_summary(original.environment))
        return f"{sentence}. The run was on {there}, so this says nothing of its figure."
    if original.primary:
        sentence += f", against the run's {figure(original.primary.value, original.primary.metric)}"
    return f"{sentence}."


def _with_problem(outcome: str, original: ResolvedRun, found: Remeasured) -> str:
    """Add why the kernel failed. That is shown, and not attested: an exception's text can hold paths."""
    problem = found.results[original.implementation.digest].problem
    return f"{outcome} {problem}" if problem else outcome


def _report(plan: RerunPlan, outcome: str | None = None, stored: StatementReport | None = None) -> RerunReport:
    return RerunReport(
        **vars(stored or StatementReport(findings=(), dry_run=True)),
        run=named_summary(plan.original.run),
        gpu=gpu_name(environment_summary(plan.original.environment)),
        code=plan.code,
        packages=plan.packages,
        outcome=outcome,
        needs_checkout=isinstance(plan.job, KernelBenchJob),
    )
