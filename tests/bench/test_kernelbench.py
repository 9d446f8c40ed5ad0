"""KernelBench's method, with real PyTorch on the CPU and a stand-in for its CUDA events."""

import json
import os
import pickle
import sys
from dataclasses import replace
from pathlib import Path

import pytest

from kernelindex.bench.machine.environment import describe_card
from kernelindex.bench.machine.inventories import Card
from kernelindex.bench.problems import kernelbench_timing
from kernelindex.bench.problems.kernelbench_timing import Baseline, baseline_of, module_source, time_baseline, timing_of
from kernelindex.format.findings import Place, RefusedError
from kernelindex.registry.contents import Registry
from kernelindex.registry.rules.samples import samples_problem
from kernelindex.registry.tree import FolderTree
from tests.builders import PROJECT, SHUFFLENET, commit, digest, git, manifest, sha256, stored_artifact
from tests.keys import list_signers

PATH = "KernelBench/level1/1_Lookup.py"
MODULE = b"""\
import torch

log = []

class Model(torch.nn.Module):
    def __init__(self, width):
        super().__init__()
        self.weight = torch.nn.Parameter(torch.rand(width))

    def forward(self, x, rows):
        log.append("call")
        Model.seen = (x, rows, self.weight, torch.is_grad_enabled(), self.training)
        return x[rows] * self.weight

count = 4
width = 8

def get_inputs():
    x = torch.rand(count, width)
    rows = torch.randint(0, count, (count,))
    return [x, rows]

def get_init_inputs():
    return [width]
"""
LOOKUP = Baseline(PATH, "0" * 40, sha256(MODULE), shapes=((4, 8), (4,)))


def runs_in(root):
    registry = Registry(FolderTree(root))
    runs = {}
    for partition in registry.partitions():
        checked, _ = registry.check(registry.partition_files(partition))
        runs |= {resolved.run.digest: resolved for resolved in checked.runs}
    return runs


@pytest.fixture(scope="module")
def shipped():
    return runs_in(PROJECT)


@pytest.fixture
def clone(tmp_path):
    folder = tmp_path / "clone"
    (folder / PATH).parent.mkdir(parents=True)
    (folder / PATH).write_bytes(MODULE)
    git(folder, "init", "--quiet")
    return folder, commit(folder)


@pytest.fixture
def torch(monkeypatch):
    """PyTorch, whose `cuda` writes to the module's log. The nth trial takes n ms."""
    torch = pytest.importorskip("torch")

    def note(step):
        sys.modules["problem_files.problem"].log.append(step)

    class Event:
        trials = 0

        def __init__(self, enable_timing):
            assert enable_timing

        def record(self):
            note("event")

        def elapsed_time(self, end):
            Event.trials += 1
            return float(Event.trials)

    monkeypatch.setattr(kernelbench_timing, "_DEVICE", "cpu")
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "set_device", lambda device: None)
    monkeypatch.setattr(torch.cuda, "synchronize", lambda device: note("wait"))
    monkeypatch.setattr(torch.cuda, "empty_cache", lambda: note("release"))
    monkeypatch.setattr(torch.cuda, "Event", Event)
    monkeypatch.setattr(torch, "empty", lambda size, dtype, device: note(size * dtype.itemsize) or torch.zeros(1))
    yield torch
    sys.modules.pop("problem_files.problem", None)


def test_every_shipped_run_is_a_baseline(shipped):
    baselines = [baseline_of(resolved) for resolved in shipped.values()]
    assert [baseline.backend for baseline in baselines].count("inductor") == 10
    assert [baseline.backend for baseline in baselines].count(None) == 10
    baseline = baseline_of(shipped[SHUFFLENET])
    assert (baseline.path, baseline.commit[:8]) == ("KernelBench/level3/26_ShuffleNet.py", "423217d9")
    assert (baseline.backend, baseline.mode, baseline.precision, baseline.trials) == (
        "inductor",
        "default",
        "fp32",
        100,
    )
    assert pickle.loads(pickle.dumps(baseline)) == baseline


def test_a_run_of_another_protocol_is_no_baseline(published):
    (resolved,) = runs_in(published.root).values()
    assert baseline_of(resolved) is None


@pytest.mark.parametrize(
    ("role", "old", "new"),
    [
        ("implementation", "Model.forward", "ModelNew.forward"),
        ("implementation", "torch_compile_inductor", "torch_compile_other"),
        ("implementation", '"contentDigest": "sha256:', '"contentDigest": "sha256:0'),
        ("operation", "ScalingIntelligence", "stranger"),
        ("operation", "level3/", "level3/../"),
        ("workload", '"tensors"', '"others"'),
    ],
)
def test_a_run_of_other_code_is_no_baseline(shipped, role, old, new):
    cited = getattr(shipped[SHUFFLENET], role)
    spec = json.loads(json.dumps(cited.spec).replace(old, new))
    changed = replace(cited, document=cited.document | {"spec": spec})
    assert baseline_of(replace(shipped[SHUFFLENET], **{role: changed})) is None


def test_the_mode_and_precision_of_an_imported_timing(registry, clone, tmp_path):
    folder, revision = clone
    entry = {"mean": 2, "std": 0.1, "min": 1, "max": 3, "num_trials": 100, "hardware": "NVIDIA L4"}
    timings = tmp_path / "baseline_time_torch_compile_inductor_max-autotune-no-cudagraphs.json"
    timings.write_text(json.dumps({"level1": {"1_Lookup.py": entry}}))
    options = ("--timings", timings, "--precision", "bf16", "--observed-at", "2026-03-02")
    assert registry.do("import", "kernelbench", folder, *options).exit_code == 0
    (resolved,) = runs_in(registry.root).values()
    compiled = {"backend": "inductor", "mode": "max-autotune-no-cudagraphs"}
    assert baseline_of(resolved) == replace(LOOKUP, commit=revision, precision="bf16", **compiled)


def test_the_module_comes_from_its_commit_and_not_from_the_working_folder(clone):
    folder, revision = clone
    (folder / PATH).write_text("raise SystemExit\n")
    commit(folder)
    assert module_source(replace(LOOKUP, commit=revision), folder) == MODULE


@pytest.mark.parametrize(
    ("below", "change", "code", "said"),
    [
        ("missing", {}, "bad-checkout", "does not exist"),
        ("KernelBench", {}, "bad-checkout", "git clone"),
        (".", {"commit": "1" * 40}, "bad-checkout", "`git fetch`"),
        (".", {"path": "KernelBench/level1/2_Other.py"}, "bad-module", "has no"),
        (".", {"digest": sha256(b"other")}, "bad-module", "digest"),
    ],
)
def test_a_module_that_cannot_be_had(clone, below, change, code, said):
    folder, revision = clone
    with pytest.raises(RefusedError, match=said) as refusal:
        module_source(replace(LOOKUP, **{"commit": revision, **change}), folder / below)
    assert refusal.value.findings[0].code == code


def test_the_shipped_modules_are_in_a_real_clone(shipped):
    if not os.environ.get("KERNELBENCH_CHECKOUT"):
        pytest.skip("needs KERNELBENCH_CHECKOUT, the path of a clone of KernelBench")
    checkout = PROJECT / Path(os.environ["KERNELBENCH_CHECKOUT"])
    for resolved in shipped.values():
        source = module_source(baseline_of(resolved), checkout)
        assert len(source) == resolved.implementation.spec["source"]["sizeBytes"]


def test_the_steps_of_the_method(torch, tmp_path):
    _, samples = time_baseline(LOOKUP, MODULE, tmp_path)
    assert samples == [trial * 1_000_000 for trial in range(2, 102)]
    warm_up = ["wait", *["call", "wait"] * 5, "release"]
    trial = [256 * 2**20, "event", "call", "event", "wait"]
    assert sys.modules["problem_files.problem"].log == warm_up + trial * 101


def test_inputs_and_weights_are_seeded_and_only_floats_are_cast(torch, tmp_path):
    time_baseline(replace(LOOKUP, precision="bf16"), MODULE, tmp_path)
    x, rows, weight, with_gradients, training = sys.modules["problem_files.problem"].Model.seen
    assert torch.equal(x, torch.rand(4, 8, generator=torch.Generator().manual_seed(42)).bfloat16())
    assert torch.equal(weight, torch.rand(8, generator=torch.Generator().manual_seed(42)).bfloat16())
    assert (x.dtype, weight.dtype, rows.dtype) == (torch.bfloat16, torch.bfloat16, torch.int64)
    assert (with_gradients, training) == (False, True)


def test_the_compiled_model_is_the_one_that_is_timed(torch, tmp_path, monkeypatch):
    calls = []
    monkeypatch.setattr(torch, "compile", lambda model, **options: lambda *inputs: calls.append(options))
    time_baseline(replace(LOOKUP, backend="inductor", mode="default"), MODULE, tmp_path)
    assert calls == [{"backend": "inductor", "mode": "default"}] * 106


def test_a_workload_of_other_sizes_is_refused(torch, tmp_path):
    with pytest.raises(RefusedError, match=r"the workload states \[\(4096, 8\)"):
        time_baseline(replace(LOOKUP, shapes=((4096, 8), (4,))), MODULE, tmp_path)


def test_a_module_that_is_no_problem_is_refused(torch, tmp_path):
    with pytest.raises(RefusedError, match="no `Model`"):
        time_baseline(LOOKUP, b"", tmp_path)


def test_without_cuda_nothing_is_run(torch, tmp_path, monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    with pytest.raises(RefusedError, match="CUDA events"):
        time_baseline(LOOKUP, b"raise SystemExit", tmp_path)


def test_without_pytorch_nothing_is_run(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)
    with pytest.raises(RefusedError, match="needs PyTorch"):
        time_baseline(LOOKUP, b"raise SystemExit", tmp_path)


@pytest.mark.parametrize(
    ("samples", "mean", "interval"),
    [
        ([900, 1100] * 50, 1000, [980, 1020]),
        ([1000] * 99 + [101_000], 2000, [1000, 3950]),
        ([7], 7, [7, 7]),
    ],
)
def test_the_timing_is_the_mean_with_its_interval(samples, mean, interval):
    timing = timing_of(samples)
    assert (timing["latencyNs"]["mean"], timing["latencyNs"]["confidence95"]) == (mean, interval)
    assert samples_problem(json.dumps(samples).encode(), timing) is None


@pytest.mark.parametrize(
    ("gpu", "sample", "effect", "evidence"),
    [
        ("NVIDIA H100 PCIe", 13_600_000, "confirms", "verified"),
        ("NVIDIA H100 PCIe", 15_000_000, "disputes", "reported"),
        ("NVIDIA H100 80GB HBM3", 13_600_000, "none", "reported"),
    ],
)
def test_a_runner_on_the_same_gpu_verifies_a_shipped_run(seeded, shipped, keys, gpu, sample, effect, evidence):
    list_signers(seeded, keys)
    card = Card(index="0", vendor="nvidia", name=gpu, memory_bytes=80 * 2**30, driver="580.65")
    machine = describe_card(card, None, {}, Place(".")).manifest
    samples = [sample + step for step in range(100)]
    raw = json.dumps(samples).encode()
    seeded.place_artifact(raw)
    original = shipped[SHUFFLENET].run.spec
    spec = {role: original[role] for role in ("implementationDigest", "workloadDigest", "protocolDigest")}
    spec |= {"environmentDigest": machine.digest, "observedAt": "2026-04-01T00:00:00.000Z", "status": "passed"}
    spec["timing"] = timing_of(samples) | {"rawSamples": stored_artifact(raw)}
    rerun = manifest("BenchmarkRun", "again", spec)
    assert seeded.add(machine.document, rerun)["findings"] == []

    signed = ("--type", "controlled_rerun", "--author", "runner-a", "--key", keys["runner-a"].file)
    done = seeded.do("attest", SHUFFLENET, *signed, "--rerun", digest(rerun), "--body", "Ran it.")
    assert done["attestations"][0]["attestation"]["effect"] == effect
    seeded.build()
    assert seeded.published(f"runs/{SHUFFLENET[7:]}.json")["evidence"] == evidence
