"""Opaque operations, whose inputs and outputs are not known.

A digest does not cover a manifest's name, so the benchmark's name is kept in the operation's expression.
"""

import json
import re
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import Any

from kernelindex.format.digests import canonical_json
from kernelindex.format.fields import get_at
from kernelindex.format.kinds import OPAQUE_FAMILY
from kernelindex.format.names import plain_dtype
from kernelindex.format.serialise import ShapeError, from_json

_PREFIX = "opaque:"
_DTYPE = re.compile(r"(fp|bf|tf|u?int)(4|6|8|16|32|64|128)(_[a-z0-9_]+)?")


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
