"""An operation's page."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from kernelindex.model import paths
from kernelindex.model.figures import gpu_name
from kernelindex.model.index import Header, OperationGroups
from kernelindex.pages.badges import Badge
from kernelindex.pages.captions import captions
from kernelindex.pages.rankings import Ranking
from kernelindex.pages.records import RecordSet
from kernelindex.pages.rendering import render
from kernelindex.pages.sweeps import chart, sweeps
from kernelindex.policy.opaque import benchmark_in

_MAX_CHARTS = 8


def operation_page(
    found: OperationGroups,
    ranked: Sequence[Ranking],
    badges: Sequence[Badge],
    records: Sequence[RecordSet],
    specs: Mapping[str, Any],
    site: Header,
) -> bytes:
    spec = found.manifest["spec"]
    derived = [name for name, axis in spec["axes"].items() if axis["role"] == "derived"]
    swept = sweeps([ranking.group for ranking in ranked], derived)
    charts = [chart(sweep) for sweep in swept[:_MAX_CHARTS]]
    return render(
        "operation.html",
        site,
        "../",
        path=paths.operation_page(found.operation.digest),
        operation=found.operation,
        metadata=found.manifest["metadata"],
        definition=list(_definition(found)),
        rankings=ranked,
        captions=captions(found, specs),
        gpus=sorted({gpu_name(group.environment) for group in found.groups}),
        runs=[run for group in found.groups for run in group.runs],
        charts=charts,
        charted=list(dict.fromkeys(series.implementation for one in charts for series in one.series)),
        charts_left_out=len(swept[_MAX_CHARTS:]),
        badges=badges,
        records=records,
    )


def _definition(found: OperationGroups) -> Iterator[tuple[str, str]]:
    yield "name", found.operation.name
    if benchmark := benchmark_in(spec := found.manifest["spec"]):
        yield from benchmark.facts
    else:
        yield from _signature(spec)
    yield "digest", found.operation.digest
    yield from (("see", reference["url"]) for reference in found.manifest["metadata"].get("sourceRefs", ()))


def _signature(spec: Mapping[str, Any]) -> Iterator[tuple[str, str]]:
    yield "family", spec["family"]
    for role, arguments in (("input", spec["inputs"]), ("output", spec["outputs"])):
        for argument in arguments:
            tensor = argument.get("tensor")
            shape = f" [{', '.join(map(str, tensor['shape']))}]" if tensor else ""
            yield f"{role} {argument['name']}", (tensor or argument["scalar"])["dtype"] + shape
    yield from ((name, axis["expression"]) for name, axis in spec["axes"].items() if "expression" in axis)
    yield from spec["semantics"].items()
