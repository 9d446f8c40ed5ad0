"""The fork server. It imports PyTorch once, and forks a job's processes, which takes a hundredth of that time.

It never runs a stranger's code, never holds an answer, and never touches CUDA, which does not survive a fork.
"""

import importlib
import os
import pickle
import resource
import signal
import socket
import sys
import tempfile
import traceback
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import NoReturn

from kernelindex.bench.calling.outputs import crashed
from kernelindex.bench.processes.channel import Channel
from kernelindex.bench.processes.confinement import Confinement, isolate_signals
from kernelindex.bench.processes.remote import Worker
from kernelindex.format.findings import RefusedError, SetupError, wrong_argument

LOG = "log.txt"
_MOST_CAUSES = 10
_MAX_FILE_BYTES = 4 * 2**30


@dataclass(frozen=True)
class Desk:
    """What a job has in the referee's process."""

    folder: Path
    caller: Channel
    workers: Sequence[Worker]


@dataclass(frozen=True)
class Order:
    job: Callable[[Desk], object]
    folder: Path
    kernels: Sequence[tuple[Path, Callable[[Path, Channel], None]]]
    """For each kernel's process, its scratch folder and what it does there."""
    libraries: tuple[str, ...]
    device: str
    confinement: Confinement | None


def serve(control: Channel) -> None:
    """Carry out orders, until the caller is done or gone. Then no process is left."""
    is_isolated = False
    while True:
        _, descriptors, _, _ = socket.recv_fds(control.socket, 1, 1)
        if not descriptors:
            return
        order: Order = pickle.loads(control.receive_bytes())
        for library in order.libraries:
            importlib.import_module(library)
        if order.confinement and not is_isolated:
            isolate_signals()
            is_isolated = True
        pids = _start(order, socket.socket(fileno=descriptors[0]))
        try:
            control.send()
            control.receive()
        finally:
            exit_codes = [_stop(pid) for pid in pids]
        control.send(exitCodes=exit_codes)


def _start(order: Order, caller: socket.socket) -> list[int]:
    """Return the process of each kernel, and then the referee's."""
    workers = []
    pids = []
    for folder, work in order.kernels:
        ours, theirs = socket.socketpair()
        pid = _fork(order, folder, [theirs], partial(work, folder, Channel(theirs)), is_referee=False)
        workers.append(Worker(Channel(ours), pid))
        pids.append(pid)
        theirs.close()
    sockets = [caller, *(worker.channel.socket for worker in workers)]
    desk = Desk(order.folder, Channel(caller), workers)
    referee = _fork(order, order.folder, sockets, partial(_referee, order.job, desk), is_referee=True)
    for one in sockets:
        one.close()
    return [*pids, referee]


def _fork(order: Order, folder: Path, kept: list[socket.socket], work: Callable[[], None], is_referee: bool) -> int:
    pid = os.fork()
    if not pid:
        _be_the_child(order, folder, kept, work, is_referee)
    with suppress(OSError):  # The child does the same, and may be first.
        os.setpgid(pid, pid)
    return pid


def _be_the_child(
    order: Order, folder: Path, kept: list[socket.socket], work: Callable[[], None], is_referee: bool
) -> NoReturn:
    try:
        os.setpgid(0, 0)
        _move_into(folder, [one.fileno() for one in kept])
        if order.device == "cpu":
            os.environ["TRITON_INTERPRET"] = "1"
        if order.confinement:
            order.confinement.enter(folder, uses_gpu=order.device != "cpu", may_signal=is_referee)
        work()
    except BaseException:
        traceback.print_exc()
        _leave(1)
    _leave(0)


def _leave(code: int) -> NoReturn:
    with suppress(Exception):
        sys.stderr.flush()
    os._exit(code)  # A thread that a kernel left behind would keep the process alive.


def _move_into(folder: Path, kept: list[int]) -> None:
    """Make the folder this process's home, and close every descriptor but those to keep."""
    folder.mkdir(exist_ok=True)
    os.chdir(folder)
    os.environ["HOME"] = os.environ["TMPDIR"] = tempfile.tempdir = str(folder)
    # An earlier case's code could have left a link under the log's name.
    with suppress(FileNotFoundError):
        (folder / LOG).unlink()
    log = os.open(LOG, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600)
    os.dup2(log, 1)
    os.dup2(log, 2)
    for name in os.listdir("/dev/fd"):  # noqa: PTH208
        if int(name) > 2 and int(name) not in kept:
            # Python still has objects for some, so their numbers must not come free.
            with suppress(OSError):
                os.fstat(int(name))
                os.dup2(0, int(name), inheritable=False)
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    with suppress(ValueError):  # The limit may be lower already.
        resource.setrlimit(resource.RLIMIT_FSIZE, (_MAX_FILE_BYTES, _MAX_FILE_BYTES))
    with suppress(OSError):  # If memory runs out, Linux is to end this process, and not the user's.
        Path("/proc/self/oom_score_adj").write_text("1000")


def _referee(job: Callable[[Desk], object], desk: Desk) -> None:
    try:
        desk.caller.send(result=job(desk))
    except (Exception, SystemExit) as error:
        refusal = error
        if not isinstance(refusal, RefusedError):
            refusal = wrong_argument("problem", f"Its code failed: {crashed(error).problem}", "Mend that line.")
        line = _line_in(desk.folder, error)
        desk.caller.send(refusal=refusal.findings[0], line=line, isSetup=isinstance(refusal, SetupError))


def _line_in(folder: Path, error: BaseException | None) -> int | None:
    """Return the line of the problem's own file at which an error, or its cause, was raised."""
    line = None
    for _ in range(_MOST_CAUSES):  # An error can be its own cause.
        if error is None:
            break
        for frame in traceback.extract_tb(error.__traceback__):
            if Path(frame.filename).is_relative_to(folder):
                line = frame.lineno
        error = error.__cause__
    return line


def _stop(pid: int) -> int | None:
    """End a process and its descendants. Return its exit code, if it had ended by itself."""
    ended = os.waitid(os.P_PID, pid, os.WEXITED | os.WNOHANG | os.WNOWAIT) if hasattr(os, "waitid") else None
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(pid, signal.SIGKILL)
    _, status = os.waitpid(pid, 0)
    code = os.waitstatus_to_exitcode(status)
    return code if ended or code != -signal.SIGKILL else None


def main() -> None:
    with suppress(ConnectionError):
        serve(Channel(socket.socket(fileno=int(sys.argv[1]))))
    _leave(0)
