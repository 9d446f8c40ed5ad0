"""Samples as the figures that a run states."""

import math
import statistics
from collections.abc import Sequence
from typing import Any

_EACH_TAIL = 0.025


def latency_of(samples: Sequence[int]) -> dict[str, Any]:
    """For two or more, in nanoseconds."""
    median, twentieths = statistics.median(samples), statistics.quantiles(samples, n=20, method="inclusive")
    figures = {
        "median": median,
        "mean": statistics.mean(samples),
        "p05": twentieths[0],
        "p95": twentieths[-1],
        "minimum": min(samples),
        "maximum": max(samples),
        "mad": statistics.median(abs(sample - median) for sample in samples),
    }
    interval = median_interval(samples)
    return {name: round(value) for name, value in figures.items()} | (
        {"confidence95": list(interval)} if interval else {}
    )


def median_interval(samples: Sequence[int]) -> tuple[int, int] | None:
    """The two samples nearest the middle that hold the true median between them at least 95% of the time.

    How many samples fall below the true median is binomial, whatever their distribution. Five are too few.
    """
    ordered, count = sorted(samples), len(samples)
    tail = 0.0
    for below in range(count):
        tail += math.exp(
            math.lgamma(count + 1) - math.lgamma(below + 1) - math.lgamma(count - below + 1) - count * math.log(2)
        )
        if tail > _EACH_TAIL:
            return (ordered[below - 1], ordered[count - below]) if below else None
    return None
