"""Handles NumPy arrays and PyTorch tensors alike. It uses a library only if the user has imported it."""

import math
import sys
from collections.abc import Iterator
from contextlib import AbstractContextManager, nullcontext
from typing import Any

from kernelindex.format.names import plain_dtype

_CHUNK = 2**22


def library_of(value: object) -> Any:
    """Return the module `numpy` or `torch` for one of their arrays, and None for any other value."""
    for module_name, class_name in (("torch", "Tensor"), ("numpy", "ndarray")):
        module = sys.modules.get(module_name)
        if module and isinstance(value, getattr(module, class_name)):
            return module
    return None


def is_tensor(value: object) -> bool:
    return getattr(library_of(value), "__name__", "") == "torch"


def dtype_of(array: Any) -> str:
    return plain_dtype(getattr(array.dtype, "name", None) or str(array.dtype))


def device_of(array: Any) -> str:
    return str(array.device) if is_tensor(array) else "cpu"


def strides_of(array: Any) -> list[int] | None:
    """Return the strides in elements, or None if the array is contiguous in row-major order."""
    if is_tensor(array):
        return None if array.is_contiguous() else list(array.stride())
    if array.flags.c_contiguous:
        return None
    return [stride // array.itemsize for stride in array.strides]


def size_of(array: Any) -> int:
    return math.prod(array.shape)


def is_whole(array: Any) -> bool:
    """Return whether the dtype is an integer or a boolean."""
    return dtype_of(array).startswith(("int", "uint", "bool"))


def plain(array: Any) -> Any:
    """Return a view of the array's own memory, without running a method that a kernel could have replaced."""
    library = library_of(array)
    if not is_tensor(array):
        return library.ndarray.view(array, library.ndarray)
    if type(array).__torch_dispatch__ is not library.Tensor.__torch_dispatch__:
        raise TypeError(f"it returns a {type(array).__name__}, whose values are not in its own memory")
    with library._C.DisableTorchFunction():
        return library.Tensor.as_subclass(library.Tensor.detach(array), library.Tensor)


def copy_of(array: Any) -> Any:
    return array.detach().clone() if is_tensor(array) else array.copy()


def is_writable(array: Any) -> bool:
    """Return whether each element can be given a value of its own, which is not so after broadcasting."""
    strides = array.stride() if is_tensor(array) else array.strides
    if any(stride == 0 and size > 1 for stride, size in zip(strides, array.shape, strict=True)):
        return False
    return is_tensor(array) or bool(array.flags.writeable)


def writing_to(array: Any) -> AbstractContextManager[object]:
    """Return a context in which the array may be written to. A tensor made in inference mode needs one."""
    if is_tensor(array) and array.is_inference():
        context: AbstractContextManager[object] = library_of(array).inference_mode()
        return context
    return nullcontext()


def overwrite(array: Any, values: Any) -> None:
    """Copy `values` into the array, which keeps its strides, alignment and shared memory."""
    if not is_tensor(array):
        array[...] = values
        return
    with writing_to(array):
        array.data.copy_(values)  # `data` leaves the version counter alone, so a cache cannot go by that.


def share_memory(first: Any, second: Any) -> bool:
    if is_tensor(first) != is_tensor(second):
        first, second = _as_numpy(first), _as_numpy(second)
        if first is None or second is None:
            return False
    if is_tensor(first):
        return bool(first.untyped_storage().data_ptr() == second.untyped_storage().data_ptr())
    return bool(library_of(first).may_share_memory(first, second))


def _as_numpy(array: Any) -> Any:
    """Return a NumPy view of the array, or None if it can have none."""
    try:
        return array.detach().numpy() if is_tensor(array) else array
    except (TypeError, RuntimeError):
        return None


def differences(first: Any, second: Any) -> Any:
    """Return where two arrays differ, counting NaN as equal to NaN."""
    if is_tensor(first) and first.element_size() == 1:
        # PyTorch cannot compare fp8 values, so compare their bytes.
        torch = library_of(first)
        first = first.view(torch.uint8)
        second = second.view(torch.uint8)
    both_nan = (first != first) & (second != second)
    return (first != second) & ~both_nan


def are_identical(first: Any, second: Any) -> bool:
    """Return whether all elements are equal, counting NaN as equal to NaN."""
    return not differences(first, second).any()


def widened(array: Any) -> Any:
    """Return the array on the CPU, in double precision."""
    wide = "complex128" if dtype_of(array).startswith("complex") else "float64"
    if is_tensor(array):
        return array.detach().cpu().to(getattr(library_of(array), wide))
    return array.astype(wide)


def wide_chunks(array: Any) -> Iterator[Any]:
    """Yield the values in flat pieces of double precision, so that a large array needs little more memory."""
    flat = array.reshape(-1)
    for start in range(0, size_of(array), _CHUNK):
        chunk = flat[start : start + _CHUNK]
        if device_of(chunk).startswith("cuda"):
            torch = library_of(chunk)
            yield chunk.to(torch.complex128 if chunk.is_complex() else torch.float64)
        else:
            yield widened(chunk)


def cast_like(values: Any, array: Any) -> Any:
    """Return `values` in the dtype and on the device of `array`."""
    return values.to(array) if is_tensor(array) else values.astype(array.dtype)


def quietly() -> AbstractContextManager[object]:
    """Return a context in which NumPy does not warn of overflow or NaN."""
    numpy = sys.modules.get("numpy")
    return numpy.errstate(all="ignore") if numpy else nullcontext()
