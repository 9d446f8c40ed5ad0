"""Knows a problem: makes its values, and computes the reference's answer and the truth for them."""

from collections.abc import Callable, Collection, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from kernelindex.bench import arrays
from kernelindex.bench.arrays import Array, Layout
from kernelindex.bench.calling.backward import WithBackward
from kernelindex.bench.calling.inputs import (
    Argument,
    Values,
    Workspace,
    argument_of,
    copies_of,
    device_of,
    named_inputs,
    needing_gradients,
    seeded_call,
)
from kernelindex.bench.calling.outputs import GRADIENT, KernelError, Outputs, crashed, outputs_of, written_inputs
from kernelindex.bench.calling.runner import Request, Runner
from kernelindex.bench.checks import variations
from kernelindex.bench.checks.errors import count_not_finite, distance, errors_of, scale_of
from kernelindex.bench.checks.truth import FP32, FP64, computing_in, widened_arguments
from kernelindex.bench.timing.clocks import Clock
from kernelindex.format.findings import RefusedError, wrong_argument
from kernelindex.format.naming import token
from kernelindex.format.wording.text import listed

# Above this many input values, the truth of a half-precision problem is in fp32, to fit in memory.
_MOST_VALUES_IN_FP64 = 2**26
# Two answers with a larger first error than this are of different computations.
_UNRELATED = 0.25
# An output with a larger one still is only rounding error, such as a sum that cancels.
_CANCELLED = 100


@dataclass(frozen=True)
class Problem:
    reference: Callable[..., Any]
    inputs: object
    """The inputs, or a function that makes them."""
    fixed: Collection[str] = ()
    """The inputs that must keep their structure, and so are not varied."""
    backward: bool = False
    sizes: Mapping[str, Any] = field(default_factory=dict)
    with_sizes: Callable[[Mapping[str, Any]], object] | None = None
    """Gives `inputs` for other sizes, to learn which dimensions they are."""
    beat: Callable[[], None] = lambda: None
    """Called before the problem's code, to show that work goes on."""


@dataclass(frozen=True)
class Signature:
    """What a problem takes and gives."""

    arguments: tuple[Argument, ...]
    outputs: Mapping[str, Layout]
    written: tuple[str, ...]
    """The inputs that the reference writes to."""
    axes: Mapping[str, tuple[str, ...]]
    """Names for the dimensions of some inputs."""
    sizes: Mapping[str, int]
    """The case's sizes, whether or not they are dimensions."""


def inputs_of(problem: Problem, seed: int) -> dict[str, Any]:
    """Return a problem's inputs by name. Raises SetupError if they cannot be made."""
    problem.beat()
    given = problem.inputs
    if callable(given):
        try:
            given = seeded_call(given, seed)
        except RefusedError:
            raise
        except Exception as error:
            message = f"The function that makes the inputs failed: {crashed(error).problem}"
            hint = "It is called with each size and `dtype` by name, and with `seed` if it takes that."
            raise wrong_argument("inputs", message, hint) from error
    named = named_inputs(given, problem.reference)
    return needing_gradients(named) if problem.backward else named


class Oracle:
    def __init__(self, problem: Problem) -> None:
        """Make the inputs. Raises SetupError if they are unusable."""
        self._problem = problem
        inputs = inputs_of(problem, 0)
        self.arguments = tuple(argument_of(name, value) for name, value in inputs.items())
        self.device = device_of(self.arguments)
        given = {name: value for name, value in inputs.items() if arrays.library_of(value)}
        fixed = [token(name) for name in problem.fixed]
        if unknown := [name for name in fixed if name not in given]:
            message = f"`{unknown[0]}` is said to be fixed, but is no input array."
            raise wrong_argument("fixed", message, f"Name some of {listed(list(given), 10)}.")
        self.free = variations.free_inputs(given, fixed)
        """The inputs that may be varied."""
        self.takes_seeds = callable(problem.inputs) and self._differs(given, inputs_of(problem, 1))
        self._scalable = () if self.takes_seeds or self.free else variations.scalable_inputs(given, fixed)

        # Inputs that cannot be made again are borrowed.
        self.workspace = Workspace(self.arguments, None if self.takes_seeds else inputs)
        self._runner = Runner(self.called(problem.reference), self.workspace, Clock())
        self.outputs: dict[str, Layout] = {}
        self.written: tuple[str, ...] = ()
        self.spoilt: dict[str, Array] = {}
        """A mask for each output, of the values that depend on the inputs."""
        self.precision: str | None = None
        """That of the truth. None if the reference cannot run in a higher one than its own."""
        self._given_not_finite = 0

    def called(self, kernel: Callable[..., Any]) -> Callable[..., Any]:
        return WithBackward(kernel) if self._problem.backward else kernel

    def _differs(self, given: Values, other: Mapping[str, Any]) -> bool:
        """Return whether another seed's inputs are the same workload with other values."""
        for argument, (name, value) in zip(self.arguments, other.items(), strict=False):
            theirs = argument_of(name, value)
            if theirs.layout != argument.layout or (theirs != argument and not argument.layout):
                return False
        same = [arrays.are_identical(arrays.plain(array), arrays.plain(other[name])) for name, array in given.items()]
        return len(other) == len(self.arguments) and not all(same)

    def values(self, seed: int = 0) -> Values:
        """Return values that the caller may change. They are the given ones, unless the inputs take a seed."""
        values = copies_of(self.workspace.given or inputs_of(self._problem, seed))
        if seed:
            # Inputs that cannot be varied or made anew must still change, or a stored answer would pass.
            variations.vary(values, self._scalable, lambda rows, noise: rows / 2, seed)
        return values

    def examine(self, for_masks: bool = False) -> None:
        """Learn what the reference gives. Raises SetupError if it cannot be a reference."""
        values = self.values()
        try:
            self.written = self._runner.run(Request(), values).changed
            self._runner.rest()
            # An output argument may hold the right answer already, so only other values show that it is written.
            with suppress(KernelError):
                changed = self._runner.run(Request(), self._other_values()).changed
                self.written = tuple(dict.fromkeys((*self.written, *changed)))
            first = self.answer(values)
            again = self.answer(values)
        except KernelError as error:
            message = f"The baseline failed, so nothing can be checked: {error.problem}"
            hint = "It is called with the inputs, in order. Global flags must be set beforehand."
            raise wrong_argument("baseline", message, hint) from error
        if any(_first_error(again.get(label), array) > _UNRELATED for label, array in first.items()):
            message = "The baseline does not agree with itself."
            raise wrong_argument("baseline", message, "Seed what is random in it, or pass that as an input.")
        del again

        self.outputs = {label: arrays.layout_of(array) for label, array in first.items()}
        if not any(layout.size for layout in self.outputs.values()):
            raise wrong_argument("baseline", "The baseline returns nothing and changes no input.", "Return its result.")
        self._given_not_finite = _not_finite(first)
        self.precision = self._highest_precision(values, first)
        del values
        if for_masks:
            others: Outputs = {}
            with suppress(KernelError):
                others = self.answer(self._other_values(), 1)
            self.spoilt = _places_that_vary(first, others)

    def _other_values(self) -> Values:
        values = self.values(1)
        variations.vary(values, self.free, variations.ramp, 0)
        return values

    def answer(self, values: Values, shift: int = 0) -> Outputs:
        """Return the reference's own answer. Raises KernelError."""
        self._problem.beat()
        runner = self._runner
        labels = runner.run(Request(shifts=(shift,), rotated=self.free, written=self.written), values).outputs
        # A gradient that is returned is an ordinary output, so a kernel may compute it without `.grad`.
        returned_gradients = runner.aliases(label for label in labels if label.endswith(GRADIENT))
        runner.rest()
        answer = {label: runner.take(label) for label in labels if label not in returned_gradients}
        runner.finish(self.spoilt)
        return answer

    def _highest_precision(self, values: Values, answer: Outputs) -> str | None:
        floats = {layout.dtype for layout in self.outputs.values() if not arrays.is_whole(layout.dtype)}
        if floats and floats <= {"fp64", "complex128"}:
            return None
        candidates = [FP64]
        if all(arrays.epsilon_of(dtype) > arrays.epsilon_of("fp32") for dtype in floats):
            size = sum(argument.layout.size for argument in self.arguments if argument.layout)
            candidates = [FP32] if floats and size > _MOST_VALUES_IN_FP64 else [FP64, FP32]
        for precision in candidates:
            with suppress(KernelError):
                if _is_same_computation(answer, self._in_precision(precision, values, 0, 0, 0)):
                    return precision
        return None

    def truth(self, values: Values, shift: int = 0, jitter: float = 0, seed: int = 0) -> Outputs:
        """Return the truth, with the inputs moved by up to a share `jitter` of their size. Raises KernelError."""
        if self.precision is None and not jitter:
            return self.answer(values, shift)
        return self._in_precision(self.precision or FP64, values, shift, jitter, seed)

    def _in_precision(self, precision: str, values: Values, shift: int, jitter: float, seed: int) -> Outputs:
        def widely(*inputs: Any) -> Any:
            with computing_in(precision):
                return self._problem.reference(*inputs)

        self._problem.beat()
        workspace = Workspace(widened_arguments(self.arguments, precision))
        try:
            with arrays.quietly():
                workspace.load(values)
                workspace.fill(shift, self.free)
                if jitter:
                    _jitter(workspace, jitter, seed)
                outputs = outputs_of(self.called(widely)(*workspace.inputs), workspace)
                outputs |= written_inputs(workspace, self.written)
        except Exception as error:
            raise crashed(error) from error
        workspace.release()
        return {label: arrays.copy_of(outputs.pop(label)) for label in self.outputs if label in outputs}

    def is_usable(self, answer: Outputs) -> bool:
        """Return whether an answer for other values has the given values' shapes, and is as finite."""
        layouts = {label: arrays.layout_of(array) for label, array in answer.items()}
        if {label: one.dtype for label, one in layouts.items()} != {k: v.dtype for k, v in self.outputs.items()}:
            return False
        count = _not_finite(answer)
        # A mask's infinities are about as many in all values.
        return count == 0 or count <= 1.1 * self._given_not_finite


def _not_finite(answer: Outputs) -> int:
    return sum(map(count_not_finite, answer.values()))


def _jitter(workspace: Workspace, share: float, seed: int) -> None:
    for number, array in enumerate(workspace.arrays.values()):
        if array.ndim:
            moved = {"": arrays.copy_of(arrays.plain(array))}
            variations.vary(moved, moved, variations.jitter(share), seed * len(workspace.arrays) + number)
            arrays.overwrite(array, moved[""])


def _first_error(got: Array | None, truth: Array) -> float:
    if got is None or got.shape != truth.shape:
        return float("inf")
    return errors_of(got, truth, scale_of(truth, "")).rms


def _is_same_computation(answer: Outputs, truth: Outputs) -> bool:
    """A reference that reads bits, or calls compiled code, gives nonsense in another precision."""
    if {label: array.shape for label, array in answer.items()} != {k: v.shape for k, v in truth.items()}:
        return False
    errors = []
    for label, array in answer.items():
        keep_finite(truth[label], array)
        errors.append((_first_error(array, truth[label]), arrays.is_whole(arrays.dtype_of(array))))
    if any(_UNRELATED < error < _CANCELLED for error, is_whole in errors if not is_whole):
        return False
    return any(error <= _UNRELATED for error, _ in errors)


def keep_finite(truth: Array, answer: Array) -> None:
    """Where either is NaN or infinite, make the reference's own answer the truth."""
    if arrays.is_whole(arrays.dtype_of(truth)):
        return
    for true, own in arrays.pieces(truth, answer):
        own = arrays.widened(own)
        is_special = ~((abs(own) < float("inf")) & (abs(arrays.widened(true)) < float("inf")))
        if is_special.any():
            true[:] = arrays.library_of(true).where(is_special, own, arrays.widened(true))


def _places_that_vary(answer: Outputs, other: Outputs) -> dict[str, Array]:
    """Return a mask for each output. Other values may be a table of the user's, or padding that is written once."""
    masks = {}
    for label, array in answer.items():
        if arrays.size_of(array):
            theirs = other[label] if label in other and other[label].shape == array.shape else array
            gaps = [distance(*map(arrays.widened, pair)) > 0 for pair in arrays.pieces(array, theirs)]
            masks[label] = arrays.library_of(array).concatenate(gaps).reshape(array.shape)
    if any(mask.any() for mask in masks.values()):
        return masks
    # Nothing is known to vary, so spoiling all is the only defence against a stored answer.
    return {label: ~mask for label, mask in masks.items()}
