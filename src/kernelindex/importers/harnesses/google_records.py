"""Reads Google Benchmark's names and records."""

import re
from collections import Counter, defaultdict
from collections.abc import Container, Mapping, Sequence
from dataclasses import dataclass, field

from kernelindex.format.findings import RefusedError, shown
from kernelindex.format.parsing.documents import Document
from kernelindex.importers.collector import Collector
from kernelindex.importers.files import AS_WRITTEN, finite, optional, required
from kernelindex.importers.harnesses.cases import Parameters

TEMPLATE = "template"
_NUMBER = re.compile(r"-?[0-9]+(\.[0-9]+)?")
_NAMED = re.compile(r"([^:=<>]+)[:=](?!:)(.+)")
_TEMPLATED = re.compile(r"([^<]+)<(.+)>")

_OLD_AGGREGATES = ("mean", "median", "stddev")

_ASSUMED = (
    "A closing `iterations:N` is taken for the library's setting, since aggregates alone cannot show that. "
    "If it is an argument, import a file with the repetitions."
)


@dataclass
class Records:
    """All the records of one benchmark."""

    name: str
    number: int
    """Which of the benchmarks of this name it is. `family_index` would change with `--benchmark_filter`."""
    repetitions: list[Document] = field(default_factory=list)
    aggregates: dict[str, Document] = field(default_factory=dict)

    @property
    def first(self) -> Document:
        return self.repetitions[0] if self.repetitions else next(iter(self.aggregates.values()))


@dataclass(frozen=True)
class Name:
    function: str
    parameters: Parameters
    manual_time: bool
    counts: Mapping[str, str | None]
    """The parts that were taken for the settings `iterations` and `repeats`."""


def is_complexity(record: Document) -> bool:
    """Tell whether a record is a fit of a family's complexity, which has no time."""
    return required(record, str, "name").endswith(("_BigO", "_RMS"))


def by_benchmark(records: Sequence[Document]) -> list[Records]:
    """Return the benchmarks in the order of the file. Raises RefusedError."""
    names = {required(record, str, "name") for record in records}
    benchmarks = []
    counts: Counter[str] = Counter()
    latest: dict[tuple[str, int | None], Records] = {}
    for record in records:
        name, aggregate = _name_and_aggregate(record, names)
        family = optional(record, int, "family_index")
        key = (name, family)
        if key not in latest or not _continues(latest[key], record, aggregate):
            # A family that repeats its arguments is still one benchmark, measured twice.
            if family is not None and key in latest:
                number = latest[key].number
            else:
                counts[name] += 1
                number = counts[name]
            latest[key] = Records(name, number)
            benchmarks.append(latest[key])
        if aggregate:
            latest[key].aggregates[aggregate] = record
        else:
            latest[key].repetitions.append(record)
    return benchmarks


def _name_and_aggregate(record: Document, names: Container[str]) -> tuple[str, str | None]:
    """Return the name of a record's benchmark, and which aggregate the record is, if it is one."""
    name = required(record, str, "name")
    base, _, suffix = name.rpartition("_")
    run_type = optional(record, str, "run_type")
    if run_type == "aggregate":
        return optional(record, str, "run_name") or base, optional(record, str, "aggregate_name") or suffix
    if run_type == "iteration":
        return name, None
    if run_type is not None:
        message = f"`run_type` is {shown(run_type)}, not iteration or aggregate."
        raise RefusedError(record.origin.place(("run_type",)).error("bad-value", message, AS_WRITTEN))
    # An old file marks an aggregate only by its suffix. A function may be called `row_mean` too,
    # but an aggregate comes with a standard deviation, or has its suffix after an argument.
    has_deviation = f"{base}_stddev" in names and f"{base}_mean" in names
    has_arguments = "/" in base and (base[-1].isdigit() or base.endswith("_time"))
    if has_deviation and has_arguments:
        return base, suffix
    if suffix in _OLD_AGGREGATES and (has_deviation or has_arguments):
        return base, suffix
    return name, None


def _continues(earlier: Records, record: Document, aggregate: str | None) -> bool:
    """Tell whether a record belongs with earlier ones of its name, rather than to another benchmark of that name."""
    if aggregate:
        return aggregate not in earlier.aggregates
    if earlier.aggregates:
        return False
    if "repetition_index" in record.value:
        return bool(record.value["repetition_index"] != earlier.first.value.get("repetition_index"))
    # Repetitions have the same number of iterations.
    return bool(record.value.get("iterations") == earlier.first.value.get("iterations"))


def names_of(benchmarks: Sequence[Records], collector: Collector) -> list[Name]:
    """Return each benchmark's name, taken apart. Raises RefusedError.

    A setting is the same throughout a family. So what varies within one is an argument.
    """
    readings: dict[tuple[object, str], set[str | None]] = defaultdict(set)
    for records in benchmarks:
        counts = _known_counts(records)
        name = parse_name(records.name, counts["iterations"], counts["repeats"])
        for word, part in name.counts.items():
            readings[_family(records), word].add("confirmed" if part and counts[word] else part)

    names = []
    for records in benchmarks:
        counts = _known_counts(records)
        arguments = [word for word in counts if len(readings[_family(records), word]) > 1]
        name = parse_name(records.name, counts["iterations"], counts["repeats"], arguments)
        if name.counts.get("iterations") and not records.repetitions:
            collector.note(_ASSUMED)
        names.append(name)
    return names


def _family(records: Records) -> object:
    """An old file does not number its families. There, names that differ only in their numbers are one."""
    return optional(records.first, int, "family_index"), re.sub("[0-9]+", "", records.name)


def _known_counts(records: Records) -> dict[str, int | None]:
    """Return one thread's iterations and the repetitions, where the records show them."""
    first = records.first
    threads = optional(first, int, "threads")
    if threads is None and "/threads:" not in records.name:
        threads = 1  # Old files have no such field.
    iterations = optional(first, int, "iterations")
    # An aggregate's `iterations` may count repetitions, and a record's counts those of all threads.
    of_one_thread = iterations // threads if records.repetitions and iterations and threads else None
    return {"iterations": of_one_thread, "repeats": optional(first, int, "repetitions")}


# Taking a name apart.


def parse_name(name: str, iterations: int | None, repetitions: int | None, arguments: Container[str] = ()) -> Name:
    """Split a name such as `Gemm<half, 128>/tiled/M:4096/64/min_time:0.100/manual_time`, and drop the settings.

    An author may call an argument `iterations` or `repeats`. So those are settings only if they agree with
    the counts of one thread's `iterations` and of `repetitions`, where these are known, and are not
    among the names that are known to be `arguments`.
    """
    first, *parts = _split(name, "/")
    threads = _take_last(parts, r"threads:\d+")
    # The library appends the settings in the reverse of this order.
    clock = _take_last(parts, "manual_time|real_time")
    _take_last(parts, "process_time")
    counts = {}
    for word, count in (("repeats", repetitions), ("iterations", iterations)):
        if word not in arguments:
            counts[word] = _take_last(parts, rf"{word}:{count or '[0-9]+'}")
    _take_last(parts, r"min_warmup_time:[\d.]+")
    _take_last(parts, r"min_time:[\d.]+")
    if threads:
        is_second = any(part.startswith("threads:") for part in parts)
        parts.append(f"host_{threads}" if is_second else threads)

    parameters: list[tuple[str, object]] = []
    if templated := _TEMPLATED.fullmatch(first):
        first = templated[1]
        for position, argument in enumerate(_split(templated[2], ","), 1):
            parameters.append((f"{TEMPLATE}{position}", _value(argument)))
    return Name(first, parameters + _arguments(parts), clock == "manual_time", counts)


def _arguments(parts: list[str]) -> list[tuple[str, object]]:
    """Name each part. Unnamed numbers are `arg1`, `arg2` and so on, and words are `case`, `case2` and so on."""
    arguments = []
    counts: Counter[str] = Counter()
    for part in parts:
        if named := _NAMED.fullmatch(part):
            arguments.append((named[1], _value(named[2])))
            continue
        stem = "arg" if _NUMBER.fullmatch(part) else "case"
        counts[stem] += 1
        name = f"{stem}{counts[stem]}"
        arguments.append(("case" if name == "case1" else name, _value(part)))
    return arguments


def _take_last(parts: list[str], pattern: str) -> str | None:
    return parts.pop() if parts and re.fullmatch(pattern, parts[-1]) else None


def _value(text: str) -> object:
    number = finite(text) if _NUMBER.fullmatch(text) else None
    return text if number is None else number


def _split(text: str, separator: str) -> list[str]:
    """Split the text at each separator that is outside brackets, or at every one if a bracket is never closed."""
    parts = []
    start = depth = 0
    for mark in re.finditer(rf"<<|[<(>){separator}]", text):
        if mark[0] in ("<", "("):
            depth += 1
        elif mark[0] in (">", ")"):
            depth = max(0, depth - 1)
        elif mark[0] == separator and depth == 0:
            parts.append(text[start : mark.start()])
            start = mark.end()
    parts += text[start:].split(separator) if depth else [text[start:]]
    return [part.strip() for part in parts]
