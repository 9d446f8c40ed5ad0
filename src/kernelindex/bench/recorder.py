"""The `record` function, which turns callables and their inputs into manifests."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from kernelindex.bench.benchmark import each_case
from kernelindex.bench.joining import Joining
from kernelindex.bench.kernels import IdentifiedKernel, Kernel, identify, project_manifest
from kernelindex.bench.own_case import Call, OwnCase, measure_alone
from kernelindex.bench.planning.published import Published, find_published
from kernelindex.bench.points import Point, Sizes, as_list, points_of
from kernelindex.bench.problems import stored
from kernelindex.bench.processes.session import DEFAULT_TIME_LIMIT, check_time_limit
from kernelindex.bench.recording import Files, Recording, joined
from kernelindex.bench.signature import stated_tolerance
from kernelindex.bench.timing.clocks import check_samples
from kernelindex.bench.timing.own import OwnTimer
from kernelindex.format.digests import digest_of_bytes
from kernelindex.format.findings import Finding, Place, wrong_argument
from kernelindex.format.naming import token
from kernelindex.format.wording.text import listed
from kernelindex.registry.contents import Registry
from kernelindex.registry.tree import FolderTree, find_root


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
    fixed: Sequence[str] = (),
    sandbox: bool = True,
) -> Recording:
    """Check and time kernels beside their baseline. Each is called with the inputs, in order.

    `name` says what is computed. With `reuse`, it is a workload or an operation of the registry at `root`.
    `inputs` may be a function that makes them. It is then called for each of `sizes` and `dtypes`.
    `bytes` and `flops` state the work of a new operation, as expressions over its axes.
    `against` names an operation whose published kernels are timed too, if `run_code` allows that.
    `fixed` names the inputs that must keep their structure, and so are not varied.
    A kernel that is wrong or raises becomes a failed run. A call that cannot be recorded raises RefusedError.
    """
    if baseline not in kernels:
        raise wrong_argument(
            "baseline", f"There is no kernel {baseline!r}.", f"Name one of {listed(list(kernels), 10)}."
        )
    check_samples(samples, "samples")
    check_time_limit(time_limit, "time_limit")
    points = points_of(sizes, dtypes, passes)
    if not callable(inputs) and (sizes is not None or dtypes is not None):
        hint = "Give as `inputs` a function that takes the sizes and `dtype` by name, and returns the inputs."
        raise wrong_argument("inputs", "Arrays have one size and one dtype.", hint)
    if against and timer:
        message = "Rivals run in another process, where your timer cannot time them."
        raise wrong_argument("timer", message, "Leave out `timer` or `against`.")
    identified = {key: _identified(key, given, licence, revision) for key, given in kernels.items()}
    call = Call(
        name=name,
        kernels=identified,
        baseline=baseline,
        project=project_manifest(project) if project else None,
        files=_source_files(identified.values()),
        inputs=inputs,
        fixed=tuple(map(token, as_list(fixed))),
        tolerance=stated_tolerance(atol, rtol),
        axes=axes or {},
        work={"bytes": bytes, "flops": flops},
        samples=samples,
        timer=timer,
        environment=environment,
    )
    findings = [finding for one in identified.values() for finding in one.findings]
    root = find_root(Path(root) if root else None) if reuse or against else None
    published = _published(name if reuse else None, against, root) if root else None
    if published and (bytes or flops):
        hint = "Leave it out, or edit the labels of the stored operation."
        raise wrong_argument("bytes" if bytes else "flops", "A reused operation keeps its own labels.", hint)

    with ExitStack() as stack:
        measure = measure_alone
        if published and root:
            joining = Joining(published, root, bool(against), run_code, time_limit, sandbox, stack)
            measure = joining.measure
        by_case = each_case((point.label, partial(_measured, measure, call, point)) for point in _with_progress(points))
    recording = joined(Recording({}, (), call.files, tuple(findings)), by_case)
    warnings = _not_rebuildable(recording, call, published.registry if published else None)
    return replace(recording, findings=(*recording.findings, *warnings))


def _measured(measure: Callable[[OwnCase], Recording], call: Call, point: Point) -> Recording:
    case = OwnCase(call, point)
    recording = measure(case)
    return replace(recording, files={**recording.files, **case.files})


def _with_progress(points: Sequence[Point]) -> Iterator[Point]:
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


def _published(reused: str | None, against: str | None, root: Path) -> Published:
    """Find the operation, or the workload, that the runs are to join."""
    registry = Registry(FolderTree(root))
    found = [find_published(reference, registry, "name") for reference in (reused, against) if reference is not None]
    if len({one.operation.digest for one in found}) > 1:
        message = f"{reused} is not of the operation {against}."
        raise wrong_argument("against", message, "Leave out `reuse`, since `against` names the operation.")
    return found[0]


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


def _not_rebuildable(recording: Recording, call: Call, registry: Registry | None) -> list[Finding]:
    """Warn once of each thing that would keep `rerun` from measuring one of the runs again."""

    def read(digest: str) -> bytes | None:
        if digest in recording.files:
            return recording.files[digest][1]
        return registry.read_artifact(digest) if registry and digest else None

    manifests = {manifest.digest: manifest for manifest in recording.manifests}
    obstacles = [("record", stored.OWN_TIMER)] if call.timer else []
    for result in recording.results.values():
        workload = manifests[result.run.spec["workloadDigest"]]
        operation = manifests[workload.spec["operationSpecDigest"]]
        for why in stored.obstacles_to(operation, workload, manifests[result.run.spec["implementationDigest"]], read):
            obstacles.append((result.kernel if why.startswith("the kernel's") else "record", why))
    hint = "A rerun needs the built-in timer, a function as `inputs`, and code that uses no arrays or files of its own."
    warnings = []
    for subject, why in dict.fromkeys(obstacles):
        warnings.append(Place(subject).warning("cannot-rebuild", f"Nobody can `rerun` it: {why}.", hint))
    return warnings
