"""States how runs were checked and timed. The text is part of the protocol's digest, so a change makes new groups."""

from collections.abc import Mapping
from typing import Any

from kernelindex.bench.calling.modes import modes_sentence
from kernelindex.bench.checks.errors import Tolerance
from kernelindex.bench.timing.clocks import HELD_EVENTS, MONOTONIC, PROFILER, ROUNDS, WARM_UP_NS
from kernelindex.bench.timing.own import OwnTimer
from kernelindex.format import kinds
from kernelindex.format.findings import Place
from kernelindex.format.manifests import Manifest
from kernelindex.format.naming import named_manifest
from kernelindex.format.parsing.documents import Origin

_CHECK = (
    "the operation's reference, and its truth in a higher precision: on the given values, on fresh ones in the same"
    " arrays, on five variations and in timed calls, with gradients and written inputs compared"
)
_HELD = "The cache is flushed by reading, and the stream is held until the host has queued the whole call."
TIMER_NOTES = {
    MONOTONIC: "Each sample is one call from Python, on the monotonic clock. No cache is flushed.",
    PROFILER: f"Each sample runs from a call's first activity on the device to its last, on any stream. {_HELD}",
    HELD_EVENTS: f"Each sample is one call between two CUDA events. {_HELD}",
}
_ROUNDS = (
    f"Kernels take turns in {ROUNDS} rounds, each after a warm-up, with garbage collection off. Each call gets values"
    " that the kernel has not seen. The interval covers the median's 95% interval and the median of every round."
)


def protocol_of(timer: str | OwnTimer, samples: int, tolerance: Tolerance, modes: Mapping[str, str]) -> Manifest:
    """It names no version of this tool, so a later version that measures alike joins the same groups."""
    measurement: dict[str, Any]
    if isinstance(timer, OwnTimer):
        measurement, notes = timer.protocol()
        notes += " The 95% interval is the median's, from order statistics."
        title = f"Measured by {measurement['timer']}"
    else:
        measurement = {
            "timer": timer,
            "synchronization": "none" if timer == MONOTONIC else "device",
            "compileIncluded": False,
            "setupIncluded": False,
            "warmupDuration": WARM_UP_NS,
            "samples": samples,
        }
        notes = f"{TIMER_NOTES[timer]} {_ROUNDS}"
        title = f"Measured by {timer}, {samples} samples"
    spec = {
        "harness": {"name": kinds.HARNESS},
        "measurement": {**measurement, "primaryStatistic": "median"},
        "correctness": {"reference": _CHECK, "comparator": tolerance.comparator},
        "comparability": {"family": "kernelindex_bench", "notes": notes + modes_sentence(modes)},
    }
    return named_manifest(kinds.PROTOCOL, title, title, spec, Origin(Place("protocol")))
