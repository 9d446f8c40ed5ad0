"""A run's dossier, field for field. `schemas/dossier.schema.json` describes what each field means."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from kernelindex.model.attestations import Attestation, Correction
from kernelindex.model.index import Environment, Metric, Operation, Outcome, Protocol, Run, Source, Workload


@dataclass(frozen=True)
class GroupSummary(Outcome):
    run_count: int
    ranked_count: int


@dataclass(frozen=True)
class Tensor:
    name: str
    dtype: str
    shape: tuple[int, ...]


@dataclass(frozen=True)
class Measurement:
    metric: str
    statistic: str
    unit: str
    value: float
    samples: int | None


@dataclass(frozen=True)
class Provenance:
    credit: Source | None
    benchmark: str | None
    external_id: str | None
    metrics: Mapping[str, float]


@dataclass(frozen=True)
class Artifact:
    role: str
    digest: str
    uri: str | None
    file: str | None
    size_bytes: int | None


@dataclass(frozen=True)
class Links:
    json: str
    operation: str
    permalink: str | None
    repository: str | None
    attestations: str | None = None


@dataclass(frozen=True)
class Dossier(Run):
    format_version: int
    metric: Metric | None
    samples: int | None
    group: GroupSummary
    operation: Operation
    workload: Workload
    protocol: Protocol
    environment: Environment
    tensors: tuple[Tensor, ...]
    measurements: tuple[Measurement, ...]
    missing_for_reproducible: tuple[str, ...]
    missing_for_deployable: tuple[str, ...]
    provenance: Provenance | None
    artifacts: tuple[Artifact, ...]
    attestations: tuple[Attestation, ...]
    corrections: tuple[Correction, ...]
    links: Links
    manifests: Mapping[str, Any]
    evidence_reason: str = ""
    evidence_next_step: str | None = None
    last_observed_at: str = ""
