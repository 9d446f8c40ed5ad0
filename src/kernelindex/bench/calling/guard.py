"""Notices a kernel that replaces a clock or changes a global flag, and puts it back."""

import sys
import time
from typing import Any

from kernelindex.bench.calling.modes import THREADS, current_modes, mean_the_same, set_modes
from kernelindex.bench.calling.outputs import KernelError
from kernelindex.format.wording.text import listed

_CLOCKS = ("perf_counter", "monotonic", "process_time", "time")


class Guard:
    """Remembers the clocks and the flags as they are when it is made."""

    def __init__(self) -> None:
        self._functions = [(owner, name, getattr(owner, name)) for owner, name in _timing_functions()]
        self._modes = current_modes()

    def check(self) -> None:
        """Put back whatever has changed, and then raise KernelError."""
        changed = self._restore_clocks() + self.restore_flags()
        if changed:
            raise KernelError("runtime_error", f"It changes {listed(changed)}, which all kernels share.")

    def _restore_clocks(self) -> list[str]:
        changed = []
        for owner, name, function in self._functions:
            if getattr(owner, name, None) is not function:
                setattr(owner, name, function)
                changed.append(name)
        return changed

    def restore_flags(self) -> list[str]:
        """Put the flags back, and return those that the kernel changed."""
        modes = current_modes()
        changed = [name for name, value in self._modes.items() if not mean_the_same(value, modes.get(name))]
        if changed:
            set_modes(self._modes)
        # Other libraries that use OpenMP change the number of threads as they start.
        return [name for name in changed if name != THREADS]


def _timing_functions() -> list[tuple[Any, str]]:
    """Return the owner and the name of each function that a timer may call."""
    places: list[tuple[Any, str]] = []
    for name in _CLOCKS:
        places += [(time, name), (time, f"{name}_ns")]
    if torch := sys.modules.get("torch"):
        cuda = torch.cuda
        places += [(cuda, "Event"), (cuda.Event, "record"), (cuda.Event, "elapsed_time")]
        places += [(cuda, "synchronize"), (cuda, "_sleep"), (torch.profiler, "profile")]
    return places
