"""Which runs may be ranked, or compared on a frontier."""

from collections.abc import Iterator

from kernelindex.format.manifests import Manifest
from kernelindex.registry.rules.comparison import ResolvedServingRun, has_compared_figure, has_unexpected_unit
from kernelindex.registry.rules.partition import AnyRun, Partition


def reasons_unranked(resolved: AnyRun, partition: Partition) -> tuple[str, ...]:
    """Return the codes that say why a run takes no part in its group or its cohort. An eligible run has none."""
    run = resolved.run
    reasons = []
    if run.spec["status"] not in ("passed", "valid"):  # A serving run is `valid` where a kernel's has `passed`.
        reasons.append(f"STATUS_{run.spec['status'].upper()}")
    reasons += sorted(partition.corrections.reasons(run.digest))
    if isinstance(resolved, ResolvedServingRun):
        reasons += _faults_of_serving_figures(run)
    elif resolved.primary is None:
        reasons.append("MISSING_PRIMARY_METRIC")
    elif resolved.primary.metric.better is None:
        reasons.append("UNKNOWN_METRIC_DIRECTION")
    return tuple(reasons)


def _faults_of_serving_figures(run: Manifest) -> Iterator[str]:
    if not has_compared_figure(run):
        yield "NO_COMPARED_METRIC"
    if any(has_unexpected_unit(one["metric"], one["statistic"], one["unit"]) for one in run.spec["measurements"]):
        yield "UNEXPECTED_UNIT"
