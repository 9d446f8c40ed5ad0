"""Checks each kernel, times those that are right while checking some of their calls, and checks them again."""

import faulthandler
import multiprocessing
import os
import random
import signal
import statistics
import sys
import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from kernelindex.bench import arrays
from kernelindex.bench.checks.calling import Caller, Contender, DeviceLostError, Guard, Stopwatch
from kernelindex.bench.checks.outputs import CallOutputs, CorrectnessResult, Tolerance, crashed, effects_of
from kernelindex.bench.checks.trials import Trials, trials_for
from kernelindex.bench.inputs import Inputs
from kernelindex.bench.timers import MIN_SAMPLES, Call, Clock, CudaEvents, OwnTimer, warm_up, without_garbage_collection
from kernelindex.format.findings import Finding, Place, wrong_argument

_SECONDS_TO_WAIT = 10

_CHECKED_ROUNDS = 8
_STREAM_PROBES = 5
# How much longer than on its own stream a kernel may take on all streams: a factor, and the cost of waiting.
_STREAM_ALLOWANCE = 1.05
_SYNCHRONISING_NS = 20_000
# A kernel is suspected of storing answers if new values take this many times as long, and so much more.
_REPEAT_GAIN = 4
_REPEAT_GAIN_NS = 200_000


# Tries a kernel in a child process first, so that a kernel that kills its process is only a failed run.


def fatal_crash(function: Callable[..., object], inputs: Inputs) -> CorrectnessResult | None:
    """Return a failed result if the kernel kills a child process. Do nothing if forking is unsafe."""
    if not _can_fork(inputs):
        return None
    child = multiprocessing.get_context("fork").Process(target=_call_quietly, args=(function, inputs))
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
    if code is None or code >= 0:
        return None
    return CorrectnessResult("runtime_error", f"It ends the process: {signal.strsignal(-code)}.")


def _can_fork(inputs: Inputs) -> bool:
    # CUDA, PyTorch's thread pool and the libraries of macOS do not survive a fork.
    if sys.platform != "linux" or any(arrays.is_tensor(array) for array in inputs.arrays):
        return False
    return not multiprocessing.current_process().daemon  # A daemon may not have children.


def _call_quietly(function: Callable[..., object], inputs: Inputs) -> None:
    import resource  # Windows does not have this module.

    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    faulthandler.disable()
    for stream in (1, 2):
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream)
    try:
        function(*inputs.values)
    finally:
        os._exit(0)  # If the kernel raised, it raises again in the parent, which reports it.


# Checks each kernel, times those that are right while checking some of their calls, and checks them again.


@dataclass
class Measurements:
    verdicts: dict[str, CorrectnessResult] = field(default_factory=dict)
    """By kernel name. If a kernel leaves the GPU unusable, those with too few samples are not here."""
    samples: dict[str, list[int]] = field(default_factory=dict)
    findings: list[Finding] = field(default_factory=list)
    cut_short_at: int | None = None
    """How many samples each kernel has, if the GPU was lost before it had all."""


def expected_of(baseline: Callable[..., Any], inputs: Inputs) -> CallOutputs:
    """Call the baseline once, and return its outputs. Raises SetupError if it fails or has none."""
    guard = Guard()
    try:
        try:
            expected = effects_of(baseline, inputs)
        finally:
            guard.check()
    except Exception as error:
        message = f"The baseline failed, so nothing can be checked: {crashed(error).problem}."
        hint = "It is called with the inputs, in order. Set global flags before you call `record`."
        raise wrong_argument("baseline", message, hint) from error
    if not expected.by_label():
        raise wrong_argument("baseline", "The baseline returns nothing and changes no input.", "Return its result.")
    return expected


@dataclass(frozen=True)
class Harness:
    inputs: Inputs
    expected: CallOutputs
    tolerance: Tolerance
    clock: Clock
    timer: OwnTimer | None
    samples: int
    trials: Trials | None = None

    def measure(self, functions: Mapping[str, Callable[..., Any]], baseline: str) -> Measurements:
        """Check and time every kernel. Raises SetupError if the baseline or the timer is unusable."""
        trials = self.trials or trials_for(functions[baseline], self.inputs, self.expected, self.tolerance)
        if self.timer and callable(self.timer.samples) and trials.given.expected.written:
            message = "The baseline writes to an input, which your timer would not put back between samples."
            raise wrong_argument("timer", message, "Leave the timer out, or give it each kernel's samples as a list.")
        caller = Caller(self.inputs, trials, self.tolerance, self.clock)
        baseline_first = sorted(functions, key=lambda name: name != baseline)
        contenders = {name: Contender(functions[name]) for name in baseline_first}
        measured = Measurements()
        try:
            self._screen(contenders, baseline, caller, trials)
            if self.timer:
                for name, contender in contenders.items():
                    self._time_by(self.timer, name, contender, caller, trials)
            else:
                self._time(list(contenders.values()), self.clock.time, caller, trials)
                measured.findings += self._time_side_streams(contenders, caller, trials)
            # Check again, since a kernel that keeps state may be right only at first.
            unseen = trials.fresh[1:] if self.timer else []
            for contender in contenders.values():
                for trial in (*unseen, trials.given):
                    caller.check(contender, trial)
        except DeviceLostError:
            measured.cut_short_at = self._cut_short(list(contenders.values()))

        for name, contender in contenders.items():
            if contender.failed:
                measured.verdicts[name] = contender.verdict
            elif contender.samples:
                measured.verdicts[name] = contender.verdict
                measured.samples[name] = contender.samples
                measured.findings += _warnings(name, contender, contenders[baseline])
        return measured

    def _screen(self, contenders: Mapping[str, Contender], baseline: str, caller: Caller, trials: Trials) -> None:
        """Check each kernel before it is timed. Most fresh values are kept back, so that they are new then."""
        for name, contender in contenders.items():
            if name != baseline:
                contender.verdict = fatal_crash(contender.function, self.inputs) or contender.verdict
            for trial in (trials.given, *trials.fresh[:1]):
                caller.check(contender, trial)
            if name == baseline and contender.failed:
                message = f"The baseline does not agree with itself. {contender.verdict.problem}"
                hint = "Seed what is random in it, or pass a wider atol and rtol."
                raise wrong_argument("baseline", message, hint)

    def _time(self, contenders: Sequence[Contender], stopwatch: Stopwatch, caller: Caller, trials: Trials) -> None:
        """Time the kernels in turns, so that a machine that warms up or gets busy affects them equally."""
        for contender in contenders:
            if not contender.failed:
                warm_up(partial(caller.call, contender, stopwatch))
        secret = random.SystemRandom()  # A kernel must not be able to count its way to the checked calls.
        rounds = range(self.samples)
        checked = {0, *secret.sample(rounds, min(_CHECKED_ROUNDS, self.samples))}
        fresh_rounds = [(secret.choice(rounds), trial) for trial in trials.fresh[1:]]
        shuffler = random.Random(0)
        with without_garbage_collection():
            for number in rounds:
                order = shuffler.sample(contenders, len(contenders))
                # Other values may take another time, so these calls are no samples.
                for trial in [trial for at, trial in fresh_rounds if at == number]:
                    for contender in order:
                        contender.fresh_samples.append(caller.call(contender, stopwatch, trial))
                given = trials.given if number in checked else None
                for contender in order:
                    contender.samples.append(caller.call(contender, stopwatch, given))

    def _time_side_streams(self, contenders: Mapping[str, Contender], caller: Caller, trials: Trials) -> list[Finding]:
        """Time again, on all streams, each kernel whose work the events of the current stream miss."""
        clock = self.clock
        if not isinstance(clock, CudaEvents):
            return []
        host_times = []

        def on_all_streams(call: Call) -> Callable[[], int]:
            elapsed, host = clock.time_all_streams(call)
            host_times.append(host)
            return lambda: elapsed

        findings = []
        for name, contender in contenders.items():
            host_times.clear()
            # The least of them, since noise only adds.
            whole = min(caller.call(contender, on_all_streams) for _ in range(_STREAM_PROBES))
            if contender.failed:
                continue
            on_own_stream = statistics.median(contender.samples)
            explained = _STREAM_ALLOWANCE * on_own_stream + min(host_times) + _SYNCHRONISING_NS
            if whole > explained:
                contender.samples = []
                contender.fresh_samples = []
                self._time([contender], on_all_streams, caller, trials)
                message = "It works outside the current stream, so its time is from an idle device to an idle device."
                hint = "Make its streams wait for the current one, and the current one for them."
                findings.append(Place(name).warning("side-stream", message, hint))
        return findings

    def _time_by(self, timer: OwnTimer, name: str, contender: Contender, caller: Caller, trials: Trials) -> None:
        """Take a kernel's samples from the user's timer, and check the last call that it made."""
        if contender.failed:
            return
        kernel = contender.function
        inputs = self.inputs
        last: list[object] = []
        kernel_errors = []
        timer_errors: list[Exception] = []

        def call() -> object:
            last.clear()
            inputs.clear_gradients()
            try:
                last.append(kernel(*inputs.values))
            except (Exception, SystemExit) as error:
                kernel_errors.append(error)
                raise
            return last[0]

        def whole_timing(*values: object) -> object:
            try:
                contender.samples = timer.samples_of(name, call)
            except Exception as error:
                if not kernel_errors:
                    timer_errors.append(error)
                raise
            return last[0] if last else kernel(*values)

        # To the caller, all the timer's calls are one call, whose result is that of the last.
        as_one_call = Contender(whole_timing)
        try:
            caller.check(as_one_call, trials.given)
        finally:
            contender.verdict = as_one_call.verdict
        if timer_errors:  # The device still works, so the fault is the timer's and not the kernel's.
            raise timer_errors[0]

    def _cut_short(self, contenders: Sequence[Contender]) -> int | None:
        """Leave the kernels that did not fail with equally many samples. Return how many, if that is too few."""
        if self.timer:
            return None
        counts = [len(one.samples) for one in contenders if not one.failed and len(one.samples) >= MIN_SAMPLES]
        count = min(counts, default=self.samples)
        for contender in contenders:
            contender.samples = contender.samples[:count] if len(contender.samples) >= count else []
        return count if count < self.samples else None


def _warnings(name: str, contender: Contender, baseline: Contender) -> list[Finding]:
    findings = []
    if contender.doubt:
        message = f"It differs from the baseline on values derived from yours, which may be invalid: {contender.doubt}"
        hint = "Make the inputs with a function of a seed, which settles it."
        findings.append(Place(name).warning("differs-on-derived-values", message, hint))
    if _gains_by_repeats(contender) and not _gains_by_repeats(baseline):
        message = "It is much faster on values that it has seen before."
        hint = "Make sure that it stores no answers. A busy machine can also cause this."
        findings.append(Place(name).warning("faster-on-repeats", message, hint))
    return findings


def _gains_by_repeats(contender: Contender) -> bool:
    if len(contender.fresh_samples) < 2 or not contender.samples:
        return False
    usual = statistics.median(contender.samples)
    return min(contender.fresh_samples) > _REPEAT_GAIN * usual + _REPEAT_GAIN_NS
