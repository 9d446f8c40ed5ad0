"""Varies a problem's values. Random normal or uniform values alone hide most mistakes."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from functools import partial

from kernelindex.bench import arrays
from kernelindex.bench.arrays import Array, Noise
from kernelindex.bench.calling.inputs import Values

_Change = Callable[[Array, Noise], Array]
"""Takes some rows of an array in double precision, and returns them changed."""

_LARGE = 64
# Not a seed of a variation, whose signs a nudge would repeat.
_NUDGE_SEED = 100
_SAMPLED_ROWS = 256
_LEAST_TO_BE_SORTED = 8


@dataclass(frozen=True)
class Variation:
    words: str
    change: _Change
    is_large: bool = False
    is_small: bool = False

    def apply(self, values: Values, names: Collection[str], seed: int) -> None:
        if self.is_small:
            # The weights stay, so that a norm's output keeps its size.
            largest = max(arrays.size_of(values[name]) for name in names)
            names = [name for name in names if arrays.size_of(values[name]) == largest]
        vary(values, names, self.change, seed)


def _flip_signs(rows: Array, noise: Noise) -> Array:
    return rows * noise.signs(*rows.shape)


def _scale_and_shift(rows: Array, noise: Noise) -> Array:
    library = arrays.library_of(rows)
    typical = library.sqrt((abs(library.nan_to_num(rows, posinf=0, neginf=0)) ** 2).mean())
    shifted = rows + 2 * typical * noise.draw(len(rows), 1)
    return shifted * 4 ** noise.draw(len(rows), 1)


def ramp(rows: Array, noise: Noise) -> Array:
    width = rows.shape[1]
    columns = arrays.library_of(rows).ones_like(noise.draw(width)).cumsum(0)
    return rows * (0.25 + 1.75 * columns / width)


VARIATIONS = (
    Variation("with signs flipped at random", _flip_signs),
    Variation("with each row scaled and shifted", _scale_and_shift),
    Variation("with a ramp along the last axis", ramp),
    Variation(f"with values {_LARGE} times as large", lambda rows, noise: rows * _LARGE, is_large=True),
    # Only these show a norm's wrong epsilon.
    Variation(f"with values {_LARGE} times as small", lambda rows, noise: rows / _LARGE, is_small=True),
)


def vary(values: Values, names: Collection[str], change: _Change, seed: int) -> None:
    """Change the floating-point arrays among `names`, in place."""
    for number, (name, array) in enumerate(values.items()):
        if name not in names or arrays.is_whole(arrays.dtype_of(array)) or not arrays.size_of(array):
            continue
        noise = Noise(array, seed * len(values) + number + 1)
        rows = array.reshape(-1, array.shape[-1])
        step = max(arrays.piece_size(array) // rows.shape[1], 1)
        with arrays.quietly():
            for start in range(0, len(rows), step):
                rows[start : start + step] = change(arrays.widened(rows[start : start + step]), noise)


def jitter(share: float) -> _Change:
    """Return a change that moves each value by up to a share of its size, and each zero by far less."""

    def change(rows: Array, noise: Noise) -> Array:
        return rows + share * (abs(rows) + abs(share) * (rows == 0)) * noise.draw(*rows.shape)

    return change


def can_be_nudged(array: Array) -> bool:
    return bool(array.ndim) and not arrays.is_whole(arrays.dtype_of(array))


def nudged(values: Values, seed: int) -> Values:
    """Return a copy with each value moved by about one step of its dtype, so that all roundings fall anew."""

    def change(epsilon: float, rows: Array, noise: Noise) -> Array:
        return rows * (1 + epsilon * noise.signs(*rows.shape))

    copies = {name: arrays.copy_of(array) for name, array in values.items()}
    for name, array in copies.items():
        if can_be_nudged(array):
            vary(copies, [name], partial(change, arrays.epsilon_of(arrays.dtype_of(array))), _NUDGE_SEED + seed)
    return copies


def free_inputs(inputs: Mapping[str, Array], fixed: Collection[str]) -> tuple[str, ...]:
    """Return the arrays whose values may be varied: all but the fixed ones, and those with an evident structure."""
    free = []
    for name, array in inputs.items():
        if name not in fixed and _can_be_varied(name, inputs) and not _has_structure(arrays.plain(array)):
            free.append(name)
    if any(not arrays.is_whole(arrays.dtype_of(inputs[name])) for name in free):
        # Beside floats, wide integers are likely to be indices or lengths that must fit one another.
        return tuple(name for name in free if not arrays.dtype_of(inputs[name]).endswith(("int16", "int32", "int64")))
    return tuple(free)


def scalable_inputs(inputs: Mapping[str, Array], fixed: Collection[str]) -> tuple[str, ...]:
    """Return the arrays that may be halved. Sorted, triangular and symmetric ones keep their structure then."""
    scalable = []
    for name, array in inputs.items():
        if name not in fixed and _can_be_varied(name, inputs) and not _has_meaningful_sizes(arrays.plain(array)):
            scalable.append(name)
    return tuple(scalable)


def _can_be_varied(name: str, inputs: Mapping[str, Array]) -> bool:
    array = inputs[name]
    is_aliased = any(array is other for other_name, other in inputs.items() if other_name != name)
    is_broadcast = 0 in (arrays.layout_of(array).strides or ())
    return not is_aliased and not is_broadcast and arrays.size_of(array) > 1


def _has_structure(array: Array) -> bool:
    """Judge by a corner of the array. KernelBench's and FlashInfer-Bench's problems cannot name their fixed inputs."""
    dtype = arrays.dtype_of(array)
    if dtype.startswith("complex") or "e2m1" in dtype:
        return False
    with arrays.quietly():
        if _is_sorted(_first_rows(array)):
            return True
        if arrays.is_whole(dtype):
            return False
        matrix = _first_matrix(array)
        is_square = matrix.shape[0] == matrix.shape[1] > 2
        if is_square and _is_triangular_or_symmetric(arrays.widened(matrix[:_SAMPLED_ROWS, :_SAMPLED_ROWS])):
            return True
    return _has_meaningful_sizes(array)


def _has_meaningful_sizes(array: Array) -> bool:
    dtype = arrays.dtype_of(array)
    if dtype.startswith("complex") or arrays.is_whole(dtype):
        return False
    rows = _first_rows(array)
    with arrays.quietly():
        return _is_mask_or_labels(rows) or _is_normalised(rows, arrays.epsilon_of(dtype))


def _first_matrix(array: Array) -> Array:
    return array[(0,) * (array.ndim - 2)] if array.ndim > 1 else array[None]


def _first_rows(array: Array) -> Array:
    matrix = _first_matrix(array)
    count = max(min(_SAMPLED_ROWS, arrays.piece_size(array) // matrix.shape[1]), 1)
    return arrays.widened(matrix[:count])


def _is_sorted(rows: Array) -> bool:
    before, after = rows[:, :-1], rows[:, 1:]
    if arrays.size_of(before) < _LEAST_TO_BE_SORTED or (before == after).all():
        return False
    return bool((before <= after).all() or (before >= after).all())


def _is_triangular_or_symmetric(square: Array) -> bool:
    if (square == square[0, 0]).all():
        return False
    library = arrays.library_of(square)
    above_is_constant = not library.triu(square != square[0, -1], 1).any()
    below_is_constant = not library.tril(square != square[-1, 0], -1).any()
    is_symmetric = (abs(square - square.T) <= 1e-6 * abs(square).max()).all()
    return bool(above_is_constant or below_is_constant or is_symmetric)


def _is_mask_or_labels(rows: Array) -> bool:
    """Return whether floats hold just two whole numbers, such as 0 and 1, or 0 and minus infinity."""
    low, high = rows.min(), rows.max()
    return bool(low != high and ((rows == low) | (rows == high)).all() and (rows.round() == rows).all())


def _is_normalised(rows: Array, epsilon: float) -> bool:
    """Return whether the rows are probabilities, their logarithms, or unit vectors."""
    if rows.shape[1] < 2:
        return False
    totals = (abs(rows).sum(1), arrays.library_of(rows).exp(rows).sum(1), (rows**2).sum(1))
    return any((abs(total - 1) < max(4 * epsilon, 1e-4)).all() for total in totals)
