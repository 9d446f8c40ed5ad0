"""Makes a PyTorch kernel's forward and backward pass into one call, which is checked and timed like any other."""

import sys
from collections.abc import Callable, Mapping
from typing import Any

from kernelindex.bench import arrays
from kernelindex.bench.arrays import Array

# Not a seed of the inputs. A gradient that equals the input cancels in a norm's backward pass.
_SEED = 1_000_003


class WithBackward:
    """Calls a kernel, and then passes fixed gradients back through its outputs."""

    def __init__(self, kernel: Callable[..., Any]) -> None:
        self.kernel = kernel
        # For each output, the gradient that is passed, and its right values. The first call, never timed, makes them.
        self._gradients: dict[object, tuple[Array, Array]] = {}

    def __call__(self, *inputs: Any) -> Any:
        result = self.kernel(*inputs)
        outputs = [one for one in _as_list(result) if arrays.is_tensor(one) and one.requires_grad]
        if not outputs:
            raise RuntimeError("no output has a gradient, so there is no backward pass")
        gradients = [self._gradient(position, output) for position, output in enumerate(outputs)]
        sys.modules["torch"].autograd.backward(outputs, gradients)
        return result

    def _gradient(self, position: int, output: Array) -> Array:
        key = position, output.shape, output.dtype
        if key not in self._gradients:
            # With ones, the gradient of a softmax's input would be zero. Whole 64ths are exact in every precision.
            torch = sys.modules["torch"]
            generator = torch.Generator(output.device).manual_seed(_SEED + position)
            steps = torch.randint(-64, 64, output.shape, generator=generator, dtype=torch.int8, device=output.device)
            values = (2 * steps.to(output.dtype) + 1) / 64
            self._gradients[key] = values.clone(), values
        return self._gradients[key][0]

    def prepare(self) -> None:
        for passed, values in self._gradients.values():
            arrays.overwrite(passed, values)

    def overwrote_a_gradient(self) -> bool:
        return not all(arrays.holds(passed, values) for passed, values in self._gradients.values())


def _as_list(result: Any) -> list[Any]:
    if isinstance(result, Mapping):
        return [value for _, value in sorted(result.items())]
    return list(result) if isinstance(result, tuple | list) else [result]
