"""Measures stored kernels in a child process. Only here is stored code executed."""

import json
import os
import pickle
import signal
import site
import subprocess
import sys
import tempfile
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from typing import Any

import orjson

import kernelindex
from kernelindex.bench.case import Case, Entrant, record_case
from kernelindex.bench.inputs import fresh_inputs_from, is_backward, made_inputs, with_backward
from kernelindex.bench.machine import host
from kernelindex.bench.machine.environment import environment_for
from kernelindex.bench.modes import modes_of
from kernelindex.bench.published import PublishedOperation
from kernelindex.bench.recording import Recording, Result
from kernelindex.bench.reruns import kernelbench
from kernelindex.bench.source import stored_code
from kernelindex.format.fields import get_at
from kernelindex.format.findings import Place, RefusedError, field_name, wrong_argument
from kernelindex.format.kinds import ENVIRONMENT
from kernelindex.format.limits import MIB
from kernelindex.format.manifests import Manifest
from kernelindex.format.serialise import ShapeError, from_json, to_json
from kernelindex.format.times import instant_of

MAX_BYTES = 16 * MIB

_REFERENCE, _KERNEL = "the reference", "the kernel"

DEFAULT_TIME_LIMIT = 600
MAX_TIME_LIMIT = 86_400

_JOB, _RESULT, _LOG = "job.pickle", "measured.json", "log.txt"
_LOG_TAIL_BYTES = 2000
# What finds the compilers and libraries, and chooses the device. The thread settings are kept too.
_KEPT_VARIABLES = (
    *("PATH", "LD_LIBRARY_PATH", "SYSTEMROOT", "CC", "CXX", "CUDA_HOME", "CUDA_PATH", "ROCM_PATH"),
    *("CUDA_VISIBLE_DEVICES", "CUDA_DEVICE_ORDER", "HIP_VISIBLE_DEVICES", "ROCR_VISIBLE_DEVICES"),
)


# The raw measurements that come back from a child process, or from a runner's measuring job.
#
# A stranger's code ran where they were written. So they hold no manifest but the machine's, and all of it is checked.


@dataclass(frozen=True)
class MeasuredRun:
    implementation: str
    protocol: str
    observed_at: str
    status: str
    samples: tuple[int, ...]
    """In nanoseconds. A kernel that failed has none."""
    problem: str | None = None
    largest_error: float | None = None


@dataclass(frozen=True)
class Measured:
    workload: str
    environment: Mapping[str, Any]
    """The `spec` of the machine."""
    runs: tuple[MeasuredRun, ...]
    warnings: tuple[str, ...] = ()


def read_measured(data: bytes, place: Place) -> Measured:
    """Raises RefusedError unless the data has the shape of measurements."""
    if len(data) > MAX_BYTES:
        raise bad_measurements(place, f"It is larger than {MAX_BYTES // MIB} MiB.")
    try:
        return from_json(Measured, orjson.loads(data))
    except orjson.JSONDecodeError as error:
        raise bad_measurements(place, f"It is not the JSON that was written: {error.msg}.") from None
    except ShapeError as error:
        raise bad_measurements(place, f"{field_name(error.pointer) or 'It'} {error.problem}.") from None


def bad_measurements(place: Place, message: str) -> RefusedError:
    hint = "Give the unchanged file that `kernelindex rerun RUN --run-code --out FILE` wrote for this run."
    return RefusedError(place.error("bad-measurements", message, hint))


# What a child process is asked to measure, and how it does so. Only here is stored code executed.


@dataclass(frozen=True, kw_only=True)
class Job(ABC):
    """One stored kernel on one workload."""

    operation: Manifest
    workload: Manifest
    protocol: Manifest
    implementation: Manifest
    code: bytes
    environment: Path | None = None
    """A file to use in place of what `env` finds."""

    @property
    @abstractmethod
    def sample_count(self) -> int: ...

    @abstractmethod
    def measure(self, folder: Path) -> Measured: ...


@dataclass(frozen=True, kw_only=True)
class RecordingJob(Job):
    """A kernel that `record` stored. It is checked against the operation's reference, and timed beside it."""

    reference: bytes
    baseline: Manifest | None
    """The implementation whose code is the reference, if its run is wanted too."""
    input_function: bytes | None
    pickled_inputs: bytes | None = None
    """The caller's own inputs, if no function makes them."""

    @property
    def sample_count(self) -> int:
        return int(self.protocol.spec["measurement"]["samples"])

    def measure(self, folder: Path) -> Measured:
        codes = {_REFERENCE: self.reference, _KERNEL: self.code}
        implementations = {_REFERENCE: self.baseline or self.implementation, _KERNEL: self.implementation}
        wanted = [_REFERENCE, _KERNEL] if self.baseline else [_KERNEL]
        if self.code == self.reference:
            del codes[_KERNEL]
            implementations[_REFERENCE] = self.implementation
            wanted = [_REFERENCE]

        backward = is_backward(self.workload)
        entrants = {}
        for role, code in codes.items():
            function = stored_code.load(code, folder)
            describe = partial(_stored, implementations[role])
            entrants[role] = Entrant(with_backward(function) if backward else function, describe)
        make = stored_code.load(self.input_function, folder) if self.input_function else None
        with modes_of(self.protocol, self.workload):
            recording = record_case(self._case(entrants, make, backward))

        environment = next(one for one in recording.manifests if one.kind == ENVIRONMENT)
        runs = [_measured_run(recording.results[role], recording) for role in wanted if role in recording.results]
        warnings = [f"{finding.path}: {finding.message}" for finding in recording.findings]
        return Measured(self.workload.digest, environment.spec, tuple(runs), tuple(warnings))

    def _case(self, entrants: dict[str, Entrant], make: Callable[..., Any] | None, backward: bool) -> Case:
        other_inputs = None
        if make:
            inputs = made_inputs(make, backward, 0)
            other_inputs = fresh_inputs_from(make, backward, inputs)
        else:
            inputs = pickle.loads(self.pickled_inputs or b"")
        return Case(
            name=self.operation.name,
            entrants=entrants,
            baseline=_REFERENCE,
            reference=self.reference,
            reference_is_stored=True,
            inputs=inputs,
            other_inputs=other_inputs,
            published=PublishedOperation(self.operation, self.workload),
            samples=self.sample_count,
            environment=self.environment,
        )


@dataclass(frozen=True, kw_only=True)
class KernelBenchJob(Job):
    """A problem's own module, timed by KernelBench's method."""

    baseline: kernelbench.Baseline

    @property
    def sample_count(self) -> int:
        return self.baseline.trials

    def measure(self, folder: Path) -> Measured:
        device, samples = kernelbench.time_baseline(self.baseline, self.code, folder)
        machine = environment_for(device, self.environment)
        run = MeasuredRun(
            implementation=self.implementation.digest,
            protocol=self.protocol.digest,
            observed_at=instant_of(datetime.now(UTC), "milliseconds"),
            status="passed",
            samples=tuple(samples),
        )
        return Measured(self.workload.digest, machine.manifest.spec, (run,))


def _stored(implementation: Manifest, operation: Manifest) -> Manifest:
    """Serve as an `Entrant`'s `implementation`. A stored one cites its operation already."""
    return implementation


def _measured_run(result: Result, recording: Recording) -> MeasuredRun:
    spec = result.run.spec
    samples = []
    if digest := get_at(spec, ("timing", "rawSamples", "digest")):
        _, content = recording.files[digest]
        samples = json.loads(content)
    return MeasuredRun(
        implementation=spec["implementationDigest"],
        protocol=spec["protocolDigest"],
        observed_at=spec["observedAt"],
        status=result.status,
        samples=tuple(samples),
        problem=result.problem,
        largest_error=get_at(spec, ("correctness", "maximumAbsoluteError")),
    )


# Runs a job in a child process, with a time limit and a bare environment.
#
# So a crash or a hang does no harm, and the code gets no secret from a variable.
# It is no sandbox: the code can read the caller's files, and use the network.


def check_time_limit(seconds: float, argument: str) -> None:
    if not 0 < seconds <= MAX_TIME_LIMIT:
        hint = f"Give more than 0, and at most {MAX_TIME_LIMIT:,}."
        raise wrong_argument(argument, f"{seconds} seconds cannot be a time limit.", hint)


def measure_in_child(job: Job, time_limit: float) -> Measured:
    """Return what the job measured. Raises RefusedError if it fails or takes too long."""
    place = Place(job.implementation.name)
    with tempfile.TemporaryDirectory(prefix="kernelindex-", ignore_cleanup_errors=True) as name:
        folder = Path(name)
        (folder / _JOB).write_bytes(pickle.dumps(job))
        exit_code = _run(folder, time_limit)
        if exit_code is None:
            message = f"It did not finish within {time_limit:g} s, and was stopped."
            raise RefusedError(place.error("time-limit", message, "If it only needs longer, raise the time limit."))
        if exit_code != 0 or not (folder / _RESULT).is_file():
            message = f"It could not be measured here. {_last_words(folder / _LOG, exit_code)}"
            hint = "Check that this machine has the device and the packages that its code needs."
            raise RefusedError(place.error("rerun-failed", message, hint))
        with (folder / _RESULT).open("rb") as file:
            return read_measured(file.read(MAX_BYTES + 1), place)


def _run(folder: Path, time_limit: float) -> int | None:
    """Return the child's exit code, or None if its time ran out."""
    with (folder / _LOG).open("wb") as log:
        child = subprocess.Popen(
            [sys.executable, "-P", "-m", __name__],
            cwd=folder,
            env=_bare_environment(folder),
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            start_new_session=True,
        )
    try:
        return child.wait(time_limit)
    except subprocess.TimeoutExpired:
        return None
    finally:
        # Also stop whatever it started, such as a compiler. Windows has no process groups.
        with suppress(ProcessLookupError, PermissionError, AttributeError):
            os.killpg(child.pid, signal.SIGKILL)
        child.kill()
        child.wait()


def _bare_environment(folder: Path) -> dict[str, str]:
    variables = {name: os.environ[name] for name in _KEPT_VARIABLES if name in os.environ}
    own_paths = [str(Path(path).resolve()) for path in os.environ.get("PYTHONPATH", "").split(os.pathsep) if path]
    this_tool = str(Path(kernelindex.__file__).parent.parent)
    if this_tool not in site.getsitepackages():
        own_paths.insert(0, this_tool)
    return {
        **variables,
        **host.thread_settings(),
        "HOME": str(folder),
        "TMPDIR": str(folder),
        "PYTHONPATH": os.pathsep.join(own_paths),
        "PYTHONUSERBASE": site.getuserbase(),
        "PYTHONUTF8": "1",
    }


def _last_words(log: Path, exit_code: int) -> str:
    if exit_code < 0:
        return f"It ended the process: {signal.strsignal(-exit_code)}."
    with log.open("rb") as file:
        file.seek(max(0, log.stat().st_size - _LOG_TAIL_BYTES))
        lines = file.read(_LOG_TAIL_BYTES).decode(errors="replace").strip().splitlines()
    return lines[-1][:400] if lines else "It ended the process, and said nothing."


def _main() -> None:
    folder = Path.cwd()
    job: Job = pickle.loads((folder / _JOB).read_bytes())
    try:
        result = job.measure(folder)
    except RefusedError as refusal:
        sys.exit(refusal.findings[0].message)
    (folder / _RESULT).write_bytes(to_json(result))
    os._exit(0)  # A thread that a kernel left behind would keep the process alive.


if __name__ == "__main__":
    _main()
