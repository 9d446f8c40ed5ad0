"""Times calls, and describes the method for the protocol. That description is part of the protocol's digest."""

import gc
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass
from time import perf_counter_ns
from typing import Any, Protocol

from kernelindex.format.findings import wrong_argument
from kernelindex.format.naming import token
from kernelindex.format.units import is_time, nanoseconds, unit_of
from kernelindex.importers.files import finite

Call = Callable[[], object]

MIN_SAMPLES, MAX_SAMPLES = 6, 50_000
_WARMUP_CALLS = 10
_WARMUP_NS = 100_000_000
_FLUSH_BYTES = 256 * 1024 * 1024
_FLUSHES_TO_STALL = 20


@dataclass(frozen=True)
class OwnTimer:
    """The user's own way of timing."""

    name: str
    samples: Callable[[Call], Iterable[float]] | Mapping[str, Iterable[float]]
    """Either a function that times a call many times, or each kernel's samples by its name."""
    unit: str
    notes: str = ""
    """How it measures. The notes go in the protocol, so only results with the same notes compete."""

    def samples_of(self, kernel: str, call: Call) -> list[int]:
        """Return a kernel's samples in nanoseconds. Raises SetupError if they are unusable."""
        unit = unit_of(self.unit)
        if not unit or not is_time(unit):
            raise wrong_argument("timer", f"{self.unit!r} is no unit of time.", "Give ns, us, ms or s.")
        given = self.samples.get(kernel) if isinstance(self.samples, Mapping) else self.samples(call)
        if not isinstance(given, Iterable):
            given = []
        values = [finite(float(value)) for value in given]
        usable = [nanoseconds(value, unit) for value in values if value is not None and value >= 0]
        if len(usable) < len(values) or not MIN_SAMPLES <= len(usable) <= MAX_SAMPLES:
            message = f"The timer gives {kernel} {len(values)} samples, of which {len(usable)} are times."
            hint = f"Give {MIN_SAMPLES} to {MAX_SAMPLES:,} single times, as do_bench does with return_mode='all'."
            raise wrong_argument("timer", message, hint)
        return usable

    def protocol(self) -> tuple[dict[str, Any], str]:
        notes = f"The submitter's own timer gave the samples. {self.notes}".strip()
        return {"timer": token(self.name)}, notes


class Clock(Protocol):
    def selected(self) -> AbstractContextManager[object]:
        """Return a context in which the clock's device is the current device."""

    def time(self, call: Call) -> Callable[[], int]:
        """Make the call, and return a function that gives its time in nanoseconds after `wait`."""

    def wait(self) -> None: ...

    def protocol(self) -> tuple[dict[str, Any], str]:
        """Return the clock's fields of the protocol's `measurement`, and its part of the notes."""


class MonotonicClock:
    def selected(self) -> AbstractContextManager[object]:
        return nullcontext()

    def time(self, call: Call) -> Callable[[], int]:
        start = perf_counter_ns()
        result = call()
        elapsed = perf_counter_ns() - start
        del result  # It is freed only here, so that freeing is not timed.
        return lambda: elapsed

    def wait(self) -> None:
        return

    def protocol(self) -> tuple[dict[str, Any], str]:
        notes = "Each sample is one call from Python, between two readings of the monotonic clock. No cache is flushed."
        return {"timer": "monotonic_clock", "synchronization": "none"}, notes


class CudaEvents:
    def __init__(self, device: str) -> None:
        self._torch = sys.modules["torch"]
        self._device = device
        self._flush = self._torch.empty(_FLUSH_BYTES // 4, dtype=self._torch.int32, device=device)

    def selected(self) -> AbstractContextManager[object]:
        context: AbstractContextManager[object] = self._torch.cuda.device(self._device)
        return context

    def time(self, call: Call) -> Callable[[], int]:
        start, end = self._events()
        # From an idle device, the host leads by one flush, whatever ran before. That hides the launch.
        self.wait()
        self._flush.zero_()
        start.record()
        call()
        end.record()
        return lambda: nanoseconds(start.elapsed_time(end), "ms")

    def time_all_streams(self, call: Call) -> tuple[int, int]:
        """Time a call from an idle device to an idle device. Return that time, and the host's part of it."""
        start, end = self._events()
        self._flush.zero_()
        self.wait()
        start.record()
        began = perf_counter_ns()
        call()
        host = perf_counter_ns() - began
        self.wait()
        end.record()
        self.wait()
        return nanoseconds(start.elapsed_time(end), "ms"), host

    def stall(self) -> None:
        """Keep the current stream busy, so that a stream which does not wait for it runs too early."""
        for _ in range(_FLUSHES_TO_STALL):
            self._flush.zero_()

    def _events(self) -> tuple[Any, Any]:
        return self._torch.cuda.Event(enable_timing=True), self._torch.cuda.Event(enable_timing=True)

    def wait(self) -> None:
        self._torch.cuda.synchronize(self._device)

    def protocol(self) -> tuple[dict[str, Any], str]:
        notes = (
            "Each sample is one call between two CUDA events on the current stream, after 256 MiB are zeroed to flush "
            "the L2 cache. The device is synchronised before each flush. A kernel that takes longer on all streams "
            "than its launch explains is timed from an idle device to an idle device."
        )
        return {"timer": "cuda_events", "synchronization": "device"}, notes


def protocol_of(clock: Clock, samples: int) -> tuple[dict[str, Any], str]:
    fields, notes = clock.protocol()
    measurement = {
        **fields,
        "compileIncluded": False,
        "setupIncluded": False,
        "warmupIterations": _WARMUP_CALLS,
        "warmupDuration": _WARMUP_NS,
        "samples": samples,
    }
    notes += (
        " Each kernel is warmed up for at least the stated calls and time. Then they take turns, one call each in a"
        " shuffled order, with garbage collection off. An input that a kernel writes to is put back between samples,"
        " gradients are cleared, and outputs are overwritten."
    )
    return measurement, notes


def warm_up(call: Call) -> None:
    """Make the call as often and as long as the protocol states."""
    deadline = perf_counter_ns() + _WARMUP_NS
    done = 0
    while done < _WARMUP_CALLS or perf_counter_ns() < deadline:
        call()
        done += 1


@contextmanager
def without_garbage_collection() -> Iterator[None]:
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


def clock_for(device: str, has_own_timer: bool) -> Clock:
    """Return the clock for a device. Raises SetupError if it needs an OwnTimer and has none."""
    if device.startswith("cuda"):
        return CudaEvents(device)
    if device != "cpu" and not has_own_timer:
        message = f"Calls on {device} return before their work is done, and no timer here waits for it."
        raise wrong_argument("timer", message, "Pass an OwnTimer.")
    return MonotonicClock()
