"""Reads the problems and the timing files of a KernelBench clone."""

import math
import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import datetime
from fnmatch import fnmatchcase
from functools import cached_property
from itertools import product
from pathlib import Path
from typing import Any

from kernelindex.format.findings import Place, RefusedError, SetupError, nearest, shown
from kernelindex.format.limits import MIB, SUBMISSION
from kernelindex.format.parsing.documents import Document
from kernelindex.format.parsing.text import decode
from kernelindex.importers.files import json_documents
from kernelindex.importers.formats import refuse_others
from kernelindex.registry.git.repository import Commit, Repository
from kernelindex.registry.intake.known_sources import KERNELBENCH_REPOSITORY

HOSTS = {"H100_Modal": "Modal", "H100_PCIe_LambdaLabs": "Lambda Labs"}
_OTHER_MODE = re.compile(r"baseline_time_torch_compile_(inductor_[a-z-]+|cudagraphs)\.json")

PROBLEMS = "KernelBench"
TIMINGS = "results/timing"

_MAX_MODULE_BYTES = MIB
_BASELINE_SCRIPT = "scripts/generate_baseline_time.py"
_EVALUATION_SCRIPT = "scripts/eval_from_generations.py"


class Checkout:
    """The problems and timing files of one commit. They come from Git, so line-ending settings change no digest."""

    def __init__(self, folder: Path, revision: str | None, follow: bool = False, with_timings: bool = True) -> None:
        """Open a clone. Raises SetupError if the folder is not a complete clone of KernelBench.

        If `with_timings` is false, only the problems are read, and a shallow clone is enough.
        """
        self.folder = folder
        self._with_timings = with_timings
        self._read_folders = (PROBLEMS, TIMINGS) if with_timings else (PROBLEMS,)
        self._repository = Repository(folder)
        self.commit = self._checked_commit(revision)
        if follow:
            self.commit = self._commit_of_latest_timings(self.commit)
        self._blobs = self._repository.blobs(self.commit.id, *self._read_folders)
        # For each timing file: the commit that last changed it, and the problems' blobs at that commit.
        self._when_timed: dict[str, tuple[Commit | None, dict[str, str]]] = {}
        self.timing_files = sorted(path for path in self._blobs if _is_timing_file(path))
        hint = "Give the folder of a KernelBench clone."
        if with_timings and not self.timing_files:
            raise self._refusal(f"The commit has no timing files in {TIMINGS}.", hint)
        if not self._blobs:
            raise self._refusal(f"The commit has no problems in {PROBLEMS}.", hint)
        last_timed = self._repository.last_change(self.commit.id, TIMINGS) or self.commit
        self.timed_at = last_timed.time

    def place(self, path: str) -> Place:
        return Place(str(self.folder / path))

    def blob(self, path: str) -> str | None:
        return self._blobs.get(path)

    def modules(self, level: str) -> list[str]:
        """Return the file names of the problems in a level."""
        files = []
        for path in self._blobs:
            folder, _, file = path.rpartition("/")
            if _is_module(path) and folder == f"{PROBLEMS}/{level}":
                files.append(file)
        return files

    def modules_at(self, moment: datetime, tip: str) -> dict[str, str] | None:
        """Return each module's blob at `moment` in the history of `tip`, by path.

        Return None if the history does not go back that far.
        """
        before = f"--before={moment:%Y-%m-%d %H:%M:%S} +0000"
        commit = self._repository.text("rev-list", "-1", "--first-parent", before, tip, "--")
        return self._repository.blobs(commit, PROBLEMS) if commit else None

    def read(self, path: str) -> bytes:
        """Return a file's content. Raises RefusedError if it is too large."""
        data = self._contents.get(self._blobs[path])
        if data is None:
            message = "The file is larger than the limit: 1 MiB for a module, 16 MiB for timings."
            raise RefusedError(self.place(path).error("too-large", message, "Check that this is KernelBench's file."))
        return data

    def times_baselines_in_bf16(self, timing_file: str | None = None) -> bool:
        """Tell whether the baseline script casts to bf16, as it has since b6c5259.

        With a `timing_file`, look at the script as it was when that file was last committed.
        """
        commit = self.commit
        if timing_file:
            commit = self._repository.last_change(commit.id, timing_file) or commit
        return re.search(rb"""precision\s*=\s*["']bf16""", self._script(_BASELINE_SCRIPT, commit)) is not None

    def evaluation_has_setting(self, name: str) -> bool:
        """Tell whether the evaluation script has a setting, such as `precision`. Early ones have few."""
        return f"self.{name} =".encode() in self._script(_EVALUATION_SCRIPT, self.commit)

    def _script(self, path: str, commit: Commit) -> bytes:
        blobs = self._repository.blobs(commit.id, path).values()
        contents = self._repository.read_blobs(blobs, _MAX_MODULE_BYTES)
        return next(iter(contents.values()), None) or b""

    def change_since_timing(self, module: str, timing_file: str) -> tuple[Commit, Commit] | None:
        """Return the commits that last changed the timing file and the module.

        Return None if the module is the same as it was in the timing file's commit.
        """
        if timing_file not in self._when_timed:
            timed = self._repository.last_change(self.commit.id, timing_file)
            blobs = self._repository.blobs(timed.id, PROBLEMS) if timed else {}
            self._when_timed[timing_file] = (timed, blobs)
        timed, blobs_then = self._when_timed[timing_file]
        if timed is None or blobs_then.get(module) == self._blobs[module]:
            return None
        changed = self._repository.last_change(self.commit.id, module)
        return (timed, changed) if changed else None

    @cached_property
    def _contents(self) -> dict[str, bytes | None]:
        modules = (blob for path, blob in self._blobs.items() if _is_module(path))
        timings = (self._blobs[path] for path in self.timing_files)
        read = self._repository.read_blobs
        return read(modules, _MAX_MODULE_BYTES) | read(timings, SUBMISSION.max_bytes)

    def _checked_commit(self, revision: str | None) -> Commit:
        refuse_others(self.folder, "checkout")
        if not (self.folder / ".git").exists():
            problem = "is not the top of a Git clone" if self.folder.exists() else "does not exist"
            hint = f"Run `git clone {KERNELBENCH_REPOSITORY}`: the dates of the timings come from its history."
            raise self._refusal(f"This folder {problem}.", hint)
        if self._with_timings and self._repository.is_shallow():
            message = "This is a shallow clone, so the dates of the timings cannot be known."
            raise self._refusal(message, "Run `git fetch --unshallow` in it.")
        commit = self._repository.commit(revision or "HEAD")
        if commit is None:
            wanted = revision or "yet"
            raise self._refusal(f"The clone has no commit {wanted}.", "Check --commit, or run `git fetch`.")
        if not revision:
            self._refuse_uncommitted_changes()
        return commit

    def _refuse_uncommitted_changes(self) -> None:
        for path in self._repository.changed_files(*self._read_folders):
            if _is_module(path) or _is_timing_file(path):
                message = f"{path} has uncommitted changes, which would not be imported."
                hint = "Commit it, or pass `--commit HEAD` to import what is committed."
                raise self._refusal(message, hint)

    def _commit_of_latest_timings(self, given: Commit) -> Commit:
        """Return the commit that last changed the timings, or `given` if it has the same ones as HEAD.

        Each commit makes groups of its own, so only new timings are a reason to read another commit.
        """
        supported = [f"{TIMINGS}/{host}/{mode}" for host, mode in product(HOSTS, MODES)]
        given_timings = self._repository.blobs(given.id, *supported)
        head_timings = self._repository.blobs("HEAD", *supported)
        if given_timings == head_timings:
            return given
        return self._repository.last_change("HEAD", *supported) or given

    def _refusal(self, message: str, hint: str) -> SetupError:
        return SetupError(Place(str(self.folder)).error("bad-checkout", message, hint))


def _is_timing_file(path: str) -> bool:
    return path.startswith(f"{TIMINGS}/") and path.endswith(".json")


def _is_module(path: str) -> bool:
    return path.startswith(f"{PROBLEMS}/") and path.endswith(".py")


def chosen_problems(problems: Collection[str], patterns: Sequence[str], place: Place) -> set[str]:
    """Return the problems that match a pattern, or all of them if there are no patterns.

    A problem is written as `level1/29_Softplus.py`. Raises SetupError if a pattern matches none.
    """
    if not patterns:
        return set(problems)
    chosen = set()
    for pattern in patterns:
        matching = {problem for problem in problems if _matches(problem, pattern)}
        if not matching:
            meant = nearest(pattern, {problem.partition("/")[2] for problem in problems})
            hint = f"Did you mean `{meant}`?" if meant else "Give part of a name such as level1/29_Softplus.py."
            raise SetupError(place.error("no-runs", f"--only {shown(pattern)} matches no timed problem.", hint))
        chosen |= matching
    return chosen


def _matches(problem: str, pattern: str) -> bool:
    problem, pattern = problem.lower(), pattern.lower()
    if any(wildcard in pattern for wildcard in "*?["):
        return fnmatchcase(problem, pattern) or fnmatchcase(problem.partition("/")[2], pattern)
    return pattern in problem


# Timing files.


@dataclass(frozen=True)
class Mode:
    name: str
    interface: str
    title: str
    baseline: bool = False


MODES = {
    "baseline_time_torch.json": Mode("torch", "torch_eager", "PyTorch eager", baseline=True),
    "baseline_time_torch_compile_inductor_default.json": Mode(
        "torch-compile-inductor", "torch_compile_inductor", "torch.compile (inductor)"
    ),
}


def mode_of(file_name: str) -> Mode | None:
    """Return the compile mode of a timing file, from the name that KernelBench's scripts gave it."""
    file_name = file_name.lower()
    if file_name in MODES:
        return MODES[file_name]
    match = _OTHER_MODE.fullmatch(file_name)
    if not match:
        return None
    words = match[1].split("_")
    name = "torch-compile-" + "-".join(words)
    title = f"torch.compile ({', '.join(words)})"
    return Mode(name, name.replace("-", "_"), title)


@dataclass(frozen=True)
class Timing:
    """One timing entry. Its times are in milliseconds."""

    mean: float
    std: float
    minimum: float
    maximum: float
    trials: int
    gpu: str

    def fields(self) -> dict[str, Any]:
        """Return the `timing` and `measurements` fields of a run."""
        return {
            "timing": {"primaryStatistic": "mean", "samples": self.trials, "latencyNs": self.latency_ns()},
            "measurements": [{"metric": "latency", "unit": "ns", "statistic": "std", "value": to_ns(self.std)}],
        }

    def metrics(self) -> dict[str, float]:
        return {"mean_ms": self.mean, "std_ms": self.std, "min_ms": self.minimum, "max_ms": self.maximum}

    def latency_ns(self) -> dict[str, Any]:
        # The order of these floating-point operations decides the last digit, and so the digest.
        margin = 1.96 * self.std / math.sqrt(self.trials)
        return {
            "mean": to_ns(self.mean),
            "minimum": to_ns(self.minimum),
            "maximum": to_ns(self.maximum),
            "confidence95": [to_ns(max(self.minimum, self.mean - margin)), to_ns(self.mean + margin)],
        }


def to_ns(milliseconds: float) -> int:
    """Convert to whole nanoseconds. Halves round up, where `round` would take the even neighbour."""
    return math.floor(milliseconds * 1e6 + 0.5)


@dataclass(frozen=True)
class TimingEntry:
    level: str
    file: str
    """The file name of the problem."""
    document: Document

    @property
    def problem(self) -> str:
        return f"{self.level}/{self.file}"


def timing_entries(data: bytes, path: str) -> list[TimingEntry]:
    """Return the entry of each problem in a timing file. Raises RefusedError."""
    levels, *others = json_documents(decode(data, path, SUBMISSION))
    is_nested = isinstance(levels.value, dict) and all(isinstance(level, dict) for level in levels.value.values())
    if others or not is_nested:
        hint = 'A timing file reads {"level1": {"1_Problem.py": {"mean": …}}}.'
        raise RefusedError(levels.origin.place().error("wrong-format", "This is no KernelBench timing file.", hint))
    entries = []
    for level, problems in levels.value.items():
        for file in problems:
            entries.append(TimingEntry(level, file, levels.child(level).child(file)))
    return entries


def read_timing(entry: Document, needs_gpu: bool = True) -> Timing:
    """Read one timing entry. Raises RefusedError if a field is missing or unusable."""
    fields = {"hardware": "", **entry.value} if isinstance(entry.value, dict) else {}
    unusable = _first_unusable_field(fields, needs_gpu)
    if unusable:
        message = f"It has no usable `{unusable}`."
        if "error" in fields:
            message = f"The timing failed: {shown(fields['error'])}."
        hint = "An entry needs mean, std, min, max, num_trials and hardware. Time the problem again."
        raise RefusedError(entry.origin.place((unusable,)).error("bad-timing", message, hint))
    return Timing(fields["mean"], fields["std"], fields["min"], fields["max"], fields["num_trials"], fields["hardware"])


def _first_unusable_field(fields: dict[str, Any], needs_gpu: bool) -> str | None:
    # `type` is used because `isinstance` would accept true and false as numbers.
    for name in ("mean", "std", "min", "max"):
        is_time = type(fields.get(name)) in (int, float) and fields[name] >= 0
        if not is_time:
            return name
    trials = fields.get("num_trials")
    if type(trials) is not int or trials <= 0:
        return "num_trials"
    gpu = fields.get("hardware")
    if not isinstance(gpu, str) or (needs_gpu and not gpu):
        return "hardware"
    return None
