"""One case of a call of `record`, whose kernels are functions of the caller's own process."""

import faulthandler
import multiprocessing
import os
import signal
import sys
import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, partial
from pathlib import Path
from typing import Any

from kernelindex.bench.calling.backward import WithBackward
from kernelindex.bench.calling.inputs import Values, Workspace, device_of
from kernelindex.bench.calling.outputs import KernelError
from kernelindex.bench.calling.runner import Reply, Request, Runner
from kernelindex.bench.checks.errors import Tolerance
from kernelindex.bench.checks.oracle import Oracle, Problem, Signature
from kernelindex.bench.engine import Method
from kernelindex.bench.kernels import IdentifiedKernel, implementation_of
from kernelindex.bench.machine.environment import environment_for, for_library
from kernelindex.bench.measuring import Measured, library_of, measure_case
from kernelindex.bench.planning.plan import Describe
from kernelindex.bench.points import Point
from kernelindex.bench.problems.stored import RECORDED_GENERATOR
from kernelindex.bench.protocols import protocol_of
from kernelindex.bench.recording import Files, Recording
from kernelindex.bench.runs import Entrant, Setting, recording_of
from kernelindex.bench.signature import derived_operation, derived_workload, made_by, with_axes, with_work
from kernelindex.bench.source import stored_code
from kernelindex.bench.source.capture import capture
from kernelindex.bench.timing.gpu import clock_for
from kernelindex.bench.timing.own import OwnTimer
from kernelindex.format.digests import digest_of_bytes
from kernelindex.format.findings import wrong_argument
from kernelindex.format.limits import MAX_ARTIFACT_BYTES
from kernelindex.format.manifests import Manifest

_SECONDS_TO_WAIT = 10


@dataclass(frozen=True, kw_only=True)
class Call:
    """The arguments of `record` that hold for all its cases."""

    name: str
    kernels: Mapping[str, IdentifiedKernel]
    baseline: str
    project: Manifest | None
    files: Files
    inputs: object
    fixed: tuple[str, ...]
    tolerance: Tolerance
    axes: Mapping[str, Sequence[str]]
    work: Mapping[str, str | None]
    samples: int
    timer: OwnTimer | None
    environment: str | Path | None
    timers: dict[str, str] = field(default_factory=dict)
    """Those that have proven themselves, by device."""

    @property
    def reference(self) -> bytes:
        """The baseline's code, which identifies the computation."""
        return self.kernels[self.baseline].reference


class OwnCase:
    def __init__(self, call: Call, point: Point) -> None:
        self.call = call
        self.backward = point.backward
        reference = call.kernels[call.baseline].kernel.function
        # Describing a GPU runs its vendor's tool, so that is done once for a case.
        self._machine = cache(partial(environment_for, file=call.environment))
        self.input_code = None
        inputs = call.inputs
        if not callable(inputs):
            self.problem = Problem(reference, inputs, call.fixed, point.backward)
            return

        def with_sizes(sizes: Mapping[str, Any]) -> Callable[..., Any]:
            arguments = {**point.arguments, **sizes}
            return partial(inputs, **arguments) if arguments else inputs

        self.input_code = _runnable_code(with_sizes({}))
        sizes = {} if call.axes else point.arguments
        self.problem = Problem(reference, with_sizes({}), call.fixed, point.backward, sizes, with_sizes)

    @property
    def files(self) -> Files:
        return {digest_of_bytes(self.input_code): ("inputs.py", self.input_code)} if self.input_code else {}

    def workload(self, operation: Manifest, signature: Signature) -> Manifest:
        data: dict[str, Any] | None = None
        if self.input_code:
            data = made_by(RECORDED_GENERATOR, self.input_code, self.backward)
        elif self.backward:
            data = {"generator": "unspecified", "parameters": {"backward": 1}}
        return derived_workload(operation, signature, self.call.tolerance, data, self.call.fixed)

    def describe(self, signature: Signature) -> tuple[Manifest, Manifest]:
        call = self.call
        if call.axes:
            signature = with_axes(signature, call.axes)
        name = f"{call.name} forward+backward" if self.backward else call.name
        operation = derived_operation(name, signature, call.reference, digest_of_bytes(call.reference) in call.files)
        workload = self.workload(operation, signature)
        return with_work(operation, workload, call.work), workload

    def runners(self, workspace: Workspace, timer: str) -> list[Runner]:
        own_timer = self.call.timer
        clock = clock_for(timer, device_of(workspace.arguments))
        # CUDA, PyTorch's thread pool and the libraries of macOS do not survive a fork, and a daemon may have no child.
        can_fork = sys.platform == "linux" and library_of(workspace.arguments) == "numpy"
        can_fork = can_fork and not multiprocessing.current_process().daemon
        runners = []
        for name, one in self.call.kernels.items():
            function = WithBackward(one.kernel.function) if self.backward else one.kernel.function
            kind = _TriedInAChild if can_fork and name != self.call.baseline else Runner
            samples_of = partial(own_timer.samples_of, name) if own_timer else None
            runners.append(kind(function, workspace, clock, one.kernel.overwrites, own_timer=samples_of))
        return runners

    def method(self, tolerance: Tolerance) -> Method:
        return Method(tolerance, None if self.call.timer else self.call.samples)

    def measure_here(self, describe: Describe, tolerance: Tolerance) -> Measured:
        def contenders_for(oracle: Oracle, signature: Signature, timer: str) -> list[Runner]:
            # Make every manifest that can be refused before the measuring, which takes long.
            operation, _ = describe(signature)
            for entrant in self.entrants():
                entrant.manifests(operation)
            self._machine(oracle.device)
            if self.call.timer and callable(self.call.timer.samples) and oracle.written:
                message = "The baseline writes to an input, which your timer would not put back between samples."
                raise wrong_argument(
                    "timer", message, "Leave the timer out, or give it each kernel's samples as a list."
                )
            return self.runners(oracle.workspace, timer)

        measured = measure_case(self.problem, contenders_for, self.method(tolerance), self.call.timers, True)
        self.call.timers[measured.device] = measured.timer
        return measured

    def entrants(self) -> list[Entrant]:
        def manifests(one: IdentifiedKernel, operation: Manifest) -> list[Manifest]:
            project = self.call.project
            implementation = implementation_of(one, operation, project, baseline=one.name == self.call.baseline)
            return [project, implementation] if project else [implementation]

        kernels = self.call.kernels.items()
        return [Entrant(name, partial(manifests, one), name == self.call.baseline) for name, one in kernels]

    def recording(
        self, measured: Measured, describe: Describe, tolerance: Tolerance, rivals: Sequence[Entrant] = ()
    ) -> Recording:
        call = self.call
        machine = self._machine(measured.device)
        environment = machine.manifest
        if not call.environment:
            environment = for_library(environment, measured.library, measured.device != "cpu")
        protocol = protocol_of(call.timer or measured.timer, call.samples, tolerance, measured.modes)
        setting = Setting(*describe(measured.signature), protocol, environment)
        recording = recording_of(setting, [*self.entrants(), *rivals], measured.outcomes, with_exceptions=False)
        return replace(recording, findings=(*machine.findings, *recording.findings))


def measure_alone(case: OwnCase) -> Recording:
    """Measure a case of the caller's own operation. Raises RefusedError."""
    tolerance = case.call.tolerance
    return case.recording(case.measure_here(case.describe, tolerance), case.describe, tolerance)


def _runnable_code(function: Callable[..., Any]) -> bytes | None:
    captured = capture(function)
    code = captured.code
    if captured.gaps or len(code) > MAX_ARTIFACT_BYTES or stored_code.obstacles(code):
        return None
    return code


class _TriedInAChild(Runner):
    """Makes its first call in a child process, so that a kernel that kills its process is only a failed run."""

    _was_tried = False

    def run(self, request: Request, values: Values) -> Reply:
        if not self._was_tried:
            self._was_tried = True
            self._try(values)
        return super().run(request, values)

    def _try(self, values: Values) -> None:
        child = multiprocessing.get_context("fork").Process(target=self._call_quietly, args=(values,))
        # Python warns when a process that has threads forks.
        with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
            child.start()
        try:
            # A kernel that is slow, or waits for a thread that the fork lost, is tried in this process.
            child.join(_SECONDS_TO_WAIT)
            code = child.exitcode
        finally:
            child.kill()
            child.join()
        if code is not None and code < 0:
            raise KernelError("runtime_error", f"It ends the process: {signal.strsignal(-code)}.")

    def _call_quietly(self, values: Values) -> None:
        import resource  # Windows does not have this module.

        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        faulthandler.disable()
        for stream in (1, 2):
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream)
        try:
            super().run(Request(), values)
        finally:
            os._exit(0)  # If the kernel raised, it raises again in the parent, which reports it.
