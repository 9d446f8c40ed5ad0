"""A workload must not contradict its operation."""

from collections.abc import Iterator, Mapping
from typing import Any

from kernelindex.format.findings import Pointer, Violation, choose_from
from kernelindex.format.kinds import OPAQUE_FAMILY, SUITE
from kernelindex.format.manifests import Manifest
from kernelindex.registry.rules.axes import implied_sizes, known_sizes


def workload_violations(workload: Manifest, operation: Manifest) -> Iterator[Violation]:
    if workload.kind == SUITE:
        for number, case in enumerate(workload.spec["cases"]):
            yield from _axes(case["axes"], ("spec", "cases", number, "axes"), operation)
    else:
        yield from _axes(workload.spec["axes"], ("spec", "axes"), operation)
        yield from _arguments(workload.spec, operation)


def _contradiction(pointer: Pointer, message: str) -> Violation:
    hint = "Correct the workload, or describe another operation if this is one."
    return Violation("workload-mismatch", pointer, message, hint)


def _axes(bound: Mapping[str, int], pointer: Pointer, operation: Manifest) -> Iterator[Violation]:
    declared = operation.spec["axes"]
    implied = implied_sizes(declared, bound)
    for name, size in {**implied, **bound}.items():
        where = (*pointer, name)
        if name in declared:
            problem = _size_problem(size, implied.get(name), declared[name])
            if problem:
                yield _contradiction(where, f"The axis `{name}` is {size}, {problem}.")
        elif operation.spec["family"] != OPAQUE_FAMILY:
            hint = choose_from(name, declared) if declared else "Declare it in the operation's `axes`."
            message = f"The operation {operation.name} declares no axis `{name}`."
            yield Violation("undeclared-axis", where, message, hint, "warning", at_key=True)


def _size_problem(size: int, implied: int | None, axis: Mapping[str, Any]) -> str | None:
    """Say how a size contradicts the operation's axis, or return None if it does not."""
    if implied is not None and size != implied:
        return f"but the operation makes it {implied}"
    if "minimum" in axis and size < axis["minimum"]:
        return f"below the operation's minimum of {axis['minimum']}"
    if "maximum" in axis and size > axis["maximum"]:
        return f"above the operation's maximum of {axis['maximum']}"
    return None


def _arguments(case: Mapping[str, Any], operation: Manifest) -> Iterator[Violation]:
    sizes = known_sizes(operation.spec["axes"], case["axes"])
    declared = {}
    for argument in (*operation.spec["outputs"], *operation.spec["inputs"]):
        declared[argument["name"]] = argument.get("tensor") or argument["scalar"]
    for section in ("tensors", "scalars"):
        for name, given in case.get(section, {}).items():
            expected = declared.get(name, given)
            if given["dtype"] != expected["dtype"]:
                message = f"`{name}` is {given['dtype']}, but the operation takes {expected['dtype']}."
                yield _contradiction(("spec", section, name, "dtype"), message)
            if "shape" in given and "shape" in expected:
                shape = [sizes.get(dimension, dimension) for dimension in expected["shape"]]
                if not _fits(given["shape"], shape):
                    written = ", ".join(map(str, shape))
                    message = f"`{name}` has the shape {given['shape']}, but the operation and axes give [{written}]."
                    yield _contradiction(("spec", section, name, "shape"), message)


def _fits(shape: list[int], expected: list[int | str]) -> bool:
    """Say whether a shape is the expected one. A dimension that is still a name fits any size."""
    if len(shape) != len(expected):
        return False
    pairs = zip(shape, expected, strict=True)
    return all(isinstance(wanted, str) or size == wanted for size, wanted in pairs)
