"""Checks whether a kernel's outputs are the baseline's, within a tolerance."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from kernelindex.bench import arrays
from kernelindex.bench.inputs import Inputs, is_number
from kernelindex.format.parsing.scalars import NUMBER_LIMIT

PLAIN = "allclose"
SCALED = "scaled_allclose"

# Those of fp32 and fp16 are KernelBench's. That of bf16 is four of its steps, which a few roundings can reach.
_BY_DTYPE = {"fp64": 1e-7, "complex128": 1e-7, "fp32": 1e-4, "complex64": 1e-4, "fp16": 1e-2, "bf16": 3e-2}
_SMALLEST_FP16 = 2.0**-24
_SMALLEST_MASK = 1e4


# Decides how far each output may be from the baseline's.


@dataclass(frozen=True)
class Tolerance:
    """What a workload states. A part that is None comes from each output's dtype and size."""

    absolute: float | None
    relative: float | None

    @property
    def comparator(self) -> str:
        return SCALED if self.absolute is None or self.relative is None else PLAIN


@dataclass(frozen=True)
class Limits:
    """One output's values may be `absolute + relative * |right value|` off."""

    absolute: float
    relative: float

    def allowed(self, wanted: Any) -> Any:
        return self.absolute + self.relative * abs(wanted)


def tolerance_of(dtype: str) -> float:
    if dtype in _BY_DTYPE:
        return _BY_DTYPE[dtype]
    if "e5m2" in dtype:
        return 0.25
    return 0.125 if dtype.startswith(("fp", "float8")) else 0


def limits_for(wanted: Any, tolerance: Tolerance, size: float | None = None, least: float = 0) -> Limits:
    """Return the limits of one output.

    `size` stands for its typical size. `least` is the tolerance of a coarser dtype that it is computed in.
    """
    if arrays.is_whole(wanted):
        # A large index is no less wrong for being off by one.
        return Limits(math.floor(tolerance.absolute or 0), 0)
    dtype = arrays.dtype_of(wanted)
    default = tolerance_of(dtype)
    if dtype == "fp32":
        default = max(default, least)
    relative = default if tolerance.relative is None else tolerance.relative
    if tolerance.absolute is not None:
        return Limits(tolerance.absolute, relative)
    absolute = relative * (typical_size(wanted) if size is None else size)
    if dtype == "fp16":
        absolute = max(absolute, _SMALLEST_FP16)
    return Limits(absolute, relative)


def typical_size(array: Any) -> float:
    """Return the root mean square of the finite values other than 0 and a mask's filling, such as -1e9."""
    largest, repeats = _largest_below(array, math.inf)
    if largest >= _SMALLEST_MASK and repeats > 1:
        largest = _largest_below(array, largest)[0] or largest
    if not largest:
        return 0
    squares = 0.0
    count = 0
    for chunk in arrays.wide_chunks(array):
        sizes = abs(chunk)
        sizes = sizes[(sizes > 0) & (sizes <= largest)]
        with arrays.quietly():
            squares += float(((sizes / largest) ** 2).sum())  # Divided, so that it cannot overflow.
        count += len(sizes)
    return largest * math.sqrt(squares / count)


def _largest_below(array: Any, bound: float) -> tuple[float, int]:
    """Return the largest magnitude below `bound`, and how often it occurs."""
    largest = 0.0
    repeats = 0
    for chunk in arrays.wide_chunks(array):
        sizes = abs(chunk)
        sizes = sizes[sizes < bound]
        if len(sizes) and float(sizes.max()) > largest:
            largest = float(sizes.max())
            repeats = 0
        repeats += int((sizes == largest).sum())
    return largest, repeats


def _wrong(got: Any, wanted: Any, limits: Limits) -> Any:
    """Return where wide values are out of tolerance. NaN and infinity must match exactly."""
    with arrays.quietly():
        error = abs(got - wanted)
        close = (error < math.inf) & (error <= limits.allowed(wanted))
    return arrays.differences(got, wanted) & ~close


def errors(got: Any, wanted: Any, limits: Limits) -> tuple[int, float]:
    """Return how many values are wrong, and the largest error."""
    if arrays.are_identical(got, wanted):
        return 0, 0
    wrong_count = 0
    largest = 0.0
    for ours, theirs in zip(arrays.wide_chunks(got), arrays.wide_chunks(wanted), strict=True):
        differs = arrays.differences(ours, theirs)
        if not differs.any():
            continue
        wrong_count += int(_wrong(ours, theirs, limits).sum())
        with arrays.quietly():
            error = float(abs(ours - theirs)[differs].max())
        largest = max(largest, math.inf if math.isnan(error) else error)
    if not largest and arrays.is_whole(wanted):
        return 1, 1  # They differ, but are too large for a double to tell apart.
    return wrong_count, largest


def is_stale(got: Any, wanted: Any, earlier: Any, limits: Limits, earlier_limits: Limits) -> bool:
    """Return whether nearly all wrong values of an output are the right ones for earlier inputs."""
    wrong_count = 0
    stale_count = 0
    chunks = [arrays.wide_chunks(array) for array in (got, wanted, earlier)]
    for ours, theirs, old in zip(*chunks, strict=True):
        wrong = _wrong(ours, theirs, limits)
        wrong_count += int(wrong.sum())
        stale_count += int((wrong & ~_wrong(ours, old, earlier_limits)).sum())
    return stale_count > 0.9 * wrong_count


def constant_passes(answers: Sequence[tuple[Any, Limits]]) -> bool:
    """Return whether one number, put in every place, would pass for each of these right answers."""
    filled = [(array, limits) for array, limits in answers if arrays.size_of(array)]
    if not filled:
        return True
    constant = _best_constant(filled)
    for array, limits in filled:
        for chunk in arrays.wide_chunks(array):
            if _wrong(arrays.library_of(chunk).full_like(chunk, constant), chunk, limits).any():
                return False
    return True


def _best_constant(answers: Sequence[tuple[Any, Limits]]) -> Any:
    """Return the number that is within the limits of every value, if there is one."""
    first = next(arrays.wide_chunks(answers[0][0]))[0].item()
    if isinstance(first, complex) or not math.isfinite(first):
        return first
    low, high = -math.inf, math.inf
    for array, limits in answers:
        for chunk in arrays.wide_chunks(array):
            with arrays.quietly():
                low = max(low, float((chunk - limits.allowed(chunk)).max()))
                high = min(high, float((chunk + limits.allowed(chunk)).min()))
    return low / 2 + high / 2


# Checks whether a kernel computes the same as the baseline.


@dataclass(frozen=True)
class CallOutputs:
    """Copies of the arrays that one call returned or wrote to."""

    returned: Mapping[str, Any]
    written: Mapping[int, Any]
    """The inputs that the call changed, by their position among the input arrays."""
    original: object
    """The call's own result, kept alive.

    If it were freed, the next kernel could get its memory as an uninitialised output, with the
    right answer already in it.
    """
    gradients: Mapping[str, Any] = field(default_factory=dict)
    """The `.grad` that the call left on each input, by the input's name."""

    def by_label(self) -> dict[str, Any]:
        """Return every output, by the words that a message calls it."""
        outputs = dict(self.returned)
        for position, array in self.written.items():
            outputs[input_label(position)] = array
        for name, array in self.gradients.items():
            outputs[f"{name}.grad"] = array
        return outputs


def input_label(position: int) -> str:
    return f"Input array {position + 1}"


@dataclass(frozen=True)
class CorrectnessResult:
    status: str
    problem: str | None = None
    """What went wrong. It is not published, since an exception's text can hold the user's paths."""
    largest_error: float | None = None


def effects_of(function: Callable[..., Any], inputs: Inputs) -> CallOutputs:
    """Call a kernel, copy its outputs, and restore the inputs. Raises whatever the kernel raises."""
    inputs.clear_gradients()
    try:
        result = function(*inputs.values)
    except BaseException:
        inputs.restore(inputs.changed())
        raise
    outputs = outputs_of(result, inputs)
    # A gradient that is returned is an ordinary output, so another kernel may compute it without `.grad`.
    gradients = dict(outputs.gradients)
    returned = returned_arrays(result, inputs).values()
    for name, gradient in gradient_arrays(inputs).items():
        if any(arrays.share_memory(gradient, array) for array in returned):
            del gradients[name]
    return replace(outputs, gradients=gradients)


def outputs_of(result: object, inputs: Inputs) -> CallOutputs:
    """Copy the outputs of a call that has just returned, and restore the inputs."""
    try:
        # Copy first, so that work which is still going on has no time to end.
        returned = {name: arrays.copy_of(array) for name, array in returned_arrays(result, inputs).items()}
        gradients = {name: arrays.copy_of(array) for name, array in gradient_arrays(inputs).items()}
        after = [arrays.copy_of(array) for array in inputs.arrays]
    finally:
        changed = inputs.changed()
        inputs.restore(changed)
    written = {position: after[position] for position in changed}
    return CallOutputs(returned, written, result, gradients)


def returned_arrays(result: object, inputs: Inputs) -> dict[str, Any]:
    return dict(_arrays_in(result, "out", inputs))


def gradient_arrays(inputs: Inputs) -> dict[str, Any]:
    gradients = {}
    for name, tensor in inputs.needing_gradients.items():
        if tensor.grad is not None:
            gradient = arrays.plain(tensor.grad)
            gradients[name] = gradient.to_dense() if gradient.is_sparse else gradient
    return gradients


def _arrays_in(value: object, name: str, inputs: Inputs) -> Iterator[tuple[str, Any]]:
    """Yield each array in a kernel's result, with a name. A number becomes an array.

    It calls no method of a subclass, which could do the kernel's work after the timing.
    """
    if arrays.library_of(value):
        yield name, arrays.plain(value)
    elif is_number(value) or isinstance(value, complex):
        library = arrays.library_of(inputs.arrays[0])
        yield name, library.asarray(value)
    elif isinstance(value, dict):
        for key, item in sorted(dict.items(value)):
            yield from _arrays_in(item, f"{name}_{key}", inputs)
    elif isinstance(value, tuple | list):
        items = tuple.__iter__(value) if isinstance(value, tuple) else list.__iter__(value)
        for position, item in enumerate(items):
            yield from _arrays_in(item, f"{name}_{position}", inputs)
    elif value is not None:
        raise TypeError(f"it returns a {type(value).__name__}, which cannot be compared")


def crashed(error: BaseException) -> CorrectnessResult:
    """Return the result of a kernel that raised `error`. The error's class decides the status."""
    kind = type(error).__name__
    if "compil" in kind.lower():
        status = "compile_error"
    elif "Memory" in kind or kind == "OutOfResources":
        status = "resource_exceeded"
    else:
        status = "runtime_error"
    message = " ".join(str(error).split())[:300]
    return CorrectnessResult(status, f"{kind}: {message}")


def judge(
    found: CallOutputs,
    expected: CallOutputs,
    inputs: Inputs,
    tolerance: Tolerance,
    limits: Mapping[str, Limits] | None = None,
) -> CorrectnessResult:
    """Compare a kernel's outputs with the baseline's: first shapes and dtypes, then values.

    `limits` has each output's, by label. Without it they are worked out from `tolerance`.
    """
    if found.returned.keys() != expected.returned.keys():
        found_names = ", ".join(found.returned) or "nothing"
        expected_names = ", ".join(expected.returned) or "nothing"
        problem = f"It returns {found_names}, and the baseline {expected_names}."
        return CorrectnessResult("incorrect_shape", problem)
    if found.written.keys() - expected.written.keys():
        problem = "It writes to an input that the baseline leaves alone."
        return CorrectnessResult("incorrect_numerical", problem)

    for name in expected.gradients:
        if name not in found.gradients:
            return CorrectnessResult("incorrect_numerical", f"It gives {name} no gradient, and the baseline does.")

    outputs = {input_label(position): inputs.loaded[position] for position in expected.written}
    outputs |= found.by_label()
    pairs = [(name, outputs[name], wanted) for name, wanted in expected.by_label().items()]
    for name, got, wanted in pairs:
        if tuple(got.shape) != tuple(wanted.shape):
            problem = f"{name} is {list(got.shape)}, not {list(wanted.shape)}."
            return CorrectnessResult("incorrect_shape", problem)
        got_type = _array_type(got)
        wanted_type = _array_type(wanted)
        if got_type != wanted_type:
            return CorrectnessResult("incorrect_dtype", f"{name} is {got_type}, not {wanted_type}.")
    if limits is None:
        limits = {name: limits_for(wanted, tolerance) for name, _, wanted in pairs}
    return _judge_values(pairs, limits)


def _array_type(array: Any) -> str:
    """Describe an array as, for example, `fp16 in torch on cuda:0`."""
    library = arrays.library_of(array).__name__
    return f"{arrays.dtype_of(array)} in {library} on {arrays.device_of(array)}"


def _judge_values(pairs: list[tuple[str, Any, Any]], limits: Mapping[str, Limits]) -> CorrectnessResult:
    compared = []
    for name, got, wanted in pairs:
        wrong_count, error = errors(got, wanted, limits[name])
        compared.append((name, wrong_count, error))
    largest = max(error for _, _, error in compared)
    stated_error = largest if largest < NUMBER_LIMIT else None
    for name, wrong_count, error in compared:
        if wrong_count:
            problem = f"{name} has {wrong_count:,} values out of tolerance, by up to {error:.3g}."
            return CorrectnessResult("incorrect_numerical", problem, stated_error)
    return CorrectnessResult("passed", None, stated_error)
