"""A clock for `record` that the machine's load and speed cannot move."""

import os
import random
import time

from kernelindex.bench.timing import clocks

TICK_NS = 1_000_000


def install(set_attribute, seed=0):
    """Make a call take one tick, and as much longer as it asks to sleep."""
    real_sleep = time.sleep
    jitter = random.Random(seed)  # Two runs with the very same samples would get the warning `repeated-run`.
    now = 0

    def read():
        nonlocal now
        now += TICK_NS + jitter.randrange(1000)
        return now

    def sleep(seconds):
        nonlocal now
        now += round(seconds * 1e9)
        real_sleep(seconds)

    set_attribute(clocks, "perf_counter_ns", read)
    set_attribute(time, "sleep", sleep)


def install_in_children(monkeypatch, folder):
    """A rerun's process keeps PYTHONPATH, and Python runs the `sitecustomize` that it finds there."""
    folder.mkdir()
    (folder / "sitecustomize.py").write_text("import steady_clock\nsteady_clock.install(setattr, seed=1)\n")
    (folder / "steady_clock.py").symlink_to(__file__)
    monkeypatch.setenv("PYTHONPATH", str(folder), prepend=os.pathsep)
