"""Every run as one flat table: CSV, JSON Lines or Parquet."""

import json
import unicodedata
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from types import SimpleNamespace
from typing import IO, Any

from kernelindex.format.findings import Place, SetupError
from kernelindex.format.published.dossier import Measurement
from kernelindex.format.published.index import Group, Run
from kernelindex.format.published.serving import Cohort, ServingRun
from kernelindex.format.serialise import inert_json
from kernelindex.format.wording.cases import all_sizes
from kernelindex.format.wording.serving import bound_words
from kernelindex.format.wording.text import inert

_FORMULA_STARTS = ("=", "+", "-", "@")

_Get = Callable[[Group, Run], Any]

# Each column's type, and where `_row` finds its value. Add new columns at the end, and never rename one.
SERVING_COLUMNS: dict[str, tuple[type, str]] = {
    "model": (str, "cohort.model.model"),
    "workload": (str, "cohort.workload.name"),
    "load_generation": (str, "cohort.workload.load_generation"),
    "concurrency": (int, "cohort.workload.concurrency"),
    "request_rate": (float, "cohort.workload.request_rate"),
    "prompt_tokens": (float, "cohort.workload.prompt_tokens.mean"),
    "output_tokens": (float, "cohort.workload.output_tokens.mean"),
    "declared_bounds": (str, "declared_bounds"),
    "accelerator": (str, "cohort.topology.accelerator"),
    "gpu_family": (str, "cohort.topology.family"),
    "accelerators_per_node": (int, "cohort.topology.per_node"),
    "nodes": (int, "cohort.topology.nodes"),
    "harness": (str, "cohort.harness.name"),
    "harness_version": (str, "cohort.harness.version"),
    "quality_policy": (str, "cohort.quality_policy"),
    "stack": (str, "run.stack.project"),
    "stack_revision": (str, "run.stack.revision"),
    "configuration": (str, "run.configuration.name"),
    "dtype": (str, "run.configuration.dtype"),
    "quantization": (str, "run.configuration.quantization"),
    "settings": (str, "settings"),
    "metric": (str, "measurement.metric"),
    "statistic": (str, "measurement.statistic"),
    "unit": (str, "measurement.unit"),
    "value": (float, "measurement.value"),
    "better": (str, "better"),
    "on_frontier": (bool, "run.on_frontier"),
    "reasons": (str, "reasons"),
    "status": (str, "run.status"),
    "stale": (bool, "run.stale"),
    "observed_at": (str, "run.observed_at"),
    "published_at": (str, "run.published_at"),
    "source": (str, "run.source.slug"),
    "scenario": (str, "run.source.scenario"),
    "division": (str, "run.source.division"),
    "external_id": (str, "run.source.external_id"),
    "caveats": (str, "caveats"),
    "name": (str, "run.name"),
    "title": (str, "run.title"),
    "digest": (str, "run.digest"),
    "key": (str, "cohort.key"),
    "model_digest": (str, "cohort.model.digest"),
    "workload_digest": (str, "cohort.workload.digest"),
    "configuration_digest": (str, "run.configuration.digest"),
}


@dataclass(frozen=True)
class FlatTable:
    types: Mapping[str, type]
    """Each column's type, by its name."""
    rows: Iterable[dict[str, Any]]


def value_at(start: object, path: str) -> Any:
    """Follow a path of attributes, such as `limit.bound`. Return None if any step is None."""
    value = start
    for name in path.split("."):
        if value is None:
            return None
        value = getattr(value, name)
    return value


def _of_group(path: str) -> _Get:
    return lambda group, run: value_at(group, path)


def _of_run(path: str) -> _Get:
    return lambda group, run: value_at(run, path)


# These names are published. Add new columns at the end, and never rename one.
COLUMNS: dict[str, tuple[type, _Get]] = {
    "operation": (str, _of_group("operation.name")),
    "operation_title": (str, _of_group("operation.title")),
    "family": (str, _of_group("operation.family")),
    "workload": (str, _of_group("workload.name")),
    "axes": (str, lambda group, run: json.dumps(all_sizes(group.operation, group.workload))),
    "dtypes": (str, lambda group, run: " ".join(group.workload.dtypes) or None),
    "vendor": (str, _of_group("environment.vendor")),
    "gpu": (str, _of_group("environment.product")),
    "form_factor": (str, _of_group("environment.form_factor")),
    "architecture": (str, _of_group("environment.architecture")),
    "environment": (str, _of_group("environment.name")),
    "protocol": (str, _of_group("protocol.name")),
    "implementation": (str, _of_run("implementation.name")),
    "label": (str, _of_run("implementation.label")),
    "project": (str, _of_run("implementation.project.title")),
    "revision": (str, _of_run("implementation.revision")),
    "language": (str, _of_run("implementation.language")),
    "licence": (str, _of_run("implementation.licence")),
    "is_baseline": (bool, _of_run("implementation.baseline")),
    "metric": (str, _of_group("metric.name")),
    "statistic": (str, _of_group("metric.statistic")),
    "unit": (str, _of_group("metric.unit")),
    "better": (str, _of_group("metric.better")),
    "value": (float, _of_run("value")),
    "interval_low": (float, lambda group, run: run.interval[0] if run.interval else None),
    "interval_high": (float, lambda group, run: run.interval[1] if run.interval else None),
    "speedup": (float, _of_run("speedup")),
    "rank": (int, _of_run("rank")),
    "is_best": (bool, lambda group, run: run.digest == group.best),
    "lead": (str, _of_group("lead")),
    "profile": (str, _of_group("profile")),
    "reasons": (str, lambda group, run: " ".join(run.reasons) or None),
    "status": (str, _of_run("status")),
    "evidence": (str, _of_run("evidence")),
    "stale": (bool, _of_run("stale")),
    "disputed": (bool, _of_run("disputed")),
    "deployable": (bool, _of_run("deployable")),
    "correctness_checked": (bool, _of_run("correctness_checked")),
    "observed_at": (str, _of_run("observed_at")),
    "published_at": (str, _of_run("published_at")),
    "source": (str, _of_run("source")),
    "caveat": (str, _of_run("caveat")),
    "name": (str, _of_run("name")),
    "title": (str, _of_run("title")),
    "digest": (str, _of_run("digest")),
    "key": (str, _of_group("key")),
    "operation_digest": (str, _of_group("operation.digest")),
    "workload_digest": (str, _of_group("workload.digest")),
    "protocol_digest": (str, _of_group("protocol.digest")),
    "environment_digest": (str, _of_group("environment.digest")),
    "implementation_digest": (str, _of_run("implementation.digest")),
    "gpu_family": (str, _of_group("environment.family")),
    "gpu_variant": (str, _of_group("environment.variant")),
    "share_of_limit": (float, _of_run("share_of_limit")),
    "impossible": (bool, _of_run("impossible")),
    "limit_floor_ns": (float, _of_group("limit.floor_ns")),
    "limit_bound": (str, _of_group("limit.bound")),
    "limit_bytes": (int, _of_group("limit.bytes")),
    "limit_flops": (int, _of_group("limit.flops")),
    "limit_complete": (bool, _of_group("limit.complete")),
    "limit_launch_bound": (bool, _of_group("limit.launch_bound")),
    "limit_stated": (bool, _of_group("limit.stated")),
    "kernel": (str, lambda group, run: run.implementation.kernel),
    "standing": (str, _of_group("standing")),
    "paired_speedup": (float, _of_run("paired_speedup")),
}


def rows(groups: Iterable[Group]) -> Iterator[dict[str, Any]]:
    """Yield one row per run, ranked or not. Ranks compare only among rows with the same `key`."""
    for group in groups:
        for run in group.runs:
            row = {}
            for name, (column_type, get) in COLUMNS.items():
                value = get(group, run)
                # Converting gives a column one type, whatever its first rows hold.
                row[name] = None if value is None else column_type(value)
            yield row


def kernel_table(groups: Iterable[Group]) -> FlatTable:
    return FlatTable({name: column_type for name, (column_type, _) in COLUMNS.items()}, rows(groups))


def table_writer(table_format: str) -> Callable[[FlatTable, IO[bytes]], None]:
    """Return the function that writes this format.

    Raise SetupError if Parquet's library is missing, so that this is known before any work is done.
    """
    if table_format == "parquet":
        try:
            import pyarrow.parquet  # noqa: F401
        except ImportError:
            hint = "Run `pip install pyarrow`, or install this tool with its `parquet` extra."
            raise SetupError(Place("--format").error("no-pyarrow", "Parquet needs pyarrow.", hint)) from None
    writers = {"csv": _write_csv, "jsonl": _write_json_lines, "parquet": _write_parquet}
    return writers[table_format]


def _write_csv(table: FlatTable, file: IO[bytes]) -> None:
    """Write CSV by hand: before Python 3.12, the csv module cannot quote all text and leave nulls bare."""
    file.write(f"{','.join(table.types)}\n".encode())
    for row in table.rows:
        line = ",".join(map(_cell, row.values()))
        file.write(f"{line}\n".encode())


def _cell(value: object) -> str:
    """Write one CSV cell. Text is always quoted, so that no locale's separator can split it."""
    if value is None:
        return ""
    if not isinstance(value, str):
        return json.dumps(value)
    text = inert(value).replace('"', '""')
    normalised = unicodedata.normalize("NFKC", text).lstrip()
    if normalised.startswith(_FORMULA_STARTS):
        text = "'" + text  # This stops a spreadsheet from running the text as a formula.
    return f'"{text}"'


def _write_json_lines(table: FlatTable, file: IO[bytes]) -> None:
    for row in table.rows:
        file.write(inert_json(row).encode() + b"\n")


def _write_parquet(table: FlatTable, file: IO[bytes]) -> None:
    import pyarrow
    import pyarrow.parquet

    types = {str: pyarrow.string(), bool: pyarrow.bool_(), int: pyarrow.int64(), float: pyarrow.float64()}
    schema = pyarrow.schema([(name, types[kind]) for name, kind in table.types.items()])
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist(list(table.rows), schema), file)


# Every serving run as one flat table, with a row for each measurement, because runs have different metrics.


def serving_table(cohorts: Iterable[Cohort]) -> FlatTable:
    """Return the table. Values compare only among rows with the same `key`, `metric` and `statistic`."""
    return FlatTable({name: column_type for name, (column_type, _) in SERVING_COLUMNS.items()}, _rows(cohorts))


def _rows(cohorts: Iterable[Cohort]) -> Iterator[dict[str, Any]]:
    for cohort in cohorts:
        for run in cohort.runs:
            for measurement in run.measurements:
                yield _row(cohort, run, measurement)


def _row(cohort: Cohort, run: ServingRun, measurement: Measurement) -> dict[str, Any]:
    directions = {(metric.name, metric.statistic): metric.better for metric in cohort.metrics}
    options = {f"options.{name}": text for name, text in run.configuration.options.items()}
    facts = SimpleNamespace(
        cohort=cohort,
        run=run,
        measurement=measurement,
        declared_bounds=", ".join(map(bound_words, cohort.workload.slo)) or None,
        settings=json.dumps({**run.configuration.settings, **options}),
        better=directions.get((measurement.metric, measurement.statistic)),
        reasons=" ".join(run.reasons) or None,
        caveats="; ".join(run.caveats) or None,
    )
    row = {}
    for name, (column_type, path) in SERVING_COLUMNS.items():
        value = value_at(facts, path)
        row[name] = None if value is None else column_type(value)
    return row
