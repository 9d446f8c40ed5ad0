"""Times the device's own work on a GPU, and proves on each machine that it can."""

import statistics
import sys
import time
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from time import perf_counter_ns
from typing import Any, NamedTuple

from kernelindex.bench.calling.outputs import KernelError
from kernelindex.bench.timing.clocks import HELD_EVENTS, MONOTONIC, PROFILER, Call, Clock, Times
from kernelindex.format.findings import Place, SetupError, wrong_argument

_LEAST_FLUSH_BYTES = 128 * 2**20
_MARKER_CYCLES = 100
# The stream is held for about a millisecond, and for twice the host's time, at up to 3 GHz.
_LEAST_HOLD_CYCLES = 2_000_000
_HOLD_CYCLES_PER_NS = 6
_MOST_HOLD_CYCLES = 1_000_000_000
_SPINNING_KERNEL = "spin_kernel"

# How much longer than between its events a call may take from an idle device to an idle device.
_IDLE_FACTOR = 1.05
_SYNCHRONISING_NS = 30_000

_PROOF_CALLS = 7
_PROOF_READS = 8
_PROOF_TOLERANCE = 0.25
_SLOW_WRAPPER_SECONDS = 0.002
# About 10 ms on a large GPU, and few enough launches for its queue.
_LONG_READS = 200
_LONG_CALLS = 3
_BUSY_FACTOR = 1.3


class _Activity(NamedTuple):
    start_ns: int
    end_ns: int
    name: str


class _GpuClock(Clock):
    """Starts each call with a cold cache, and with the stream held until the host has queued all of it."""

    def __init__(self, device: str) -> None:
        super().__init__()
        self.torch = sys.modules["torch"]
        self.cuda = self.torch.cuda
        self.device = device
        cache_bytes = getattr(self.cuda.get_device_properties(device), "L2_cache_size", 0)
        words = max(_LEAST_FLUSH_BYTES, 2 * cache_bytes) // 4
        self._flushed = self.torch.zeros(words, dtype=self.torch.int32, device=device)
        self._host_ns: list[int] = []
        self._whole_ns: list[int] = []
        self._outran_the_hold: list[bool] = []

    def read_memory(self, times: int = 1) -> None:
        """Flush the cache. Writing would leave lines that the kernel has to write back."""
        for _ in range(times):
            self._flushed.max()

    def wait(self) -> None:
        self.cuda.synchronize(self.device)

    def untimed(self, call: Call) -> object:
        self.wait()
        start = perf_counter_ns()
        result = call()
        self._host_ns.append(perf_counter_ns() - start)
        self.wait()
        self._whole_ns.append(perf_counter_ns() - start)
        return result

    def warm_up(self, prepare: Call, call: Call) -> None:
        self._host_ns = []
        self._whole_ns = []

        def with_cold_cache() -> None:
            prepare()
            self.read_memory()

        super().warm_up(with_cold_cache, call)

    def _hold(self) -> Any:
        """Flush the cache and hold the stream. Return an event that happens when the stream is free again."""
        cycles = _LEAST_HOLD_CYCLES + _HOLD_CYCLES_PER_NS * min(self._host_ns, default=0)
        released = self.cuda.Event(enable_timing=True)
        self.read_memory()
        self.wait()
        self.cuda._sleep(min(cycles, _MOST_HOLD_CYCLES))
        released.record()
        return released

    def _times(self, samples: list[int], names: tuple[str, ...] = ()) -> Times:
        waits = sum(self._outran_the_hold) > len(self._outran_the_hold) / 2
        return Times(tuple(samples), (round(statistics.median(self._host_ns)),), names, waits)

    def is_usable(self) -> bool:
        try:
            self.wait()
        except RuntimeError:
            return False
        return True


class ProfilerClock(_GpuClock):
    """A sample runs from a call's first activity on the device to its last, on any stream."""

    @contextmanager
    def timing(self) -> Iterator[None]:
        self._outran_the_hold = []
        profiler = self.torch.profiler
        with warnings.catch_warnings(action="ignore"):
            with profiler.profile(activities=[profiler.ProfilerActivity.CUDA]) as profile:
                yield
            events = profile.profiler.kineto_results.events()
        on_device = [event for event in events if event.device_type() == self.torch.autograd.DeviceType.CUDA]
        self.activities = sorted(
            _Activity(event.start_ns(), event.start_ns() + event.duration_ns(), event.name()) for event in on_device
        )

    def time(self, call: Call) -> object:
        released = self._hold()
        result = call()
        self._outran_the_hold.append(released.query())
        self.wait()
        self.cuda._sleep(_MARKER_CYCLES)
        self.wait()
        return result

    def times(self) -> Times:
        # A call's activities lie between two spinning kernels: the hold, and the marker.
        spins = [number for number, activity in enumerate(self.activities) if _SPINNING_KERNEL in activity.name]
        if len(spins) != 2 * len(self._outran_the_hold):
            raise KernelError("runtime_error", "The profiler's record of its calls cannot be told apart.")
        calls = [self.activities[hold + 1 : marker] for hold, marker in zip(spins[::2], spins[1::2], strict=True)]
        if not all(calls):
            raise KernelError("policy_violation", "It does no work on the GPU, so the device has no time for it.")
        samples = [max(activity.end_ns for activity in call) - call[0].start_ns for call in calls]
        return self._times(samples, tuple(dict.fromkeys(activity.name for activity in calls[0])))


class EventClock(_GpuClock):
    """A sample runs between two events of the held stream. It is for machines whose profiler sees no device."""

    @contextmanager
    def timing(self) -> Iterator[None]:
        self._outran_the_hold = []
        with super().timing():
            yield

    def time(self, call: Call) -> object:
        end = self.cuda.Event(enable_timing=True)
        released = self._hold()
        result = call()
        end.record()
        self._outran_the_hold.append(released.query())
        self.wait()
        self._samples.append(round(released.elapsed_time(end) * 1e6))
        return result

    def least_between_events(self) -> int:
        return min(self._samples)

    def times(self) -> Times:
        # Events miss the work of other streams. The calls of the warm-up, from idle to idle, do not.
        whole = min(self._whole_ns)
        explained = _IDLE_FACTOR * statistics.median(self._samples) + min(self._host_ns) + _SYNCHRONISING_NS
        if whole > explained:
            return self._times([max(sample, whole) for sample in self._samples])
        return self._times(self._samples)


def clock_for(timer: str, device: str) -> Clock:
    """Return the clock that `proven_timer` named. The user's own timer gets one that only waits for the device."""
    if not device.startswith("cuda"):
        return Clock()
    return ProfilerClock(device) if timer == PROFILER else EventClock(device)


def proven_timer(device: str) -> str:
    """Return the name of the device's timer, once it has read known work right. Raises SetupError if it cannot."""
    if device == "cpu":
        return MONOTONIC
    if not device.startswith("cuda"):
        message = f"Calls on {device} return before their work is done, and no timer here waits for it."
        raise wrong_argument("timer", message, "Pass an OwnTimer.")
    refuse_busy(device)
    clock = ProfilerClock(device)
    with clock.timing():
        clock.read_memory()
        clock.wait()
    if clock.activities:
        _prove(clock)
        return PROFILER
    _prove(EventClock(device))
    return HELD_EVENTS


def _prove(clock: _GpuClock) -> None:
    work = partial(clock.read_memory, _PROOF_READS)
    side_stream = clock.cuda.Stream(clock.device)

    def slow_wrapper() -> None:
        clock.read_memory(_PROOF_READS // 2)
        time.sleep(_SLOW_WRAPPER_SECONDS)
        clock.read_memory(_PROOF_READS // 2)

    def on_a_side_stream() -> None:
        with clock.cuda.stream(side_stream):
            work()

    # Over so many reads, the events' own cost is lost.
    known = _ns_per_read(EventClock(clock.device), _LONG_READS, _LONG_CALLS) * _PROOF_READS
    trials: dict[str, Call] = {"known work": work, "it in a slow wrapper": slow_wrapper}
    trials["it on a side stream"] = on_a_side_stream
    for name, call in trials.items():
        _time(clock, call, _PROOF_CALLS)
        read = 0.0
        with suppress(KernelError):  # The profiler may not see the work at all.
            read = statistics.median(clock.times().samples)
        # Work that does not wait for the hold runs at the host's pace, so it may only not read too little.
        too_long = read > known * (1 + _PROOF_TOLERANCE) and call is not on_a_side_stream
        if too_long or read < known * (1 - _PROOF_TOLERANCE):
            message = f"The timer fails its proof here: it reads {read / 1e3:.0f} µs for {name}, not {known / 1e3:.0f}."
            hint = "Stop other programs and profilers that use the GPU, and try again. Nothing was stored."
            raise SetupError(Place(clock.device).error("timer-unproven", message, hint))


def refuse_busy(device: str) -> None:
    """Raise SetupError if another process is computing on the GPU.

    Processes take turns of a millisecond or two. So with a neighbour, long work takes longer than its parts do.
    This needs no list of processes, which a container cannot see.
    """
    if not device.startswith("cuda"):
        return
    clock = EventClock(device)
    # The long work comes first, since an idle GPU takes a moment to raise its clocks.
    slowdown = _ns_per_read(clock, _LONG_READS, _LONG_CALLS) / _ns_per_read(clock, _PROOF_READS, _PROOF_CALLS)
    if slowdown > _BUSY_FACTOR:
        message = f"The GPU is busy: another process makes work take {slowdown:.1f} times as long."
        hint = "Stop what else uses it, which `nvidia-smi` lists, and try again. Nothing was stored."
        raise SetupError(Place(device).error("gpu-busy", message, hint))


def _ns_per_read(clock: EventClock, reads: int, calls: int) -> float:
    _time(clock, partial(clock.read_memory, reads), calls)
    return clock.least_between_events() / reads


def _time(clock: _GpuClock, call: Call, calls: int) -> None:
    clock.warm_up(clock.wait, call)
    with clock.timing():
        for _ in range(calls):
            clock.time(call)
