"""Joins each timing entry of a checkout to its problem."""

from collections.abc import Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path

from kernelindex.importers.kernelbench import mapping
from kernelindex.importers.kernelbench.checkout import PROBLEMS, TIMINGS, Checkout
from kernelindex.importers.kernelbench.modules import read_module
from kernelindex.importers.kernelbench.timings import HOSTS, MODES, read_timing, timing_entries
from kernelindex.importers.result import Imported, Row
from kernelindex.manifest.documents import Document, Origin
from kernelindex.manifest.hints import nearest, shown
from kernelindex.manifest.instants import instant_of
from kernelindex.manifest.manifests import Manifest
from kernelindex.model.findings import Finding, RefusedError, SetupError
from kernelindex.model.progress import Progress, no_progress


@dataclass(frozen=True)
class _Entry:
    timing_path: str
    level: str
    file: str
    document: Document

    @property
    def problem(self) -> str:
        return f"{self.level}/{self.file}"


def import_kernelbench(
    folder: Path,
    only: Sequence[str] = (),
    commit: str | None = None,
    progress: Progress = no_progress,
    follow: bool = False,
) -> Imported:
    """`only` picks problems by part of their name, or by wildcards. Raises RefusedError."""
    checkout = Checkout(folder, commit, follow)
    entries = [
        _Entry(path, *entry)
        for path in checkout.timing_files
        for entry in timing_entries(checkout.read(path), checkout.place(path).path)
    ]
    chosen = _chosen(entries, only, checkout)
    result = Imported()
    result.submission.sources[mapping.SOURCE_SLUG] = mapping.SOURCE
    if len(chosen) < len(entries):
        result.not_needed["timings of problems that --only leaves out"] = len(entries) - len(chosen)
    converter = _Converter(checkout)
    for done, entry in enumerate(chosen, 1):
        try:
            manifests = converter.manifests(entry)
            result.submission.manifests += manifests
            outcome: str | Finding = manifests[-1].digest
        except RefusedError as refusal:
            outcome = refusal.findings[0]
        result.rows.append(Row(f"{entry.timing_path.removeprefix(f'{TIMINGS}/')}: {entry.problem}", outcome))
        progress("Reading timings", done, len(chosen))
    return result


def _chosen(entries: list[_Entry], patterns: Sequence[str], checkout: Checkout) -> list[_Entry]:
    for pattern in patterns:
        if not any(_matches(entry, pattern) for entry in entries):
            meant = nearest(pattern, {entry.file for entry in entries})
            hint = f"Did you mean `{meant}`?" if meant else "Give part of a name such as level1/29_Softplus.py."
            message = f"--only {shown(pattern)} matches no timed problem."
            raise SetupError(checkout.place(TIMINGS).error("no-runs", message, hint))
    return [entry for entry in entries if not patterns or any(_matches(entry, pattern) for pattern in patterns)]


def _matches(entry: _Entry, pattern: str) -> bool:
    pattern = pattern.lower()
    if any(wildcard in pattern for wildcard in "*?["):
        return fnmatchcase(entry.problem.lower(), pattern) or fnmatchcase(entry.file.lower(), pattern)
    return pattern in entry.problem.lower()


class _Converter:
    def __init__(self, checkout: Checkout) -> None:
        self._checkout = checkout
        origin = Origin(checkout.place(TIMINGS))
        self._project, self._protocol = mapping.project(origin), mapping.protocol(origin)
        self._problems: dict[str, tuple[mapping.Problem, Manifest, Manifest]] = {}

    def manifests(self, entry: _Entry) -> list[Manifest]:
        """All that an entry's run cites, and last the run. Raises RefusedError."""
        machine, _, timing_file = entry.timing_path.removeprefix(f"{TIMINGS}/").partition("/")
        if machine not in HOSTS or timing_file not in MODES:
            hint = f"The hosts are {' and '.join(HOSTS)}; the files are {' and '.join(MODES)}."
            message = "Timings of this host or compile mode are not supported yet."
            raise RefusedError(entry.document.origin.place().error("unsupported-timings", message, hint))
        timing = read_timing(entry.document)
        problem, operation, workload = self._problem(entry)
        observed_at = instant_of(self._checkout.timed_at, "milliseconds")
        seen = mapping.Observation(
            machine, timing_file, timing, observed_at, self._caveat(entry), entry.document.origin
        )
        cited = {
            "implementation": mapping.implementation(problem, MODES[timing_file], operation, self._project),
            "workload": workload,
            "protocol": self._protocol,
            "environment": mapping.environment(seen),
        }
        return [self._project, operation, *cited.values(), mapping.run(problem, seen, cited)]

    def _problem(self, entry: _Entry) -> tuple[mapping.Problem, Manifest, Manifest]:
        path, checkout = f"{PROBLEMS}/{entry.problem}", self._checkout
        if path not in self._problems:
            if not checkout.has(path) or not path.endswith(".py"):
                hint = "Pass the commit that was timed as --commit."
                message = f"The commit has no module {shown(path)}."
                raise RefusedError(entry.document.origin.place().error("no-module", message, hint))
            source, place = checkout.read(path), checkout.place(path)
            signature = read_module(source, place.path)
            problem = mapping.Problem(entry.level, entry.file, checkout.commit.id, source, signature, Origin(place))
            operation = mapping.operation(problem)
            self._problems[path] = problem, operation, mapping.workload(problem, operation)
        return self._problems[path]

    def _caveat(self, entry: _Entry) -> str | None:
        commits = self._checkout.change_since_timing(f"{PROBLEMS}/{entry.problem}", entry.timing_path)
        if commits is None:
            return None
        timed, changed = commits
        return (
            f"Timed by {timed.time:%Y-%m-%d}, before the problem's module changed on {changed.time:%Y-%m-%d} "
            f"(commit {changed.id[:8]}). The figure may be of another computation."
        )
