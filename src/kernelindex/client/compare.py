"""Runs side by side: a winner only inside one group, and only where the lead is real."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from kernelindex.manifest.differences import differing
from kernelindex.manifest.hints import field_name
from kernelindex.manifest.pointers import get_at
from kernelindex.model.dossier import Dossier
from kernelindex.model.figures import listed
from kernelindex.model.index import Lead, Policy
from kernelindex.policy.comparison import metric_in_key
from kernelindex.policy.ranking import Contender, best_first_key, lead_of, times_better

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
    contenders = sorted(
        (
            Contender(r.digest, r.implementation.digest, r.value or 0, r.observed_at, r.interval)
            for r in ranked.values()
        ),
        key=lambda one: best_first_key(one.value, one.digest, better),
    )
    if (lead := lead_of(contenders, policy.minimum_effect)) != "clear":
        return Comparison(True, None, lead, None, _why_none(lead, list(ranked.values()), policy), (), tuple(runs))
    best = ranked[contenders[0].digest]
    rival = next(one for one in contenders if one.implementation != best.implementation.digest)
    margin = min(times_better(contenders[0].value, rival.value, better), 1e300)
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
        for pointer, values in differing([get_at(run.manifests, (part, "spec")) for run in runs], part):
            # The operation's own fields say more than its digest in the workload.
            if pointer[-1] != "operationSpecDigest":
                yield FieldValues(field_name(pointer), values)
    metrics = tuple(metric_in_key(run.metric) if run.metric else None for run in runs)
    if len(set(metrics)) > 1:
        yield FieldValues("metric", metrics)
