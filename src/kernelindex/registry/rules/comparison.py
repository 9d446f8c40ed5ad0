"""What a run measured, and the key that decides what it may be compared with."""

import re
from dataclasses import dataclass
from functools import lru_cache

from kernelindex.format.digests import digest_of_value
from kernelindex.format.findings import Pointer
from kernelindex.format.kinds import UNKNOWN_VENDOR, UNSPECIFIED
from kernelindex.format.manifests import Manifest
from kernelindex.format.published.index import Better, Interval, Metric
from kernelindex.format.units import BETTER, metric_in_key

_CONCURRENCY = re.compile(r"(?:\A|_)concurrency_([1-9][0-9]{0,14})\Z")

_TOKENS_PER_SECOND = ("tokens_s", "tps", "tok_s", "tokens_per_s", "tokens_per_second")
_REQUESTS_PER_SECOND = ("requests_s", "rps", "req_s", "requests_per_s", "requests_per_second")

# These say how much a figure varies, so the metric's direction does not apply to them.
_SPREADS = ("std", "stddev", "stdev", "variance", "mad")


@dataclass(frozen=True)
class PrimaryMeasurement:
    metric: Metric
    value: float
    interval: Interval | None
    samples: int | None
    pointer: Pointer
    """Where the value is in the run's manifest."""


def primary_measurement(run: Manifest) -> PrimaryMeasurement | None:
    """Return the figure that ranks a run: its latency, or with no `timing` its first measurement."""
    if timing := run.spec.get("timing"):
        statistic = timing["primaryStatistic"]
        latency = timing["latencyNs"]
        if statistic not in ("mean", "median") or statistic not in latency:
            return None
        bounds = latency.get("confidence95")
        return PrimaryMeasurement(
            metric=Metric("latency", statistic, "ns", BETTER["ns"]),
            value=latency[statistic],
            interval=(bounds[0], bounds[1]) if bounds else None,
            samples=timing.get("samples"),
            pointer=("spec", "timing", "latencyNs", statistic),
        )
    if measurements := run.spec.get("measurements"):
        first = measurements[0]
        unit = first["unit"]
        return PrimaryMeasurement(
            metric=Metric(first["metric"], first["statistic"], unit, BETTER.get(unit)),
            value=first["value"],
            interval=None,
            samples=first.get("sampleCount"),
            pointer=("spec", "measurements", 0, "value"),
        )
    return None


def comparison_key(run: Manifest, workload: Manifest, primary: PrimaryMeasurement | None) -> str:
    """Return the key of the run's group. Only runs with the same key are compared."""
    return _key(
        workload.spec["operationSpecDigest"],
        run.spec["workloadDigest"],
        run.spec["protocolDigest"],
        run.spec["environmentDigest"],
        _correctness_digest(tuple(workload.spec["correctness"].items())),
        metric_in_key(primary.metric) if primary else "none",
    )


@lru_cache(maxsize=1024)
def _key(operation: str, workload: str, protocol: str, environment: str, correctness: str, metric: str) -> str:
    parts = {"operation": operation, "workload": workload, "protocol": protocol, "environment": environment}
    return digest_of_value({"v": 1, **parts, "correctness": correctness, "metric": metric})


@lru_cache(maxsize=256)
def _correctness_digest(fields: tuple[tuple[str, object], ...]) -> str:
    return digest_of_value({"correctness": dict(fields)})


# The key that decides which serving runs may be compared. Runs with one key are a cohort.


@dataclass(frozen=True)
class ResolvedServingRun:
    """A serving run with the manifests that it cites, and its cohort's key."""

    run: Manifest
    model: Manifest
    stack: Manifest
    configuration: Manifest
    workload: Manifest
    key: str

    @property
    def primary(self) -> None:
        """Unlike a kernel run, a serving run has no single figure that stands for it."""


def cohort_key(run: Manifest, model: Manifest, workload: Manifest) -> str:
    """Return the key of the run's cohort. The configuration is not in it: that is what a cohort compares."""
    return digest_of_value(
        {
            "modelDigest": run.spec["modelDigest"],
            "workloadDigest": run.spec["workloadDigest"],
            "qualityPolicy": run.spec["qualityPolicy"],
            "tokenizer": model.spec.get("tokenizer", {}).get("name"),
            "protocolKey": _protocol_key(run, workload),
            "topologyKey": _topology_key(run),
            "metricSetKey": _metric_set_key(run),
        }
    )


def arrival_with(concurrency: int | None, process: str | None = None) -> str | None:
    """Return a workload's `arrival`: its process, such as `poisson`, and then its limit on requests in flight.

    The format has no field for that limit. In `arrival` it is part of the digest, and so of the key.
    """
    if concurrency is None:
        return process
    limit = f"concurrency_{concurrency}"
    return f"{process}_{limit}" if process else limit


def concurrency_of(workload: Manifest) -> int | None:
    """Return the limit on requests in flight that `arrival_with` wrote, if there is one."""
    match = _CONCURRENCY.search(workload.spec.get("arrival", ""))
    return int(match[1]) if match else None


def _protocol_key(run: Manifest, workload: Manifest) -> str:
    parts = (
        run.spec["harness"]["name"],
        run.spec["harness"]["version"],
        run.spec.get("placement", UNSPECIFIED),
        "streaming" if workload.spec["streaming"] else "non_streaming",
        workload.spec["loadGeneration"],
    )
    return "/".join(parts)


def _topology_key(run: Manifest) -> str:
    topology = run.spec["topology"]
    parts = (
        topology.get("acceleratorVendor", UNKNOWN_VENDOR),
        topology["acceleratorModel"],
        f"{topology['acceleratorsPerNode']}x{topology['nodeCount']}",
        topology.get("interconnect", UNSPECIFIED),
    )
    return "/".join(parts)


def _metric_set_key(run: Manifest) -> str:
    names = {f"{one['metric']}·{one['statistic']}" for one in run.spec["measurements"]}
    return ",".join(sorted(names))


@dataclass(frozen=True)
class ComparedMetric:
    better: Better
    units: tuple[str, ...]
    """The spellings of its one unit, with the usual one first. The cohort key has no unit, so none is converted."""
    may_be_zero: bool = False


COMPARED = {
    "output_token_throughput_tps": ComparedMetric("higher", _TOKENS_PER_SECOND),
    "token_throughput_tps": ComparedMetric("higher", _TOKENS_PER_SECOND),
    "request_throughput_rps": ComparedMetric("higher", _REQUESTS_PER_SECOND),
    "goodput": ComparedMetric("higher", _REQUESTS_PER_SECOND, may_be_zero=True),
    "ttft_ms": ComparedMetric("lower", ("ms",)),
    # An output of one token has no time between tokens.
    "tpot_ms": ComparedMetric("lower", ("ms",), may_be_zero=True),
    "itl_ms": ComparedMetric("lower", ("ms",), may_be_zero=True),
    "e2e_latency_ms": ComparedMetric("lower", ("ms",)),
    "error_rate": ComparedMetric("lower", ("ratio", "fraction"), may_be_zero=True),
}
"""The metrics that are compared, in the order in which they are shown. Any other is only shown."""


def is_compared(metric: str, statistic: str) -> bool:
    return metric in COMPARED and statistic not in _SPREADS


def compared_figures(run: Manifest) -> dict[Metric, float]:
    """Return the run's figures that are compared. Every run of a cohort has the same metrics, in the same order."""
    by_statistic = sorted(run.spec["measurements"], key=lambda one: one["statistic"])
    figures = {}
    for name, known in COMPARED.items():
        for one in by_statistic:
            if one["metric"] == name and is_compared(name, one["statistic"]):
                figures[Metric(name, one["statistic"], known.units[0], known.better)] = one["value"]
    return figures


def has_compared_figure(run: Manifest) -> bool:
    return any(is_compared(one["metric"], one["statistic"]) for one in run.spec["measurements"])


def has_unexpected_unit(metric: str, statistic: str, unit: str) -> bool:
    return is_compared(metric, statistic) and unit not in COMPARED[metric].units
