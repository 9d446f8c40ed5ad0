"""Timing samples, and the statistics that a run states of them."""

import json
import math
import statistics
from collections.abc import Mapping, Sequence
from typing import Any

from kernelindex.format.parsing.scalars import NUMBER_LIMIT

_EACH_TAIL = 0.025
_TOLERANCE_NS = 1


def latency_of(samples: Sequence[int]) -> dict[str, Any]:
    """Return the latency statistics of two or more samples, in nanoseconds."""
    median = statistics.median(samples)
    twentieths = statistics.quantiles(samples, n=20, method="inclusive")
    figures = {
        "median": median,
        "mean": statistics.mean(samples),
        "p05": twentieths[0],
        "p95": twentieths[-1],
        "minimum": min(samples),
        "maximum": max(samples),
        "mad": statistics.median(abs(sample - median) for sample in samples),
    }
    latency: dict[str, Any] = {name: round(value) for name, value in figures.items()}
    if interval := median_interval(samples):
        latency["confidence95"] = list(interval)
    return latency


def median_interval(samples: Sequence[int]) -> tuple[int, int] | None:
    """Return the 95% confidence interval of the median, or None for five samples or fewer.

    Its ends are the two samples nearest the middle that have the true median between them at least
    95% of the time. The number of samples below the true median is binomial, whatever their
    distribution.
    """
    ordered = sorted(samples)
    count = len(samples)
    tail = 0.0
    for below in range(count):
        tail += _chance_of_exactly(below, count)
        if tail > _EACH_TAIL:
            if below == 0:
                return None
            return ordered[below - 1], ordered[count - below]
    return None


def _chance_of_exactly(below: int, count: int) -> float:
    """Return the chance that exactly `below` of `count` samples are below the true median."""
    log_ways = math.lgamma(count + 1) - math.lgamma(below + 1) - math.lgamma(count - below + 1)
    return math.exp(log_ways - count * math.log(2))


def samples_problem(data: bytes, timing: Mapping[str, Any]) -> str | None:
    """Say how a file of samples disagrees with a run's timing, or return None if it agrees.

    The text completes a sentence that starts "The raw samples".
    """
    samples = _parse_samples(data)
    if not samples:
        return "are not a JSON array of nanoseconds"
    differences = []
    if timing.get("samples", len(samples)) != len(samples):
        differences.append(f"a count of {len(samples)}, not {timing['samples']}")
    computed = {
        "mean": statistics.mean(samples),
        "median": statistics.median(samples),
        "minimum": min(samples),
        "maximum": max(samples),
    }
    for name, value in computed.items():
        stated = timing.get("latencyNs", {}).get(name, value)
        if abs(stated - value) > _TOLERANCE_NS:
            differences.append(f"a {name} of {round(value)} ns, not {stated}")
    if not differences:
        return None
    return f"give {' and '.join(differences)}"


def _parse_samples(data: bytes) -> list[float] | None:
    try:
        values = json.loads(data)
    except (ValueError, RecursionError):
        return None
    if not isinstance(values, list):
        return None
    for value in values:
        if type(value) not in (int, float) or not 0 <= value < NUMBER_LIMIT:
            return None
    return values
