"""The rows under each heading of a run's page. What a manifest states is listed, whether or not it is named here."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from kernelindex.client.citation import authors_of
from kernelindex.manifest.differences import stated_fields
from kernelindex.manifest.hints import field_name
from kernelindex.manifest.pointers import get_at
from kernelindex.model.dossier import Dossier
from kernelindex.model.figures import all_sizes, figure
from kernelindex.model.index import Metric, Named
from kernelindex.model.wording import NANOSECONDS, deployability
from kernelindex.pages import words
from kernelindex.policy.opaque import benchmark_in

_STATISTICS = {"minimum": "min", "maximum": "max"}
_LABELS = {
    "harness.name": "harness",
    "comparability.family": "comparabilityFamily",
}
_UNSAID_PARTS = ("correctness", "measurement", "hardware", "software", "settings", "callable", "projectRevision")
_FIRST_OF_A_PROTOCOL = ("harness", "timer", "primaryStatistic", "comparabilityFamily")

Facts = list[tuple[str, str]]


@dataclass(frozen=True)
class RunFacts:
    identity: Facts
    correctness: Facts
    workload: Facts
    measurements: Facts
    protocol: Facts
    environment: Facts
    implementation: Facts


def run_facts(run: Dossier, known: dict[str, Facts]) -> RunFacts:
    """`known` keeps those of the manifests that runs share, by digest."""

    def shared(part: Named, work: Callable[[Dossier], Iterable[tuple[str, str]]]) -> Facts:
        if part.digest not in known:
            known[part.digest] = list(work(run))
        return known[part.digest]

    return RunFacts(
        identity=[(name, text) for name, text in _identity(run) if text],
        correctness=_listed(_spec(run, "run").get("correctness")),
        workload=shared(run.workload, _workload),
        measurements=list(_measurements(run)),
        protocol=shared(run.protocol, _protocol),
        environment=shared(run.environment, _environment),
        implementation=shared(run.implementation, _implementation),
    )


def _protocol(run: Dossier) -> Facts:
    stated = dict(_listed(_spec(run, "protocol")))
    return [*((name, stated.pop(name)) for name in _FIRST_OF_A_PROTOCOL if name in stated), *stated.items()]


def _spec(run: Dossier, role: str) -> Mapping[str, Any]:
    return get_at(run.manifests, (role, "spec")) or {}


def _listed(fields: object) -> Facts:
    def label(name: str) -> str:
        part, _, rest = name.partition(".")
        return _LABELS.get(name) or (rest if part in _UNSAID_PARTS else name)

    def shown(name: str, text: str) -> str:
        return figure(int(text), NANOSECONDS) if name == "measurement.warmupDuration" else text

    named = ((field_name(pointer), text) for pointer, text in stated_fields(fields))
    return [(label(name), shown(name, text)) for name, text in named if text != "unspecified"]


def _identity(run: Dossier) -> Iterator[tuple[str, str | None]]:
    kernel, provenance = run.implementation, run.provenance
    credit = provenance.credit if provenance else None
    yield "implementation", kernel.label
    yield "project", kernel.project.title if kernel.project else "unknown"
    yield "revision", kernel.revision or "unknown"
    yield "workload", words.workload_case(run.workload)
    yield "comparison key", run.group.key
    yield "source", credit.name if credit else run.source
    yield "external id", provenance.external_id if provenance else None
    yield "digest", run.digest
    yield "name", run.name
    yield "authors", ", ".join(name for name in authors_of(run) if not credit or name != credit.name)
    yield from _metadata(run, "run")


def _metadata(run: Dossier, role: str) -> Iterator[tuple[str, str]]:
    metadata = get_at(run.manifests, (role, "metadata")) or {}
    if "description" in metadata:
        yield "description", metadata["description"]
    yield from (
        (words.spaced(name), text)
        for name, text in metadata.get("labels", {}).items()
        if name not in ("caveat", "project")
    )
    yield from (("see", reference["url"]) for reference in metadata.get("sourceRefs", ()))


def _workload(run: Dossier) -> Iterator[tuple[str, str]]:
    spec = dict(_spec(run, "workload"))
    if benchmark := benchmark_in(_spec(run, "operation")):
        yield from benchmark.facts
    yield from ((axis, str(size)) for axis, size in all_sizes(run.operation, run.workload).items())
    for name, tensor in spec.pop("tensors", {}).items():
        yield name, f"{tensor['dtype']} {tensor['shape']}"
        yield from _listed({name: {key: value for key, value in tensor.items() if key not in ("dtype", "shape")}})
    yield from ((name, f"{one['dtype']} {one['value']}") for name, one in spec.pop("scalars", {}).items())
    cases = spec.pop("cases", ())
    others = _listed({key: value for key, value in spec.items() if key not in ("operationSpecDigest", "axes")})
    yield from (("definition comparator" if name == "comparator" else name, text) for name, text in others)
    yield from ((f"case {one['externalId']}", words.case(one["axes"])) for one in cases)


def _measurements(run: Dossier) -> Iterator[tuple[str, str]]:
    for one in sorted(run.measurements, key=lambda one: (one.metric, one.statistic)):
        value = figure(one.value, Metric(one.metric, one.statistic, one.unit, None))
        count = f" · n={one.samples}" if one.samples else ""
        yield f"{one.metric} · {_STATISTICS.get(one.statistic, one.statistic)}", value + count


def _environment(run: Dossier) -> Facts:
    machine = run.environment
    others = (row for row in _listed(_spec(run, "environment")) if row[0] not in ("product", "architecture"))
    architecture = "" if machine.architecture == "unknown" else f" ({machine.architecture})"
    return [("gpu", machine.product + architecture), *others, ("name", machine.title)]


def _implementation(run: Dossier) -> Iterator[tuple[str, str]]:
    spec = _spec(run, "implementation")
    yield "licence", run.implementation.licence or "unknown"
    yield "deployable", deployability(run)
    yield from _listed({key: spec.get(key, {}) for key in ("callable", "projectRevision", "buildVariants")})
    yield from _metadata(run, "implementation")
