"""The rules for a workload, and for an operation that has no signature."""

import json
import re
from collections.abc import Iterator, Mapping
from dataclasses import asdict, dataclass
from typing import Any

from kernelindex.format.digests import canonical_json
from kernelindex.format.fields import get_at
from kernelindex.format.findings import Pointer, Violation, choose_from
from kernelindex.format.kinds import OPAQUE_FAMILY, SUITE
from kernelindex.format.manifests import Manifest
from kernelindex.format.names import plain_dtype
from kernelindex.format.serialise import ShapeError, from_json
from kernelindex.registry.rules.axes import implied_sizes, known_sizes

_PREFIX = "opaque:"
_DTYPE = re.compile(r"(fp|bf|tf|u?int)(4|6|8|16|32|64|128)(_[a-z0-9_]+)?")


# A workload must not contradict its operation.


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


# Opaque operations, whose inputs and outputs are not known.
#
# A digest does not cover a manifest's name, so the benchmark's name is kept in the operation's expression.


@dataclass(frozen=True)
class Benchmark:
    suite: str
    benchmark: str
    params: Mapping[str, Any]
    """The parameters that are text or boolean. Numeric ones belong to the workload."""

    @property
    def written_params(self) -> dict[str, str]:
        written = {}
        for name, value in self.params.items():
            written[name] = value if isinstance(value, str) else json.dumps(value)
        return written

    @property
    def facts(self) -> list[tuple[str, str]]:
        """The labels and values to show in place of a signature."""
        return [("suite", self.suite), ("benchmark", self.benchmark), *self.written_params.items()]

    @property
    def dtypes(self) -> set[str]:
        dtypes = set()
        for name, text in self.written_params.items():
            # A plain word, such as `long` or `half`, is a dtype only if the parameter's name says so.
            if text.isalpha() and "type" not in name:
                continue
            dtype = plain_dtype(text)
            if _DTYPE.fullmatch(dtype):
                dtypes.add(dtype)
        return dtypes

    def operation_spec(self) -> dict[str, Any]:
        unspecified = [{"name": "unspecified", "scalar": {"dtype": "unspecified"}}]
        expression = _PREFIX + canonical_json(asdict(self)).decode()
        semantics = {"expression": expression, "mutation": "none", "determinism": "unspecified"}
        return {
            "family": OPAQUE_FAMILY,
            "axes": {},
            "inputs": unspecified,
            "outputs": unspecified,
            "semantics": semantics,
        }


def benchmark_in(spec: object) -> Benchmark | None:
    """Return the benchmark that an opaque operation's spec names, or None for any other spec."""
    expression = str(get_at(spec, ("semantics", "expression")))
    if get_at(spec, ("family",)) != OPAQUE_FAMILY or not expression.startswith(_PREFIX):
        return None
    try:
        found = from_json(Benchmark, json.loads(expression.removeprefix(_PREFIX)))
        canonical_json(found.params)  # Raises for what cannot be published.
    except (ValueError, RecursionError, ShapeError):
        return None
    return found
