"""An operation with no known signature. Names are outside a digest, so its expression holds the benchmark's."""

import json
import re
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import Any

from kernelindex.manifest.digests import canonical_json
from kernelindex.manifest.pointers import get_at
from kernelindex.model.deserialise import ShapeError, from_json
from kernelindex.model.dtypes import plain_dtype
from kernelindex.policy.workload_rules import OPAQUE_FAMILY

_PREFIX = "opaque:"
_DTYPE = re.compile(r"(fp|bf|tf|u?int)(4|6|8|16|32|64|128)(_[a-z0-9_]+)?")


@dataclass(frozen=True)
class Benchmark:
    suite: str
    benchmark: str
    params: Mapping[str, Any]
    """Those that are text or boolean. Numbers are the workload's."""

    @property
    def written_params(self) -> dict[str, str]:
        return {name: value if isinstance(value, str) else json.dumps(value) for name, value in self.params.items()}

    @property
    def facts(self) -> list[tuple[str, str]]:
        """What to show in place of a signature."""
        return [("suite", self.suite), ("benchmark", self.benchmark), *self.written_params.items()]

    @property
    def dtypes(self) -> set[str]:
        # `long` or `half` is a dtype only under a name that says so.
        stated = (text for name, text in self.written_params.items() if "type" in name or not text.isalpha())
        return {dtype for dtype in map(plain_dtype, stated) if _DTYPE.fullmatch(dtype)}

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
    """None for an operation that has a signature."""
    expression = str(get_at(spec, ("semantics", "expression")))
    if get_at(spec, ("family",)) != OPAQUE_FAMILY or not expression.startswith(_PREFIX):
        return None
    try:
        found = from_json(Benchmark, json.loads(expression.removeprefix(_PREFIX)))
        canonical_json(found.params)  # Raises for what cannot be published.
    except (ValueError, RecursionError, ShapeError):
        return None
    return found
