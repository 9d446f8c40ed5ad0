"""One commit of a KernelBench clone. Files are read from Git, so line-ending settings cannot change a digest."""

from datetime import datetime
from functools import cached_property
from pathlib import Path

from kernelindex.importers.formats import refuse_others
from kernelindex.importers.kernelbench.timings import HOSTS, MODES
from kernelindex.intake.known_sources import KERNELBENCH_REPOSITORY
from kernelindex.manifest.limits import MIB, SUBMISSION
from kernelindex.model.findings import Place, RefusedError, SetupError
from kernelindex.store.git import Commit, Repository

PROBLEMS = "KernelBench"
TIMINGS = "results/timing"

_MAX_MODULE_BYTES = MIB


class Checkout:
    """Raises SetupError for a folder that is no whole clone."""

    def __init__(self, folder: Path, revision: str | None, follow: bool = False, with_timings: bool = True) -> None:
        """Without timings, only the problems are read, and a shallow clone will do."""
        self.folder, self._with_timings = folder, with_timings
        self._read_folders = (PROBLEMS, TIMINGS) if with_timings else (PROBLEMS,)
        self._repository = Repository(folder)
        self.commit = self._checked_commit(revision)
        if follow:
            self.commit = self._latest_timed(self.commit)
        self._blobs = self._repository.blobs(self.commit.id, *self._read_folders)
        self._timed: dict[str, tuple[Commit | None, dict[str, str]]] = {}
        self.timing_files = sorted(path for path in self._blobs if _is_timing_file(path))
        if not (self.timing_files if with_timings else self._blobs):
            lacking = f"timing files in {TIMINGS}" if with_timings else f"problems in {PROBLEMS}"
            raise self._refusal(f"The commit has no {lacking}.", "Give the folder of a KernelBench clone.")
        self.timed_at = (self._repository.last_change(self.commit.id, TIMINGS) or self.commit).time

    def place(self, path: str) -> Place:
        return Place(str(self.folder / path))

    def has(self, path: str) -> bool:
        return path in self._blobs

    def blob(self, path: str) -> str | None:
        return self._blobs.get(path)

    def modules(self, level: str) -> list[str]:
        """Their file names."""
        places = (path.rpartition("/") for path in self._blobs if _is_module(path))
        return [file for folder, _, file in places if folder == f"{PROBLEMS}/{level}"]

    def modules_at(self, moment: datetime, tip: str) -> dict[str, str] | None:
        """Each one's blob at that time, by path. None where the history does not reach back so far."""
        before = f"--before={moment:%Y-%m-%d %H:%M:%S} +0000"
        commit = self._repository.text("rev-list", "-1", "--first-parent", before, tip, "--")
        return self._repository.blobs(commit, PROBLEMS) if commit else None

    def read(self, path: str) -> bytes:
        """Raises RefusedError for a file that is too large."""
        data = self._contents.get(self._blobs[path])
        if data is None:
            message = "The file is larger than the limit: 1 MiB for a module, 16 MiB for timings."
            raise RefusedError(self.place(path).error("too-large", message, "Check that this is KernelBench's file."))
        return data

    def change_since_timing(self, module: str, timing_file: str) -> tuple[Commit, Commit] | None:
        """The commits of a timing file and of a module, if the module is no longer what it was then."""
        if timing_file not in self._timed:
            timed = self._repository.last_change(self.commit.id, timing_file)
            self._timed[timing_file] = timed, self._repository.blobs(timed.id, PROBLEMS) if timed else {}
        timed, blobs_then = self._timed[timing_file]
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
            raise self._refusal(f"The clone has no commit {revision or 'yet'}.", "Check --commit, or run `git fetch`.")
        changed = [] if revision else self._repository.changed_files(*self._read_folders)
        if path := next((path for path in changed if _is_module(path) or _is_timing_file(path)), None):
            hint = "Commit it, or pass `--commit HEAD` to import what is committed."
            raise self._refusal(f"{path} has uncommitted changes, which would not be imported.", hint)
        return commit

    def _latest_timed(self, given: Commit) -> Commit:
        """Each commit makes groups of its own, so only new timings are a reason to read another."""
        supported = [f"{TIMINGS}/{host}/{mode}" for host in HOSTS for mode in MODES]
        then, now = (self._repository.blobs(commit, *supported) for commit in (given.id, "HEAD"))
        changed = then != now and self._repository.last_change("HEAD", *supported)
        return changed or given

    def _refusal(self, message: str, hint: str) -> SetupError:
        return SetupError(Place(str(self.folder)).error("bad-checkout", message, hint))


def _is_timing_file(path: str) -> bool:
    return path.startswith(f"{TIMINGS}/") and path.endswith(".json")


def _is_module(path: str) -> bool:
    return path.startswith(f"{PROBLEMS}/") and path.endswith(".py")
