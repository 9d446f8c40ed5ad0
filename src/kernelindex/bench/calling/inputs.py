"""A kernel's inputs: what they are, and the arrays that it is called with."""

import inspect
import numbers
import random
import sys
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Any

from kernelindex.bench import arrays
from kernelindex.bench.arrays import Array, Layout
from kernelindex.format.findings import Place, wrong_argument
from kernelindex.format.naming import tokens
from kernelindex.format.parsing.documents import Origin

Values = dict[str, Array]
"""Contiguous values for each input array, by the input's name."""


@dataclass(frozen=True)
class Argument:
    """One input: an array, or a number, a text or None."""

    name: str
    layout: Layout | None = None
    value: Any = None
    """The input itself, or the one number of an array that has no dimensions."""
    numpy_type: str | None = None
    """Set for a number such as `np.float32(0.5)`."""


def named_inputs(given: object, reference: Callable[..., Any]) -> dict[str, Any]:
    """Name inputs that are a mapping, a sequence or one value. Raises RefusedError if they are unusable."""
    if isinstance(given, Mapping):
        values = list(given.values())
        names = [str(key) for key in given]
    else:
        values = list(given) if isinstance(given, tuple | list) else [given]
        names = _parameter_names(reference, len(values))
    named = dict(zip(tokens(names, Origin(Place("inputs"))).values(), values, strict=True))
    for name, value in named.items():
        if not (arrays.library_of(value) or is_number(value) or isinstance(value, str | None)):
            message = f"The input `{name}` is a {type(value).__name__}, which cannot be described."
            raise wrong_argument("inputs", message, "Give NumPy arrays, PyTorch tensors, numbers, text or None.")
    if not any(map(arrays.library_of, values)):
        raise wrong_argument("inputs", "No input is an array.", "Give a NumPy array or a PyTorch tensor.")
    return named


def _parameter_names(function: Callable[..., Any], count: int) -> list[str]:
    with suppress(TypeError, ValueError):  # Many built-in functions have no signature.
        called = getattr(function, "forward", function)  # A PyTorch module calls its `forward`.
        names = []
        for parameter in inspect.signature(called).parameters.values():
            if parameter.kind in (parameter.POSITIONAL_ONLY, parameter.POSITIONAL_OR_KEYWORD):
                names.append(parameter.name)
        if len(names) >= count:
            return names[:count]
    return [f"input_{number}" for number in range(1, count + 1)]


def is_number(value: object) -> bool:
    return isinstance(value, numbers.Real) or type(value).__name__ in ("bool", "bool_")


def argument_of(name: str, value: Any) -> Argument:
    if arrays.library_of(value):
        is_one_number = not value.ndim and not arrays.dtype_of(value).startswith("complex")
        return Argument(name, arrays.layout_of(value), value.item() if is_one_number else None)
    if hasattr(value, "dtype"):
        return Argument(name, value=value.item(), numpy_type=value.dtype.name)
    return Argument(name, value=value)


def device_of(arguments: Sequence[Argument]) -> str:
    """Return the device that the inputs are on. Raises SetupError if they are on several GPUs."""
    devices = {argument.layout.device for argument in arguments if argument.layout} - {"cpu"}
    if len(devices) > 1:
        raise wrong_argument("inputs", "The inputs are on several GPUs.", "Put them on one.")
    return devices.pop() if devices else "cpu"


def needing_gradients(named: Mapping[str, Any]) -> dict[str, Any]:
    """Return the inputs with each floating-point tensor as a leaf that needs a gradient. Raises SetupError."""
    floats = {name: value for name, value in named.items() if arrays.is_tensor(value) and value.is_floating_point()}
    if not floats:
        message = "No input is a floating-point PyTorch tensor, so there is no backward pass."
        raise wrong_argument("passes", message, "Measure only the forward pass.")
    return {**named, **{name: value.detach().requires_grad_() for name, value in floats.items()}}


def seeded_call(function: Callable[..., object], seed: int) -> object:
    """Seed the global generators, and call a function that makes inputs. It gets `seed` if it takes that."""
    random.seed(seed)
    if numpy := sys.modules.get("numpy"):
        numpy.random.seed(seed)
    if torch := sys.modules.get("torch"):
        torch.manual_seed(seed)
    return function(seed=seed) if takes(function, "seed") else function()


def takes(function: Callable[..., object], parameter: str) -> bool:
    with suppress(TypeError, ValueError):  # A built-in function may have no signature.
        return parameter in inspect.signature(function).parameters
    return False


def copies_of(inputs: Mapping[str, Any]) -> Values:
    return {name: arrays.copy_of(arrays.plain(value)) for name, value in inputs.items() if arrays.library_of(value)}


class Workspace:
    """The arrays that a kernel is called with. Each call's values are written into the same arrays."""

    def __init__(self, arguments: Sequence[Argument], lent: Mapping[str, Any] | None = None) -> None:
        """`lent` are the caller's own inputs. A kernel may depend on their addresses, as a CUDA graph does."""
        self.arguments = arguments
        self._lent = {name: value for name, value in (lent or {}).items() if _is_writable(value)}
        self.given = copies_of(lent or {})
        """The values that the lent arrays came with."""
        self._values: Values = {}
        self._shifts: dict[str, int] = {}
        self.arrays: dict[str, Array] = {}
        self.inputs: tuple[Any, ...] = ()

    @contextmanager
    def borrowing(self) -> Iterator[None]:
        """Give the lent arrays back with the values and the gradients that they came with."""
        lent = {name: array for name, array in self._lent.items() if name in self.given}
        gradients = [(array, array.grad) for array in lent.values() if arrays.layout_of(array).requires_grad]
        try:
            yield
        finally:
            with suppress(RuntimeError):  # A kernel may have left the GPU unusable.
                for name, array in lent.items():
                    arrays.overwrite(array, self.given[name])
            for tensor, gradient in gradients:
                tensor.grad = gradient

    def load(self, values: Values) -> None:
        """Take the values that `fill` writes."""
        self._values = values
        if not self.inputs:
            named = {argument.name: self._input(argument) for argument in self.arguments}
            self.arrays = {name: value for name, value in named.items() if arrays.library_of(value)}
            self.inputs = tuple(named.values())

    def _input(self, argument: Argument) -> Any:
        if argument.name in self._lent:
            return self._lent[argument.name]
        if argument.layout:
            array = argument.layout.allocate()
            return array.requires_grad_() if argument.layout.requires_grad else array
        if argument.numpy_type:
            return arrays.numpy_dtype(argument.numpy_type).type(argument.value)
        return argument.value

    def fill(self, shift: int = 0, rotated: Collection[str] = ()) -> None:
        """Write the values into the arrays, those in `rotated` moved by `shift` places, and clear the gradients."""
        self._shifts = {name: shift if name in rotated else 0 for name in self.arrays}
        for name, array in self.arrays.items():
            arrays.overwrite(array, self._values[name], self._shifts[name])
        for tensor in self.needing_gradients().values():
            tensor.grad = None

    def needing_gradients(self) -> dict[str, Array]:
        names = [one.name for one in self.arguments if one.layout and one.layout.requires_grad]
        return {name: self.arrays[name] for name in names}

    def changed(self) -> list[str]:
        """Return the names of the arrays that were written to since `fill`."""
        names = []
        for name, array in self.arrays.items():
            if not arrays.holds(array, self._values[name], self._shifts[name]):
                names.append(name)
        return names

    def release(self) -> None:
        self._values = {}
        self.arrays = {}
        self.inputs = ()


def _is_writable(value: object) -> bool:
    return getattr(getattr(value, "flags", None), "writeable", True)
