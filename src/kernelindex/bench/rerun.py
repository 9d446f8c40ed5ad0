"""Measures a stored run again, and checks measurements that were made elsewhere."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import orjson

from kernelindex.analysis.summaries import is_baseline
from kernelindex.bench.calling.modes import are_modes, stated_modes
from kernelindex.bench.engine import Method, Outcome
from kernelindex.bench.laboratory import Laboratory, require_packages
from kernelindex.bench.machine.environment import environment_of
from kernelindex.bench.planning.plan import Entry, stored_entry
from kernelindex.bench.problems import kernelbench_timing, stored
from kernelindex.bench.problems.recipe import Recipe, WithInputs
from kernelindex.bench.problems.sources import ReadArtifact, reference_digest, source_digest, source_of
from kernelindex.bench.processes.session import Task
from kernelindex.bench.protocols import TIMER_NOTES, protocol_of
from kernelindex.bench.recording import Files, Recording, Result
from kernelindex.bench.runs import Setting, bad_measurements, recording_of, run_of
from kernelindex.bench.signature import check_fits
from kernelindex.bench.timing.clocks import DEFAULT_SAMPLES, MAX_SAMPLES, MIN_SAMPLES, MONOTONIC
from kernelindex.format.digests import short
from kernelindex.format.findings import Place, RefusedError, SetupError, field_name
from kernelindex.format.limits import MIB
from kernelindex.format.manifests import Manifest
from kernelindex.format.serialise import ShapeError, from_json
from kernelindex.format.times import instant_of
from kernelindex.registry import layout
from kernelindex.registry.intake.known_sources import KERNELBENCH_REPOSITORY
from kernelindex.registry.rules.partition import Partition, ResolvedRun

if TYPE_CHECKING:
    from kernelindex.bench.processes.server import Desk

_MAX_BYTES = 16 * MIB


@dataclass(frozen=True, kw_only=True)
class MeasuredRun(Outcome):
    implementation: str
    protocol: str


@dataclass(frozen=True)
class Measurements:
    """What `rerun --out` writes. A stranger's code ran where it was written, so all of it is checked."""

    workload: str
    environment: Mapping[str, Any]
    """The `spec` of the machine."""
    runs: tuple[MeasuredRun, ...]
    timer: str = MONOTONIC
    modes: Mapping[str, str] = field(default_factory=dict)
    confined: bool = False


def read_measurements(data: bytes, place: Place) -> Measurements:
    """Raises RefusedError unless the data has the shape of measurements."""
    if len(data) > _MAX_BYTES:
        raise bad_measurements(place, f"It is larger than {_MAX_BYTES // MIB} MiB.")
    try:
        return from_json(Measurements, orjson.loads(data))
    except orjson.JSONDecodeError as error:
        raise bad_measurements(place, f"It is not the JSON that was written: {error.msg}.") from None
    except ShapeError as error:
        raise bad_measurements(place, f"{field_name(error.pointer) or 'It'} {error.problem}.") from None


def rerun_of(original: ResolvedRun, partition: Partition, read: ReadArtifact) -> "Rerun | KernelBenchRerun":
    """Work out what a rerun would execute. Nothing is executed. Raises RefusedError if it cannot be rebuilt."""
    if obstacles := stored.obstacles_to_rerun(original, read):
        hint = "Measure it your own way, `add` that run, and name it in `kernelindex attest --rerun`."
        place = Place(original.run.origin.path)
        raise RefusedError(*(place.error("cannot-rebuild", f"It cannot be rebuilt: {why}.", hint) for why in obstacles))
    if baseline := kernelbench_timing.baseline_of(original):
        return KernelBenchRerun(original, baseline)

    kernels = [original.implementation]
    for other in partition.runs:
        kernel = other.implementation
        is_reference = source_digest(kernel) == reference_digest(original.operation)
        if other.key == original.key and is_baseline(kernel) and is_reference and kernel.digest != kernels[0].digest:
            kernels.insert(0, kernel)
            break
    entries = []
    for kernel in kernels:
        source = source_of(kernel, original.operation, read)
        assert source
        entries.append(stored_entry(kernel.name, [kernel], source, is_baseline(kernel)))
    recipe = stored.recipe_of(original.operation, original.workload, read)
    return Rerun(original, recipe, dict(zip((kernel.digest for kernel in kernels), entries, strict=True)))


@dataclass(frozen=True)
class Rerun:
    original: ResolvedRun
    recipe: Recipe
    entries: Mapping[str, Entry]
    """By the implementation's digest: the baseline of the run's group, if that is the reference, and its kernel."""

    @property
    def code(self) -> dict[str, str]:
        digests = {
            "the kernel": source_digest(self.original.implementation),
            "the baseline": reference_digest(self.original.operation),
            "the inputs": stored.input_digest(self.original.workload),
        }
        return {role: layout.artifact_path(digest) for role, digest in digests.items() if digest}

    @property
    def packages(self) -> list[str]:
        of_kernels = [package for entry in self.entries.values() for package in entry.source.packages()]
        return sorted({*self.recipe.packages(), *of_kernels})

    @property
    def _samples(self) -> int:
        samples = self.original.protocol.spec["measurement"].get("samples", DEFAULT_SAMPLES)
        return samples if MIN_SAMPLES <= samples <= MAX_SAMPLES else DEFAULT_SAMPLES

    def _protocol(self, timer: str, modes: Mapping[str, str]) -> Manifest:
        return protocol_of(timer, self._samples, stored.tolerance_of(self.original.workload), modes)

    def measure(self, lab: Laboratory, checkout: Path | None) -> Measurements:
        """Raises RefusedError."""
        original = self.original
        place = Place(original.run.name)
        require_packages(self.packages, place)
        was_on_a_cpu = original.protocol.spec["measurement"]["timer"] == MONOTONIC
        if not was_on_a_cpu and isinstance(self.recipe, WithInputs) and lab.device_for(self.recipe, place) == "cpu":
            message = "Its stored inputs are made on a GPU, and PyTorch finds none here."
            raise SetupError(place.error("no-cuda", message, "Rerun it on a machine with that GPU."))
        measured = lab.measure(
            self.recipe,
            [entry.source for entry in self.entries.values()],
            Method(stored.tolerance_of(original.workload), self._samples),
            place,
            stated_modes(original.protocol),
            device="cpu" if was_on_a_cpu else None,
        )
        check_fits(original.operation, original.workload, measured.signature)
        protocol = self._protocol(measured.timer, measured.modes).digest
        runs = [
            MeasuredRun(**vars(outcome), implementation=digest, protocol=protocol)
            for digest, outcome in zip(self.entries, measured.outcomes, strict=True)
            if outcome
        ]
        machine = dict(lab.environment(measured.device, measured.library).spec)
        is_confined = lab.session.is_confined
        return Measurements(original.workload.digest, machine, tuple(runs), measured.timer, measured.modes, is_confined)

    def recording(self, measured: Measurements, place: Place) -> tuple[Recording, Result]:
        """Return the new runs, and that of the original's kernel. Raises RefusedError unless they are of this rerun."""
        if measured.timer not in TIMER_NOTES or not are_modes(measured.modes):
            raise bad_measurements(place, "It names a timer or a mode that this tool does not have.")
        protocol = self._protocol(measured.timer, measured.modes)
        setting = _checked_setting(self.original, protocol, list(self.entries), measured, place)
        entrants = [replace(self.entries[run.implementation].entrant, name=run.implementation) for run in measured.runs]
        recording = recording_of(setting, entrants, measured.runs, measured.confined, is_rerun=True)
        return recording, recording.results[self.original.implementation.digest]


@dataclass(frozen=True)
class KernelBenchRerun:
    """One of KernelBench's published timings. Only its own method gives a figure that can confirm it."""

    original: ResolvedRun
    baseline: kernelbench_timing.Baseline
    packages: tuple[str, ...] = ("torch",)

    @property
    def code(self) -> dict[str, str]:
        return {"the problem's module": self.original.operation.spec["reference"]["artifact"]["uri"]}

    def measure(self, lab: Laboratory, checkout: Path | None) -> Measurements:
        """Raises RefusedError."""
        original = self.original
        if checkout is None:
            message = "This is a baseline of KernelBench, whose module is not stored here."
            hint = f"Clone {KERNELBENCH_REPOSITORY}, and name it with --checkout."
            raise SetupError(Place("--checkout").error("missing-flag", message, hint))
        job = partial(_time_baseline, self.baseline, kernelbench_timing.module_source(self.baseline, checkout))
        place = Place(original.run.name)
        require_packages(self.packages, place)
        device = lab.gpu_or_cpu()
        samples = lab.session.run(Task[tuple[int, ...]](job, tuple[int, ...], place, self.packages, device))
        run = MeasuredRun(
            status="passed",
            observed_at=instant_of(datetime.now(UTC), "milliseconds"),
            samples=samples,
            implementation=original.implementation.digest,
            protocol=original.protocol.digest,
        )
        return Measurements(original.workload.digest, dict(lab.environment(device, "torch").spec), (run,))

    def recording(self, measured: Measurements, place: Place) -> tuple[Recording, Result]:
        kernel = self.original.implementation
        setting = _checked_setting(self.original, self.original.protocol, [kernel.digest], measured, place)
        (run,) = measured.runs
        if run.status != "passed" or len(run.samples) != self.baseline.trials or min(run.samples) <= 0:
            raise bad_measurements(place, f"A run should have {self.baseline.trials} samples, all above zero.")
        found = {"observedAt": run.observed_at, "status": "passed", "timing": kernelbench_timing.timing_of(run.samples)}
        files: Files = {}
        manifest = run_of(f"{kernel.name[:70]} rerun", kernel, setting, found, run.samples, files, {})
        result = Result("passed", None, None, None, None, manifest)
        return Recording({kernel.name: result}, (setting.environment, manifest), files, ()), result


def _time_baseline(baseline: kernelbench_timing.Baseline, code: bytes, desk: "Desk") -> tuple[int, ...]:
    return tuple(kernelbench_timing.time_baseline(baseline, code, desk.folder)[1])


def _checked_setting(
    original: ResolvedRun, protocol: Manifest, kernels: list[str], measured: Measurements, place: Place
) -> Setting:
    if measured.workload != original.workload.digest:
        raise bad_measurements(place, f"These are not measurements of the workload {original.workload.name}.")
    digests = [run.implementation for run in measured.runs]
    if original.implementation.digest not in digests:
        raise bad_measurements(place, f"There is no measurement of {original.implementation.name}.")
    if len(set(digests)) < len(digests) or set(digests) - set(kernels):
        raise bad_measurements(place, "There are measurements that were not asked for.")
    if any(run.protocol != protocol.digest for run in measured.runs):
        message = f"It was measured by another method than this tool's, which is {short(protocol.digest)}."
        hint = "Measure and store with the same version of this tool."
        raise RefusedError(place.error("other-protocol", message, hint))
    return Setting(original.operation, original.workload, protocol, environment_of(measured.environment, place))
