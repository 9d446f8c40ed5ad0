"""Rebuilds a case from what a registry stores, or says what is missing. Nothing is executed here."""

import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from kernelindex.bench.checks.errors import SCALED, Tolerance
from kernelindex.bench.problems import definition, kernelbench, kernelbench_timing, problem_file
from kernelindex.bench.problems.recipe import Recipe, Recorded, WithInputs
from kernelindex.bench.problems.sources import (
    KernelSource,
    ReadArtifact,
    recorded_obstacles,
    reference_digest,
    source_digest,
    source_of,
)
from kernelindex.format.fields import get_at
from kernelindex.format.kinds import CASE, HARNESS, RECORDER_OF_0_1
from kernelindex.format.manifests import Manifest
from kernelindex.importers.kernelbench.mapping import MODULE_ADDRESS
from kernelindex.registry.rules.axes import known_sizes
from kernelindex.registry.rules.partition import ResolvedRun

RECORDED_GENERATOR = "python"
ERROR_CAP = "max_error_cap"
"""SOL-ExecBench's. A workload's `correctness` has no field for it, so it is a parameter of the tensors."""
OWN_TIMER = "it was timed by the submitter's own timer, which is not stored"


class NotStoredError(Exception):
    """Its arguments are phrases that each say what keeps something from being run."""


def recipe_of(operation: Manifest, workload: Manifest, read: ReadArtifact) -> Recipe:
    """Raises NotStoredError."""
    data = data_of(workload)
    kind, _, dtype = data.get("generator", "").partition("_")
    backward = is_backward(workload)
    missing = []
    input_code = None
    if kind == RECORDED_GENERATOR:
        input_code = _cited(data, read)
        what = "the function that makes its inputs"
        if input_code is None:
            missing.append(f"{what} is not stored")
        else:
            missing += [f"{what} cannot be run: {why}" for why in recorded_obstacles(input_code)]
    try:
        recipe = reference_of(operation, read, kind)
    except NotStoredError as error:
        raise NotStoredError(*missing, *error.args) from None
    if missing:
        raise NotStoredError(*missing)

    if input_code:
        tensors = workload.spec.get("tensors", {})
        fixed = [name for name, tensor in tensors.items() if get_at(tensor, ("data", "parameters", "fixed"))]
        return WithInputs(code=recipe.code, backward=backward, inner=recipe, input_code=input_code, fixed=tuple(fixed))
    if isinstance(recipe, problem_file.ProblemFile) and kind == problem_file.GENERATOR:
        return replace(recipe, backward=backward, sizes=workload.spec["axes"], dtype=dtype or None)
    if isinstance(recipe, kernelbench.KernelBenchModule) and workload.kind == CASE:
        dtypes = {tensor["dtype"] for tensor in workload.spec.get("tensors", {}).values()}
        return replace(recipe, precision=dtype or min(dtypes & set(kernelbench.PRECISIONS), default="fp32"))
    if isinstance(recipe, definition.Definition) and workload.kind == CASE:
        return _with_workload(recipe, operation, workload, read)
    raise NotStoredError("its inputs were not made by a stored function")


def reference_of(operation: Manifest, read: ReadArtifact, kind: str = "") -> Recipe:
    """Return an operation's problem without a case. `kind` is a workload's generator. Raises NotStoredError."""
    digest = reference_digest(operation)
    code = read(digest) if digest else None
    if code is None:
        raise NotStoredError("the baseline's code is not stored")
    address = get_at(operation.spec, ("reference", "artifact", "uri")) or ""
    if address == definition.REFERENCE_URI:
        inputs = dict.fromkeys((argument["name"] for argument in operation.spec["inputs"]), 0)
        return definition.Definition(code=code, inputs=inputs, outputs=())
    is_recorded = re.search(rb"(?m)^kernel = ", code) and kind not in (problem_file.GENERATOR, kernelbench.GENERATOR)
    if address.startswith(MODULE_ADDRESS) or (is_kernelbench_module(code) and not is_recorded):
        return kernelbench.KernelBenchModule(code=code)
    if kind == problem_file.GENERATOR or (re.search(rb"(?m)^(def )?reference\b", code) and not is_recorded):
        return problem_file.ProblemFile(code=code)
    if obstacles := recorded_obstacles(code):
        raise NotStoredError(*(f"the baseline's code cannot be run: {why}" for why in obstacles))
    return Recorded(code=code)


def is_kernelbench_module(code: bytes) -> bool:
    return bool(re.search(rb"(?m)^class Model\b", code) and re.search(rb"(?m)^def get_inputs\b", code))


def runnable_source(
    implementation: Manifest, operation: Manifest, recipe: Recipe | None, read: ReadArtifact
) -> KernelSource:
    """Raises NotStoredError."""
    source = source_of(implementation, operation, read)
    if source is None:
        raise NotStoredError("the kernel's code is not stored")
    if obstacles := source.obstacles(is_recorded=not isinstance(recipe, kernelbench.KernelBenchModule)):
        raise NotStoredError(*(f"the kernel's code cannot be run: {why}" for why in obstacles))
    return source


def obstacles_to(operation: Manifest, workload: Manifest, implementation: Manifest, read: ReadArtifact) -> list[str]:
    """Say what keeps a kernel from being measured on a workload."""
    found: list[str] = []
    recipe = None
    try:
        recipe = recipe_of(operation, workload, read)
    except NotStoredError as error:
        found += error.args
    if source_digest(implementation) == reference_digest(operation) and found:
        return found  # Those of the reference say it all.
    try:
        runnable_source(implementation, operation, recipe, read)
    except NotStoredError as error:
        found += error.args
    return found


def obstacles_to_rerun(resolved: ResolvedRun, read: ReadArtifact) -> list[str]:
    """Say what is missing to measure a run again. A KernelBench baseline needs only a clone of KernelBench."""
    if kernelbench_timing.baseline_of(resolved):
        return []
    protocol = resolved.protocol.spec
    is_own_timer = (
        protocol["harness"]["name"] in (HARNESS, RECORDER_OF_0_1) and "samples" not in protocol["measurement"]
    )
    found = obstacles_to(resolved.operation, resolved.workload, resolved.implementation, read)
    return [OWN_TIMER, *found] if is_own_timer else found


def data_of(workload: Manifest) -> Mapping[str, Any]:
    """Return how a workload's first tensor is made."""
    tensors = workload.spec.get("tensors", {}).values()
    return next((tensor.get("data", {}) for tensor in tensors), {})


def input_digest(workload: Manifest) -> str | None:
    digest: str | None = get_at(data_of(workload), ("artifact", "digest"))
    return digest


def is_backward(workload: Manifest) -> bool:
    return bool(get_at(data_of(workload), ("parameters", "backward")))


def tolerance_of(workload: Manifest) -> Tolerance:
    limits = workload.spec["correctness"]
    share = limits.get("requiredMatchedRatio", 1)
    absolute, relative = limits.get("maxAbsoluteError"), limits.get("maxRelativeError")
    if limits["comparator"] == SCALED or (absolute is None and relative is None):
        return Tolerance(absolute, relative, share)
    return Tolerance(absolute or 0, relative or 0, share, get_at(data_of(workload), ("parameters", ERROR_CAP)))


def _with_workload(
    recipe: definition.Definition, operation: Manifest, workload: Manifest, read: ReadArtifact
) -> definition.Definition:
    sizes = known_sizes(operation.spec["axes"], workload.spec["axes"])
    inputs: dict[str, Any] = {}
    for argument in operation.spec["inputs"]:
        name = argument["name"]
        if scalar := workload.spec.get("scalars", {}).get(name):
            inputs[name] = _number(scalar)
            continue
        data = get_at(workload.spec, ("tensors", name, "data")) or {}
        generator = data.get("generator", definition.RANDOM)
        content = _cited(data, read)
        is_random = generator in (definition.RANDOM, definition.RANDOM_0D)
        is_stored = generator in (definition.CUSTOM, definition.RAW) and content is not None
        if not is_random and not is_stored:
            raise NotStoredError(f"the values of its input {name} are not stored")
        inputs[name] = replace(_tensor(argument, sizes), generator=generator, content=content or b"")
    outputs = tuple(_tensor(argument, sizes) for argument in operation.spec["outputs"])
    return replace(recipe, inputs=inputs, outputs=outputs)


def _number(scalar: Mapping[str, Any]) -> bool | int | float:
    if scalar["dtype"] == "bool":
        return bool(scalar["value"])
    return int(scalar["value"]) if "int" in scalar["dtype"] else float(scalar["value"])


def _cited(data: Mapping[str, Any], read: ReadArtifact) -> bytes | None:
    digest = get_at(data, ("artifact", "digest"))
    return read(digest) if digest else None


def _tensor(argument: Mapping[str, Any], sizes: Mapping[str, int]) -> definition.Tensor:
    declared = argument.get("tensor") or argument["scalar"]
    shape = [sizes.get(size, size) for size in declared.get("shape", ())]
    if unknown := [size for size in shape if isinstance(size, str)]:
        raise NotStoredError(f"its workload gives no size for the axis {unknown[0]}")
    return definition.Tensor(argument["name"], declared["dtype"], tuple(shape))
