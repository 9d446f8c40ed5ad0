"""Makes one call of a kernel, with all that comes before and after it."""

import sys
import time
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

from kernelindex.bench.checks.outputs import (
    CallOutputs,
    CorrectnessResult,
    Tolerance,
    crashed,
    gradient_arrays,
    is_stale,
    judge,
    outputs_of,
    returned_arrays,
)
from kernelindex.bench.checks.trials import Trial, Trials, spoil
from kernelindex.bench.inputs import Inputs
from kernelindex.bench.modes import current_modes, mean_the_same, set_modes
from kernelindex.bench.timers import Call, Clock, CudaEvents
from kernelindex.format.wording.text import listed

_CLOCKS = ("perf_counter", "monotonic", "process_time", "time")

Stopwatch = Callable[[Call], Callable[[], int]]
"""Makes a call, and returns a function that gives its time once the device is idle."""


# Notices a kernel that replaces a clock or changes a global flag, and puts it back.


class GlobalChangeError(Exception):
    """A kernel changed something that all kernels share."""


class Guard:
    """Remembers the clocks and the flags as they are when it is made."""

    def __init__(self) -> None:
        self._functions = [(owner, name, getattr(owner, name)) for owner, name in _timing_functions()]
        self._modes = current_modes()
        self._threads = _thread_count()

    def check(self) -> None:
        """Put back whatever has changed, and then raise GlobalChangeError."""
        changed = []
        for owner, name, function in self._functions:
            if getattr(owner, name, None) is not function:
                setattr(owner, name, function)
                changed.append(name)
        modes = current_modes()
        changed_modes = [name for name, value in self._modes.items() if not mean_the_same(value, modes.get(name))]
        if changed_modes:
            set_modes(self._modes)
            changed += changed_modes
        if self._threads and _thread_count() != self._threads:
            # This is no failure, since other libraries that use OpenMP change it as they start.
            sys.modules["torch"].set_num_threads(self._threads)
        if changed:
            raise GlobalChangeError(f"it changes {listed(changed)}, which all kernels share")


def _timing_functions() -> list[tuple[Any, str]]:
    """Return the owner and the name of each function that a timer may call."""
    places: list[tuple[Any, str]] = []
    for name in _CLOCKS:
        places += [(time, name), (time, f"{name}_ns")]
    if cuda := getattr(sys.modules.get("torch"), "cuda", None):
        places += [(cuda, "Event"), (cuda, "synchronize"), (cuda.Event, "record"), (cuda.Event, "elapsed_time")]
    return places


def _thread_count() -> int | None:
    read = getattr(sys.modules.get("torch"), "get_num_threads", None)
    return read() if read else None


# Makes one call of a kernel, with all that comes before and after it.


@dataclass
class Contender:
    """A kernel, and what is known of it so far."""

    function: Callable[..., Any]
    verdict: CorrectnessResult = field(default_factory=lambda: CorrectnessResult("passed"))
    samples: list[int] = field(default_factory=list)
    fresh_samples: list[int] = field(default_factory=list)
    """Its times on values that it had not seen."""
    doubt: str | None = None
    """How it differed from the baseline on derived values, which may be invalid."""

    @property
    def failed(self) -> bool:
        return self.verdict.problem is not None


class DeviceLostError(Exception):
    """After one illegal access, CUDA fails every later call in the process."""


class Caller:
    def __init__(self, inputs: Inputs, trials: Trials, tolerance: Tolerance, clock: Clock) -> None:
        self._inputs = inputs
        self._trials = trials
        self._tolerance = tolerance
        self._clock = clock
        self._guard = Guard()

    def check(self, contender: Contender, trial: Trial) -> None:
        """Check one call that is not timed."""
        if isinstance(self._clock, CudaEvents):
            self._clock.stall()
        self.call(contender, _untimed, trial)

    def call(self, contender: Contender, stopwatch: Stopwatch, trial: Trial | None = None) -> int:
        """Call a kernel that has not failed, and return its time. With `trial`, check it on those values.

        A failure goes in the contender's verdict. Raises DeviceLostError.
        """
        if contender.failed:
            return 0
        inputs = self._inputs
        try:
            if trial:
                inputs.load(trial.values)
            return self._call(contender, stopwatch, trial)
        except (Exception, SystemExit) as error:
            if contender.failed or not (trial and trial.is_derived):
                contender.verdict = crashed(error)
            else:
                contender.doubt = crashed(error).problem
            self._require_device(contender, error)
            inputs.load(self._trials.given.values)
            return 0

    def _call(self, contender: Contender, stopwatch: Stopwatch, trial: Trial | None) -> int:
        inputs = self._inputs
        function = contender.function
        values = inputs.values
        results: list[object] = [None]  # Held, so that freeing the result is not timed.

        def call() -> None:
            results[0] = function(*values)

        inputs.clear_gradients()
        try:
            read = stopwatch(call)
            found = outputs_of(results[0], inputs) if trial else None
        finally:
            self._check_globals(contender)
        self._clock.wait()
        elapsed = read()
        if trial and found:
            self._judge(contender, found, trial)
            inputs.load(self._trials.given.values)
        else:
            inputs.restore(list(self._trials.given.expected.written))
        self._spoil(results[0])
        return elapsed

    def _check_globals(self, contender: Contender) -> None:
        try:
            self._guard.check()
        except Exception as error:
            contender.verdict = crashed(error)
            raise

    def _spoil(self, result: object) -> None:
        outputs = CallOutputs(returned_arrays(result, self._inputs), {}, None, gradient_arrays(self._inputs))
        spoil(outputs.by_label(), self._trials.places_to_spoil, self._inputs)

    def _judge(self, contender: Contender, found: CallOutputs, trial: Trial) -> None:
        verdict = judge(found, trial.expected, self._inputs, self._tolerance, trial.limits)
        if trial is self._trials.given:
            contender.verdict = verdict
        elif verdict.problem and (not trial.is_derived or self._ignores_values(found, trial)):
            contender.verdict = replace(verdict, problem=f"With other values in the same arrays: {verdict.problem}")
        elif verdict.problem:
            contender.doubt = verdict.problem
        # The copies are freed now, and the next call could get their memory.
        spoil(found.by_label(), self._trials.places_to_spoil, self._inputs)

    def _ignores_values(self, found: CallOutputs, trial: Trial) -> bool:
        """Return whether a wrong answer is that of the given values, which no invalid input would explain."""
        given = self._trials.given
        outputs = found.by_label()
        earlier = given.expected.by_label()
        if trial.expected.written and not found.written:
            return True
        for label, wanted in trial.expected.by_label().items():
            if label not in outputs or label not in earlier or outputs[label].shape != earlier[label].shape:
                continue
            if wanted.shape != earlier[label].shape:
                return True
            if is_stale(outputs[label], wanted, earlier[label], trial.limits[label], given.limits[label]):
                return True
        return False

    def _require_device(self, contender: Contender, error: BaseException) -> None:
        try:
            self._clock.wait()
        except RuntimeError:
            contender.verdict = crashed(error)
            raise DeviceLostError from error


def _untimed(call: Call) -> Callable[[], int]:
    call()
    return lambda: 0
