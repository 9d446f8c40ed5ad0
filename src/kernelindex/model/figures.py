"""Figures as people read them."""

import re
from collections.abc import Mapping, Sequence

from kernelindex.model.index import Counts, Environment, Metric, Operation, Workload

_TIME_SCALES = ((1e9, "s"), (1e6, "ms"), (1e3, "µs"), (1, "ns"))


def short_key(digest: str) -> str:
    """The fewest digits that a command takes for a digest."""
    return digest[7:15]


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def listed(names: Sequence[str], most: int = 4) -> str:
    *first, last = [*names[: most - 1], f"{len(names) - most + 1:,} more"] if len(names) > most else names or [""]
    return f"{', '.join(first)} and {last}" if first else last


def all_sizes(operation: Operation, workload: Workload) -> dict[str, int]:
    return {**operation.constants, **workload.axes}


def axis_words(axes: Mapping[str, int]) -> str:
    return " ".join(f"{axis}={size}" for axis, size in axes.items())


def sizes(workload: Workload) -> str:
    return axis_words(workload.axes) or workload.name


def gpu_name(machine: Environment) -> str:
    return f"{machine.product.removeprefix('NVIDIA ')} {machine.form_factor or ''}".strip()


def machine_words(machine: Environment) -> str:
    """All that a search for a GPU can match."""
    return " ".join(filter(None, (machine.vendor, machine.product, machine.form_factor, machine.architecture)))


def size_of(counts: Counts) -> str:
    runs, groups = counted(counts.runs, "run"), counted(counts.groups, "group")
    return f"{runs} in {groups} of {counted(counts.operations, 'operation')}"


def figure(value: float | None, metric: Metric | None) -> str:
    if value is None or metric is None:
        return "-"
    if metric.unit != "ns":
        return f"{value:{',.0f' if abs(value) >= 1000 else '.4g'}} {unit_name(metric.unit)}"
    scale, unit = scale_of(value, metric)
    return f"{value / scale:.4g} {unit}"


def unit_name(unit: str) -> str:
    """`gb_s` is GB/s, and `mib` MiB."""
    name = re.sub(r"\A([kmgt])(i?)b(?=_s\Z|\Z)", lambda found: f"{found[1].upper()}{found[2]}B", unit)
    return name.upper() if re.fullmatch(r"[gtp]?flops|[gt]ops", name) else re.sub(r"_s\Z", "/s", name)


def scale_of(value: float, metric: Metric) -> tuple[float, str]:
    """The unit in which a value is shown, and how many of the metric's own that is."""
    steps = _TIME_SCALES if metric.unit == "ns" else ((1, metric.unit),)
    return next((step for step in steps if value >= step[0]), steps[-1])


def speedup(ratio: float | None) -> str:
    return "-" if ratio is None else f"{ratio:.2f}×"


def clipped(text: str, width: int) -> str:
    """Cut between words where there are any, so that `dim=393216` never reads as `dim=393`."""
    if len(text) <= width:
        return text
    whole_words = text[: width - 1].rpartition(" ")[0]
    return f"{whole_words} …" if whole_words else f"{text[: width - 1]}…"
