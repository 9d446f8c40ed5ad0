"""Reads, states and sets PyTorch's global modes, such as TF32 and autocast. The protocol's notes state them."""

import importlib
import re
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from operator import attrgetter
from typing import Any

from kernelindex.format.fields import get_at
from kernelindex.format.findings import wrong_argument
from kernelindex.format.manifests import Manifest

_SENTENCE = re.compile(r" PyTorch modes: (\S+=\S+(?:, \S+=\S+)*)\.$")
_RECOMPILE_LIMIT = 256

THREADS = "threads"


@dataclass(frozen=True)
class _Mode:
    default: str
    read: Callable[[Any], str]
    write: Callable[[Any, str], object]
    """Both take the module `torch` first."""


def _attribute(path: str, default: bool | str) -> _Mode:
    """Describe a mode that is an attribute below `torch.backends`."""
    owner, _, name = f"backends.{path}".rpartition(".")
    read = attrgetter(f"backends.{path}")

    def write(torch: Any, value: str) -> None:
        typed = value == "True" if isinstance(default, bool) else value
        setattr(attrgetter(owner)(torch), name, typed)

    return _Mode(str(default), lambda torch: str(read(torch)), write)


def _autocast(device: str) -> _Mode:
    def read(torch: Any) -> str:
        if not torch.is_autocast_enabled(device):
            return "off"
        return str(torch.get_autocast_dtype(device)).removeprefix("torch.")

    def write(torch: Any, value: str) -> None:
        torch.set_autocast_enabled(device, value != "off")
        if value != "off":
            torch.set_autocast_dtype(device, getattr(torch, value))

    return _Mode("off", read, write)


# They are set in this order, since PyTorch's older switches overwrite its newer ones.
_MODES = {
    "matmul_precision": _Mode(
        "highest",
        lambda torch: torch.get_float32_matmul_precision(),
        lambda torch, value: torch.set_float32_matmul_precision(value),
    ),
    "cudnn_tf32": _attribute("cudnn.allow_tf32", True),
    "fp32": _attribute("fp32_precision", "none"),
    "cuda_matmul": _attribute("cuda.matmul.fp32_precision", "none"),
    "cudnn_conv": _attribute("cudnn.conv.fp32_precision", "tf32"),
    "cudnn_rnn": _attribute("cudnn.rnn.fp32_precision", "tf32"),
    "cpu_matmul": _attribute("mkldnn.matmul.fp32_precision", "none"),
    "cpu_conv": _attribute("mkldnn.conv.fp32_precision", "none"),
    "fp16_reduction": _attribute("cuda.matmul.allow_fp16_reduced_precision_reduction", True),
    "bf16_reduction": _attribute("cuda.matmul.allow_bf16_reduced_precision_reduction", True),
    "fp16_accumulation": _attribute("cuda.matmul.allow_fp16_accumulation", False),
    "cudnn_benchmark": _attribute("cudnn.benchmark", False),
    "autocast_cpu": _autocast("cpu"),
    "autocast_cuda": _autocast("cuda"),
    "default_dtype": _Mode(
        "float32",
        lambda torch: str(torch.get_default_dtype()).removeprefix("torch."),
        lambda torch, value: torch.set_default_dtype(getattr(torch, value)),
    ),
    "deterministic": _Mode(
        "False",
        lambda torch: str(torch.are_deterministic_algorithms_enabled()),
        lambda torch, value: torch.use_deterministic_algorithms(value == "True"),
    ),
    "grad": _Mode(
        "True",
        lambda torch: str(torch.is_grad_enabled()),
        lambda torch, value: torch.set_grad_enabled(value == "True"),
    ),
    # Its default is the machine's, so it is always stated where it matters.
    THREADS: _Mode(
        "",
        lambda torch: str(torch.get_num_threads()),
        lambda torch, value: value and torch.set_num_threads(int(value)),
    ),
}


def current_modes() -> dict[str, str]:
    """Return each mode that this PyTorch can tell, or nothing if PyTorch is not imported."""
    torch = sys.modules.get("torch")
    if torch is None:
        return {}
    modes = {}
    for name, mode in _MODES.items():
        # An older PyTorch lacks some. A newer one refuses to read an old switch that contradicts a new one.
        with suppress(AttributeError, RuntimeError, TypeError):
            modes[name] = mode.read(torch)
    return modes


def set_modes(modes: Mapping[str, str]) -> None:
    """Set those of the modes that differ from the present ones."""
    for name, mode in _MODES.items():
        if name in modes and current_modes().get(name) != modes[name]:
            mode.write(sys.modules["torch"], modes[name])


def mean_the_same(first: str | None, second: str | None) -> bool:
    """Compare two values of a mode. Turning TF32 on and off again leaves `ieee` where `none` was."""
    return first == second or {first, second} == {"none", "ieee"}


def modes_to_state(device: str, needing_gradients: Sequence[str]) -> dict[str, str]:
    """Return the modes that are not PyTorch's defaults, and the names of the inputs that require gradients."""
    modes = {}
    for name, value in current_modes().items():
        if not mean_the_same(value, _MODES[name].default):
            modes[name] = value
    if device != "cpu":
        del modes[THREADS]
    if sys.modules["torch"].is_inference_mode_enabled():
        modes["inference_mode"] = "True"
    if needing_gradients:
        modes["requires_grad"] = "+".join(needing_gradients)
    return modes


def are_modes(modes: Mapping[str, str]) -> bool:
    names = {*_MODES, "inference_mode", "requires_grad"}
    return all(name in names and re.fullmatch(r"[\w+]{1,200}", value, re.ASCII) for name, value in modes.items())


def modes_sentence(modes: Mapping[str, str]) -> str:
    """Return the text that ends a protocol's notes. It is empty where every mode has its default."""
    if not modes:
        return ""
    pairs = ", ".join(f"{name}={value}" for name, value in modes.items())
    return f" PyTorch modes: {pairs}."


def stated_modes(protocol: Manifest) -> dict[str, str]:
    """Return the modes that a protocol states. `requires_grad` is the operation's input names, joined by `+`."""
    notes = get_at(protocol.spec, ("comparability", "notes")) or ""
    match = _SENTENCE.search(notes)
    if not match:
        return {}
    return dict(pair.split("=", 1) for pair in match[1].split(", "))


@contextmanager
def in_modes(modes: Mapping[str, str]) -> Iterator[None]:
    """Set the global modes that a protocol states, and put the present ones back afterwards.

    A mode that is not stated gets its default. Raises SetupError if a stated one cannot be set.
    """
    stated = dict(modes)
    stated.pop("requires_grad", None)  # It belongs to the inputs.
    if not stated and "torch" not in sys.modules:
        yield
        return
    with ExitStack() as stack:
        try:
            _enter(stated, stack)
        except (ImportError, AttributeError, RuntimeError, TypeError, KeyError) as error:
            message = f"The protocol states a mode of PyTorch that cannot be set here: {error}."
            hint = "Install the PyTorch that the run's environment states."
            raise wrong_argument("protocol", message, hint) from error
        yield


def _enter(stated: dict[str, str], stack: ExitStack) -> None:
    torch = importlib.import_module("torch")
    before = current_modes()
    stack.callback(set_modes, before)
    if stated.pop("inference_mode", None):
        stack.enter_context(torch.inference_mode())
    if unknown := stated.keys() - _MODES.keys():
        raise KeyError(min(unknown))
    defaults = {name: _MODES[name].default for name in before}
    set_modes(defaults | stated)


def narrowest_dtype() -> str | None:
    """Return the dtype whose precision fp32 work has, under autocast or with TF32 products. Otherwise None."""
    modes = current_modes()
    names = ("autocast_cpu", "autocast_cuda", "cuda_matmul", "cpu_matmul", "matmul_precision")
    values = {modes.get(name) for name in names}
    if values & {"bfloat16", "bf16", "medium"}:
        return "bf16"
    return "fp16" if values & {"float16", "tf32", "high"} else None


@contextmanager
def always_compiled() -> Iterator[None]:
    """Let `torch.compile` compile many sizes, and make it raise where it would silently run eager code."""
    config = getattr(sys.modules.get("torch._dynamo"), "config", None)
    if config is None:
        yield
        return
    wanted: dict[str, object] = {"suppress_errors": False}
    for name in ("recompile_limit", "cache_size_limit"):  # The second is the older name.
        if hasattr(config, name):
            wanted[name] = max(getattr(config, name), _RECOMPILE_LIMIT)
            break
    for name in ("fail_on_recompile_limit_hit", "fail_on_cache_limit_hit"):
        if hasattr(config, name):
            wanted[name] = True
            break
    with config.patch(wanted):
        yield
