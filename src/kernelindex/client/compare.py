"""Runs side by side: a winner only inside one group, and only where the lead is real."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from kernelindex.manifest.differences import leaves
from kernelindex.manifest.hints import field_name
from kernelindex.manifest.pointers import get_at
from kernelindex.model.dossier import Dossier
from kernelindex.model.figures import listed
from kernelindex.model.index import Lead, Policy
from kernelindex.policy.ranking import Contender, rank, times_better

MIN_RUNS, MAX_RUNS = 2, 8
_PARTS = ("operation", "workload", "protocol", "environment")


@dataclass(frozen=True)
class FieldValues:
    field: str
    values: tuple[Any, ...]
    """One per run; None where it is not stated."""


@dataclass(frozen=True)
class Comparison:
    comparable: bool
    winner: str | None
    lead: Lead | None
    """Among these runs alone. None where they are not comparable."""
    margin: float | None
    """How many times better the winner is than the best of another implementation."""
    reason: str
    differences: tuple[FieldValues, ...]
    """The fields that would have to match."""
    runs: tuple[Dossier, ...]


def compare(runs: Sequence[Dossier], policy: Policy) -> Comparison:
    if len(keys := {run.group.key for run in runs}) > 1:
        reason = f"No winner: these runs are in {len(keys)} groups, so their figures cannot be compared."
        return Comparison(False, None, None, None, reason, tuple(_differences(runs)), tuple(runs))
    ranked = {run.digest: run for run in runs if run.rank is not None and run.value and run.value > 0}
    better = (runs[0].metric and runs[0].metric.better) or "lower"
    # The time of observation only orders a tie, which is not asked about here.
    contenders = [
        Contender(r.digest, r.implementation.digest, r.value or 0, "2000-01-01T00:00Z", r.interval)
        for r in ranked.values()
    ]
    ranking = rank(contenders, better, policy.minimum_effect)
    if ranking.lead != "clear" or ranking.best is None:
        return Comparison(
            True, None, ranking.lead, None, _why_none(ranking.lead, list(ranked.values()), policy), (), tuple(runs)
        )
    best = ranked[ranking.best]
    rivals = (one for one in contenders if one.implementation != best.implementation.digest)
    margin = min(min(times_better(best.value or 0, rival.value, better), 1e300) for rival in rivals)
    reason = (
        f"{best.implementation.label} wins, {margin:,.2f}× ahead of the next kernel, and their intervals are apart."
    )
    return Comparison(True, best.digest, "clear", margin, reason, (), tuple(runs))


def _why_none(lead: Lead, ranked: Sequence[Dossier], policy: Policy) -> str:
    if len(ranked) < MIN_RUNS:
        return "No winner: fewer than two of these runs are ranked."
    if lead == "unopposed":
        return "No winner: the ranked runs are all of one implementation."
    if lead == "unknown":
        without = listed(list(dict.fromkeys(run.implementation.label for run in ranked if not run.interval)))
        return f"No winner: whether the difference is real is unknown, since there is no interval for {without}."
    return f"No winner: the best two kernels are within {policy.minimum_effect * 100:.4g}%, or their intervals overlap."


def _differences(runs: Sequence[Dossier]) -> Iterator[FieldValues]:
    for part in _PARTS:
        specs = [dict(leaves(get_at(run.manifests, (part, "spec")), (part,))) for run in runs]
        fields = dict.fromkeys(pointer for spec in specs for pointer in spec)
        parents = {pointer[:length] for pointer in fields for length in range(len(pointer))}
        for pointer in fields:
            values = tuple(spec.get(pointer) for spec in specs)
            # The operation's own fields say more than its digest in the workload.
            if len(set(map(repr, values))) > 1 and pointer not in parents and pointer[-1] != "operationSpecDigest":
                yield FieldValues(field_name(pointer), values)
    metrics = tuple(run.metric and f"{run.metric.name}:{run.metric.statistic}:{run.metric.unit}" for run in runs)
    if len(set(metrics)) > 1:
        yield FieldValues("metric", metrics)
