"""A KernelBench problem: a module with `Model`, `get_inputs` and `get_init_inputs`. Its kernels define `ModelNew`."""

import functools
import importlib
import inspect
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType
from typing import Any

from kernelindex.bench.checks.oracle import Problem
from kernelindex.bench.problems.recipe import Recipe, native_dtype
from kernelindex.bench.problems.sources import KernelSource, load_kernel, load_module
from kernelindex.format.findings import wrong_argument

GENERATOR = "kernelbench"
"""A workload's generator is this, and its precision, as in `kernelbench_fp32`."""

PRECISIONS = ("fp32", "fp16", "bf16")
SEED = 42
# The backend and the mode of torch.compile, by an implementation's `callable.interface`.
COMPILE_MODES: dict[str, tuple[str | None, str | None]] = {
    "torch_eager": (None, None),
    "torch_compile_inductor": ("inductor", "default"),
    "torch_compile_inductor_reduce_overhead": ("inductor", "reduce-overhead"),
    "torch_compile_inductor_max_autotune": ("inductor", "max-autotune"),
    "torch_compile_inductor_max_autotune_no_cudagraphs": ("inductor", "max-autotune-no-cudagraphs"),
    "torch_compile_cudagraphs": ("cudagraphs", None),
}
# The least cosine between two weights that are forms of the same one.
_RELATED = 0.9


@dataclass(frozen=True, kw_only=True)
class KernelBenchModule(Recipe):
    precision: str = "fp32"

    def problem(self, folder: Path, device: str) -> Problem:
        module = load_problem(self.code, folder)
        model = self._built(module, module.Model, device)

        def inputs() -> list[Any]:
            return [self._placed(one, device) for one in module.get_inputs()]

        return Problem(_as_reference(model, device), inputs, getattr(module, "FIXED", ()))

    def kernel(self, source: KernelSource, folder: Path, device: str) -> tuple[Callable[..., Any], bool]:
        module = load_problem(self.code, folder)
        model = self._built(module, module.Model, device)
        if source.is_reference:
            backend, mode = COMPILE_MODES.get(source.interface or "", (None, None))
            if backend:
                model = importlib.import_module("torch").compile(model, backend=backend, mode=mode)
            return _without_gradients(model), False
        state_after_reference = _random_state(device)
        model_class, overwrites = load_kernel(source, folder, "ModelNew")
        new_model = self._built(module, model_class, device)
        _adopt_weights(new_model, model, drew_alike=_random_state(device) == state_after_reference)
        return _without_gradients(new_model), overwrites

    def packages(self) -> list[str]:
        return sorted({*super().packages(), "torch"})

    def _built(self, module: ModuleType, model_class: Callable[..., Any], device: str) -> Any:
        """Build a model as KernelBench does. It stays in training mode."""
        torch = importlib.import_module("torch")
        torch.manual_seed(SEED)
        arguments = [self._placed(one, device) for one in module.get_init_inputs()]
        torch.manual_seed(SEED)
        return model_class(*arguments).to(device=device, dtype=native_dtype(self.precision, "torch"))

    def _placed(self, value: Any, device: str) -> Any:
        torch = importlib.import_module("torch")
        if not isinstance(value, torch.Tensor):
            return value
        dtype = native_dtype(self.precision, "torch") if value.dtype == torch.float32 else value.dtype
        return value.to(device=device, dtype=dtype)


def load_problem(code: bytes, folder: Path) -> ModuleType:
    module = load_module({"problem.py": code}, "problem.py", folder, "problem_files")
    for name in ("Model", "get_inputs", "get_init_inputs"):
        if not hasattr(module, name):
            hint = "A problem of KernelBench has Model, get_inputs and get_init_inputs."
            raise wrong_argument(name, f"The module has no `{name}`.", hint)
    return module


def _without_gradients(model: Any) -> Callable[..., Any]:
    no_grad = importlib.import_module("torch").no_grad

    def forward(*inputs: Any) -> Any:
        with no_grad():
            return model(*inputs)

    forward.__signature__ = inspect.signature(model.forward)  # type: ignore[attr-defined]
    return forward


def _as_reference(model: Any, device: str) -> Callable[..., Any]:
    """Return a model's forward pass, to give the right answers. It is not timed."""
    torch = importlib.import_module("torch")
    forward = _without_gradients(model)
    kept = _kept_tensors(model)

    @functools.wraps(forward)
    def reference(*inputs: Any) -> Any:
        # An RNN may keep its hidden state. One that is left from a call in fp64 would break this call.
        for layer, name, tensor in kept:
            if getattr(getattr(layer, name, None), "dtype", tensor.dtype) != tensor.dtype:
                setattr(layer, name, tensor)
        state = _random_state(device)
        result = forward(*inputs)
        is_random = _random_state(device) != state and isinstance(result, torch.Tensor)
        # A little randomness would count as the reference's own error, and let wrong kernels pass.
        if is_random and not torch.allclose(result, forward(*inputs), equal_nan=True):
            raise RuntimeError("Its answer is random, as with dropout in training mode.")
        return result

    return reference


def _kept_tensors(model: Any) -> list[tuple[Any, str, Any]]:
    """Return each tensor that a layer keeps, other than its parameters, with the layer and the name."""
    torch = importlib.import_module("torch")
    kept = []
    for layer in model.modules():
        attributes = vars(layer) | dict(layer.named_buffers(recurse=False))
        kept += [(layer, name, value) for name, value in attributes.items() if isinstance(value, torch.Tensor)]
    return kept


def _random_state(device: str) -> list[bytes]:
    torch = importlib.import_module("torch")
    states = [torch.get_rng_state()]
    if device != "cpu":
        states.append(torch.cuda.get_rng_state(device))
    return [state.numpy().tobytes() for state in states]


def _adopt_weights(new_model: Any, model: Any, drew_alike: bool) -> None:
    """Give a model the reference's weights, by name and shape, where the same seed has not given it them.

    `drew_alike` says that both drew as many random numbers as they were built.
    """
    theirs = model.state_dict()
    unrelated = []
    for name, ours in new_model.state_dict().items():
        weight = theirs.get(name)
        if weight is None or weight.shape != ours.shape or not weight.is_floating_point():
            continue
        # A model may scale or transpose its weights as it is built. Those are the reference's already.
        forms = [weight]
        if weight.ndim > 1 and weight.shape == weight.mT.shape:
            forms.append(weight.mT)
        if not any(_are_related(ours, form) for form in forms):
            unrelated.append((ours, weight))
    # The seed has worked. A vector that differs has had a later step folded in, such as a bias less a constant.
    if drew_alike and all(weight.ndim < 2 for _, weight in unrelated):
        return
    for ours, weight in unrelated:
        ours.copy_(weight)


def _are_related(first: Any, second: Any) -> bool:
    first = first.flatten().float()
    second = second.flatten().float()
    return bool(abs(first @ second) > _RELATED * first.norm() * second.norm())
