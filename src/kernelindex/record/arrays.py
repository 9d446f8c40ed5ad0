"""NumPy arrays and PyTorch tensors alike. A library is used only if its caller has imported it."""

import sys
from typing import Any

from kernelindex.model.dtypes import plain_dtype


def library_of(value: object) -> Any:
    """The module `numpy` or `torch`; None for anything but their arrays."""
    for name, cls in (("torch", "Tensor"), ("numpy", "ndarray")):
        if (module := sys.modules.get(name)) and isinstance(value, getattr(module, cls)):
            return module
    return None


def is_tensor(value: object) -> bool:
    return getattr(library_of(value), "__name__", "") == "torch"


def dtype_of(array: Any) -> str:
    return plain_dtype(getattr(array.dtype, "name", None) or str(array.dtype))


def device_of(array: Any) -> str:
    return str(array.device) if is_tensor(array) else "cpu"


def strides_of(array: Any) -> list[int] | None:
    """In elements; None where it is contiguous by rows."""
    if is_tensor(array):
        return None if array.is_contiguous() else list(array.stride())
    return None if array.flags.c_contiguous else [stride // array.itemsize for stride in array.strides]


def copy_of(array: Any) -> Any:
    return array.detach().clone() if is_tensor(array) else array.copy()


def overwrite(array: Any, values: Any) -> None:
    """In place, so that its strides, its alignment and what it shares with others are kept."""
    if is_tensor(array):
        array.detach().copy_(values)
    else:
        array[...] = values


def are_identical(first: Any, second: Any) -> bool:
    if is_tensor(first) and first.element_size() == 1:
        first, second = (one.view(library_of(first).uint8) for one in (first, second))  # fp8 has no comparison.
    return bool(((first == second) | ((first != first) & (second != second))).all())


def widened(array: Any) -> Any:
    """On the CPU, in double precision."""
    wide = "complex128" if dtype_of(array).startswith("complex") else "float64"
    if is_tensor(array):
        return array.detach().cpu().to(getattr(library_of(array), wide))
    return array.astype(wide)
