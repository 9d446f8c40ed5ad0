"""The CUDA timer, against a stand-in for torch that simulates streams. Only a GPU can show the real figures."""

import sys
from contextlib import nullcontext
from types import SimpleNamespace

import numpy as np
import pytest

from kernelindex import SetupError
from kernelindex.bench import case, timers
from kernelindex.bench.machine.environment import environment_for
from kernelindex.record import Kernel, OwnTimer, record
from tests.bench.inventories import amd_card, amd_inventory, card, install_tool, inventory

LAUNCH_US = 6
FLUSH_US = 80
X = np.arange(4.0)


class Cuda:
    """Keeps the host's time, and the time at which each stream will be idle, in microseconds."""

    def __init__(self):
        self.calls, self.lost, self.properties = [], False, None
        self.host = 0
        self.idle_at = {"current": 0, "side": 0}
        cuda = self

        class Event:
            def __init__(self, enable_timing):
                self.at = None

            def record(self):
                cuda.calls.append("event")
                self.at = max(cuda.host, cuda.idle_at["current"])

            def elapsed_time(self, end):
                assert end.at <= cuda.host, "It is read before it has happened."
                return (end.at - self.at) / 1000

        self.Event = Event
        self.synchronize = self._synchronize

    def launch(self, microseconds, stream="current", name="kernel"):
        self.calls.append(name)
        self.host += LAUNCH_US
        self.idle_at[stream] = max(self.host, self.idle_at[stream]) + microseconds

    def _synchronize(self, device):
        if self.lost:
            raise RuntimeError("CUDA error: an illegal memory access was encountered")
        self.calls.append("wait")
        self.host = max(self.host, *self.idle_at.values()) + 3

    def kernel(self, microseconds, launches=1, stream="current"):
        def run(x):
            for _ in range(launches):
                self.launch(microseconds, stream)
            return x + x

        return run

    def device(self, name):
        return nullcontext()

    def get_device_properties(self, name):
        return self.properties


@pytest.fixture
def cuda(monkeypatch):
    found = Cuda()
    flush = SimpleNamespace(zero_=lambda: found.launch(FLUSH_US, name="flush"))
    torch = SimpleNamespace(
        cuda=found, Tensor=(), nn=SimpleNamespace(Module=()), int32=None, empty=lambda size, dtype, device: flush
    )
    monkeypatch.setitem(sys.modules, "torch", torch)
    monkeypatch.setattr(timers, "_WARMUP_NS", 1)
    monkeypatch.setattr(timers, "perf_counter_ns", lambda: found.host * 1000)
    monkeypatch.setattr(case, "clock_for", lambda device, has_own_timer: timers.CudaEvents("cuda:0"))
    return found


def medians(kernels):
    recording = record("double", kernels, X, baseline="k", samples=20)
    return {name: result.median_ns / 1000 for name, result in recording.results.items()}, recording


def test_each_sample_starts_from_an_idle_device_and_is_flushed_and_between_events(cuda):
    figures, recording = medians({"k": cuda.kernel(100)})
    assert " ".join(cuda.calls).count("wait flush event kernel event wait") >= 20
    (protocol,) = (one.spec for one in recording.manifests if one.kind == "BenchmarkProtocol")
    assert (figures["k"], protocol["measurement"]["timer"]) == (100, "cuda_events")


def test_a_figure_does_not_depend_on_the_neighbours(cuda):
    many_launches = cuda.kernel(2, launches=40)
    alone, _ = medians({"k": many_launches})
    beside, recording = medians({"k": many_launches, "slow": cuda.kernel(5000)})
    assert (beside["k"], beside["slow"]) == (alone["k"], 5000)
    assert "side-stream" not in [finding.code for finding in recording.findings]


def test_a_kernel_gains_nothing_by_a_side_stream(cuda):
    def starts_during_the_flush(x):
        cuda.launch(100, "side")
        cuda.idle_at["current"] = max(cuda.idle_at.values())
        return x + x

    kernels = {"k": cuda.kernel(100), "unjoined": cuda.kernel(100, stream="side"), "early": starts_during_the_flush}
    figures, recording = medians(kernels)
    assert figures["k"] == 100
    assert min(figures["unjoined"], figures["early"]) >= 100
    assert [one.path for one in recording.findings if one.code == "side-stream"] == ["unjoined", "early"]


def faults_at(cuda, call_number):
    calls = []

    def kernel(x):
        calls.append(1)
        cuda.launch(10)
        cuda.lost = len(calls) >= call_number  # The host learns of it only when it next waits.
        return x + x

    return kernel


def test_a_fault_during_timing_is_a_failed_run_and_the_others_keep_their_samples(cuda):
    recording = record("double", {"k": cuda.kernel(100), "bad": faults_at(cuda, 30)}, X, baseline="k")
    assert {name: result.status for name, result in recording.results.items()} == {
        "k": "passed",
        "bad": "runtime_error",
    }
    (protocol,) = (one.spec for one in recording.manifests if one.kind == "BenchmarkProtocol")
    assert 15 <= recording.results["k"].run.spec["timing"]["samples"] == protocol["measurement"]["samples"] <= 18
    assert "device-lost" in [finding.code for finding in recording.findings]


def test_a_fault_in_the_user_s_timer_is_a_failed_run_too(cuda):
    def six_times(call):
        for _ in range(6):
            call()
            cuda.synchronize(None)
            yield 1

    kernels = {"k": cuda.kernel(100), "bad": faults_at(cuda, 5)}
    recording = record("double", kernels, X, baseline="k", timer=OwnTimer("own", six_times, "us"))
    assert [result.status for result in recording.results.values()] == ["passed", "runtime_error"]


def test_a_kernel_that_breaks_the_device_is_the_only_one_to_fail(cuda):
    def breaks(x):
        cuda.lost = True
        cuda.synchronize(None)

    recording = record("copy", {"k": np.copy, "bad": Kernel(breaks), "next": np.array}, X, baseline="k")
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
