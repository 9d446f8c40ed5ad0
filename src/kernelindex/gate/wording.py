"""Parts of a change, in words."""

from kernelindex.gate.report import Entrant, GroupChange, NearMiss, RunState, Standing
from kernelindex.manifest.differences import described
from kernelindex.model.attestations import SignedBy
from kernelindex.model.figures import clipped, figure, gpu_name, listed, short_key, sizes
from kernelindex.model.index import Metric
from kernelindex.model.signatures import Signer

LABEL_WIDTH = 40


def group_name(group: GroupChange) -> str:
    return f"{clipped(sizes(group.workload), 48)} on {clipped(gpu_name(group.environment), 32)}"


def distance(ratio: float | None) -> str:
    """From one figure to another, given how many times better the first is."""
    if ratio is None or ratio == 0:
        return "far from"
    if ratio == 1:
        return "level with"
    times, side = (ratio, "ahead of") if ratio > 1 else (1 / ratio, "behind")
    return f"{(times - 1) * 100:.2g}% {side}" if times < 1.1 else f"{times:,.2f}× {side}"


def leader_sentence(group: GroupChange) -> str:
    old, new = (side.best if side else None for side in (group.before, group.after))
    if new is None:
        return "no run is ranked any more."
    if old and old.implementation == new.implementation:
        earlier = f"its own last best, {figure(old.value, group.metric)}"
        return f"{_entrant(new, group.metric)} leads with another run, {distance(group.gain)} {earlier}."
    leader = f"{_entrant(new, group.metric)} takes the lead"
    if old is None:
        return f"{leader}; no run was ranked before."
    return f"{leader}, {distance(group.gain)} the last leader, {_entrant(old, group.metric)}."


def lead_sentence(standing: Standing, metric: Metric | None) -> str:
    best, rival = standing.best, standing.rival
    if best is None:
        return "No run is ranked."
    leader = _entrant(best, metric)
    if rival is None:
        return f"{leader} is unopposed."
    gap = f"{leader} is {distance(standing.margin)} {_entrant(rival, metric)}"
    if standing.lead == "unknown":
        without = " and ".join(clipped(run.label, LABEL_WIDTH) for run in (best, rival) if not run.interval)
        return f"{gap}. Whether that is real is unknown: there is no interval for {without}."
    return f"{gap}: a clear lead." if standing.lead == "clear" else f"{gap}, which is within noise."


def near_miss_sentence(miss: NearMiss) -> str:
    reason = described(miss.differences) or "the workload is of another kind"
    cited = listed([manifest.name for manifest in miss.instead])
    return f"group {short_key(miss.digest)}{f' ({cited})' if cited else ''}: {reason}."


def signer_name(signer: Signer | SignedBy) -> str:
    operator = f" at {signer.operator}" if signer.operator else ""
    return f"{signer.handle} ({signer.role}{operator}, {signer.status})"


def state_name(state: RunState) -> str:
    return f"{state.evidence}{' and disputed' * state.disputed}"


def state_change(before: RunState, after: RunState) -> str:
    """Empty where there is none."""
    parts = [f"{state_name(before)} → {state_name(after)}"] if state_name(before) != state_name(after) else []
    if before.stale != after.stale:
        parts.append("fresh → stale" if after.stale else "stale → fresh")
    return ", ".join(parts)


def _entrant(run: Entrant, metric: Metric | None) -> str:
    return f"{clipped(run.label, LABEL_WIDTH)} at {figure(run.value, metric)}"
