"""Runs one function over many jobs, in worker processes."""

import gc
import multiprocessing
import os
import signal
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from contextlib import contextmanager
from typing import Any, TypeVar

from kernelindex.format.findings import Place, SetupError
from kernelindex.format.progress import Progress

_Job = TypeVar("_Job")
_Result = TypeVar("_Result")

# With fewer files than this, starting a process costs more than it saves.
_FILES_PER_WORKER = 250
_ALLOCATIONS_PER_COLLECTION = 100_000

_work: Callable[[Any], Any]


def available_cores() -> int:
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def workers_for(files: int) -> int:
    return min(available_cores(), files // _FILES_PER_WORKER)


@contextmanager
def results_of(work: Callable[[_Job], _Result], jobs: Sequence[_Job], workers: int) -> Iterator[Iterator[_Result]]:
    """Run `work` on each job, and give an iterator of the results in the order of the jobs.

    After the `with` block, no worker is still running. Raises SetupError if a worker dies.
    """
    workers = min(workers, len(jobs))
    if workers <= 1:
        yield map(work, jobs)
        return
    # The function holds the shared manifests, so it is sent once to each worker and not with each job.
    pool = ProcessPoolExecutor(workers, initializer=_start_worker, initargs=(work,))
    try:
        yield pool.map(_do_job, jobs)
    except BrokenProcessPool:
        message = "A worker process died, perhaps for want of memory."
        raise SetupError(Place(".").error("worker-died", message, "Run again with `--workers 1`.")) from None
    finally:
        pool.shutdown(cancel_futures=True)


def all_results(
    work: Callable[[_Job], _Result], jobs: Sequence[_Job], workers: int, step: str, progress: Progress
) -> list[_Result]:
    """Collect `results_of` in a list, and report each finished job as progress of `step`."""
    finished = []
    with results_of(work, jobs, workers) as results:
        for result in results:
            finished.append(result)
            progress(step, len(finished), len(jobs))
    return finished


def _start_worker(work: Callable[[Any], Any]) -> None:
    global _work
    _work = work
    gc.freeze()
    # Manifests hold no reference cycles, so frequent garbage collection wastes time.
    gc.set_threshold(_ALLOCATIONS_PER_COLLECTION)
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C reaches every process; the parent tidies up.
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    threading.Thread(target=_exit_with_parent, daemon=True).start()


def _exit_with_parent() -> None:
    # The worker of a killed parent would wait for ever, and keep the locks that it inherited.
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)


def _do_job(job: Any) -> Any:
    return _work(job)
