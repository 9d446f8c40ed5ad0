"""Asking Git. GitPython only runs commands: its object API is stale in hooks and fails on newer formats."""

import os
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

from kernelindex.model.findings import Place, SetupError

# Git sets these for a hook, and they would point our commands at the hook's repository instead of the one named.
_HOOK_VARIABLES = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_OBJECT_DIRECTORY", "GIT_PREFIX")
# A user's own settings must not change what a command prints.
_SETTINGS = ("log.showSignature=false", "log.showRoot=true", "log.follow=false", "log.diffMerges=first-parent")
FETCH_MORE = "Run `git fetch --unshallow`; in GitHub Actions, check out with `fetch-depth: 0`."


@dataclass(frozen=True)
class Commit:
    id: str
    time: datetime


@dataclass(frozen=True, slots=True)
class Addition:
    path: str
    blob: str
    time: datetime


@dataclass(frozen=True)
class Repository:
    """A folder within a Git work tree. Paths are relative to that folder. Methods raise SetupError."""

    folder: Path

    @staticmethod
    def around(folder: Path) -> "Repository | None":
        folder = folder.resolve()
        inside = any((parent / ".git").exists() for parent in (folder, *folder.parents))
        return Repository(folder) if inside else None

    def create(self) -> None:
        self.run("init", "--quiet", "--initial-branch=main")

    def commit(self, revision: str = "HEAD") -> Commit | None:
        """None where the revision names no commit, as HEAD does before the first."""
        found = self.run("rev-parse", "--verify", "--quiet", "--end-of-options", f"{revision}^{{commit}}", allow=1)
        return self.last_change(found.decode().strip()) if found else None

    def last_change(self, commit: str, *paths: str) -> Commit | None:
        """The newest commit, up to the given one, that touches the paths."""
        words = self.run("log", "-1", "--format=%H %ct", commit, "--", *paths).decode().split()
        return Commit(words[0], _time(words[1])) if words else None

    def top(self) -> Path:
        """The top of the work tree."""
        return (self.folder / self.text("rev-parse", "--show-cdup")).resolve()

    def prefix(self) -> str:
        """This folder's path from the top, with a final slash; empty at the top."""
        return self.text("rev-parse", "--show-prefix")

    def git_path(self, name: str) -> Path:
        """Where Git keeps a file of this work tree, such as its index."""
        return (self.folder / self.text("rev-parse", "--git-path", name)).resolve()

    def setting(self, name: str, *flags: str) -> str:
        return self.text("config", *flags, "--get", name, allow=1)

    def current_branch(self) -> str | None:
        return self.text("symbolic-ref", "--quiet", "HEAD", allow=1).removeprefix("refs/heads/") or None

    def merge_base(self, commit: str, *others: str) -> str | None:
        """With several others, the base of `commit` and their merge."""
        return self.text("merge-base", commit, *others, allow=1) or None

    def paths_changed(self, since: str, until: str) -> set[str]:
        """By any commit between the two, even if a later one undid it. From the top."""
        shape = ("--name-only", "--no-renames", "--no-relative", "--ignore-submodules=none", "--format=", "-z")
        return set(_fields(self.run("log", *shape, f"{since}..{until}", "--")))

    def is_shallow(self) -> bool:
        return self.run("rev-parse", "--is-shallow-repository").strip() == b"true"

    def changed_files(self, *paths: str) -> list[str]:
        """What differs from HEAD, staged or not, and what is untracked, ignored or not. By path from the top."""
        flags = ("--porcelain", "-z", "--no-renames", "--untracked-files=all", "--ignored")
        return [entry[3:] for entry in _fields(self.run("status", *flags, "--", *paths))]

    def blobs(self, commit: str, *paths: str) -> dict[str, str]:
        """The id of each file at a commit, by path."""
        entries = (entry.split("\t", 1) for entry in _fields(self.run("ls-tree", "-r", "-z", commit, "--", *paths)))
        return {path: about.split()[2] for about, path in entries if about.startswith("100")}

    def read_blobs(self, ids: Iterable[str], limit: int) -> dict[str, bytes | None]:
        """The bytes of each blob as committed, with no line-ending conversion; None for one above the limit."""
        listing = self.run("cat-file", "--batch-check", lines=ids).decode().splitlines()
        sizes = {line.split()[0]: int(line.split()[2]) for line in listing if " blob " in line}
        wanted = [blob for blob, size in sizes.items() if size <= limit]
        output = self.run("cat-file", "--batch", lines=wanted)
        contents: dict[str, bytes | None] = dict.fromkeys(sizes)
        offset = 0
        for blob in wanted:
            start = output.index(b"\n", offset) + 1
            contents[blob] = output[start : start + sizes[blob]]
            offset = start + sizes[blob] + 1
        return contents

    def additions(self, commit: str, path: str) -> Iterator[Addition]:
        """Each file added below a path along the first parents, oldest first. A merge adds its branch's files."""
        history = ("--first-parent", "-m", "--reverse", "--no-renames", "--diff-filter=A")
        shape = ("--raw", "--no-abbrev", "--no-color", "--relative", "-z", "--format=%ct")
        fields = iter(_fields(self.run("log", *history, *shape, commit, "--", path)))
        time = _time("0")
        for field in fields:
            if field.lstrip().startswith(":"):
                yield Addition(next(fields), field.split()[3], time)
            else:
                time = _time(field)

    def text(self, *arguments: str, allow: int = 0) -> str:
        return os.fsdecode(self.run(*arguments, allow=allow)).removesuffix("\n")

    def run(
        self, *arguments: str, lines: Iterable[str] = (), allow: int = 0, env: Mapping[str, str] | None = None
    ) -> bytes:
        place = Place(str(self.folder))
        try:
            import git  # Slow to import, and the import fails where Git is missing.
        except ImportError:
            raise SetupError(place.error("git-failed", "Git was not found.", "Install Git.")) from None
        settings = (part for setting in _SETTINGS for part in ("-c", setting))
        command = ["git", "--no-optional-locks", "--literal-pathspecs", *settings, *arguments]
        with tempfile.TemporaryFile() as standard_input, _without_hook_variables():
            standard_input.write(os.fsencode("".join(f"{line}\n" for line in lines)))
            standard_input.seek(0)
            status, output, errors = git.Git(self.folder).execute(
                command,
                istream=standard_input,
                env=env,
                with_extended_output=True,
                with_exceptions=False,
                stdout_as_string=False,
                strip_newline_in_stdout=False,
            )
        if status not in (0, allow):
            message = f"`git {arguments[0]}` failed: {' '.join(errors.split())}"
            raise SetupError(place.error("git-failed", message, "Check that `git status` works in this folder."))
        return bytes(output)


def own_environment() -> dict[str, str]:
    """For a Git process that GitPython does not start."""
    return {name: value for name, value in os.environ.items() if name not in _HOOK_VARIABLES}


def _fields(output: bytes) -> list[str]:
    return [field for field in output.decode(errors="replace").split("\0") if field]


def _time(seconds: str) -> datetime:
    return datetime.fromtimestamp(int(seconds), UTC)


@contextmanager
def _without_hook_variables() -> Iterator[None]:
    # GitPython can add to a command's environment, but not take from it.
    hidden = {name: os.environ.pop(name) for name in _HOOK_VARIABLES if name in os.environ}
    try:
        yield
    finally:
        os.environ.update(hidden)
