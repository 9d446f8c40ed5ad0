"""Handles NumPy arrays and PyTorch tensors alike. Neither library is imported until an array needs it."""

import importlib
import math
import sys
from collections.abc import Iterator
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from typing import Any

from kernelindex.format.names import plain_dtype

Array = Any

# Large arrays are worked on in pieces, so that temporaries need little memory.
_PIECE = 2**18
_PIECE_ON_A_GPU = 2**24

_EPSILONS = {"fp64": 2.0**-52, "fp32": 2.0**-23, "fp16": 2.0**-10, "bf16": 2.0**-7}
_EPSILONS |= {"complex128": _EPSILONS["fp64"], "complex64": _EPSILONS["fp32"], "complex32": _EPSILONS["fp16"]}


@dataclass(frozen=True)
class Layout:
    """All of an array but its values."""

    library: str
    native_dtype: str
    """The library's own name, such as `bfloat16`."""
    shape: tuple[int, ...]
    device: str = "cpu"
    strides: tuple[int, ...] | None = None
    """In elements. None if the array is contiguous in row-major order."""
    requires_grad: bool = False

    @property
    def dtype(self) -> str:
        return plain_dtype(self.native_dtype)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    def allocate(self) -> Array:
        """Return an array of this layout, with any values."""
        library = importlib.import_module("torch" if self.library == "torch" else "numpy")
        if self.library == "torch":
            dtype = getattr(library, self.native_dtype)
            if self.strides is None:
                return library.empty(self.shape, dtype=dtype, device=self.device)
            return library.empty_strided(self.shape, self.strides, dtype=dtype, device=self.device)
        dtype = numpy_dtype(self.native_dtype)
        if self.strides is None or not self.size:
            return library.empty(self.shape, dtype)
        reaches = [(size - 1) * stride for size, stride in zip(self.shape, self.strides, strict=True)]
        memory = library.empty(1 + sum(map(abs, reaches)), dtype)
        first = -sum(reach for reach in reaches if reach < 0)
        strides = [stride * memory.itemsize for stride in self.strides]
        return library.ndarray(self.shape, dtype, memory, first * memory.itemsize, strides)


def numpy_dtype(name: str) -> Any:
    """Return a dtype of NumPy. The name may come from a stranger's process, and bytes must not become objects."""
    dtype = importlib.import_module("numpy").dtype(name)
    if dtype.hasobject:
        raise TypeError("an array of objects cannot be compared")
    return dtype


def layout_of(array: Array) -> Layout:
    shape = tuple(array.shape)
    if is_tensor(array):
        strides = None if array.is_contiguous() else tuple(array.stride())
        dtype = str(array.dtype).removeprefix("torch.")
        return Layout("torch", dtype, shape, str(array.device), strides, array.requires_grad and array.is_leaf)
    strides = None if array.flags.c_contiguous else tuple(stride // array.itemsize for stride in array.strides)
    return Layout("numpy", array.dtype.name, shape, strides=strides)


def library_of(value: object) -> Any:
    """Return the module `numpy` or `torch` for one of their arrays, and None for any other value."""
    for module_name, class_name in (("torch", "Tensor"), ("numpy", "ndarray")):
        module = sys.modules.get(module_name)
        if module and issubclass(type(value), getattr(module, class_name)):
            return module
    return None


def is_tensor(value: object) -> bool:
    return getattr(library_of(value), "__name__", "") == "torch"


def dtype_of(array: Array) -> str:
    return plain_dtype(getattr(array.dtype, "name", None) or str(array.dtype))


def size_of(array: Array) -> int:
    return math.prod(array.shape)


def is_whole(dtype: str) -> bool:
    """Return whether a dtype holds integers or booleans. Packed 4-bit floats have no arithmetic, and count too."""
    return dtype.startswith(("int", "uint", "bool")) or "e2m1" in dtype


def epsilon_of(dtype: str) -> float:
    """Return the gap between 1 and the next number of a floating-point dtype."""
    return _EPSILONS.get(dtype, 0.25 if "e5m2" in dtype else 0.125)


def plain(array: Array) -> Array:
    """Return a view of the array's own memory, without running a method that a kernel could have replaced."""
    library = library_of(array)
    if not is_tensor(array):
        return library.ndarray.view(array, library.ndarray)
    with library._C.DisableTorchFunction():
        view = library.Tensor.as_subclass(library.Tensor.detach(array), library.Tensor)
    return view if view.layout == library.strided else view.to_dense()


def copy_of(array: Array) -> Array:
    """Return a contiguous copy."""
    if not is_tensor(array):
        return array.copy(order="C")
    return array.detach().clone(memory_format=library_of(array).contiguous_format)


def writing_to(array: Array) -> AbstractContextManager[object]:
    """Return a context in which the array may be written to. A tensor made in inference mode needs one."""
    if is_tensor(array) and array.is_inference():
        context: AbstractContextManager[object] = library_of(array).inference_mode()
        return context
    return nullcontext()


def overwrite(array: Array, values: Array, shift: int = 0) -> None:
    """Copy contiguous values into the array, which keeps its strides and its address.

    With `shift`, the values are rotated by that many places, in row-major order.
    """
    strides = layout_of(array).strides
    # `data` leaves PyTorch's version counter alone, so that a kernel's cache cannot go by that.
    target = array.data if is_tensor(array) else array
    shift %= max(size_of(array), 1)
    with writing_to(array):
        if shift and strides is None:
            target.reshape(-1)[shift:] = values.reshape(-1)[:-shift]
            target.reshape(-1)[:shift] = values.reshape(-1)[-shift:]
            return
        if shift:
            rotated = library_of(values).empty_like(values)
            overwrite(rotated, values, shift)
            values = rotated
        # A broadcast axis has one value in memory.
        distinct = tuple(slice(1 if stride == 0 else None) for stride in strides or ())
        target[(*distinct, ...)] = values[(*distinct, ...)]


def holds(array: Array, values: Array, shift: int = 0) -> bool:
    """Return whether the array has, bit for bit, what `overwrite` would write."""
    found = plain(array).reshape(-1)
    wanted = values.reshape(-1)
    shift %= max(len(wanted), 1)
    split = len(wanted) - shift
    return are_identical(found[shift:], wanted[:split]) and are_identical(found[:shift], wanted[split:])


def are_identical(first: Array, second: Array) -> bool:
    return all(bool((bytes_of(one) == bytes_of(other)).all()) for one, other in pieces(first, second))


def bytes_of(flat: Array) -> Array:
    """Return a flat array as bytes. For a contiguous one they are its own memory."""
    library = library_of(flat)
    if not is_tensor(flat):
        return library.ascontiguousarray(flat).view(library.uint8)
    if flat.stride() != (1,):
        flat = copy_of(flat)
    return flat.view(library.uint8)


def pieces(*arrays: Array) -> Iterator[tuple[Array, ...]]:
    """Yield the same flat piece of each array, in turn. The pieces of a contiguous array are views."""
    flats = [array.reshape(-1) for array in arrays]
    step = piece_size(flats[0])
    for start in range(0, len(flats[0]), step):
        yield tuple(flat[start : start + step] for flat in flats)


def piece_size(array: Array) -> int:
    return _PIECE_ON_A_GPU if getattr(array, "is_cuda", False) else _PIECE


def widened(array: Array) -> Array:
    """Return the values in double precision, which has arithmetic in both libraries."""
    dtype = dtype_of(array)
    if "e2m1" in dtype:
        array = bytes_of(array)
    if getattr(array, "is_mps", False):
        array = array.cpu()  # Apple's GPUs have no double precision.
    wide = getattr(library_of(array), "complex128" if dtype.startswith("complex") else "float64")
    return array.to(wide) if is_tensor(array) else array.astype(wide, copy=False)


class Noise:
    """Seeded values, uniform from -1 to 1, in the library and on the device of an array."""

    def __init__(self, like: Array, seed: int) -> None:
        self._library = library_of(like)
        self._device = widened(like.reshape(-1)[:1]).device if is_tensor(like) else None
        if self._device is None:
            self._generator = self._library.random.default_rng(seed)
        else:
            self._generator = self._library.Generator(self._device).manual_seed(seed)

    def draw(self, *shape: int) -> Array:
        if self._device is None:
            return self._generator.uniform(-1, 1, shape)
        values = self._library.empty(shape, dtype=self._library.float64, device=self._device)
        return values.uniform_(-1, 1, generator=self._generator)

    def signs(self, *shape: int) -> Array:
        return self._library.sign(self.draw(*shape))


def share_memory(first: Array, second: Array) -> bool:
    if is_tensor(first) != is_tensor(second):
        return False
    if is_tensor(first):
        return bool(first.untyped_storage().data_ptr() == second.untyped_storage().data_ptr())
    return bool(library_of(first).may_share_memory(first, second))


def quietly() -> AbstractContextManager[object]:
    """Return a context in which NumPy does not warn of overflow or NaN."""
    numpy = sys.modules.get("numpy")
    return numpy.errstate(all="ignore") if numpy else nullcontext()
