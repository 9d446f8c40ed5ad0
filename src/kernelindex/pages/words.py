"""Published facts, as the pages put them."""

import math
from collections.abc import Mapping

from kernelindex.model.dossier import Dossier
from kernelindex.model.figures import scale_of, speedup
from kernelindex.model.index import Group, Metric, Run, Workload
from kernelindex.model.wording import LEADS
from kernelindex.policy.ranking import best_first_key, finite_ratio
from kernelindex.policy.workload_rules import OPAQUE_FAMILY

PROFILES = {"source_native": "source-native comparison", "strict_exact": "strict comparison"}
LEAD_LABELS = {
    "none": "nothing ranked",
    "unopposed": "unopposed",
    "within_noise": "within noise",
    "unknown": "lead unproven",
    "clear": "clear lead",
}
SIGNED = {
    "listed": "Signed with the author's listed key",
    "revoked": "Signed with a key that is revoked",
    "other_author": "Signed with another person's key, so the name is only a claim",
    "unlisted": "Signed with a key that is not listed, so the name is only a claim",
    "unsigned": "Not signed, so the name is only a claim",
    "invalid": "Its signature does not hold",
}
EVIDENCE = {
    "reported": "Someone states the figure.",
    "reproducible": "The kernel's source can be had, and the raw samples or logs are stored.",
    "verified": "A listed runner measured it, or ran it again and agrees, and signed that.",
    "replicated": "Runners of two operators ran it again, and both agree.",
}
FLAGS = {
    "disputed": "a controlled rerun gave another figure",
    "caveat": "see the run's page",
    "stale": "not re-observed recently",
}
_REASONS = {"MISSING_PRIMARY_METRIC": "no measurement", "UNKNOWN_METRIC_DIRECTION": "unit with no known direction"}
_MAX_DECIMALS = 6


def day(instant: str) -> str:
    return instant[:10]


def family(name: str) -> str:
    return "named benchmarks" if name == OPAQUE_FAMILY else name


def spaced(token: str) -> str:
    return token.replace("_", " ")


def case(axes: Mapping[str, int], *more: str) -> str:
    return " · ".join(filter(None, (*(f"{axis} = {size}" for axis, size in axes.items()), *more)))


def margin_of_error(run: Run, metric: Metric | None) -> str:
    """Its 95% interval, in the unit of its figure and to one significant digit."""
    if run.interval is None or run.value is None or metric is None:
        return ""
    scale = scale_of(run.value, metric)[0]
    below, above = (run.interval[0] - run.value) / scale, (run.interval[1] - run.value) / scale
    widest = max(abs(below), abs(above))
    if _rounded(below, widest) == _rounded(above, widest) and below <= 0 <= above:
        return f"±{_rounded(widest, widest)}"
    return " ".join(f"{'+' if gap > 0 else '−'}{_rounded(gap, abs(gap))}" for gap in (below, above) if gap)


def _rounded(gap: float, like: float) -> str:
    decimals = min(max(0, -math.floor(math.log10(float(f"{like:.1g}")))), _MAX_DECIMALS) if like else 0
    return f"{abs(gap):,.{decimals}f}"


def why_unranked(run: Run) -> str:
    # That a failed run has no figure goes without saying.
    reasons = [one for one in run.reasons if one != "MISSING_PRIMARY_METRIC" or run.status == "passed"]
    return ", ".join(_REASONS.get(one) or spaced(one.removeprefix("STATUS_")).lower() for one in reasons)


def flags(run: Run) -> list[str]:
    return [name for name in FLAGS if getattr(run, name)]


def lead_sentence(group: Group) -> str:
    if group.lead not in ("clear", "within_noise") or not (group.metric and (better := group.metric.better)):
        return LEADS[group.lead]
    ranked = (run for run in group.runs if run.rank)
    best, *others = sorted(ranked, key=lambda run: best_first_key(run.value or 0, run.digest, better))
    rival = next(run for run in others if run.implementation.digest != best.implementation.digest)
    if group.lead == "within_noise":
        return f"{LEADS[group.lead]} These figures do not tell the best two kernels apart."
    margin = speedup(finite_ratio(best.value or 1, rival.value or 1, better))
    return f"{LEADS[group.lead]} The best kernel is {margin} ahead of the next, and their 95% intervals are apart."


def correctness(run: Dossier) -> str:
    if run.status != "passed":
        return f"This run did not pass: {spaced(run.status)}."
    if not run.correctness_checked and run.operation.family == OPAQUE_FAMILY:
        return "The source gives a figure, and states no correctness check."
    if not run.correctness_checked:
        who = "source" if run.provenance else "submitter"
        return f"Marked passed by the {who}; the correctness policy was not published."
    return f"Passed the workload's check, {run.workload.comparator}."


def workload_case(workload: Workload) -> str:
    return case(workload.axes, "" if workload.axes else workload.title, "+".join(workload.dtypes))
