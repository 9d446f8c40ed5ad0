"""Derives the operation and the workload from a baseline and its inputs."""

import numbers
from collections.abc import Mapping, Sequence
from typing import Any

from kernelindex.bench import arrays
from kernelindex.bench.checks.outputs import PLAIN, CallOutputs, Tolerance
from kernelindex.bench.inputs import Inputs, is_number
from kernelindex.format import kinds
from kernelindex.format.artifacts import STORED_URI
from kernelindex.format.digests import digest_of_bytes
from kernelindex.format.fields import stated
from kernelindex.format.findings import Place, wrong_argument
from kernelindex.format.manifests import Manifest
from kernelindex.format.naming import named_manifest, slug, token
from kernelindex.format.parsing.documents import Origin
from kernelindex.importers.files import finite
from kernelindex.registry.rules.axes import constants
from kernelindex.registry.rules.workloads import workload_violations

COMPARATOR = PLAIN
_ORIGIN = Origin(Place("inputs"))


def derived_operation(
    name: str, inputs: Inputs, expected: CallOutputs, reference: bytes, axes: Mapping[str, Sequence[str]], stored: bool
) -> Manifest:
    """Build the operation that the baseline computes. Raises RefusedError.

    Its digest covers the name and the baseline's code, so two computations with the same signature
    stay two operations. It covers no sizes, not even that two are equal, so other sizes are other
    workloads of the same operation.
    """
    axis_names = _axis_names(axes, inputs)
    data_inputs = {}
    settings = []
    for key, value in inputs.named.items():
        if _is_setting(value):
            settings.append(f"{key}={value!r}")
        else:
            data_inputs[key] = value

    arguments = [_argument(key, value, axis_names.get(key)) for key, value in data_inputs.items()]
    returned = [_argument(token(key), value, None) for key, value in expected.returned.items()]
    written = []
    for argument in arguments:
        value = data_inputs[argument["name"]]
        if any(value is inputs.arrays[position] for position in expected.written):
            written.append(argument)
    gradients = []
    for key, value in expected.gradients.items():
        gradients.append(_argument(f"{key}_grad", value, axis_names.get(key)))
    outputs = returned + written + gradients

    digest = digest_of_bytes(reference)
    uri = STORED_URI + digest if stored else "baseline:code"
    parameters = ", ".join((*data_inputs, *settings))
    spec = {
        "family": slug(name) or "other",
        "axes": _variable_axes(arguments + outputs),
        "inputs": arguments,
        "outputs": outputs,
        "semantics": {
            "expression": f"{name}({parameters})",
            "mutation": "in_place" if written else "none",
            "determinism": "unspecified",
        },
        "reference": {"language": "python", "artifact": {"uri": uri, "digest": digest}},
    }
    dtypes = dict.fromkeys(arrays.dtype_of(array) for array in inputs.arrays)
    full_name = " ".join((name, *dtypes, *settings))
    title = " · ".join((name, "+".join(dtypes), *settings))
    return named_manifest(kinds.OPERATION, full_name, title, spec, _ORIGIN)


def with_labels(operation: Manifest, labels: Mapping[str, str]) -> Manifest:
    """Return a derived operation with labels. Its digest stays the same."""
    return named_manifest(
        kinds.OPERATION, operation.name, operation.title, dict(operation.spec), _ORIGIN, labels=labels
    )


def names_requiring_grad(operation: Manifest, inputs: Inputs) -> list[str]:
    """Return the operation's names for the inputs that require gradients."""
    names = []
    for argument, value in zip(operation.spec["inputs"], _data_values(inputs), strict=True):
        if getattr(value, "requires_grad", False):
            names.append(argument["name"])
    return names


def _data_values(inputs: Inputs) -> list[Any]:
    """Return the inputs that an operation lists: the arrays and the numbers."""
    return [value for value in inputs.values if not _is_setting(value)]


def _is_setting(value: object) -> bool:
    """Return whether an input is text or None. These go in the expression, not in `inputs`."""
    return isinstance(value, str | None)


def _axis_names(axes: Mapping[str, Sequence[str]], inputs: Inputs) -> dict[str, list[str]]:
    """Return the user's axis names as tokens, by input. Raises SetupError if they do not fit."""
    by_input = {}
    for key, given in axes.items():
        by_input[token(key)] = [token(axis) for axis in given]
    for key, names in by_input.items():
        dimensions = getattr(inputs.named.get(key), "ndim", None)
        if len(names) != dimensions or isinstance(axes.get(key), str):
            message = f"`{key}` is no input with those dimensions."
            raise wrong_argument("axes", message, "Write axes={'x': ('rows', 'width')}.")
    return by_input


def _variable_axes(arguments: Sequence[Mapping[str, Any]]) -> dict[str, dict[str, str]]:
    axes = {}
    for argument in arguments:
        if "tensor" in argument:
            for axis in argument["tensor"]["shape"]:
                axes[axis] = {"role": "variable", "type": "integer"}
    return axes


def _argument(name: str, value: Any, axes: Sequence[str] | None) -> dict[str, Any]:
    """Describe one input or output of an operation, as a tensor or as a scalar."""
    if arrays.library_of(value) and value.ndim:
        if not axes:
            axes = [f"{name}_{number}" for number in range(value.ndim)]
        return {"name": name, "tensor": {"shape": list(axes), "dtype": arrays.dtype_of(value)}}
    return {"name": name, "scalar": {"dtype": _scalar_dtype(value)}}


def _scalar_dtype(value: Any) -> str:
    if hasattr(value, "dtype"):
        return arrays.dtype_of(value)
    if isinstance(value, bool):
        return "bool"
    if isinstance(value, numbers.Integral):
        return "int64"
    return "fp64"


def derived_workload(
    operation: Manifest, inputs: Inputs, tolerance: Tolerance, data: Mapping[str, Any] | None = None
) -> Manifest:
    """Build the workload of these inputs, which must be in the operation's order.

    The contents of the arrays are no part of it, but `data`, which says how they are made, is.
    Raises RefusedError if the inputs do not fit.
    """
    values = _data_values(inputs)
    arguments = operation.spec["inputs"]
    if len(values) != len(arguments):
        raise _misfit(operation, f"it takes {len(arguments)} inputs, not {len(values)}")

    fixed = constants(operation.spec["axes"])
    axes: dict[str, int] = {}
    tensors = {}
    scalars = {}
    for argument, value in zip(arguments, values, strict=True):
        if "scalar" in argument:
            scalars[argument["name"]] = _workload_scalar(operation, argument, value)
            continue
        tensors[argument["name"]] = _workload_tensor(operation, argument, value) | stated({"data": data})
        for axis, size in zip(argument["tensor"]["shape"], value.shape, strict=True):
            if isinstance(axis, str) and axis not in fixed:
                axes.setdefault(axis, size)

    spec = {
        "operationSpecDigest": operation.digest,
        "axes": axes,
        "tensors": tensors,
        "scalars": scalars or None,
        "correctness": stated(
            {
                "comparator": tolerance.comparator,
                "maxAbsoluteError": tolerance.absolute,
                "maxRelativeError": tolerance.relative,
                "nanPolicy": "exact_match",
                "infinityPolicy": "exact_match",
            }
        ),
    }
    sizes = "x".join(str(size) for size in axes.values())
    name = f"{operation.name[:60]} {sizes}"
    title_parts = [f"{axis} = {size}" for axis, size in axes.items()]
    title_parts += [f"{key} = {scalar['value']}" for key, scalar in scalars.items()]
    title = " · ".join(title_parts) or operation.title
    workload = named_manifest(kinds.CASE, name, title, stated(spec), _ORIGIN)
    for violation in workload_violations(workload, operation):
        if violation.severity == "error":
            raise wrong_argument("inputs", violation.message, "Give inputs that fit the operation.")
    return workload


def _workload_scalar(operation: Manifest, argument: Mapping[str, Any], value: Any) -> dict[str, Any]:
    number = None
    if is_number(value) or value.ndim == 0:
        number = finite(float(value))
    if number is None:
        raise _misfit(operation, f"`{argument['name']}` should be one finite number")
    return {"dtype": argument["scalar"]["dtype"], "value": number}


def _workload_tensor(operation: Manifest, argument: Mapping[str, Any], value: Any) -> dict[str, Any]:
    dimensions = len(argument["tensor"]["shape"])
    if is_number(value) or value.ndim != dimensions:
        raise _misfit(operation, f"`{argument['name']}` should have {dimensions} dimensions")
    tensor = {
        "shape": list(value.shape),
        "dtype": arrays.dtype_of(value),
        "strides": arrays.strides_of(value),
    }
    return stated(tensor)


def _misfit(operation: Manifest, problem: str) -> Exception:
    hint = "Give the operation's inputs, in its order: `kernelindex show` lists its groups."
    return wrong_argument("inputs", f"The inputs do not fit {operation.name}: {problem}.", hint)
