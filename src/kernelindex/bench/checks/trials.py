"""Prepares the values that kernels are checked on, with the baseline's answer to each."""

import math
import random
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from kernelindex.bench import arrays
from kernelindex.bench.checks.outputs import (
    CallOutputs,
    Limits,
    Tolerance,
    constant_passes,
    crashed,
    effects_of,
    errors,
    limits_for,
    returned_arrays,
    tolerance_of,
    typical_size,
)
from kernelindex.bench.inputs import Inputs
from kernelindex.bench.modes import current_modes
from kernelindex.format.findings import Finding, Place, wrong_argument

_STEPS = {"fp64": 2.0**-52, "fp32": 2.0**-23, "fp16": 2.0**-10, "bf16": 2.0**-7}

_WHOLE_NUMBER = 113
_FP8_NAN = 0x7F

_SEEDS = (1, 2, 3)
_FEW_VALUES = 16
# An output is only rounding error if nudging the inputs moves most of its values by this share of its size.
_NOISE_SHARE = 1 / 4
# Such an output may be off by this many times its size.
_NOISE_ALLOWED = 16

_Answer = tuple[Sequence[Any], CallOutputs]
"""Values for the input arrays, and the baseline's outputs for them."""


# Makes other values for the input arrays, keeping what may make them valid.


def made_values(made: object, inputs: Inputs) -> list[Any]:
    """Return the arrays among inputs that the user's function made. Raises SetupError if they do not fit."""
    others = Inputs(made, lambda: None).given
    if _described(others) != _described(inputs.arrays):
        message = "With another seed, the inputs have other shapes or dtypes."
        raise wrong_argument("inputs", message, "Let the seed decide only their values.")
    # An array without dimensions is a number of the workload, so it stays.
    return [other if other.ndim else given for other, given in zip(others, inputs.given, strict=True)]


def _described(values: Sequence[Any]) -> list[tuple[object, ...]]:
    return [(arrays.is_tensor(array), arrays.dtype_of(array), tuple(array.shape)) for array in values]


def derived_values(given: Sequence[Any], seed: int) -> Iterator[list[Any]]:
    """Yield fresh values, the most changed first, for a baseline that may not accept them all.

    Values are rotated along each axis, and divided by a power of two. Neither rounds, so neither makes a tie.
    """
    has_floats = any(array.ndim and not arrays.is_whole(array) for array in given)
    rotated = []
    for array in given:
        # Beside floats, wide integers are likely to be indices or lengths that must fit one another.
        is_index = has_floats and arrays.dtype_of(array).endswith(("int16", "int32", "int64"))
        rotated.append(array if is_index else _rotated(array, seed))
    yield [_shrunk(array, seed) for array in rotated]
    yield rotated
    yield [_shrunk(array, seed) for array in given]


def nudged(values: Sequence[Any]) -> list[Any]:
    """Return the values with each float moved by about one step, as another order of rounding would."""
    moved = []
    for array in values:
        step = _STEPS.get(arrays.dtype_of(array))
        if step is None or not array.ndim or _holds_whole_numbers(array):
            moved.append(array)
            continue
        library = arrays.library_of(array)
        flat = arrays.copy_of(array).reshape(-1)
        # A prime period, so that the signs do not line up with rows or columns.
        signs = random.Random(0).choices((-1, 1), k=1009)
        factors = library.asarray([1 + sign * step for sign in signs], dtype=library.float64)
        repeats = len(flat) // len(signs) + 1
        flat *= library.tile(arrays.cast_like(factors, array), (repeats,))[: len(flat)]
        moved.append(flat.reshape(array.shape))
    return moved


def _rotated(array: Any, seed: int) -> Any:
    """Rotate the values. Axes of one length turn alike, so that symmetric matrices stay symmetric."""
    if not array.ndim or arrays.size_of(array) < 2:
        return array
    values = _computable(array)
    if _is_sorted(values) or _is_triangular(values):
        return array
    shifts = tuple(1 + (seed - 1) % max(size - 1, 1) for size in array.shape)
    turned = arrays.library_of(array).roll(values, shifts, tuple(range(array.ndim)))
    return arrays.cast_like(turned, array)


def _shrunk(array: Any, seed: int) -> Any:
    if not array.ndim or arrays.is_whole(array) or not arrays.size_of(array):
        return array
    values = _computable(array)
    if _holds_whole_numbers(values) or _is_normalised(values):
        return array
    return arrays.cast_like(values * 0.5**seed, array)


def _computable(array: Any) -> Any:
    """Return the array in a dtype that has arithmetic. PyTorch has none for fp8 or wide unsigned integers."""
    dtype = arrays.dtype_of(array)
    if arrays.is_tensor(array) and dtype in ("uint16", "uint32", "uint64"):
        return array.long()
    if arrays.is_tensor(array) and array.is_floating_point() and dtype not in _STEPS:
        return array.float()
    return array


def _is_complex(array: Any) -> bool:
    return arrays.dtype_of(array).startswith("complex")


def _holds_whole_numbers(array: Any) -> bool:
    """Return whether floats hold only whole numbers, as masks, counts and labels do."""
    return not _is_complex(array) and bool((array.round() == array).all())


def _is_sorted(array: Any) -> bool:
    if _is_complex(array) or array.shape[-1] < 2:
        return False
    before, after = array[..., :-1], array[..., 1:]
    if (before == after).all():
        return False
    return bool((before <= after).all() or (before >= after).all())


def _is_triangular(array: Any) -> bool:
    """Return whether one side of the diagonal holds one value, as in a Cholesky factor or a causal mask."""
    if array.ndim < 2 or array.shape[-1] < 3 or array.shape[-1] != array.shape[-2]:
        return False
    library = arrays.library_of(array)
    above = library.triu(array != array[..., :1, -1:], 1)
    below = library.tril(array != array[..., -1:, :1], -1)
    return not above.any() or not below.any()


def _is_normalised(array: Any) -> bool:
    """Return whether the values are probabilities, their logarithms or unit vectors, or have a unit diagonal."""
    if array.ndim > 1 and _all_near_one(array.diagonal(0, -2, -1)):
        return True
    library = arrays.library_of(array)
    sizes = abs(array)
    for axis in range(array.ndim):
        if _all_near_one(sizes.sum(axis)) or _all_near_one((sizes**2).sum(axis)):
            return True
    return _all_near_one(sizes.sum()) or _all_near_one(library.exp(array).sum(-1))


def _all_near_one(values: Any) -> bool:
    return bool((abs(values - 1) < 0.01).all())


# Overwrites a call's outputs, so that the next call cannot find the right answer in a buffer or in freed memory.


def spoil(outputs: Mapping[str, Any], places: Mapping[str, Any], inputs: Inputs) -> None:
    """Overwrite each output where its mask in `places` is true. A view of an input is left alone."""
    for label, array in outputs.items():
        mask = places.get(label)
        if mask is None or not _fits(array, mask) or not arrays.is_writable(array):
            continue
        if not any(arrays.share_memory(array, given) for given in inputs.arrays):
            _fill(array, mask)


def _fits(array: Any, mask: Any) -> bool:
    if arrays.is_tensor(array) != arrays.is_tensor(mask):
        return False
    return tuple(array.shape) == tuple(mask.shape) and arrays.device_of(array) == arrays.device_of(mask)


def _fill(array: Any, mask: Any) -> None:
    library = arrays.library_of(array)
    value = _WHOLE_NUMBER if arrays.is_whole(array) else math.nan
    if not arrays.is_tensor(array):
        library.copyto(array, value, casting="unsafe", where=mask)
        return
    with arrays.writing_to(array):
        target = array.data
        # PyTorch cannot fill fp8 or wide unsigned integers, so fill their bits.
        if array.is_floating_point() and array.element_size() == 1:
            target = target.view(library.uint8)
            value = _FP8_NAN
        elif arrays.dtype_of(array).startswith("uint"):
            target = target.view(getattr(library, arrays.dtype_of(array).removeprefix("u")))
        target.masked_fill_(mask, value)


# Prepares the values that kernels are checked on, with the baseline's answer to each.


@dataclass(frozen=True, eq=False)
class Trial:
    values: Sequence[Any]
    expected: CallOutputs
    limits: Mapping[str, Limits]
    is_derived: bool
    """Whether the values are our guess at valid inputs, and not the user's."""


@dataclass(frozen=True)
class Trials:
    given: Trial
    fresh: Sequence[Trial]
    places_to_spoil: Mapping[str, Any]
    findings: Sequence[Finding]


def trials_for(
    baseline: Callable[..., Any],
    inputs: Inputs,
    expected: CallOutputs,
    tolerance: Tolerance,
    other_inputs: Callable[[int], object] | None = None,
) -> Trials:
    """Ask the baseline for its answers. Raises SetupError if they cannot show that a kernel is right."""
    answers: list[_Answer] = [(inputs.given, expected)]
    for seed in _SEEDS:
        answer: _Answer | None
        if other_inputs:
            answer = _made_answer(baseline, inputs, made_values(other_inputs(seed), inputs))
        else:
            answer = _derived_answer(baseline, inputs, expected, seed)
        if answer:
            answers.append(answer)
    answers = _with_all_written(answers)
    noise = _noise(baseline, inputs, answers[0][1]) if tolerance.absolute is None else {}
    trials: list[Trial] = []
    for (values, outputs), limits in zip(answers, _limits(answers, tolerance, noise), strict=True):
        is_derived = bool(trials) and other_inputs is None
        trials.append(Trial(values, outputs, limits, is_derived))
    _refuse_trivial(trials)
    given, *fresh = trials
    places = _places_to_spoil(given, fresh)
    for trial in trials:
        spoil(returned_arrays(trial.expected.original, inputs), places, inputs)
    return Trials(given, fresh, places, _weak_check(given, fresh))


def _answer(baseline: Callable[..., Any], inputs: Inputs, values: Sequence[Any]) -> _Answer:
    try:
        inputs.load(values)
        # Read them back, since an array may be read-only, or overlap another.
        held = [arrays.copy_of(array) for array in inputs.arrays]
        inputs.loaded = held
        return held, effects_of(baseline, inputs)
    finally:
        inputs.load(inputs.given)


def _made_answer(baseline: Callable[..., Any], inputs: Inputs, values: Sequence[Any]) -> _Answer:
    try:
        return _answer(baseline, inputs, values)
    except Exception as error:
        message = f"The baseline failed on the inputs of another seed: {crashed(error).problem}."
        raise wrong_argument("inputs", message, "Make valid inputs from every seed.") from error


def _derived_answer(baseline: Callable[..., Any], inputs: Inputs, expected: CallOutputs, seed: int) -> _Answer | None:
    """Return the first derived values that the baseline accepts, with its answer."""
    with arrays.quietly():
        for values in derived_values(inputs.given, seed):
            try:
                held, outputs = _answer(baseline, inputs, values)
            except Exception:
                continue
            if _count_not_finite(outputs) <= _count_not_finite(expected):
                return held, outputs
    return None


def _count_not_finite(outputs: CallOutputs) -> int:
    count = 0
    for array in outputs.by_label().values():
        for chunk in arrays.wide_chunks(array):
            count += int((~(abs(chunk) < math.inf)).sum())
    return count


def _with_all_written(answers: Sequence[_Answer]) -> list[_Answer]:
    """Count an input as an output if any values show it. A buffer may hold the right answer already."""
    positions = sorted({position for _, outputs in answers for position in outputs.written})
    completed = []
    for values, outputs in answers:
        written = {position: outputs.written.get(position, values[position]) for position in positions}
        completed.append((values, replace(outputs, written=written)))
    return completed


def _noise(baseline: Callable[..., Any], inputs: Inputs, expected: CallOutputs) -> dict[str, float]:
    """Find the outputs that are only rounding error, such as a gradient that cancels, and return their size."""
    try:
        with arrays.quietly():
            _, outputs = _answer(baseline, inputs, nudged(inputs.given))
    except Exception:
        return {}
    moved = outputs.by_label()
    noise = {}
    for label, wanted in expected.by_label().items():
        if arrays.is_whole(wanted) or arrays.size_of(wanted) < 2 or not _same_shape(moved.get(label), wanted):
            continue
        first = next(arrays.wide_chunks(wanted))
        with arrays.quietly():
            change = abs(next(arrays.wide_chunks(moved[label])) - first)
        size = typical_size(first)
        moved_count = int((change > size * _NOISE_SHARE).sum())
        if size and moved_count > len(change) / 2:
            noise[label] = size
    # Where that is so of every output, the baseline is random or chaotic, and gets no wider limits.
    return noise if len(noise) < len(moved) else {}


def _same_shape(first: Any, second: Any) -> bool:
    return first is not None and tuple(first.shape) == tuple(second.shape)


def _limits(answers: Sequence[_Answer], tolerance: Tolerance, noise: Mapping[str, float]) -> list[dict[str, Limits]]:
    least = _tolerance_of_modes()
    labelled = [outputs.by_label() for _, outputs in answers]
    all_limits = []
    for outputs in labelled:
        limits = {}
        for label, wanted in outputs.items():
            size = None
            if arrays.size_of(wanted) < _FEW_VALUES:
                # One sum can be near 0 by chance, while its rounding error is as large as ever.
                size = max(typical_size(others[label]) for others in labelled if label in others)
            limits[label] = limits_for(wanted, tolerance, size, least if arrays.is_tensor(wanted) else 0)
            if label in noise:
                absolute = _NOISE_ALLOWED * max(noise[label], typical_size(wanted))
                limits[label] = replace(limits[label], absolute=absolute)
        all_limits.append(limits)
    return all_limits


def _tolerance_of_modes() -> float:
    """Return the tolerance of the coarsest dtype that autocast or TF32 computes fp32 outputs in."""
    modes = current_modes()
    names = ("autocast_cpu", "autocast_cuda", "cuda_matmul", "cpu_matmul", "matmul_precision")
    values = {modes.get(name) for name in names}
    if values & {"bfloat16", "bf16", "medium"}:
        return tolerance_of("bf16")
    if values & {"float16", "tf32", "high"}:
        return tolerance_of("fp16")
    return 0


def _refuse_trivial(trials: Sequence[Trial]) -> None:
    for label, wanted in trials[0].expected.by_label().items():
        answers = []
        for trial in trials:
            if label in trial.limits:
                answers.append((trial.expected.by_label()[label], trial.limits[label]))
        if not constant_passes(answers):
            return
        # One number is a constant, whatever it is. Only 0, NaN and infinity say nothing.
        if arrays.size_of(wanted) == 1 and typical_size(wanted) > trials[0].limits[label].absolute:
            return
    message = "A constant would pass for the baseline's output, so these inputs cannot show that a kernel is right."
    raise wrong_argument("inputs", message, "Give inputs whose outputs vary, or a smaller atol and rtol.")


def _places_to_spoil(given: Trial, fresh: Sequence[Trial]) -> dict[str, Any]:
    """Return a mask for each output, of the values that depend on the inputs.

    The others may be a table of the user's, or padding that is written once, and must stay.
    """
    places = {}
    for label, wanted in given.expected.by_label().items():
        mask = arrays.differences(wanted, wanted)  # All false, with the output's shape and device.
        for trial in fresh:
            other = trial.expected.by_label().get(label)
            if _same_shape(other, wanted):
                mask = mask | arrays.differences(wanted, other)
        if mask.any():
            places[label] = mask
    if places:
        return places
    # Nothing is known to vary, so spoiling is the only defence against a stored answer.
    return {label: ~arrays.differences(wanted, wanted) for label, wanted in given.expected.returned.items()}


def _weak_check(given: Trial, fresh: Sequence[Trial]) -> list[Finding]:
    old = given.expected.by_label()
    for trial in fresh:
        for label, wanted in trial.expected.by_label().items():
            if not _same_shape(old.get(label), wanted) or errors(old[label], wanted, trial.limits[label])[0]:
                return []
    message = "No other values were found that change the baseline's output, so a stored answer could pass."
    return [Place("inputs").warning("weak-check", message, "Make the inputs with a function of a seed.")]
