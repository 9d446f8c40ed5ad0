"""What every timer does, and the timer of the CPU."""

import ctypes
import platform
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from time import perf_counter_ns

from kernelindex.format.findings import wrong_argument

Call = Callable[[], object]

MIN_SAMPLES, MAX_SAMPLES = 6, 50_000
DEFAULT_SAMPLES = 100
ROUNDS = 6
"""The medians of six rounds have the true median between them 97% of the time."""
WARM_UP_NS = 20_000_000

MONOTONIC = "monotonic_clock"
PROFILER = "device_activity"
HELD_EVENTS = "held_cuda_events"

# From glibc's malloc.h. 32 MiB is the highest threshold that it takes.
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3
_MMAP_BYTES = 32 * 2**20
_TRIM_BYTES = 256 * 2**20


def check_samples(samples: int, argument: str) -> None:
    if not MIN_SAMPLES <= samples <= MAX_SAMPLES:
        hint = f"Ask for {MIN_SAMPLES} to {MAX_SAMPLES:,}."
        raise wrong_argument(argument, f"{samples} samples cannot be used.", hint)


@dataclass(frozen=True)
class Times:
    """What a timer saw of some calls. Times are in nanoseconds."""

    samples: tuple[int, ...] = ()
    on_host: tuple[int, ...] = ()
    """On a GPU, how long the host took to queue a call."""
    device_kernels: tuple[str, ...] = ()
    waits_for_host: bool = False


class Clock:
    """Times calls on the CPU. The timers of a GPU extend it."""

    def __init__(self) -> None:
        self._samples: list[int] = []
        _fix_the_allocator()

    def untimed(self, call: Call) -> object:
        """Make a call, and return its result once all of its work is done."""
        return call()

    def warm_up(self, prepare: Call, call: Call) -> None:
        deadline = perf_counter_ns() + WARM_UP_NS
        while True:
            prepare()
            self.untimed(call)
            if perf_counter_ns() >= deadline:
                return

    @contextmanager
    def timing(self) -> Iterator[None]:
        """Surround some calls of `time`. Afterwards, `times` gives what they took."""
        self._samples = []
        yield

    def time(self, call: Call) -> object:
        start = perf_counter_ns()
        result = call()
        self._samples.append(perf_counter_ns() - start)
        return result

    def times(self) -> Times:
        return Times(tuple(self._samples))

    def is_usable(self) -> bool:
        """Return whether the device still works in this process."""
        return True


def _fix_the_allocator() -> None:
    """Keep a call's page faults from depending on what the process did before.

    glibc raises these thresholds as a process frees large blocks. That made one sort take 2.0 ms in a
    fresh process, and 0.8 ms in a used one.
    """
    if platform.libc_ver()[0] == "glibc":
        libc = ctypes.CDLL(None)
        libc.mallopt(_M_MMAP_THRESHOLD, _MMAP_BYTES)
        libc.mallopt(_M_TRIM_THRESHOLD, _TRIM_BYTES)
