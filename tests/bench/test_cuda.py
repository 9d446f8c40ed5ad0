"""The timers of a GPU, against a stand-in for torch that simulates streams. test_gpu.py has the real trials."""

import statistics
import sys
from contextlib import contextmanager
from types import SimpleNamespace

import numpy as np
import pytest

from kernelindex import SetupError
from kernelindex.bench import own_case
from kernelindex.bench.calling.outputs import KernelError
from kernelindex.bench.machine.environment import environment_for
from kernelindex.bench.timing import clocks, gpu
from kernelindex.record import record
from tests.bench.inventories import amd_card, amd_inventory, card, install_tool, inventory

LAUNCH_NS = 6_000
READ_NS = 50_000
EVENT_NS = 2_000
SLICE_NS = 2_000_000
DEVICE = "cuda:0"


class Cuda:
    """Keeps the host's time, and the time at which each stream will be idle."""

    def __init__(self):
        self.host = 0
        self.idle_at = {"current": 0, "side": 0}
        self.current = "current"
        self.activities = []
        self.neighbours = 0
        self.work_in_this_slice = 0
        self.seen_streams = {"current", "side"}
        self.properties = SimpleNamespace()
        cuda = self

        class Event:
            def __init__(self, enable_timing):
                self.at = None

            def record(self):
                self.at = cuda.idle_at["current"] = max(cuda.host, cuda.idle_at["current"]) + EVENT_NS

            def query(self):
                return self.at <= cuda.host

            def elapsed_time(self, end):
                assert end.query(), "It is read before it has happened."
                return (end.at - self.at) / 1e6

        self.Event = Event
        self.Stream = lambda device: "side"

    def launch(self, duration, name="kernel"):
        self.host += LAUNCH_NS
        start = max(self.host, self.idle_at[self.current])
        slices, self.work_in_this_slice = divmod(self.work_in_this_slice + duration, SLICE_NS)
        duration += slices * self.neighbours * SLICE_NS
        self.idle_at[self.current] = start + duration
        if self.current in self.seen_streams:
            event = {"start_ns": start, "duration_ns": duration, "name": name, "device_type": "CUDA"}
            self.activities.append(SimpleNamespace(**{key: lambda value=value: value for key, value in event.items()}))

    def _sleep(self, cycles):
        self.launch(cycles // 2, "at::cuda::spin_kernel(long)")

    def synchronize(self, device=None):
        self.host = max(self.host, *self.idle_at.values()) + 3_000

    def sleep(self, seconds):
        self.host += round(seconds * 1e9)

    @contextmanager
    def stream(self, name):
        self.current = name
        yield
        self.current = "current"

    @contextmanager
    def profile(self, activities):
        self.activities = []
        yield SimpleNamespace(profiler=SimpleNamespace(kineto_results=SimpleNamespace(events=lambda: self.activities)))

    def get_device_properties(self, name):
        return self.properties


@pytest.fixture
def cuda(monkeypatch):
    found = Cuda()
    flushed = SimpleNamespace(max=lambda: found.launch(READ_NS, "flush"))
    kinds = SimpleNamespace(CUDA="CUDA")
    torch = SimpleNamespace(
        cuda=found,
        int32=None,
        zeros=lambda size, dtype, device: flushed,
        profiler=SimpleNamespace(profile=found.profile, ProfilerActivity=kinds),
        autograd=SimpleNamespace(DeviceType=kinds),
    )
    monkeypatch.setitem(sys.modules, "torch", torch)
    for module in (clocks, gpu):
        monkeypatch.setattr(module, "perf_counter_ns", lambda: found.host)
    monkeypatch.setattr("time.sleep", found.sleep)
    return found


def timed(call, timer=clocks.PROFILER):
    clock = gpu.clock_for(timer, DEVICE)
    clock.warm_up(lambda: None, call)
    with clock.timing():
        for _ in range(9):
            clock.time(call)
    times = clock.times()
    assert len(times.samples) == 9
    return statistics.median(times.samples), times


@pytest.mark.parametrize(("timer", "cost"), [(clocks.PROFILER, 0), (clocks.HELD_EVENTS, EVENT_NS)])
def test_the_figure_is_the_device_s_however_slow_the_host_is(cuda, timer, cost):
    def wrapped():
        for _ in range(40):
            cuda.sleep(100e-6)
            cuda.launch(2_100, "rms_norm")

    median, times = timed(wrapped, timer)
    assert (median, times.on_host, times.waits_for_host) == (40 * 2_100 + cost, (40 * 106_000,), False)
    assert times.device_kernels == (("rms_norm",) if timer == clocks.PROFILER else ())


@pytest.mark.parametrize("timer", [clocks.PROFILER, clocks.HELD_EVENTS])
@pytest.mark.parametrize("on_the_current_stream", [0, 1])
def test_work_on_a_stream_that_is_never_joined_gains_nothing(cuda, timer, on_the_current_stream):
    def unjoined():
        for _ in range(on_the_current_stream):
            cuda.launch(1_000)
        with cuda.stream("side"):
            cuda.launch(200_000)

    assert timed(unjoined, timer)[0] >= 200_000


def test_a_kernel_that_waits_for_the_device_is_said_to(cuda):
    def with_item():
        cuda.launch(5_000)
        cuda.synchronize()
        cuda.launch(5_000)

    assert timed(with_item)[1].waits_for_host


def test_a_kernel_that_does_nothing_on_the_device_or_forges_a_marker_has_no_time(cuda):
    with pytest.raises(KernelError, match="no work on the GPU"):
        timed(lambda: cuda.sleep(1e-3))
    with pytest.raises(KernelError, match="cannot be told apart"):
        timed(lambda: (cuda.launch(1_000), cuda._sleep(1), cuda.launch(100_000)))


def test_the_timer_proves_itself_and_falls_back_to_events(cuda):
    assert gpu.proven_timer(DEVICE) == clocks.PROFILER
    cuda.seen_streams = set()
    assert gpu.proven_timer(DEVICE) == clocks.HELD_EVENTS


def test_a_timer_that_reads_known_work_wrong_is_refused(cuda, monkeypatch):
    monkeypatch.setattr(cuda, "_sleep", lambda cycles: cuda.launch(1_000, "spin_kernel"))  # It holds nothing.
    with pytest.raises(SetupError, match="in a slow wrapper"):
        gpu.proven_timer(DEVICE)


def test_a_profiler_that_misses_a_stream_is_refused(cuda):
    cuda.seen_streams = {"current"}
    with pytest.raises(SetupError, match="fails its proof"):
        gpu.proven_timer(DEVICE)


@pytest.mark.parametrize("neighbours", [1, 7])
def test_a_busy_gpu_is_refused(cuda, neighbours):
    cuda.neighbours = neighbours
    with pytest.raises(SetupError, match="The GPU is busy"):
        gpu.proven_timer(DEVICE)


def test_a_kernel_that_breaks_the_device_of_the_caller_s_process_is_the_only_one_to_fail(monkeypatch):
    clock = clocks.Clock()
    monkeypatch.setattr(own_case, "clock_for", lambda timer, device: clock)

    def breaks(x):
        clock.is_usable = lambda: False
        raise RuntimeError("CUDA error: an illegal memory access was encountered")

    recording = record("copy", {"k": np.copy, "bad": breaks, "next": np.array}, np.arange(4.0), baseline="k")
    assert {name: result.status for name, result in recording.results.items()} == {"bad": "runtime_error"}
    assert "no run of k and next" in str(recording)


def test_the_environment_is_of_the_card_or_slice_that_torch_uses(cuda, monkeypatch):
    install_tool(
        monkeypatch,
        "nvidia-smi",
        inventory(card(), card("NVIDIA L4", uuid="GPU-b"), card(slices=[16, 32], uuid="GPU-c")),
    )

    def product(name, uuid=None, multiprocessors=114):
        cuda.properties = SimpleNamespace(name=name, uuid=uuid, multi_processor_count=multiprocessors, total_memory=1)
        return environment_for("cuda:0", None).manifest.spec["hardware"]["product"]

    assert (product("NVIDIA L4", "b"), product("NVIDIA H100 PCIe")) == ("NVIDIA L4", "NVIDIA H100")
    assert product("NVIDIA H100 PCIe MIG 2g.20gb", "other", 32) == "NVIDIA H100 MIG 32-SM 19200MiB"
    with pytest.raises(SetupError, match="environment=FILE"):
        product("NVIDIA B200")


def test_an_amd_card_is_found_although_hip_spells_it_differently(cuda, monkeypatch):
    cards = amd_inventory(amd_card(0, "AMD Radeon Graphics"), amd_card(1, "AMD Instinct MI355 OAM", "gfx950"))
    install_tool(monkeypatch, "amd-smi", cards)
    cuda.properties = SimpleNamespace(name="AMD Instinct MI355X", multi_processor_count=256, total_memory=1)
    assert environment_for("cuda:0", None).manifest.spec["hardware"]["architecture"] == "gfx950"
