"""Whether one run repeats another, and whether their figures agree."""

import math
from collections.abc import Iterator
from decimal import Decimal

from kernelindex.policy.partition import Partition, ResolvedRun
from kernelindex.policy.units import NANOSECONDS_IN


def reasons_no_rerun(run: ResolvedRun, rerun: ResolvedRun | None, partition: Partition) -> Iterator[str]:
    """`rerun` is None where it is no run of this partition."""
    if rerun is None:
        yield "OTHER_OPERATION"
        return
    problems = {
        "RERUN_IS_THE_RUN": rerun.run.digest == run.run.digest,
        "RUN_NOT_PASSED": run.run.spec["status"] != "passed",
        "RERUN_NOT_RANKED": bool(partition.reasons_unranked(rerun)),
        "OTHER_IMPLEMENTATION": rerun.implementation.digest != run.implementation.digest,
        "OTHER_WORKLOAD": rerun.workload.digest != run.workload.digest,
        "OTHER_PROTOCOL": rerun.protocol.digest != run.protocol.digest,
        "OTHER_METRIC": bool(run.primary and rerun.primary and run.primary.metric != rerun.primary.metric),
        "OTHER_GPU": not _same_gpu(run, rerun),
    }
    yield from (reason for reason, holds in problems.items() if holds)


def their_value(run: ResolvedRun, rerun: ResolvedRun | None, observed_ns: int | None) -> float | None:
    """An attester's figure in the run's unit; None where it measures something else."""
    if run.primary is None:
        return None
    if rerun and rerun.primary and rerun.primary.metric == run.primary.metric:
        return rerun.primary.value
    if observed_ns is None or (scale := NANOSECONDS_IN.get(run.primary.metric.unit)) is None:
        return None
    return observed_ns if scale == 1 else observed_ns / scale


def difference(value: float, original: float) -> float | None:
    """As a share of the original."""
    share = (value - original) / original if original > 0 else math.inf
    return share if math.isfinite(share) else None


def agrees(value: float, original: float, tolerance: float) -> bool:
    # In decimal, so that 1.05 against 1 is exactly 5%.
    theirs, ours, share = (Decimal(str(number)) for number in (value, original, tolerance))
    return abs(theirs - ours) <= share * ours


def _same_gpu(run: ResolvedRun, rerun: ResolvedRun) -> bool:
    first, second = run.environment.spec["hardware"], rerun.environment.spec["hardware"]
    optional = ({first.get(field), second.get(field)} - {None, "unknown"} for field in ("formFactor", "architecture"))
    return all(first[field] == second[field] for field in ("vendor", "product")) and all(len(s) < 2 for s in optional)
