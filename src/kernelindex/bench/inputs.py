"""A kernel's inputs, and its call for the forward or the backward pass."""

import functools
import inspect
import numbers
import random
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any

from kernelindex.bench import arrays
from kernelindex.format.artifacts import stored_citation
from kernelindex.format.digests import digest_of_bytes
from kernelindex.format.fields import get_at, stated
from kernelindex.format.findings import Place, RefusedError, wrong_argument
from kernelindex.format.manifests import Manifest
from kernelindex.format.naming import tokens
from kernelindex.format.parsing.documents import Origin

InputFunction = Callable[..., object]

FILE_NAME = "inputs.py"
_GENERATOR = "python"


# The example inputs. They are restored after a kernel writes to them, so every kernel gets the same.


class Inputs:
    def __init__(self, given: object, baseline: Callable[..., Any]) -> None:
        """Name the inputs, and keep a copy of each array. Raises RefusedError if they are unusable."""
        self.values = values_of(given)
        if isinstance(given, Mapping):
            names = [str(key) for key in given]
        else:
            names = _parameter_names(baseline, len(self.values))
        name_tokens = tokens(names, Origin(Place("inputs"))).values()
        self.named = dict(zip(name_tokens, self.values, strict=True))
        for name, value in self.named.items():
            if not (arrays.library_of(value) or is_number(value) or isinstance(value, str | None)):
                message = f"The input `{name}` is a {type(value).__name__}, which cannot be described."
                raise wrong_argument("inputs", message, "Give NumPy arrays, PyTorch tensors, numbers, text or None.")
        self.arrays = [value for value in self.values if arrays.library_of(value)]
        if not self.arrays:
            raise wrong_argument("inputs", "No input is an array.", "Give a NumPy array or a PyTorch tensor.")
        devices = {arrays.device_of(array) for array in self.arrays} - {"cpu"}
        if len(devices) > 1:
            raise wrong_argument("inputs", "The inputs are on several GPUs.", "Put them on one.")
        self.device = devices.pop() if devices else "cpu"
        self.given = [arrays.copy_of(array) for array in self.arrays]
        self.loaded: Sequence[Any] = self.given
        """The values that the arrays should hold now."""
        self.needing_gradients = {}
        for name, value in self.named.items():
            if getattr(value, "requires_grad", False) and value.is_leaf:
                self.needing_gradients[name] = value

    def load(self, values: Sequence[Any]) -> None:
        """Write other values into the same arrays."""
        self.loaded = values
        self.restore(range(len(self.arrays)))

    def clear_gradients(self) -> None:
        for tensor in self.needing_gradients.values():
            tensor.grad = None

    @contextmanager
    def borrowed(self) -> Iterator[None]:
        """Give the arrays back with the values and the gradients that they came with."""
        gradients = [(tensor, tensor.grad) for tensor in self.needing_gradients.values()]
        try:
            yield
        finally:
            with suppress(RuntimeError):  # A kernel may have left the GPU unusable.
                self.load(self.given)
                for tensor, gradient in gradients:
                    tensor.grad = gradient

    def changed(self) -> list[int]:
        """Return the positions in `self.arrays` of the arrays that a kernel has changed."""
        positions = []
        for position, array in enumerate(self.arrays):
            if not arrays.are_identical(array, self.loaded[position]):
                positions.append(position)
        return positions

    def restore(self, positions: Sequence[int]) -> None:
        for position in positions:
            if arrays.is_writable(self.arrays[position]):
                arrays.overwrite(self.arrays[position], self.loaded[position])


def values_of(given: object) -> tuple[Any, ...]:
    """Return the inputs in order, whether they are given as a mapping, a sequence or one value."""
    if isinstance(given, Mapping):
        return tuple(given.values())
    return tuple(given) if isinstance(given, tuple | list) else (given,)


def is_number(value: object) -> bool:
    return isinstance(value, numbers.Real) or type(value).__name__ in ("bool", "bool_")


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


# Makes a PyTorch kernel's forward and backward pass into one call, which is checked and timed like any other.


def needing_gradients(inputs: object) -> object:
    """Return the inputs with each floating-point tensor as a leaf that needs a gradient. Raises SetupError."""
    leaves = _leaves(values_of(inputs))
    if isinstance(inputs, Mapping):
        return dict(zip(inputs, leaves, strict=True))
    return leaves


def with_backward(kernel: Callable[..., Any]) -> Callable[..., Any]:
    """Return a function that calls the kernel, and then passes fixed gradients back through its outputs."""
    # They are made by the first call, which is not timed.
    gradient_for = functools.cache(_random_gradient)

    def forward_and_backward(*inputs: Any) -> Any:
        result = kernel(*inputs)
        outputs = [one for one in _outputs(result) if arrays.is_tensor(one) and one.requires_grad]
        if not outputs:
            raise RuntimeError("no output has a gradient, so there is no backward pass")
        gradients = [gradient_for(one.shape, one.dtype, one.device) for one in outputs]
        sys.modules["torch"].autograd.backward(outputs, gradients)
        return result

    # The inputs are named after the kernel's parameters.
    forward_and_backward.__wrapped__ = getattr(kernel, "forward", kernel)  # type: ignore[attr-defined]
    return forward_and_backward


def _leaves(values: Sequence[Any]) -> list[Any]:
    is_float = [arrays.is_tensor(value) and value.is_floating_point() for value in values]
    if not any(is_float):
        message = "No input is a floating-point PyTorch tensor, so there is no backward pass."
        raise wrong_argument("passes", message, "Record only the forward pass.")
    return [
        value.detach().requires_grad_() if wanted else value for value, wanted in zip(values, is_float, strict=True)
    ]


def _outputs(result: Any) -> list[Any]:
    if isinstance(result, Mapping):
        return [value for _, value in sorted(result.items())]
    return list(result) if isinstance(result, tuple | list) else [result]


def _random_gradient(shape: Any, dtype: Any, device: Any) -> Any:
    """Return a seeded gradient for an output. With ones, the gradient of a softmax's input would be zero."""
    torch = sys.modules["torch"]
    generator = torch.Generator().manual_seed(0)
    return torch.randn(shape, generator=generator).to(device=device, dtype=dtype)


# Inputs that a function makes from a seed. Its code is stored, so that a rerun gets the same inputs.


def made_inputs(function: InputFunction, backward: bool, seed: int) -> object:
    """Seed the global generators, and call the function. Raises SetupError if it fails."""
    random.seed(seed)
    if numpy := sys.modules.get("numpy"):
        numpy.random.seed(seed)
    if torch := sys.modules.get("torch"):
        torch.manual_seed(seed)
    try:
        inputs = function(seed=seed) if _takes_seed(function) else function()
    except RefusedError:
        raise
    except Exception as error:
        message = f"The function that makes the inputs failed: {type(error).__name__}: {error}"
        hint = "It is called with each size and `dtype` by name, and with `seed` if it takes that."
        raise wrong_argument("inputs", message, hint) from error
    return needing_gradients(inputs) if backward else inputs


def fresh_inputs_from(function: InputFunction, backward: bool, first: object) -> Callable[[int], object] | None:
    """Return what makes other values than `first`, or None if the function ignores its seed."""
    make = partial(made_inputs, function, backward)
    for ours, other in zip(values_of(first), values_of(make(1)), strict=False):
        has_same_shape = arrays.library_of(ours) and ours.shape == getattr(other, "shape", None)
        if has_same_shape and not arrays.are_identical(ours, other):
            return make
    return None


def input_data(code: bytes | None, backward: bool) -> dict[str, Any] | None:
    """Return the `data` of a workload's tensors, given the input function's code if that is stored."""
    parameters = {"backward": 1} if backward else None
    if code is None:
        return {"generator": "unspecified", "parameters": parameters} if backward else None
    artifact = stored_citation(digest_of_bytes(code))
    return stated({"generator": _GENERATOR, "seed": 0, "parameters": parameters, "artifact": artifact})


def input_function_digest(workload: Manifest) -> str | None:
    """Return the digest of the code that makes a workload's inputs, if it names any."""
    data = _data_of(workload)
    if data.get("generator") != _GENERATOR:
        return None
    digest: str | None = get_at(data, ("artifact", "digest"))
    return digest


def is_backward(workload: Manifest) -> bool:
    return bool(get_at(_data_of(workload), ("parameters", "backward")))


def _data_of(workload: Manifest) -> Mapping[str, Any]:
    tensors = workload.spec.get("tensors", {}).values()
    return next((tensor.get("data", {}) for tensor in tensors), {})


def _takes_seed(function: InputFunction) -> bool:
    with suppress(TypeError, ValueError):  # A built-in function may have no signature.
        return "seed" in inspect.signature(function).parameters
    return False
