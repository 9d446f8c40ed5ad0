"""Builds a commit on a branch and pushes it, without disturbing the user's other work."""

import os
import shutil
import subprocess
import tempfile
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from kernelindex.format.findings import Place, SetupError
from kernelindex.registry.git.repository import Repository, own_environment

# The marker that Git keeps while a command is in progress, and that command.
_UNFINISHED = {
    "MERGE_HEAD": "merge",
    "rebase-merge": "rebase",
    "rebase-apply": "rebase",
    "CHERRY_PICK_HEAD": "cherry-pick",
    "REVERT_HEAD": "revert",
}
_MAX_QUOTED = 1500


@dataclass(frozen=True)
class GitIndex:
    """One index file (the staging area) of a repository.

    Paths are relative to the repository's folder. Methods raise SetupError if Git fails.
    """

    repository: Repository
    file: Path

    @staticmethod
    def in_use(repository: Repository) -> "GitIndex":
        """Return the index that Git is about to commit.

        For `git commit -a` and `git commit PATH`, Git gives its hook a temporary index.
        """
        hook_index = os.environ.get("GIT_INDEX_FILE")
        current = Repository.around(Path.cwd())
        if hook_index and current:
            top = current.top()
            if top == repository.top():
                return GitIndex(repository, top / hook_index)
        return GitIndex(repository, repository.git_path("index"))

    @property
    def environment(self) -> dict[str, str]:
        return {"GIT_INDEX_FILE": str(self.file)}

    @contextmanager
    def copy(self) -> Iterator["GitIndex"]:
        with tempfile.TemporaryDirectory(prefix="kernelindex-") as folder:
            file = Path(folder, "index")
            with suppress(FileNotFoundError):  # Nothing was ever staged.
                # `copy2` keeps the index's time, which Git uses to detect changed files.
                shutil.copy2(self.file, file)
            yield GitIndex(self.repository, file)

    def tree(self) -> str:
        """Return the id of the tree that a commit of this index would hold."""
        with self.copy() as copy:  # `write-tree` locks the index that it reads.
            try:
                return copy._run("write-tree").strip()
            except SetupError:
                unmerged = copy._run("ls-files", "--unmerged", "-z")
                if not unmerged:
                    raise
                first_entry = unmerged.split("\0")[0]
                path = first_entry.partition("\t")[2]
                hint = "Resolve the conflict, and `git add` the file."
                error = Place(path).error("unfinished-merge", "This file is in conflict.", hint)
                raise SetupError(error) from None

    def reset(self, commit: str) -> None:
        self._run("read-tree", "--reset", commit)

    def stage(self, paths: Collection[str]) -> None:
        """Stage the paths as they are in the working folder, even if they are deleted or ignored."""
        self._run("update-index", "--add", "--remove", "--stdin", lines=paths)

    def unstage(self, paths: Collection[str]) -> None:
        self._run("update-index", "--force-remove", "--stdin", lines=paths)

    def entries(self, folder: str, paths: Collection[str]) -> list[str]:
        """Return the index entries of those `paths` that are in `folder`, for `restore`."""
        entries = self._run("ls-files", "--stage", "-z", "--", folder).split("\0")
        return [entry for entry in entries if entry.partition("\t")[2] in paths]

    def restore(self, paths: Collection[str], entries: Collection[str]) -> None:
        """Put the paths back as they were when `entries` was read."""
        self.unstage(paths)
        # `--index-info` takes paths from the top of the work tree.
        prefix = self.repository.prefix()
        lines = [entry.replace("\t", f"\t{prefix}", 1) for entry in entries]
        self._run("update-index", "--index-info", lines=lines)

    def _run(self, *arguments: str, lines: Collection[str] = ()) -> str:
        return os.fsdecode(self.repository.run(*arguments, lines=lines, env=self.environment))


@dataclass(frozen=True)
class Branches:
    """Makes branches, commits and pushes as the user would: with their hooks, signature and credentials.

    Methods raise SetupError if Git fails.
    """

    repository: Repository

    def refuse_unfinished_work(self) -> None:
        for marker, command in _UNFINISHED.items():
            if self._has_marker(marker):
                message = f"A {command} is in progress."
                hint = f"Finish it with `git {command} --continue`, or give it up with `git {command} --abort`."
                raise SetupError(Place(".").error("unfinished-merge", message, hint))

    def is_valid_name(self, name: str) -> bool:
        ref = f"refs/heads/{name}"
        is_ref = self.repository.text("check-ref-format", "--normalize", ref, allow=1) == ref
        return is_ref and not name.startswith("-") and name not in ("HEAD", "@")

    def tip(self, name: str, remote: str | None = None) -> str | None:
        """Return the id of a branch's last commit, or None if there is no such branch."""
        ref = f"refs/remotes/{remote}/{name}" if remote else f"refs/heads/{name}"
        commit = self.repository.commit(ref)
        return commit.id if commit else None

    def create(self, name: str, commit: str) -> None:
        self.repository.run("branch", "--no-track", name, commit)

    def delete(self, name: str) -> None:
        self.repository.run("update-ref", "-d", f"refs/heads/{name}")

    def move(self, name: str, commit: str) -> None:
        self.repository.run("update-ref", "-m", "submit: put back", f"refs/heads/{name}", commit)

    def point_head(self, name: str | None, commit: str) -> None:
        """Point HEAD at the branch `name`, or without a name at `commit`. No file is changed."""
        old = self.repository.current_branch() or commit
        new = name or commit
        reason = f"checkout: moving from {old} to {new}"  # `git switch -` looks for these words.
        if name:
            self.repository.run("symbolic-ref", "-m", reason, "HEAD", f"refs/heads/{name}")
        else:
            self.repository.run("update-ref", "--no-deref", "-m", reason, "HEAD", commit)

    def commit(self, index: GitIndex, message: str) -> str:
        """Commit `index` on the current branch, and return the commit's id."""
        arguments = ["commit", "--quiet", "--cleanup=whitespace", "--file=-"]
        self._run_commit(arguments, message, index.environment)
        return self.repository.text("rev-parse", "HEAD")

    def commit_aside(self, tree: str, parent: str, message: str) -> str:
        """Make a commit that is on no branch, and return its id.

        Commit hooks do not run, because the working folder holds something else.
        """
        arguments = ["commit-tree"]
        if self.repository.setting("commit.gpgSign", "--type=bool") == "true":
            arguments.append("-S")
        arguments += ["-p", parent, tree]
        return self._run_commit(arguments, message, {}).strip()

    def push(self, remote: str, name: str) -> None:
        refspec = f"refs/heads/{name}:refs/heads/{name}"
        result = self._run_as_user(["push", "--quiet", "--set-upstream", "--", remote, refspec])
        if result.returncode != 0:
            message = f"`git push` failed: {_output_of(result)}"
            hint = (
                f"Check that you may write to {remote}: without that right, push to your fork with --remote. "
                "After amending a pushed commit, use `git push --force-with-lease`."
            )
            raise SetupError(Place(".").error("push-failed", message, hint))

    def _has_marker(self, marker: str) -> bool:
        if self.repository.git_path(marker).exists():
            return True
        # With reftable, the markers in capitals may be refs instead of files.
        return marker.isupper() and self.repository.commit(marker) is not None

    def _run_commit(self, arguments: list[str], message: str, env: Mapping[str, str]) -> str:
        result = self._run_as_user(arguments, message, env)
        if result.returncode != 0:
            problem = f"`git commit` failed: {_output_of(result)}"
            hint = "Put right what Git or its hook names, and submit again."
            raise SetupError(Place(".").error("commit-failed", problem, hint))
        return result.stdout

    def _run_as_user(
        self, arguments: list[str], text: str = "", env: Mapping[str, str] | None = None
    ) -> subprocess.CompletedProcess[str]:
        # `Repository.run` is not used: hooks would inherit its locale and its literal pathspecs.
        return subprocess.run(
            ["git", "-c", "i18n.commitEncoding=UTF-8", *arguments],
            cwd=self.repository.top(),
            env={**own_environment(), **(env or {})},
            input=text,
            capture_output=True,
            encoding="utf-8",
            errors="replace",
        )


def _output_of(result: subprocess.CompletedProcess[str]) -> str:
    """Return what a command printed, on one line. Of a long output, only the end is kept."""
    output = " ".join(f"{result.stdout} {result.stderr}".split())
    if not output:
        return f"exit code {result.returncode}"
    if len(output) > _MAX_QUOTED:
        return f"…{output[-_MAX_QUOTED:]}"
    return output
