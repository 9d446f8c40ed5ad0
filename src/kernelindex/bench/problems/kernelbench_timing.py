"""Rebuilds a KernelBench baseline from a clone, and times it by KernelBench's method at commit 423217d9.

For a controlled rerun to count, the new run must:

- cite the original's implementation, workload and protocol, unchanged;
- have the status `passed`, and the `timing` that `timing_of` returns;
- cite an environment with the original's GPU vendor and product, and no other form factor or
  architecture. This machine's own description will do, although it states more than the original.
  The two runs are then in different groups, which does not matter to a rerun.

It should have no `sourceNative`, since KernelBench did not measure it, and no `correctness`, since
nothing is checked.
"""

import importlib
import math
import re
import statistics
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType
from typing import Any

from kernelindex.bench.problems.kernelbench import COMPILE_MODES, PRECISIONS, SEED, load_problem
from kernelindex.bench.problems.recipe import native_dtype
from kernelindex.format.digests import digest_of_bytes
from kernelindex.format.findings import Place, RefusedError, SetupError
from kernelindex.format.limits import MIB
from kernelindex.registry.git.repository import Repository
from kernelindex.registry.intake.known_sources import KERNELBENCH_REPOSITORY
from kernelindex.registry.rules.partition import ResolvedRun

# The protocol that `import kernelbench` stores.
PROTOCOL = "sha256:547725b033a9911eae0c5ac362344a85aed824894ed4ab476af945b9bb491ea6"

_DEVICE = "cuda:0"
_WARM_UP_CALLS = 5
_DISCARDED_TRIALS = 1
_TRIALS = 100
_FLUSH_BYTES = 256 * MIB

# Only plain characters, since a stranger's text goes to Git and into messages.
_MODULE_ADDRESS = re.compile(
    re.escape(KERNELBENCH_REPOSITORY) + r"/blob/([0-9a-f]{40})/(KernelBench/level[0-9]+/[A-Za-z0-9_.+-]+\.py)"
)


@dataclass(frozen=True)
class Baseline:
    """One of KernelBench's own modules, and how it was run."""

    path: str
    """The module's path in the clone, such as `KernelBench/level1/29_Softplus.py`."""
    commit: str
    digest: str
    shapes: tuple[tuple[int, ...], ...]
    """The shapes that the workload states for the input tensors, in order."""
    precision: str = "fp32"
    backend: str | None = None
    """The backend of torch.compile. It is None in eager mode."""
    mode: str | None = None
    trials: int = _TRIALS


def baseline_of(resolved: ResolvedRun) -> Baseline | None:
    """Return the baseline that a run timed, or None for any other run, such as a generated kernel's."""
    if resolved.protocol.digest != PROTOCOL:
        return None
    reference = resolved.operation.spec.get("reference", {}).get("artifact", {})
    address = _MODULE_ADDRESS.fullmatch(reference.get("uri", ""))
    if not address or "digest" not in reference:
        return None
    implementation = resolved.implementation.spec
    if implementation.get("source", {}).get("contentDigest") != reference["digest"]:
        return None
    called = implementation["callable"]
    if called.get("symbol") != "Model.forward" or called.get("interface") not in COMPILE_MODES:
        return None
    tensors = _input_tensors(resolved)
    if tensors is None:
        return None
    precisions = {tensor["dtype"] for tensor in tensors} & set(PRECISIONS)
    if len(precisions) > 1:
        return None  # The harness casts every floating input to one precision.
    backend, mode = COMPILE_MODES[called["interface"]]
    return Baseline(
        path=address[2],
        commit=address[1],
        digest=reference["digest"],
        shapes=tuple(tuple(tensor["shape"]) for tensor in tensors),
        precision=min(precisions, default="fp32"),
        backend=backend,
        mode=mode,
    )


def _input_tensors(resolved: ResolvedRun) -> list[dict[str, Any]] | None:
    """Return the workload's tensors in the order of the operation's inputs, or None if it lacks one."""
    stated = resolved.workload.spec.get("tensors", {})
    tensors = []
    for declared in resolved.operation.spec["inputs"]:
        if declared["name"] not in stated:
            return None
        tensors.append(stated[declared["name"]])
    return tensors


def module_source(baseline: Baseline, checkout: Path) -> bytes:
    """Read the baseline's module from a clone's history, and check its digest. Raises RefusedError."""
    place = Place(str(checkout))
    if not (checkout / ".git").exists():
        problem = "is not the top of a Git clone" if checkout.exists() else "does not exist"
        hint = f"Run `git clone {KERNELBENCH_REPOSITORY}`, and pass that folder as --checkout."
        raise SetupError(place.error("bad-checkout", f"This folder {problem}.", hint))
    repository = Repository(checkout)
    commit = baseline.commit[:8]
    if repository.commit(baseline.commit) is None:
        fetch = "git fetch --unshallow" if repository.is_shallow() else "git fetch"
        hint = f"Check that it is a clone of {KERNELBENCH_REPOSITORY}, and run `{fetch}` in it."
        raise SetupError(place.error("bad-checkout", f"The clone has no commit {commit}.", hint))
    hint = "The operation cites a module that KernelBench never had. Tell the registry's maintainers."
    blob = repository.blobs(baseline.commit, baseline.path).get(baseline.path)
    if blob is None:
        raise RefusedError(place.error("bad-module", f"The commit {commit} has no {baseline.path}.", hint))
    source = repository.read_blobs([blob], MIB).get(blob)
    if source is None or digest_of_bytes(source) != baseline.digest:
        message = f"{baseline.path} at {commit} does not have the digest that the operation states."
        raise RefusedError(place.error("bad-module", message, hint))
    return source


def time_baseline(baseline: Baseline, source: bytes, folder: Path) -> tuple[str, list[int]]:
    """Run the module's code, and return the device and the samples in nanoseconds.

    Call it only in a process of its own: it sets seeds and the current device. The module is written
    to `folder`. Raises RefusedError, or whatever the module raises.
    """
    torch = _torch_with_cuda()
    module = load_problem(source, folder)
    torch.cuda.set_device(_DEVICE)
    with torch.no_grad():
        model, inputs = _build(torch, baseline, module)
        samples = _time_calls(torch, lambda: model(*inputs), baseline.trials)
    return _DEVICE, samples


def _torch_with_cuda() -> Any:
    hint = "Rerun it on a machine with a GPU, and a build of PyTorch for that GPU."
    try:
        torch = importlib.import_module("torch")
    except ImportError:
        message = "A KernelBench baseline needs PyTorch, which is not installed."
        raise SetupError(Place("RUN").error("no-cuda", message, hint)) from None
    if not torch.cuda.is_available():
        message = "KernelBench's protocol times with CUDA events, and PyTorch finds no GPU here."
        raise SetupError(Place("RUN").error("no-cuda", message, hint))
    return torch


def _build(torch: Any, baseline: Baseline, module: ModuleType) -> tuple[Any, list[Any]]:
    """Return the model and its inputs, on the device. The model stays in training mode, as in KernelBench."""
    dtype = native_dtype(baseline.precision, "torch")
    torch.manual_seed(SEED)
    inputs = list(module.get_inputs())
    _check_shapes(torch, baseline, inputs)
    # The weights are drawn from this second seeding, so they do not depend on the inputs' sizes.
    torch.manual_seed(SEED)
    arguments = module.get_init_inputs()

    inputs = [_on_device(torch, value, dtype) for value in inputs]
    arguments = [_on_device(torch, value, dtype) for value in arguments]
    model = module.Model(*arguments).to(device=_DEVICE, dtype=dtype)
    if baseline.backend:
        model = torch.compile(model, backend=baseline.backend, mode=baseline.mode)
    return model, inputs


def _check_shapes(torch: Any, baseline: Baseline, inputs: Sequence[Any]) -> None:
    """Refuse a workload that claims other sizes than the module's, which a rerun would otherwise confirm."""
    shapes = []
    for value in inputs:
        # The importer leaves a tensor with no dimensions out of the workload.
        if isinstance(value, torch.Tensor) and value.ndim:
            shapes.append(tuple(value.shape))
    if tuple(shapes) != baseline.shapes:
        message = f"The module's inputs have the shapes {shapes}, but the workload states {list(baseline.shapes)}."
        hint = "The run is not of this module's inputs. Tell the registry's maintainers."
        raise RefusedError(Place(baseline.path).error("bad-module", message, hint))


def _on_device(torch: Any, value: Any, dtype: Any) -> Any:
    if not isinstance(value, torch.Tensor):
        return value
    # KernelBench's script now casts labels and masks too. It did not when the timings were made,
    # and the workloads state their own dtypes.
    if not value.is_floating_point():
        return value.to(device=_DEVICE)
    return value.to(device=_DEVICE, dtype=dtype)


def _time_calls(torch: Any, call: Callable[[], object], trials: int) -> list[int]:
    torch.cuda.synchronize(_DEVICE)
    for _ in range(_WARM_UP_CALLS):
        call()
        torch.cuda.synchronize(_DEVICE)
    torch.cuda.empty_cache()
    samples = [_time_one_call(torch, call) for _ in range(_DISCARDED_TRIALS + trials)]
    return samples[_DISCARDED_TRIALS:]


def _time_one_call(torch: Any, call: Callable[[], object]) -> int:
    start = torch.cuda.Event(enable_timing=True)
    end = torch.cuda.Event(enable_timing=True)
    # Overwrite the L2 cache. Nothing waits for this, so the call is launched while it runs.
    torch.empty(_FLUSH_BYTES // 8, dtype=torch.int64, device=_DEVICE).fill_(1)
    start.record()
    output = call()
    end.record()
    torch.cuda.synchronize(_DEVICE)
    del output  # Only now, so that freeing it is not timed.
    milliseconds: float = start.elapsed_time(end)
    return round(milliseconds * 1e6)


def timing_of(samples: Sequence[int]) -> dict[str, Any]:
    """Return a run's `timing` for one or more samples in nanoseconds, without `rawSamples`.

    The interval is the importer's. KernelBench keeps three digits of each figure; these keep all,
    so that the raw samples agree with them.
    """
    mean = statistics.mean(samples)
    margin = 1.96 * statistics.pstdev(samples) / math.sqrt(len(samples))
    lower = max(min(samples), mean - margin)
    latency = {
        "mean": round(mean),
        "minimum": min(samples),
        "maximum": max(samples),
        "confidence95": [round(lower), round(mean + margin)],
    }
    return {"primaryStatistic": "mean", "samples": len(samples), "latencyNs": latency}
