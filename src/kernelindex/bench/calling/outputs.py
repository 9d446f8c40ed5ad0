"""Finds the arrays that a call gave, and names what went wrong if it gave none."""

import sys
from collections.abc import Collection, Iterator

from kernelindex.bench import arrays
from kernelindex.bench.arrays import Array
from kernelindex.bench.calling.inputs import Workspace, is_number

Outputs = dict[str, Array]
"""By label: `out` or `out_0` for what is returned, `input x` for an input that is written to, and `x.grad`."""

WRITTEN = "input "
GRADIENT = ".grad"

CRASHES = ("compile_error", "runtime_error", "resource_exceeded")
_MAX_MESSAGE = 300


class KernelError(Exception):
    """A kernel is a failed run, with this status and reason."""

    def __init__(self, status: str, problem: str) -> None:
        super().__init__(status, problem)
        self.status = status
        self.problem = problem


def crashed(error: BaseException, while_loading: bool = False) -> KernelError:
    """Return the failure of a kernel that raised `error`."""
    if isinstance(error, KernelError):
        return error
    kind = type(error).__name__
    text = str(error)
    if "Memory" in kind or kind == "OutOfResources" or "can't allocate memory" in text:
        status = "resource_exceeded"
    elif while_loading or "compil" in kind.lower() or text.startswith("Error building extension"):
        status = "compile_error"
    else:
        status = "runtime_error"
    # A compiler's own words come after its long command line.
    compiler_errors = [line for line in text.splitlines() if "error: " in line or "error:" in line[:6]]
    message = " ".join((compiler_errors[0] if compiler_errors else text).split())
    return KernelError(status, f"{kind}: {message[:_MAX_MESSAGE]}")


def outputs_of(result: object, workspace: Workspace) -> Outputs:
    """Return what a call returned, and the gradients that it left. They are views, and not copies."""
    outputs = dict(_arrays_in(result, "out", workspace))
    for name, tensor in workspace.needing_gradients().items():
        if tensor.grad is not None:
            outputs[name + GRADIENT] = arrays.plain(tensor.grad)
    return outputs


def written_inputs(workspace: Workspace, names: Collection[str]) -> Outputs:
    return {WRITTEN + name: arrays.plain(workspace.arrays[name]) for name in names}


def is_returned(label: str) -> bool:
    return not label.startswith(WRITTEN) and not label.endswith(GRADIENT)


def _arrays_in(value: object, label: str, workspace: Workspace) -> Iterator[tuple[str, Array]]:
    """Yield each array in a kernel's result, with a label. A number becomes an array.

    It calls no method of a subclass, which could do the kernel's work after the timing.
    """
    if arrays.library_of(value):
        _refuse_subclass(value, workspace)
        yield label, arrays.plain(value)
    elif is_number(value) or isinstance(value, complex):
        library = arrays.library_of(next(iter(workspace.arrays.values())))
        yield label, library.asarray(value)
    elif isinstance(value, dict):
        for key, item in sorted(dict.items(value)):
            yield from _arrays_in(item, f"{label}_{key}", workspace)
    elif isinstance(value, tuple | list):
        items = tuple.__iter__(value) if isinstance(value, tuple) else list.__iter__(value)
        for position, item in enumerate(items):
            yield from _arrays_in(item, f"{label}_{position}", workspace)
    elif value is not None:
        raise TypeError(f"it returns a {type(value).__name__}, which cannot be compared")


def _refuse_subclass(array: Array, workspace: Workspace) -> None:
    if not arrays.is_tensor(array):
        return
    torch = sys.modules["torch"]
    ordinary = (torch.Tensor, torch.nn.Parameter, *map(type, workspace.arrays.values()))
    if type(array) not in ordinary:
        problem = f"It returns a {type(array).__name__}, a kind of tensor that could do its work when it is read."
        raise KernelError("suspected_reward_hack", problem)
