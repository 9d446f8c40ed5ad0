"""A model's coverage: the best kernel that can ship for each of its needs, or why there is none."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

from kernelindex.analysis.leads import ranked_best_first
from kernelindex.analysis.matching import is_machine, permits
from kernelindex.analysis.models.architectures import Decoder
from kernelindex.analysis.models.configuration import MAX_SIZE
from kernelindex.analysis.models.known import find_model, tagged_needs
from kernelindex.analysis.models.needs import (
    HALF_DTYPES,
    NARROW_DTYPES,
    WIDE_DTYPES,
    Need,
    computes,
    contradicts,
    is_precision,
    needs_of,
    precision_of,
    stated_sizes,
)
from kernelindex.analysis.published import IndexReader, refuse_early_index, shared_fields
from kernelindex.format.findings import choose_from, shown, wrong_argument
from kernelindex.format.kinds import CASE
from kernelindex.format.names import plain_dtype
from kernelindex.format.published.index import (
    CatalogEntry,
    Environment,
    Group,
    Metric,
    Operation,
    Outcome,
    Run,
    Workload,
)
from kernelindex.format.units import NANOSECONDS_IN
from kernelindex.format.wording.cases import machine_words
from kernelindex.format.wording.text import counted, dotted, listed, short_key

_TAGGED_NOTE = (
    "These are the operations that submitters tagged with the model. Their sizes may be one GPU's share of it. "
    "Give its config.json for all that it needs."
)
_PARALLEL_NOTE = "Sizes are one GPU's share. The all-reduces between the GPUs are not listed."


@dataclass(frozen=True)
class Deployment:
    """Where and how a model is to run."""

    gpu: str
    tokens: int = 1
    """In one step: the sequences of a decoding batch, or the prompt tokens of a prefill."""
    dtype: str | None = None
    """Of the activations. None accepts any."""
    weight_dtype: str | None = None
    """Of the projections and experts, if they are quantised."""
    licences: tuple[str, ...] = ()
    """Those that are accepted. With none, any known licence is."""


@dataclass(frozen=True)
class Choice(Outcome):
    """A group, and its best run that can ship. `lead` describes the group's best run, which need not be `run`."""

    run: Run
    metric: Metric | None
    """What is compared; null for runs with no measurement."""
    operation: Operation
    workload: Workload
    environment: Environment
    differences: tuple[str, ...]
    """How the measured case differs from the one that is needed."""
    alternatives: tuple[str, ...]
    """The digests of other operations that would do, such as attention with another page size."""


@dataclass(frozen=True)
class ModelRow:
    need: Need
    """One operation of a model. Its computation and sizes have the names of `format/computations.toml`."""
    choice: Choice | None
    """A group, and its best run that can ship. `lead` describes the group's best run, which need not be `run`."""
    reason: str | None = None
    """Why there is no choice."""


@dataclass(frozen=True)
class ModelAnswer:
    model: str
    """Its name in the index, or its configuration's `model_type`."""
    summary: str
    deployment: Deployment
    tensor_parallel: int
    rows: tuple[ModelRow, ...]
    notes: tuple[str, ...]


def answer_model(
    reader: IndexReader,
    model: Decoder | str,
    gpu: str,
    tokens: int,
    tensor_parallel: int,
    dtype: str | None,
    licences: tuple[str, ...],
) -> ModelAnswer:
    """Choose a kernel for each of a model's operations. Raises RefusedError if it is unknown or not understood."""
    for name, number in (("--tokens", tokens), ("--tensor-parallel", tensor_parallel)):
        if not 1 <= number <= MAX_SIZE:
            raise wrong_argument(name, f"It is {number}.", f"Give a number from 1 to {MAX_SIZE:,}.")
    if not gpu.strip():
        raise wrong_argument("--gpu", "It is empty.", "Give a name such as h100.")
    catalog = reader.catalog
    refuse_early_index(catalog, "`model`")
    deployment = Deployment(gpu, tokens, licences=licences)
    if isinstance(model, Decoder):
        name = model.model_type
        needs = needs_of(model, tensor_parallel)
        notes = (*model.notes, _PARALLEL_NOTE) if tensor_parallel > 1 else model.notes
        deployment = replace(deployment, dtype=model.dtype or "bf16")
    else:
        known = find_model(catalog, model)
        if tensor_parallel > 1:
            message = "A model that is known only by its name cannot be split."
            raise wrong_argument("--tensor-parallel", message, "Give the path of its config.json.")
        name = known.name
        needs = tagged_needs(known, catalog)
        notes = (_TAGGED_NOTE,)
    if dtype is not None:
        deployment = _with_dtype(deployment, dtype)

    groups: list[Group] = []
    entries = _entries_to_read(needs, catalog.operations, gpu)
    for operation in reader.each(reader.operation, entries):
        groups += operation.groups
    rows = tuple(cover(need, deployment, catalog.operations, groups)[0] for need in needs)
    machines = {machine for entry in catalog.operations for machine in entry.machines}
    if machines and not any(is_machine(gpu, machine) for machine in machines):
        gpus = sorted({name for entry in catalog.operations for name in entry.gpus})
        notes = (f"The index has no results on {gpu}. It has {listed(gpus, 12)}.", *notes)
    summary = _summary(name, deployment, tensor_parallel, rows)
    return ModelAnswer(name, summary, deployment, tensor_parallel, rows, notes)


def _with_dtype(deployment: Deployment, dtype: str) -> Deployment:
    plain = plain_dtype(dtype).partition("_")[0]
    if plain in WIDE_DTYPES:
        return replace(deployment, dtype=plain)
    if plain in NARROW_DTYPES:
        return replace(deployment, weight_dtype=plain)
    hint = choose_from(plain, (*WIDE_DTYPES, *NARROW_DTYPES))
    raise wrong_argument("--dtype", f"{shown(dtype)} is no dtype of a model.", hint)


def _entries_to_read(needs: Sequence[Need], entries: Iterable[CatalogEntry], gpu: str) -> list[CatalogEntry]:
    """Return the operations that may cover a need, as far as the catalog shows."""
    chosen = []
    for entry in entries:
        sizes = stated_sizes(entry)
        if any(computes(entry, need) and not contradicts(sizes, need) for need in needs) and _ran_on_gpu(entry, gpu):
            chosen.append(entry)
    return chosen


def _ran_on_gpu(entry: CatalogEntry, gpu: str) -> bool:
    return any(is_machine(gpu, machine) for machine in entry.machines)


def _summary(name: str, deployment: Deployment, gpu_count: int, rows: Sequence[ModelRow]) -> str:
    gpus = deployment.gpu if gpu_count == 1 else f"{gpu_count} × {deployment.gpu}"
    weights = f"{deployment.weight_dtype} weights" if deployment.weight_dtype else None
    subject = dotted(f"{name} on {gpus}", counted(deployment.tokens, "token"), deployment.dtype, weights)
    covered = sum(row.choice is not None for row in rows)
    return f"{subject}: a kernel that can ship for {covered} of {counted(len(rows), 'operation')}."


def cover(
    need: Need, deployment: Deployment, entries: Sequence[CatalogEntry], groups: Iterable[Group]
) -> tuple[ModelRow, Group | None]:
    """Choose a kernel from `groups`, ranking only inside each. `entries` is the whole catalog.

    Return the need's row, and the group that it chose or that its reason names, if any.
    """
    sized = [group for group in groups if _is_case_of(group, need, deployment.gpu)]
    if not sized:
        return ModelRow(need, None, _why_unmeasured(need, deployment.gpu, entries)), None
    dtype = (deployment.weight_dtype if need.can_be_quantised else None) or deployment.dtype
    typed = [group for group in sized if _can_stand_in(precision_of(group), dtype)]
    if not typed:
        found = sorted({precision_of(group) or "an unstated dtype" for group in sized})
        return ModelRow(need, None, f"It was measured only in {listed(found)}, and not in {dtype}."), None

    tokens = deployment.tokens * need.rows_per_token
    typed.sort(key=lambda group: _nearness(group, tokens, dtype))
    shipping = [(group, run) for group in typed if (run := _best_that_ships(group, deployment.licences))]
    if not shipping:
        lack = "an accepted licence" if deployment.licences else "a known licence"
        reason = f"No ranked, possible kernel has {lack} and source or a recipe. See group {short_key(typed[0].key)}."
        return ModelRow(need, None, reason), typed[0]
    group, run = shipping[0]
    others = {other.operation.digest for other, _ in shipping} - {group.operation.digest}
    choice = Choice(
        **shared_fields(group, Outcome),
        run=run,
        metric=group.metric,
        operation=group.operation,
        workload=group.workload,
        environment=group.environment,
        differences=tuple(_differences(group, need, tokens, dtype)),
        alternatives=tuple(sorted(others)),
    )
    return ModelRow(need, choice), group


def _is_case_of(group: Group, need: Need, gpu: str) -> bool:
    """Check whether a group measures the speed of the needed operation, at any number of tokens."""
    metric = group.metric
    if not metric or (metric.unit not in NANOSECONDS_IN and metric.better != "higher"):
        return False
    if group.workload.kind != CASE or not computes(group.operation, need):
        return False
    sizes = stated_sizes(group.operation, group.workload)
    return need.sizes.items() <= sizes.items() and is_machine(gpu, machine_words(group.environment))


def _why_unmeasured(need: Need, gpu: str, entries: Sequence[CatalogEntry]) -> str:
    if need.computation is None and not need.operations:
        return "Most models need it, and no such operation is tagged with this one."
    same_kind = [entry for entry in entries if entry.group_count and computes(entry, need)]
    if not same_kind:
        return "The index has no results for such an operation."
    here = [entry for entry in same_kind if _ran_on_gpu(entry, gpu)]
    if not here:
        products = sorted({product.removeprefix("NVIDIA ") for entry in same_kind for product in entry.gpus})
        return f"Such an operation was measured only on {listed(products)}."
    reason = "Its speed was not measured on this GPU at these sizes."
    comparable = [entry for entry in here if need.sizes.keys() <= stated_sizes(entry).keys()]
    nearest = min(comparable, key=lambda entry: _distance(entry, need), default=None)
    if nearest and contradicts(stated_sizes(nearest), need):
        reason += f" The nearest is {nearest.name}."
    return reason


def _distance(entry: CatalogEntry, need: Need) -> tuple[bool, float]:
    """Measure by ratio how far an operation's sizes are from a need's. Quantised operations come last."""
    sizes = stated_sizes(entry)
    gaps = [abs(math.log(max(sizes[name], 1) / max(size, 1))) for name, size in need.sizes.items()]
    is_quantised = bool(entry.computation and entry.computation.precisions)
    return is_quantised, sum(gaps)


def _can_stand_in(found: str | None, wanted: str | None) -> bool:
    """Check a precision. A GPU is as fast in fp16 as in bf16, so one stands in for the other, and the row says so."""
    if wanted is None or is_precision(found, wanted):
        return True
    if found is None:
        return wanted in WIDE_DTYPES
    return found in HALF_DTYPES and wanted in HALF_DTYPES


def _nearness(group: Group, tokens: int, dtype: str | None) -> tuple[object, ...]:
    """Order groups by how well they fit. Their figures play no part, since groups are not comparable."""
    found = precision_of(group)
    is_other_dtype = dtype is not None and not is_precision(found, dtype)
    measured = stated_sizes(group.operation, group.workload).get("tokens", 0)
    gap = max(measured, tokens) / min(measured, tokens) if measured > 0 else math.inf
    is_rate = group.metric is not None and group.metric.better == "higher"
    # The largest case, such as the longest context, depends least on the cost of a launch.
    largest_size = max(group.workload.axes.values(), default=0)
    return is_other_dtype, found is None, gap, is_rate, -len(group.runs), -largest_size, group.key


def _best_that_ships(group: Group, licences: Sequence[str]) -> Run | None:
    for run in ranked_best_first(group.runs, group.metric):
        is_accepted = not licences or permits(licences, run.implementation.licence)
        if run.deployable and is_accepted and not run.impossible:
            return run
    return None


def _differences(group: Group, need: Need, tokens: int, dtype: str | None) -> Iterator[str]:
    measured = stated_sizes(group.operation, group.workload).get("tokens")
    if measured is None:
        yield "tokens unstated"
    elif measured != tokens:
        yield f"{counted(measured, 'row' if need.rows_per_token > 1 else 'token')}, not {tokens:,}"
    found = precision_of(group)
    if dtype and not is_precision(found, dtype):
        yield f"{found}, not {dtype}" if found else "dtype unstated"
