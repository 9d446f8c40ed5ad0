"""The published LLM-serving files, field for field."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from kernelindex.format.published.dossier import Correction, Measurement, SealedAttestation
from kernelindex.format.published.index import Digest, Evidence, Instant, Metric, Named, Source


@dataclass(frozen=True)
class Model(Named):
    model: str
    """Its name, as its spec states it."""
    repository: str | None
    """Its name on its host."""
    revision: str | None
    """Its commit or tag there."""
    tokenizer: str | None
    """Its tokenizer's name."""
    architecture: str | None
    """Such as LlamaForCausalLM."""
    parameter_count: int | None
    """How many parameters it has."""
    context_length: int | None
    """Its longest context, in tokens."""
    licence: str | None
    """The licence of its weights, as stated."""


@dataclass(frozen=True)
class Lengths:
    """The lengths, in tokens, that a workload asks for."""

    distribution: str
    """Such as fixed."""
    mean: float | None
    """The mean, in tokens."""
    maximum: int | None
    """The greatest, in tokens."""


@dataclass(frozen=True)
class DeclaredBound:
    """A bound that every valid run of a workload is declared to meet. It is not a measurement."""

    metric: str
    statistic: str
    operator: str
    value: float
    unit: str


@dataclass(frozen=True)
class ServingWorkload(Named):
    streaming: bool
    """Whether tokens are returned as they are made."""
    load_generation: str
    """open_loop, closed_loop or offline."""
    dataset: str | None
    """Where the prompts come from."""
    arrival: str | None
    """How requests arrive, as stated."""
    concurrency: int | None
    """The most requests in flight, read from the end of arrival."""
    request_rate: float | None
    """Requests sent each second."""
    prompt_tokens: Lengths | None
    """The prompts' lengths that were asked for."""
    output_tokens: Lengths | None
    """The outputs' lengths that were asked for."""
    request_count: int | None
    """How many requests are sent."""
    duration_seconds: int | None
    """How long they are sent for."""
    slo: tuple[DeclaredBound, ...]
    """The bounds that every valid run is declared to meet. They are not measurements."""


@dataclass(frozen=True)
class Topology:
    vendor: str
    """Such as nvidia; unknown if it is not stated."""
    accelerator: str
    """Their name, as stated."""
    per_node: int
    """How many each node has."""
    nodes: int
    """How many nodes there are."""
    interconnect: str | None
    """Such as NVLink."""
    family: str | None
    """Such as H100. Derived; null for a device that is in no table."""
    variant: str | None
    """Such as SXM. Derived; null where the name does not show it."""


@dataclass(frozen=True)
class Harness:
    name: str
    """Such as mlperf_loadgen."""
    version: str
    """For MLPerf, the round."""


@dataclass(frozen=True)
class Stack(Named):
    project: str
    """Such as vLLM."""
    revision: str | None
    """Its version, else its commit, else its image's digest."""
    repository: str | None
    """Where its source is."""
    licence: str | None
    """Its licence, as stated."""


@dataclass(frozen=True)
class Configuration(Named):
    dtype: str | None
    """The type of the weights."""
    quantization: str | None
    """Such as awq."""
    settings: Mapping[str, str]
    """The other fields of its `spec` as text, by names such as `parallelism.tensor`."""
    options: Mapping[str, str]
    """Its free options. An MLPerf run has system, software and availability."""


@dataclass(frozen=True)
class SourceEntry:
    """What an imported run is called in its source. The source's credit is in the catalog, under `slug`."""

    slug: str
    """The key of its credit in the sources of catalog.json."""
    benchmark: str
    """The benchmark's name there."""
    scenario: str
    """Such as offline."""
    division: str
    """Such as closed."""
    category: str
    """Such as datacenter."""
    external_id: str
    """This result's name there."""


@dataclass(frozen=True)
class ServingRun(Named):
    status: str
    """valid, invalid or incomplete_evidence."""
    on_frontier: bool
    """Whether it is compared, and no run of its cohort beats it."""
    reasons: tuple[str, ...]
    """Why it is not compared: STATUS_<STATUS>, RETRACTED, SUPERSEDED, NO_COMPARED_METRIC or UNEXPECTED_UNIT."""
    measurements: tuple[Measurement, ...]
    """Every figure, as published."""
    stack: Stack
    """The software that served."""
    configuration: Configuration
    source: SourceEntry | None
    """Where an imported run comes from; null for one submitted directly."""
    urls: tuple[str, ...]
    """The pages that its metadata refers to."""
    caveats: tuple[str, ...]
    """What a reader should know."""
    evidence: Evidence
    """Always reported: no rerun verifies a serving run."""
    stale: bool
    """Whether it is older than staleAfterDays."""
    observed_at: Instant
    """When it was measured."""
    published_at: str | None
    """When it was first committed."""


@dataclass(frozen=True)
class CohortSummary:
    """What a cohort's runs have in common. Each dossier repeats it, so nothing in it may grow with the cohort."""

    key: Digest
    """The cohort key. Runs are compared only within one."""
    model: Model
    """The model that was served."""
    workload: ServingWorkload
    """The requests that were sent."""
    topology: Topology
    harness: Harness
    """The program that measured."""
    placement: str | None
    """Where the harness ran."""
    quality_policy: str
    """The accuracy that the outputs had to reach."""
    metrics: tuple[Metric, ...]
    """The figures that the frontier compares, throughputs first."""


@dataclass(frozen=True)
class Cohort(CohortSummary):
    frontier: tuple[Digest, ...]
    """The digests of the runs that no other beats, in the order of runs."""
    runs: tuple[ServingRun, ...]
    """The frontier, then the other compared runs, each part best first by the first metric; then the rest."""


@dataclass(frozen=True)
class ModelEntry(Model):
    cohort_count: int
    """How many cohorts it has."""
    run_count: int
    """How many runs it has."""
    file: str
    """The path of its own file."""


@dataclass(frozen=True)
class ServingIndex:
    """Every LLM-serving result."""

    format_version: int
    models: tuple[ModelEntry, ...]
    cohorts: tuple[Cohort, ...]


@dataclass(frozen=True)
class ModelCohorts:
    """One model's cohorts."""

    format_version: int
    model: Model
    """The model that was served."""
    manifest: Mapping[str, Any]
    """The model's manifest."""
    cohorts: tuple[Cohort, ...]


@dataclass(frozen=True)
class ServingProvenance:
    credit: Source | None
    """The source's name, licence and attribution; null where the registry has no file for it."""
    metrics: Mapping[str, Any]
    """The source's own figures and words."""


@dataclass(frozen=True)
class ServingLinks:
    json: str
    """The path of this file."""
    model: str
    """The path of all results for its model."""
    permalink: str | None
    """The address of this file; null without a baseUrl."""
    repository: str | None
    """Where to report an issue with the run."""


@dataclass(frozen=True)
class ServingDossier(ServingRun):
    """A serving run's dossier: its entry in its cohort, every other fact about it, and all its manifests."""

    format_version: int
    cohort: CohortSummary
    """Its cohort. The other runs are in links.model."""
    provenance: ServingProvenance | None
    """Where an imported run comes from; null for one submitted directly."""
    attestations: tuple[SealedAttestation, ...]
    """What others say of it, oldest first, with manifests and envelopes."""
    corrections: tuple[Correction, ...]
    """Corrections of this run, and those that undo them, oldest first."""
    links: ServingLinks
    manifests: Mapping[str, Any]
    """The manifests, from which every digest and the key can be recomputed."""


@dataclass(frozen=True)
class ServingCounts:
    """The size of the serving results, for a command's report. An index's `counts` are of kernels alone."""

    models: int = 0
    cohorts: int = 0
    runs: int = 0

    def __add__(self, other: "ServingCounts") -> "ServingCounts":
        return ServingCounts(self.models + other.models, self.cohorts + other.cohorts, self.runs + other.runs)
