"""The `record` function, which turns callables and their inputs into manifests."""

import itertools
import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from kernelindex.bench.case import Case, Entrant, record_case
from kernelindex.bench.inputs import (
    FILE_NAME,
    fresh_inputs_from,
    input_data,
    made_inputs,
    needing_gradients,
    with_backward,
)
from kernelindex.bench.kernels import IdentifiedKernel, Kernel, identify, implementation_of
from kernelindex.bench.published import PublishedOperation, find_published
from kernelindex.bench.recording import Files, Recording, joined
from kernelindex.bench.reruns import rebuilding
from kernelindex.bench.reruns.jobs import DEFAULT_TIME_LIMIT, check_time_limit
from kernelindex.bench.reruns.rivals import Rivals, find_rivals
from kernelindex.bench.source import stored_code
from kernelindex.bench.source.capture import capture
from kernelindex.bench.timers import MAX_SAMPLES, MIN_SAMPLES, OwnTimer
from kernelindex.format import kinds
from kernelindex.format.digests import digest_of_bytes
from kernelindex.format.findings import Finding, Place, RefusedError, wrong_argument
from kernelindex.format.limits import MAX_ARTIFACT_BYTES
from kernelindex.format.manifests import Manifest
from kernelindex.format.names import plain_dtype
from kernelindex.format.naming import named_manifest
from kernelindex.format.parsing.documents import Origin
from kernelindex.format.wording.text import listed
from kernelindex.registry.contents import Registry
from kernelindex.registry.tree import FolderTree, find_root

Sizes = Mapping[str, Any] | Sequence[Mapping[str, Any]]

MAX_CASES = 1000
_PASSES = ("forward", "backward")

_ORIGIN = Origin(Place("record"))


# The cases of a whole benchmark: every size, in every dtype, for every pass.


@dataclass(frozen=True)
class Point:
    arguments: Mapping[str, Any]
    """What the function that makes the inputs is called with."""
    backward: bool
    label: str


def points_of(sizes: Sizes | None, dtypes: Sequence[Any] | None, passes: Sequence[str]) -> list[Point]:
    """Return the cases in the order in which they are measured. Raises SetupError."""
    passes = _as_list(passes)
    if not passes or any(name not in _PASSES for name in passes):
        raise wrong_argument("passes", f"{passes!r} are no passes.", "Give 'forward', 'backward' or both.")
    dtype_arguments: list[dict[str, Any]] = [{}]
    if dtypes is not None:
        dtype_arguments = [{"dtype": dtype} for dtype in _as_list(dtypes)]
    size_arguments = _size_arguments(sizes)
    _check_count(len(passes) * len(dtype_arguments) * len(size_arguments))

    points = {}
    for name, dtype, size in itertools.product(passes, dtype_arguments, size_arguments):
        words = [f"{axis}={value}" for axis, value in size.items()]
        words += map(_dtype_name, dtype.values())
        if passes != ["forward"]:
            words.append(name)
        label = " ".join(words)
        points[label] = Point({**size, **dtype}, name == "backward", label)
    return list(points.values())


def with_progress(points: Sequence[Point]) -> Iterator[Point]:
    """Yield the points, and show a bar on a terminal or in a notebook if there are several."""
    from rich import console, progress  # Slow to import.

    screen = console.Console(stderr=True)
    is_watched = screen.is_terminal or screen.is_jupyter
    # A thread that refreshed the bar would disturb the timing.
    bar = progress.Progress(
        console=screen, transient=True, auto_refresh=False, disable=len(points) < 2 or not is_watched
    )
    with bar:
        task = bar.add_task("", total=len(points))
        for done, point in enumerate(points):
            bar.update(task, description=point.label.replace("[", r"\["), completed=done, refresh=True)
            yield point


def _size_arguments(sizes: Sizes | None) -> list[Mapping[str, Any]]:
    if sizes is None:
        return [{}]
    if isinstance(sizes, Mapping):
        choices = [_as_list(values) for values in sizes.values()]
        _check_count(math.prod(map(len, choices)))
        return [dict(zip(sizes, values, strict=True)) for values in itertools.product(*choices)]
    cases = _as_list(sizes)
    if not all(isinstance(case, Mapping) for case in cases):
        hint = "Write sizes={'rows': [64, 128], 'width': 4096}, or a list with a dictionary for each case."
        raise wrong_argument("sizes", "The sizes have no names.", hint)
    return cases


def _as_list(given: Any) -> list[Any]:
    """Return the items of a collection, or one value as a list."""
    if isinstance(given, str) or not isinstance(given, Iterable):
        return [given]
    return [_plain_number(item) for item in itertools.islice(given, MAX_CASES + 1)]


def _plain_number(value: Any) -> Any:
    """Turn NumPy's own numbers, as `np.arange` gives them, into Python's. They would be stored as calls."""
    if getattr(value, "ndim", None) == 0 and hasattr(value, "item"):
        return value.item()
    return value


def _check_count(count: int) -> None:
    if count == 0:
        raise wrong_argument("sizes", "There is no case to measure.", "Give at least one size and one dtype.")
    if count > MAX_CASES:
        message = f"That is more than {MAX_CASES:,} cases, the limit for one call."
        raise wrong_argument("sizes", message, "Split the benchmark into several calls.")


def _dtype_name(dtype: Any) -> str:
    return plain_dtype(getattr(dtype, "__name__", None) or str(dtype))


# The `record` function, which turns callables and their inputs into manifests.


def record(
    name: str,
    kernels: Mapping[str, Callable[..., Any] | Kernel],
    inputs: object,
    *,
    baseline: str,
    atol: float | None = None,
    rtol: float | None = None,
    axes: Mapping[str, Sequence[str]] | None = None,
    reuse: bool = False,
    root: str | Path | None = None,
    samples: int = 100,
    timer: OwnTimer | None = None,
    environment: str | Path | None = None,
    project: str | None = None,
    licence: str | None = None,
    bytes: str | None = None,
    flops: str | None = None,
    sizes: Sizes | None = None,
    dtypes: Sequence[Any] | None = None,
    passes: Sequence[str] = ("forward",),
    revision: str | None = None,
    against: str | None = None,
    run_code: bool = False,
    time_limit: float = DEFAULT_TIME_LIMIT,
) -> Recording:
    """Check and time kernels beside their baseline. Each is called with the inputs, in order.

    `name` says what is computed. With `reuse`, it is a workload or an operation of the registry at `root`.
    `inputs` may be a function that makes them. It is then called for each of `sizes` and `dtypes`.
    `bytes` and `flops` state the work of a new operation, as expressions over its axes.
    `against` names an operation whose published kernels are timed too, if `run_code` allows that.
    A kernel that is wrong or raises becomes a failed run. A call that cannot be recorded raises RefusedError.
    """
    _check_arguments(list(kernels), baseline, samples)
    points = points_of(sizes, dtypes, passes)
    if not callable(inputs) and (sizes is not None or dtypes is not None):
        hint = "Give as `inputs` a function that takes the sizes and `dtype` by name, and returns the inputs."
        raise wrong_argument("inputs", "Arrays have one size and one dtype.", hint)
    identified = {key: _identified(key, given, licence, revision) for key, given in kernels.items()}
    files = _source_files(identified.values())
    reference = identified[baseline].reference
    owner = _project_manifest(project)
    entrants = {}
    for key, one in identified.items():
        describe = partial(implementation_of, one, project=owner, baseline=key == baseline)
        entrants[key] = Entrant(one.kernel.function, describe)

    root = Path(root) if root else None
    published = _published(name if reuse else None, against, root)
    registry = Registry(FolderTree(find_root(root))) if published else None
    if published and (bytes or flops):
        hint = "Leave it out, or edit the labels of the stored operation."
        raise wrong_argument("bytes" if bytes else "flops", "A reused operation keeps its own labels.", hint)
    findings = [finding for one in identified.values() for finding in one.findings]
    rivals = None
    if against and published and registry:
        _check_rival_arguments(timer, time_limit)
        rivals = find_rivals(registry, published.operation, set(files))
        findings += rivals.findings
        if not run_code:
            findings += rivals.not_run()

    template = Case(
        name=name,
        entrants=entrants,
        baseline=baseline,
        reference=reference,
        reference_is_stored=digest_of_bytes(reference) in files,
        inputs=inputs,
        atol=atol,
        rtol=rtol,
        axes=axes or {},
        work={"bytes": bytes, "flops": flops},
        published=published,
        samples=samples,
        timer=timer,
        environment=environment,
    )
    benchmark = _Benchmark(template, rivals if run_code else None, time_limit)
    shared = Recording({}, (owner,) if owner else (), files, tuple(findings))
    recording = joined(shared, benchmark.measure(points))
    warnings = _not_rebuildable(recording, registry)
    if sizes is not None and not axes and not published:
        warnings += _unnamed_axes(recording)
    return replace(recording, findings=(*recording.findings, *warnings))


@dataclass(frozen=True)
class _Benchmark:
    template: Case
    rivals: Rivals | None
    time_limit: float

    def measure(self, points: Sequence[Point]) -> dict[str, Recording]:
        """Return each case's recording, by its label. A case that is refused is a warning, unless all are."""
        recordings = {}
        refusals = []
        for point in with_progress(points):
            try:
                recordings[point.label] = self._measure_point(point)
            except RefusedError as refusal:
                refusals.append(refusal)
                first = refusal.findings[0]
                warning = Place(point.label).warning("case-left-out", first.message, first.hint)
                recordings[point.label] = Recording({}, (), {}, (warning,))
            if any(finding.code == "device-lost" for finding in recordings[point.label].findings):
                break
        if len(refusals) == len(points):
            raise refusals[0]
        return recordings

    def _measure_point(self, point: Point) -> Recording:
        case, input_code = self._case_at(point)
        recording = record_case(case)
        if input_code:
            input_file = {digest_of_bytes(input_code): (FILE_NAME, input_code)}
            recording = replace(recording, files={**recording.files, **input_file})
        if self.rivals is None or case.baseline not in recording.results:
            return recording
        environment = Path(case.environment).absolute() if case.environment else None
        return self.rivals.added_to(recording, case.baseline, case.inputs, input_code, environment, self.time_limit)

    def _case_at(self, point: Point) -> tuple[Case, bytes | None]:
        """Return a point's case, and the code that makes its inputs if that can be stored."""
        case = self.template
        input_code = None
        if callable(case.inputs):
            make = partial(case.inputs, **point.arguments) if point.arguments else case.inputs
            input_code = _runnable_code(make)
            inputs = made_inputs(make, point.backward, 0)
            case = replace(case, inputs=inputs, other_inputs=fresh_inputs_from(make, point.backward, inputs))
        elif point.backward:
            case = replace(case, inputs=needing_gradients(case.inputs))
        if point.backward:
            entrants = {key: replace(one, function=with_backward(one.function)) for key, one in case.entrants.items()}
            case = replace(case, name=f"{case.name} forward+backward", entrants=entrants)
        return replace(case, input_data=input_data(input_code, point.backward)), input_code


def _runnable_code(function: Callable[..., Any]) -> bytes | None:
    captured = capture(function)
    code = captured.code
    if captured.gaps or len(code) > MAX_ARTIFACT_BYTES or stored_code.obstacles(code):
        return None
    return code


def _check_arguments(kernel_names: Sequence[str], baseline: str, samples: int) -> None:
    if baseline not in kernel_names:
        hint = f"Name one of {listed(kernel_names, 10)}."
        raise wrong_argument("baseline", f"There is no kernel {baseline!r}.", hint)
    if not MIN_SAMPLES <= samples <= MAX_SAMPLES:
        hint = f"Ask for {MIN_SAMPLES} to {MAX_SAMPLES:,}."
        raise wrong_argument("samples", f"{samples} samples cannot be used.", hint)


def _check_rival_arguments(timer: OwnTimer | None, time_limit: float) -> None:
    check_time_limit(time_limit, "time_limit")
    if timer:
        message = "Rivals run in another process, where your timer cannot time them."
        raise wrong_argument("timer", message, "Leave out `timer` or `against`.")


def _published(reused: str | None, against: str | None, root: Path | None) -> PublishedOperation | None:
    """Find the operation, or the workload, that the runs are to join."""
    found = [find_published(reference, root) for reference in (reused, against) if reference is not None]
    if len({one.operation.digest for one in found}) > 1:
        message = f"{reused} is not of the operation {against}."
        raise wrong_argument("against", message, "Leave out `reuse`, since `against` names the operation.")
    return found[0] if found else None


def _identified(
    name: str, given: Callable[..., Any] | Kernel, licence: str | None, revision: str | None
) -> IdentifiedKernel:
    """Identify a kernel. It gets `licence` and `revision` unless it has its own, or belongs to a library."""
    kernel = given if isinstance(given, Kernel) else Kernel(given)
    identified = identify(name, kernel)
    if identified.captured.library:
        return identified
    kernel = replace(kernel, licence=kernel.licence or licence)
    if revision and not kernel.revision:
        return identify(name, replace(kernel, revision=revision))
    return replace(identified, kernel=kernel)


def _source_files(kernels: Iterable[IdentifiedKernel]) -> Files:
    files = {}
    for kernel in kernels:
        if kernel.source:
            _, content = kernel.source
            files[digest_of_bytes(content)] = kernel.source
    return files


def _project_manifest(name: str | None) -> Manifest | None:
    if not name:
        return None
    return named_manifest(kinds.PROJECT, name, name, {"name": name}, _ORIGIN)


def _unnamed_axes(recording: Recording) -> list[Finding]:
    """Warn that the names in `sizes` are not stored.

    They are not matched to dimensions by value: in a square input, that would make the operation depend on its sizes.
    """
    workload = next(manifest for manifest in recording.manifests if manifest.kind == kinds.CASE)
    stored_names = list(workload.spec["axes"])
    if not stored_names:
        return []
    message = f"The sizes are stored as {listed(stored_names)}, so `search` will not know them by your names."
    hint = "Name each input's dimensions, as in axes={'x': ('rows', 'width')}."
    return [Place("sizes").warning("unnamed-axes", message, hint)]


def _not_rebuildable(recording: Recording, registry: Registry | None) -> list[Finding]:
    """Warn once of each thing that would keep `rerun` from measuring one of the runs again."""

    def read(digest: str) -> bytes | None:
        if digest in recording.files:
            return recording.files[digest][1]
        return registry.read_artifact(digest) if registry else None

    manifests = {manifest.digest: manifest for manifest in recording.manifests}
    obstacles = []
    for result in recording.results.values():
        spec = result.run.spec
        workload = manifests[spec["workloadDigest"]]
        operation = manifests[workload.spec["operationSpecDigest"]]
        for why in rebuilding.setting_obstacles(operation, workload, manifests[spec["protocolDigest"]], read):
            obstacles.append(("record", why))
        for why in rebuilding.kernel_obstacles(operation, manifests[spec["implementationDigest"]], read):
            obstacles.append((result.kernel, why))
    hint = "A rerun needs the built-in timer, a function as `inputs`, and code that uses no arrays or files of its own."
    warnings = []
    for subject, why in dict.fromkeys(obstacles):
        warnings.append(Place(subject).warning("cannot-rebuild", f"Nobody can `rerun` it: {why}.", hint))
    return warnings
