"""The cases of a whole benchmark: every size, in every dtype, for every pass."""

import itertools
import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from kernelindex.format.findings import wrong_argument
from kernelindex.format.names import plain_dtype

Sizes = Mapping[str, Any] | Sequence[Mapping[str, Any]]

MAX_CASES = 1000
_PASSES = ("forward", "backward")


@dataclass(frozen=True)
class Point:
    arguments: Mapping[str, Any]
    """What the function that makes the inputs is called with."""
    backward: bool
    label: str


def points_of(sizes: Sizes | None, dtypes: Sequence[Any] | None, passes: Sequence[str]) -> list[Point]:
    """Return the cases in the order in which they are measured. Raises SetupError."""
    passes = as_list(passes)
    if not passes or any(name not in _PASSES for name in passes):
        raise wrong_argument("passes", f"{passes!r} are no passes.", "Give 'forward', 'backward' or both.")
    dtype_arguments: list[dict[str, Any]] = [{}]
    if dtypes is not None:
        dtype_arguments = [{"dtype": dtype} for dtype in as_list(dtypes)]
    all_sizes = size_arguments(sizes)
    _check_count(len(passes) * len(dtype_arguments) * len(all_sizes))

    points = {}
    for name, dtype, size in itertools.product(passes, dtype_arguments, all_sizes):
        words = [f"{axis}={value}" for axis, value in size.items()]
        words += map(dtype_name, dtype.values())
        if passes != ["forward"]:
            words.append(name)
        label = " ".join(words)
        points[label] = Point({**size, **dtype}, name == "backward", label)
    return list(points.values())


def size_arguments(sizes: Sizes | None) -> list[Mapping[str, Any]]:
    if sizes is None:
        return [{}]
    if isinstance(sizes, Mapping):
        choices = [as_list(values) for values in sizes.values()]
        _check_count(math.prod(map(len, choices)))
        return [dict(zip(sizes, values, strict=True)) for values in itertools.product(*choices)]
    cases = as_list(sizes)
    if not all(isinstance(case, Mapping) for case in cases):
        hint = "Write sizes={'rows': [64, 128], 'width': 4096}, or a list with a dictionary for each case."
        raise wrong_argument("sizes", "The sizes have no names.", hint)
    return cases


def as_list(given: Any) -> list[Any]:
    """Return the items of a collection, or one value as a list."""
    if isinstance(given, str) or not isinstance(given, Iterable):
        return [given]
    return [_plain_number(item) for item in itertools.islice(given, MAX_CASES + 1)]


def _plain_number(value: Any) -> Any:
    """Turn NumPy's own numbers, as `np.arange` gives them, into Python's. They would be stored as calls."""
    if getattr(value, "ndim", None) == 0 and hasattr(value, "item"):
        return value.item()
    return value


def _check_count(count: int) -> None:
    if count == 0:
        raise wrong_argument("sizes", "There is no case to measure.", "Give at least one size and one dtype.")
    if count > MAX_CASES:
        message = f"That is more than {MAX_CASES:,} cases, the limit for one call."
        raise wrong_argument("sizes", message, "Split the benchmark into several calls.")


def dtype_name(dtype: Any) -> str:
    return plain_dtype(getattr(dtype, "__name__", None) or str(dtype))
