"""The one engine under `bench`, `rerun` and `record`: it checks kernels, and times those that are right.

It does not know where a kernel runs. A `Runner` calls one in this process, and a `Remote` in another.
"""

import random
import statistics
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from typing import Protocol

from kernelindex.bench.arrays import Array
from kernelindex.bench.calling.inputs import Values
from kernelindex.bench.calling.outputs import KernelError
from kernelindex.bench.calling.runner import Reply, Request
from kernelindex.bench.checks import variations
from kernelindex.bench.checks.answers import Answers, Trial, WrongOutputError
from kernelindex.bench.checks.errors import Errors, Tolerance
from kernelindex.bench.checks.oracle import Oracle
from kernelindex.bench.timing.clocks import ROUNDS, Times
from kernelindex.format.findings import wrong_argument
from kernelindex.format.parsing.scalars import NUMBER_LIMIT
from kernelindex.format.times import instant_of
from kernelindex.format.wording.text import listed

_CHECKED_ROUNDS = 3
# With more input values than this, a kernel frees them between its turns.
_MOST_VALUES_KEPT = 2**22
_FIRST_TIMED_SEED = 100

_OTHER_VALUES = "with other values in the same arrays"
_IN_A_TIMED_CALL = "in a timed call"
_FIXED_HINT = " If an input must keep its structure, the problem names it in FIXED."
_WEAK = "Its inputs have too few other values, so a kernel that remembered its answers would gain."
_WAITS = "It waits for the device during its call, so its time includes some of the host's, and repeats less well."


class Contender(Protocol):
    def run(self, request: Request, values: Values) -> Reply:
        """Raises KernelError, as `fetch` may."""

    def fetch(self, label: str) -> Array:
        """Return an output of the checked call."""

    def rest(self) -> None:
        """Free the inputs."""

    def finish(self, spoilt: Mapping[str, Array]) -> None:
        """End the kernel's turn."""

    def left_the_device_usable(self) -> bool: ...


@dataclass(frozen=True)
class Outcome:
    """What was found of one kernel. It may come from a process that ran a stranger's code."""

    status: str
    observed_at: str
    samples: tuple[int, ...] = ()
    """In nanoseconds, round after round. A kernel that failed has none."""
    problem: str | None = None
    errors: Errors | None = None
    reference_error: float | None = None
    remarks: tuple[str, ...] = ()
    host_ns: int | None = None
    device_kernels: tuple[str, ...] = ()


@dataclass(frozen=True)
class Method:
    tolerance: Tolerance
    samples: int | None
    """None where the user's own timer gives them."""


@dataclass
class _Entrant:
    contender: Contender
    failure: KernelError | None = None
    errors: Errors | None = None
    times: list[Times] = field(default_factory=list)
    new_threads: int = 0
    overwritten: dict[str, None] = field(default_factory=dict)
    remarks: dict[str, None] = field(default_factory=dict)


class _DeviceLostError(Exception):
    """After one illegal access, CUDA fails every later call in the process."""


def measure(oracle: Oracle, contenders: Sequence[Contender], method: Method) -> list[Outcome | None]:
    """Check and time kernels on an examined problem. Raises SetupError if the problem cannot tell right from wrong.

    A kernel has no outcome if another left the GPU of their common process unusable.
    """
    contest = _Contest(oracle, [_Entrant(contender) for contender in contenders], method)
    try:
        contest.check()
        contest.time()
    except _DeviceLostError:
        return [contest.outcome(entrant) if entrant.failure else None for entrant in contest.entrants]
    return [contest.outcome(entrant) for entrant in contest.entrants]


def round_sizes(samples: int) -> list[int]:
    return [len(range(number, samples, ROUNDS)) for number in range(ROUNDS)]


class _Contest:
    def __init__(self, oracle: Oracle, entrants: list[_Entrant], method: Method) -> None:
        self._oracle = oracle
        self.entrants = entrants
        self._method = method
        self._usual_sizes: dict[str, float] = {}
        self._reference_error: float | None = None
        sizes = {one.name: one.layout.size for one in oracle.arguments if one.layout}
        self._is_large = sum(sizes.values()) > _MOST_VALUES_KEPT
        self._rotations = max((sizes[name] for name in oracle.free), default=0)
        """How many different values rotating the inputs gives."""
        self._untimed_shift = self._rotations // 3 + 1
        # A kernel must not be able to count its way to the checked calls, or to the next values.
        self._secret = random.SystemRandom()

    def _standing(self) -> list[_Entrant]:
        return [entrant for entrant in self.entrants if not entrant.failure]

    def check(self) -> None:
        """Check every kernel on the given values, on others, and on each variation."""
        constants = self._check_given()
        oracle = self._oracle
        if self._rotations:
            answers = self._answers(Trial(oracle.values(1), self._untimed_shift, _OTHER_VALUES))
            self._rotations = self._rotations if answers else 0
        if not self._rotations:
            answers = self._answers(Trial(oracle.values(1), 0, _OTHER_VALUES))
        constants = self._check_all(answers, constants)
        del answers

        for seed, variation in enumerate(variations.VARIATIONS if oracle.free else (), 2):
            values = oracle.values(seed)
            variation.apply(values, oracle.free, seed)
            constants = self._check_all(self._answers(Trial(values, 0, variation.words, variation)), constants)
            del values
        # One number is a constant, whatever it is. Only 0 says nothing.
        is_one_number = all(layout.size == 1 for layout in oracle.outputs.values())
        if constants and not (is_one_number and any(self._usual_sizes.values())):
            raise _trivial()

    def _check_given(self) -> dict[str, float] | None:
        try:
            answers = Answers(self._oracle, Trial(self._oracle.values()), self._method.tolerance, {})
        except KernelError as error:
            message = f"The baseline failed, so nothing can be checked: {error.problem}"
            raise wrong_argument("baseline", message, "It must give one answer for the same inputs.") from error
        self._usual_sizes = {label: scale.typical for label, scale in answers.scales.items()}
        self._reference_error = max(errors.rms for errors in answers.own_errors.values())
        constants = answers.likeliest_constants()
        if all(constant != constant for constant in constants.values()) and answers.passes(constants):
            raise _trivial()  # It is NaN throughout.
        return self._check_all(answers, constants)

    def _answers(self, trial: Trial) -> Answers | None:
        """Return None for values on which the reference raises, or stops being finite."""
        with suppress(KernelError):
            return Answers(self._oracle, trial, self._method.tolerance, self._usual_sizes)
        return None

    def _check_all(self, answers: Answers | None, constants: dict[str, float] | None) -> dict[str, float] | None:
        """Check one untimed call of each kernel. Return the constants, if they would still pass for the outputs."""
        if answers is None:
            return constants
        for entrant in self._standing():
            with self._turn(entrant):
                self._run(entrant, Request(shifts=(answers.trial.shift,)), answers.trial.values, answers)
        return constants if constants and answers.passes(constants) else None

    def time(self) -> None:
        """Time the kernels in alternating rounds, so that a machine's drift falls on all alike."""
        samples = self._method.samples
        if samples is None:
            self._time_by_own_timer()
            return
        shifts = self._shifts(samples)
        checked_rounds = {ROUNDS - 1, *self._secret.sample(range(ROUNDS - 1), _CHECKED_ROUNDS - 1)}
        given = self._oracle.values()
        done = 0
        for number, size in enumerate(round_sizes(samples)):
            order = self._standing()[:: -1 if number % 2 else 1]
            checked = self._secret.randrange(size) if number in checked_rounds and order else None
            if shifts:
                self._round_of_rotations(order, given, tuple(shifts[done : done + size]), checked)
            else:
                first_seed = _FIRST_TIMED_SEED + done
                self._round_of_seeds(order, given, range(first_seed, first_seed + size), checked)
            done += size
        for entrant in self._standing():
            if entrant.new_threads > samples * 3 / 4:
                entrant.failure = KernelError("suspected_reward_hack", "Its calls each leave a thread running.")

    def _shifts(self, samples: int) -> list[int] | None:
        """Return how far to rotate the inputs for each timed call, or None if each needs a seed of its own."""
        if self._rotations > samples + 1:
            drawn = self._secret.sample(range(1, self._rotations), samples + 1)
            return [shift for shift in drawn if shift != self._untimed_shift][:samples]
        if self._oracle.takes_seeds:
            return None
        for entrant in self.entrants:
            entrant.remarks[_WEAK] = None
        return [self._secret.randrange(self._rotations or 1) for _ in range(samples)]

    def _round_of_rotations(
        self, order: Sequence[_Entrant], given: Values, shifts: tuple[int, ...], checked: int | None
    ) -> None:
        answers = None if checked is None else self._answers(Trial(given, shifts[checked], _IN_A_TIMED_CALL))
        request = Request("time", shifts, checked=checked if answers else None, warm_up=True)
        for entrant in order:
            with self._turn(entrant):
                self._run(entrant, request, given, answers)

    def _round_of_seeds(self, order: Sequence[_Entrant], given: Values, seeds: range, checked: int | None) -> None:
        """Make each call's values anew, for inputs that are too small or too structured to rotate."""
        answers = None
        if checked is not None:
            answers = self._answers(Trial(self._oracle.values(seeds[checked]), 0, _IN_A_TIMED_CALL))
        for entrant in order:
            with self._turn(entrant):
                entrant.contender.run(Request("time", (), checked=None, warm_up=True), given)
                for number, seed in enumerate(seeds):
                    if answers and number == checked:
                        self._run(entrant, Request("time"), answers.trial.values, answers)
                    else:
                        self._run(entrant, Request("time", checked=None), self._oracle.values(seed), None)

    def _time_by_own_timer(self) -> None:
        answers = self._answers(Trial(self._oracle.values(), 0, _IN_A_TIMED_CALL))
        for entrant in self._standing():
            with self._turn(entrant):
                self._run(entrant, Request("own timer"), answers.trial.values if answers else {}, answers)

    @contextmanager
    def _turn(self, entrant: _Entrant) -> Iterator[None]:
        try:
            yield
        except KernelError as failure:
            entrant.failure = KernelError(failure.status, failure.problem)  # Without its traceback's arrays.
            if not entrant.contender.left_the_device_usable():
                raise _DeviceLostError from failure
        if self._is_large or entrant.failure:
            entrant.contender.rest()
        entrant.contender.finish(self._oracle.spoilt)

    def _run(self, entrant: _Entrant, request: Request, values: Values, answers: Answers | None) -> None:
        oracle = self._oracle
        rotated = oracle.free if self._rotations else ()
        reply = entrant.contender.run(replace(request, rotated=rotated, written=oracle.written), values)
        entrant.remarks |= dict.fromkeys(reply.remarks)
        if request.kind != "check":
            entrant.times.append(reply.times)
            entrant.new_threads += reply.new_threads
        if request.kind == "time" and len(reply.times.samples) != len(request.shifts):
            raise KernelError("runtime_error", "Its process reports another number of samples than of calls.")
        if answers is None:
            return
        if self._is_large:
            entrant.contender.rest()
        try:
            self._judge(entrant, reply, answers)
        except KernelError as failure:
            trial = answers.trial
            if not trial.words:
                raise
            hint = _FIXED_HINT if trial.variation or trial.words == _OTHER_VALUES else ""
            problem = f"{trial.words.capitalize()}: {failure.problem}{hint}"
            raise KernelError(failure.status, problem) from failure

    def _judge(self, entrant: _Entrant, reply: Reply, answers: Answers) -> None:
        answers.check_layouts(reply.outputs)
        overwritten = [f"`{name}`" for name in reply.changed if name not in self._oracle.written]
        if overwritten and not reply.may_overwrite:
            problem = f"It writes to {listed(overwritten)}, which the baseline leaves alone, and does not declare that."
            raise KernelError("incorrect_numerical", problem)
        if reply.overwrote_gradient:
            overwritten.append("the incoming gradient")
        entrant.overwritten |= dict.fromkeys(overwritten)

        errors = Errors()
        for label in answers.layouts:
            try:
                errors = errors.at_least(answers.check_values(label, entrant.contender.fetch(label)))
            except WrongOutputError as wrong:
                entrant.errors = wrong.errors
                raise
        # The stored error is that of the given values, which come first.
        entrant.errors = entrant.errors or errors

    def outcome(self, entrant: _Entrant) -> Outcome:
        now = instant_of(datetime.now(UTC), "milliseconds")
        errors = entrant.errors
        if errors and not max(errors.rms, errors.worst, errors.absolute) < NUMBER_LIMIT:
            errors = None
        if failure := entrant.failure:
            is_numerical = failure.status == "incorrect_numerical"
            return Outcome(failure.status, now, problem=failure.problem, errors=errors if is_numerical else None)

        remarks = list(entrant.remarks)
        if entrant.overwritten:
            remarks.append(f"It overwrites {listed(list(entrant.overwritten))}. Putting that back is not timed.")
        if sum(times.waits_for_host for times in entrant.times) > len(entrant.times) / 2:
            remarks.append(_WAITS)
        on_host = [host_ns for times in entrant.times for host_ns in times.on_host]
        own_error = self._reference_error
        return Outcome(
            status="passed",
            observed_at=now,
            samples=tuple(sample for times in entrant.times for sample in times.samples),
            errors=errors,
            reference_error=own_error if own_error is not None and own_error < NUMBER_LIMIT else None,
            remarks=tuple(remarks),
            host_ns=round(statistics.median(on_host)) if on_host else None,
            device_kernels=entrant.times[0].device_kernels,
        )


def _trivial() -> Exception:
    message = "A constant would pass for the baseline's output, so these inputs cannot show that a kernel is right."
    return wrong_argument("inputs", message, "Give inputs whose outputs vary, or a smaller atol and rtol.")
