"""What a command costs in time and memory. It needs a POSIX system."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

OURS = (sys.executable, "-m", "kernelindex")
GIT = ("git", "-c", "user.name=Benchmark", "-c", "user.email=benchmark@example.com", "-c", "gc.auto=0")
Command = Sequence[str | Path]


@dataclass(frozen=True)
class Cost:
    seconds: float
    megabytes: float
    """Of its largest process, which counts the memory of the one that started it."""


def outcome_of(command: Command, folder: Path, prepare: Callable[[], None] | None = None) -> tuple[Cost, int, str]:
    """With its exit code, and the end of its output. `prepare` is called in its process."""
    with tempfile.TemporaryFile() as output:
        start = time.perf_counter()
        process = subprocess.Popen(command, cwd=folder, stdout=output, stderr=output, preexec_fn=prepare)
        _, status, usage = os.wait4(process.pid, 0)
        cost = Cost(time.perf_counter() - start, usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e6)
        process.returncode = os.waitstatus_to_exitcode(status)
        output.seek(max(0, output.seek(0, os.SEEK_END) - 4000))
        return cost, process.returncode, output.read().decode(errors="replace")


def cost_of(commands: Sequence[Command], folder: Path) -> Cost:
    """Of all, one after another. It exits if one fails."""
    costs = []
    for command in commands:
        cost, code, said = outcome_of(command, folder)
        if code:
            sys.exit(f"{command[:5]} failed:\n{said}")
        costs.append(cost)
    return Cost(sum(cost.seconds for cost in costs), max(cost.megabytes for cost in costs))
