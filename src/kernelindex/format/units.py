"""Units: which way is better for each, and the form in which a run states a figure."""

import re
from decimal import ROUND_HALF_UP, Decimal
from typing import Any

from kernelindex.format.published.index import Better, Metric

NANOSECONDS_IN = {"ns": 1, "us": 10**3, "ms": 10**6, "s": 10**9}
TFLOPS_IN = {"flops": 1e-12, "gflops": 1e-3, "tflops": 1, "pflops": 1e3, "gops": 1e-3, "tops": 1}
GB_S_IN = {"bytes_s": 1e-9, "mb_s": 1e-3, "gb_s": 1, "tb_s": 1e3, "mib_s": 2**20 / 1e9, "gib_s": 2**30 / 1e9}
_BYTES = ("bytes", "kb", "mb", "gb", "kib", "mib", "gib")
_RATES = (*TFLOPS_IN, *GB_S_IN, "ops_s", "items_s", "samples_s", "tokens_s")

BETTER: dict[str, Better] = {
    **dict.fromkeys(NANOSECONDS_IN, "lower"),
    **dict.fromkeys(_BYTES, "lower"),
    **dict.fromkeys(_RATES, "higher"),
}

_SPELLINGS = (
    (r"^μ|^micro", "u"),
    (r"^milli", "m"),
    (r"^nano", "n"),
    (r"sec(ond)?s?$", "s"),
    (r"flops?/s$", "flops"),
    (r"^([gt])ops?/s$", r"\1ops"),
    (r"^(b|byte)(?=/|$)", "bytes"),
    (r"^tok(en)?/", "tokens/"),
    (r"/", "_"),
)
# `Gb` means gigabits, and must not be read as `GB`.
_BITS = re.compile(r"[KMGT]b(/s)?")


def unit_of(text: str) -> str | None:
    """Return the registry's name for a unit, such as `gb_s` for `GB/s`, or None for an unknown unit."""
    unit = "".join(text.split()).casefold()
    for spelling, plain in _SPELLINGS:
        unit = re.sub(spelling, plain, unit)
    if unit not in BETTER or _BITS.fullmatch(text.strip()):
        return None
    return unit


def is_time(unit: str) -> bool:
    return unit in NANOSECONDS_IN


def nanoseconds(value: float, unit: str) -> int:
    """Convert a time to whole nanoseconds.

    The arithmetic is decimal, so a figure gives the same result however many zeros it was saved with.
    """
    exact = Decimal(str(value)) * NANOSECONDS_IN[unit]
    return int(exact.to_integral_value(ROUND_HALF_UP))


def measurement(value: float, unit: str, statistic: str, metric: str | None = None) -> dict[str, Any]:
    """Return one entry of a run's `measurements`. A time becomes nanoseconds, and no other unit is converted."""
    if is_time(unit):
        return {"metric": "latency", "unit": "ns", "statistic": statistic, "value": nanoseconds(value, unit)}
    if not metric:
        metric = "throughput" if BETTER[unit] == "higher" else "memory"
    return {"metric": metric, "unit": unit, "statistic": statistic, "value": value}


def as_primary(first: dict[str, Any], *others: dict[str, Any]) -> dict[str, Any]:
    """Return the `spec` fields of a run that is ranked by the `first` measurement."""
    statistic = first["statistic"]
    if first["unit"] == "ns" and statistic in ("mean", "median"):
        timing = {"primaryStatistic": statistic, "latencyNs": {statistic: first["value"]}}
        return {"timing": timing, "measurements": list(others) or None}
    return {"measurements": [first, *others]}


def metric_in_key(metric: Metric) -> str:
    return f"{metric.name}:{metric.statistic}:{metric.unit}"
