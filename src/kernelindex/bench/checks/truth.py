"""Computes the truth: the reference's answer in a higher precision than its own."""

import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from typing import Any

from kernelindex.bench import arrays
from kernelindex.bench.calling.inputs import Argument

FP64, FP32 = "float64", "float32"


def widened_arguments(arguments: Sequence[Argument], precision: str) -> list[Argument]:
    """Return the arguments with each floating-point array in `precision`, unless its own is higher."""
    widened = []
    for argument in arguments:
        layout = argument.layout
        if layout and not arrays.is_whole(layout.dtype) and layout.dtype not in ("fp64", "complex128"):
            dtype = "complex128" if layout.dtype.startswith("complex") else precision
            argument = replace(argument, layout=replace(layout, native_dtype=dtype))
        widened.append(argument)
    return widened


@contextmanager
def computing_in(precision: str) -> Iterator[None]:
    """Make PyTorch compute in `precision` throughout.

    Wide inputs are not enough: a reference casts to the dtypes that it names, and a module has weights.
    """
    torch = sys.modules.get("torch")
    if torch is None:
        yield
        return
    with ExitStack() as stack:
        stack.callback(torch.set_default_dtype, torch.get_default_dtype())
        torch.set_default_dtype(getattr(torch, precision))
        for device in ("cpu", "cuda"):
            if torch.is_autocast_enabled(device):
                stack.enter_context(torch.autocast(device, enabled=False))
        if "torch._dynamo" in sys.modules:
            stack.enter_context(torch.compiler.set_stance("force_eager"))
        stack.enter_context(_widening_mode(torch, getattr(torch, precision)))
        yield


def _widening_mode(torch: Any, wide: Any) -> Any:
    # A cast to fp8 stays, since it is a step of the computation and not its precision.
    narrow = {torch.float16, torch.bfloat16, torch.float32} - {wide}
    casts = {torch.Tensor.half, torch.Tensor.bfloat16, torch.Tensor.float}

    def widen(value: Any) -> Any:
        if isinstance(value, torch.dtype):
            return wide if value in narrow else value
        if isinstance(value, torch.Tensor):
            return value.to(wide) if value.dtype in narrow else value
        if type(value) in (list, tuple):
            return type(value)(map(widen, value))
        return value

    def call(mode: Any, function: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None) -> Any:
        name = getattr(function, "__name__", "")
        kwargs = kwargs or {}
        if function in casts:
            return args[0].to(wide)
        if name in ("__get__", "__set__", "view"):
            result = function(*args, **kwargs)
            return widen(result) if isinstance(result, torch.dtype) else result
        # The tensor that is written to must stay itself.
        is_in_place = name == "__setitem__" or (name.endswith("_") and not name.endswith("__"))
        kept = 1 if is_in_place else 0
        options = {key: value if key == "out" else widen(value) for key, value in kwargs.items()}
        return function(*args[:kept], *widen(args[kept:]), **options)

    return type("Widening", (torch.overrides.TorchFunctionMode,), {"__torch_function__": call})()
