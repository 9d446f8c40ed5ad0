"""Imports baseline timings: those that KernelBench publishes, and those of any other host."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import cache, partial
from pathlib import Path

from kernelindex.format.findings import Finding, Place, RefusedError, SetupError, shown
from kernelindex.format.manifests import Manifest
from kernelindex.format.parsing.documents import Document, Origin
from kernelindex.format.progress import Progress, no_progress
from kernelindex.format.published.index import Source
from kernelindex.format.times import instant_of, utc_spelling
from kernelindex.importers.collector import Collector, ImportedResults, InputRow
from kernelindex.importers.files import read_text
from kernelindex.importers.formats import refuse_others
from kernelindex.importers.kernelbench import mapping
from kernelindex.importers.kernelbench.checkout import (
    HOSTS,
    MODES,
    PROBLEMS,
    TIMINGS,
    Checkout,
    Timing,
    chosen_problems,
    mode_of,
    read_timing,
    timing_entries,
)
from kernelindex.importers.kernelbench.mapping import Problems
from kernelindex.importers.machines import Machines, needs_gpu_flag
from kernelindex.importers.options import NO_CHECKOUT, ImportOptions, missing, missing_flag

_MAY_BE_BF16 = "These timings were committed when KernelBench's script timed in bf16. The figure may not be of fp32."

_TRIALS_OF_THE_PROTOCOL = 100
_DEFAULT_TIMING_METHOD = "cuda_event"

_SLUG = "kernelbench-hosts"
# The day of b6c5259. No earlier timing is in bf16, unless its author changed the script.
_BF16_SINCE = "2026-01-19"


# Imports the baseline timings that KernelBench publishes, making one run for each timing entry.


@dataclass(frozen=True)
class _Entry:
    timing_path: str
    level: str
    file: str
    document: Document

    @property
    def path_in_timings(self) -> str:
        """Return the timing file's path as `host/file`."""
        return self.timing_path.removeprefix(f"{TIMINGS}/")

    @property
    def problem(self) -> str:
        return f"{self.level}/{self.file}"


def import_kernelbench(
    folder: Path,
    only: Sequence[str] = (),
    commit: str | None = None,
    progress: Progress = no_progress,
    follow: bool = False,
) -> ImportedResults:
    """Import the timings in a clone. Raises RefusedError.

    `only` picks problems by part of their name, or by wildcards.
    """
    checkout = Checkout(folder, commit, follow)
    entries = []
    for path in checkout.timing_files:
        for level, file, document in timing_entries(checkout.read(path), checkout.place(path).path):
            entries.append(_Entry(path, level, file, document))
    problems = chosen_problems([entry.problem for entry in entries], only, checkout.place(TIMINGS))
    chosen = [entry for entry in entries if entry.problem in problems]
    result = ImportedResults()
    result.submission.sources[mapping.SOURCE_SLUG] = mapping.SOURCE
    if len(chosen) < len(entries):
        result.not_needed["timings of problems that --only leaves out"] = len(entries) - len(chosen)
    converter = _TimingConverter(checkout)
    for done, entry in enumerate(chosen, 1):
        try:
            manifests = converter.manifests(entry)
            result.submission.manifests += manifests
            outcome: str | Finding = manifests[-1].digest
        except RefusedError as refusal:
            outcome = refusal.findings[0]
        result.rows.append(InputRow(f"{entry.path_in_timings}: {entry.problem}", outcome))
        progress("Reading timings", done, len(chosen))
    return result


class _TimingConverter:
    def __init__(self, checkout: Checkout) -> None:
        self._checkout = checkout
        origin = Origin(checkout.place(TIMINGS))
        self._project = mapping.project(origin)
        self._protocol = mapping.protocol(origin)
        self._problems = Problems(checkout)
        self._may_be_bf16 = cache(checkout.times_baselines_in_bf16)

    def manifests(self, entry: _Entry) -> list[Manifest]:
        """Return the manifests that the entry's run needs, and then the run. Raises RefusedError."""
        origin = entry.document.origin
        machine, _, timing_file = entry.path_in_timings.partition("/")
        if machine not in HOSTS or timing_file not in MODES:
            hint = "Import them with --timings, which asks for their date."
            message = "These are timings of another host or compile mode than those that other registries hold."
            raise RefusedError(origin.place().error("unsupported-timings", message, hint))
        timing = read_timing(entry.document)
        problem_manifests = self._problems.posed(entry.level, entry.file, origin)
        problem, operation = problem_manifests.problem, problem_manifests.operation
        observed_at = instant_of(self._checkout.timed_at, "milliseconds")
        caveat = self._caveat(entry)
        observation = mapping.Observation(machine, timing_file, timing, observed_at, caveat, origin)
        cited = {
            "implementation": mapping.implementation(problem, MODES[timing_file], operation, self._project),
            "workload": problem_manifests.workload,
            "protocol": self._protocol,
            "environment": mapping.environment(observation),
        }
        run = mapping.run(problem, observation, cited)
        return [self._project, operation, *cited.values(), run]

    def _caveat(self, entry: _Entry) -> str | None:
        commits = self._checkout.change_since_timing(f"{PROBLEMS}/{entry.problem}", entry.timing_path)
        if commits is None:
            return _MAY_BE_BF16 if self._may_be_bf16(entry.timing_path) else None
        timed, changed = commits
        return (
            f"Timed by {timed.time:%Y-%m-%d}, before the problem's module changed on {changed.time:%Y-%m-%d} "
            f"(commit {changed.id[:8]}). The figure may be of another computation."
        )


# The parts shared by the two imports of a user's own results: --timings and --eval.


@dataclass(frozen=True)
class ProblemSelection:
    """Says which problems were run: the clone, its commit, and the precision."""

    folder: Path
    commit: str | None = None
    only: tuple[str, ...] = ()
    precision: str | None = None
    stored: Iterable[Manifest] = ()
    """The registry's operations. One that was made from the same module is reused."""
    timing_method: str | None = None
    """The harness's setting of that name. None means that the user did not say."""


def source_of(name: str) -> Source:
    credit = f"Measured by whoever submitted each run. The problems are from {mapping.SOURCE.attribution}"
    return Source(name, mapping.SOURCE.url, mapping.SOURCE.licence, credit)


class OwnResults:
    def __init__(self, setting: ProblemSelection, stated: ImportOptions, sources: Mapping[str, Source]) -> None:
        """Open the clone and check the flags. Raises RefusedError."""
        self.collector = Collector(stated, sources)
        self.machines = Machines(self.collector, of_kernelbench=True)
        self.checkout = Checkout(setting.folder, setting.commit, with_timings=False)
        self.problems = Problems(self.checkout, setting.stored, setting.precision)
        origin = Origin(self.checkout.place(PROBLEMS))
        method = setting.timing_method or _DEFAULT_TIMING_METHOD
        self._has_default_method = method == _DEFAULT_TIMING_METHOD
        if self._has_default_method:
            self.protocol = mapping.protocol(origin)
        else:
            self.protocol = mapping.protocol_of_method(method, origin)
        # Allow two days, since a date alone means the start of its day, in an unknown time zone.
        moment = datetime.fromisoformat(self.collector.observed_at) + timedelta(days=2)
        # The modules at that moment, in the history of the chosen commit and in that of HEAD.
        self._then_in_commit = self.checkout.modules_at(moment, self.checkout.commit.id)
        self._then_in_head = self.checkout.modules_at(moment, "HEAD")

    def caveat(self, level: str, file: str, timing: Timing | None) -> str | None:
        """Return a caveat for a run, if it needs one. Add a note if --commit looks wrong."""
        path = f"{PROBLEMS}/{level}/{file}"
        blob = self.checkout.blob(path)
        too_new = self._then_in_commit is not None and self._then_in_commit.get(path) != blob
        outdated = self._then_in_head is not None and self._then_in_head.get(path) != blob
        if too_new or outdated:
            self.collector.note("At --observed-at, the clone had other versions of some problems. Is --commit right?")
        if too_new:
            return "The problem's module changed after the day of this run. The figure may be of another computation."
        if timing and self._has_default_method and timing.trials != _TRIALS_OF_THE_PROTOCOL:
            return f"The mean is of {timing.trials} trials, where the protocol says {_TRIALS_OF_THE_PROTOCOL}."
        return None


# Imports baseline timings from any host, in any compile mode.


def import_timings(
    path: Path, setting: ProblemSelection, stated: ImportOptions, progress: Progress = no_progress
) -> ImportedResults:
    """Import a timing file, or all such files anywhere below a folder. Raises RefusedError."""
    files = [path]
    if path.is_dir():
        files = sorted(file for file in path.rglob("*") if file.suffix.lower() == ".json")
    if not files:
        hint = "Give the folder that holds baseline_time_torch.json."
        raise SetupError(Place(str(path)).error("unreadable", "This folder holds no .json file.", hint))
    entries = []
    for file in files:
        refuse_others(file, "timings", "json")
        data = read_text(file).content.encode()
        for level, name, entry in timing_entries(data, str(file)):
            entries.append((file, level, name, entry))
    gpus = _named_gpus(entry for file, _, _, entry in entries if mode_of(file.name))
    _require_flags(setting, stated, gpus, Place(str(path)))
    own = OwnResults(setting, stated, {_SLUG: source_of("KernelBench baselines on other hosts")})
    problems = [f"{level}/{name}" for _, level, name, _ in entries]
    chosen = chosen_problems(problems, setting.only, Place(str(path)))
    for done, (file, level, name, entry) in enumerate(entries, 1):
        if f"{level}/{name}" in chosen:
            convert = partial(_manifests, own, file, level, name, entry)
            own.collector.row(f"{file.name}: {level}/{name}", convert)
        else:
            own.collector.pass_over("timings of problems that --only leaves out")
        progress("Reading timings", done, len(entries))
    return own.collector.result()


def _named_gpus(entries: Iterable[Document]) -> list[str]:
    """Return the GPU of each timing, which may be empty. One that will be skipped needs none, and is left out."""
    gpus = []
    for entry in entries:
        with suppress(RefusedError):
            gpus.append(read_timing(entry, needs_gpu=False).gpu)
    return gpus


def _require_flags(setting: ProblemSelection, stated: ImportOptions, gpus: Sequence[str], place: Place) -> None:
    """Raise one SetupError that names each flag that is needed and absent."""
    findings = []
    if needs_gpu_flag(gpus, stated, takes_all_rows=not setting.only):
        findings.append(missing("--gpu", place))
    if not stated.observed_at:
        findings.append(missing("--observed-at", place))
    observed_at = utc_spelling(stated.observed_at or "")
    is_too_early_for_bf16 = observed_at is not None and observed_at < _BF16_SINCE
    if not setting.precision and not is_too_early_for_bf16 and _script_times_in_bf16(setting):
        hint = (
            "Pass --precision bf16 for generate_baseline_time.py, which times in bf16 at this commit. "
            "Pass --precision fp32 for the default of generate_baseline_time_modal.py."
        )
        findings.append(missing_flag("--precision", "its precision", hint, place))
    if findings:
        raise SetupError(*findings)


def _script_times_in_bf16(setting: ProblemSelection) -> bool:
    if setting.folder == Path(NO_CHECKOUT):
        return True  # It does in a fresh clone.
    try:
        return Checkout(setting.folder, setting.commit, with_timings=False).times_baselines_in_bf16()
    except SetupError:
        return False  # A bad clone is reported later, so that it does not hide the missing flags.


def _manifests(own: OwnResults, file: Path, level: str, name: str, entry: Document) -> list[Manifest]:
    origin = entry.origin
    host = file.resolve().parent.name
    mode = mode_of(file.name)
    if mode is None:
        message = f"The name {shown(file.name)} does not say whether this is eager mode or torch.compile."
        hint = "Name it baseline_time_torch.json, or baseline_time_torch_compile_inductor_MODE.json."
        raise RefusedError(origin.place().error("unsupported-timings", message, hint))
    timing = read_timing(entry, needs_gpu=False)
    problem_manifests = own.problems.posed(level, name, origin)
    problem, operation = problem_manifests.problem, problem_manifests.operation
    project = mapping.project(origin)
    implementation = mapping.implementation(problem, mode, operation, project)
    environment = own.machines.environment(timing.gpu, origin)
    cited = (implementation, problem_manifests.workload, own.protocol, environment)
    spec = {
        "observedAt": own.collector.observed_at,
        "status": "passed",
        **timing.fields(),
        "sourceNative": {"source": _SLUG, "externalId": f"{mode.name}/{level}/{name}", "metrics": timing.metrics()},
    }
    run_name = f"kernelbench-{host}-{mode.name}-{problem.stem}"
    title = f"{implementation.title} · {host}"
    caveat = own.caveat(level, name, timing)
    run = own.collector.run(run_name, title, cited, spec, origin, caveat=caveat)
    return [project, operation, *cited, run]
