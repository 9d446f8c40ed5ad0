"""Reads the limits that a question sets, and holds one cohort's runs to them. Nothing that is not stated is assumed."""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

from kernelindex.analysis.published import shared_fields
from kernelindex.analysis.serving.frontier import frontier
from kernelindex.format.findings import choose_from, shown, wrong_argument
from kernelindex.format.published.index import Better, Metric
from kernelindex.format.published.serving import Cohort, CohortSummary, DeclaredBound, ServingRun
from kernelindex.format.wording.serving import (
    bound_words,
    compared_measurements,
    figure_name,
    place_in_cohort,
    run_label,
    serving_figure,
)
from kernelindex.registry.rules.comparison import COMPARED

_STATISTIC = re.compile(r"(?:\A|_)(mean|median|reported|p[0-9]{1,3}(?:_[0-9]{1,6})?)(?=_|\Z)")
_LIMIT = re.compile(r"(?i)\s*+((?:[0-9]*\.)?[0-9]+(?:e[+-]?[0-9]+)?)\s*+(ms|s|%|)\s*")
_SHORT_NAMES = {
    "throughput": "output_token_throughput_tps",
    "output_throughput": "output_token_throughput_tps",
    "total_throughput": "token_throughput_tps",
    "request_throughput": "request_throughput_rps",
    "ttft": "ttft_ms",
    "tpot": "tpot_ms",
    "itl": "itl_ms",
    "e2el": "e2e_latency_ms",
    "e2el_ms": "e2e_latency_ms",
}
# For each unit, the suffixes that a limit may have, and their powers of ten.
_SUFFIXES = {"ms": {"ms": 0, "s": 3}, "ratio": {"%": -2}}
_OVERALL_STATISTICS = ("mean", "reported", "median")


@dataclass(frozen=True)
class Figure:
    metric: str
    statistic: str | None
    """None for a rate with no stated statistic. A cohort's overall figure is taken then."""
    unit: str
    better: Better

    @property
    def words(self) -> str:
        return figure_name(self.metric, self.statistic or "reported")

    def among(self, metrics: Sequence[Metric]) -> Metric | None:
        """Return the one of a cohort's figures that this names."""
        by_statistic = {metric.statistic: metric for metric in metrics if metric.name == self.metric}
        if self.statistic is None:
            wanted = [*_OVERALL_STATISTICS, *by_statistic]
        elif _percentile(self.statistic) == 50:
            wanted = [self.statistic, "median", "p50"]
        else:
            wanted = [self.statistic]
        return next((by_statistic[name] for name in wanted if name in by_statistic), None)


@dataclass(frozen=True)
class Limit(Figure):
    value: float
    """The worst value that is acceptable."""

    @property
    def condition(self) -> str:
        operator = "<=" if self.better == "lower" else ">="
        return f"{self.words} {operator} {serving_figure(self.value, self.unit)}"

    def allows(self, value: float) -> bool:
        return value <= self.value if self.better == "lower" else value >= self.value


@dataclass(frozen=True)
class Basis:
    """How a cohort's runs are held to one limit."""

    limit: Limit
    by: Literal["measured", "declared"]
    bound: DeclaredBound | None = None
    """The workload's bound, if that is what meets the limit."""


@dataclass(frozen=True)
class QualifyingRun(ServingRun):
    rank: int | None
    """By the figure that was asked for, if one was. Equal values share a rank."""
    unbeaten: bool
    """Whether it is on the frontier of the runs that meet the limits."""


@dataclass(frozen=True)
class LeftOut:
    digest: str
    label: str
    reason: str


@dataclass(frozen=True)
class CohortAnswer(CohortSummary):
    frontier: tuple[str, ...]
    """That of the whole cohort, whatever the question's limits."""
    runs: tuple[QualifyingRun, ...]
    """The runs that meet the limits: by rank, or else the unbeaten ones first."""
    left_out: tuple[LeftOut, ...]
    bases: tuple[Basis, ...]
    ranked_by: Metric | None
    reason: str | None
    """Why no run qualifies, if none does."""


def answer_cohort(cohort: Cohort, limits: Sequence[Limit], best: Figure | None) -> CohortAnswer:
    bases = []
    obstacle = None
    for limit in limits:
        if basis := _basis(limit, cohort):
            bases.append(basis)
        else:
            obstacle = obstacle or _undecided(limit, cohort)
    ranked_by = best.among(cohort.metrics) if best else None
    if best and not ranked_by:
        obstacle = obstacle or f"{best.words} is not measured, so nothing is ranked by it"

    figures = {}
    left_out = []
    for run in cohort.runs:
        if run.reasons:
            reason: str | None = place_in_cohort(False, run.reasons)
        else:
            values = [one.value for one in compared_measurements(run, cohort)]
            own_figures = dict(zip(cohort.metrics, values, strict=False))
            reason = obstacle or _missed_limit(own_figures, limits)
            if not reason:
                figures[run.digest] = own_figures
        if reason:
            left_out.append(LeftOut(run.digest, run_label(run), reason))

    return CohortAnswer(
        **shared_fields(cohort, CohortSummary),
        frontier=cohort.frontier,
        runs=_in_order(cohort.runs, figures, ranked_by),
        left_out=tuple(left_out),
        bases=tuple(bases),
        ranked_by=ranked_by,
        reason=None if figures else obstacle or "each run is left out",
    )


def _basis(limit: Limit, cohort: Cohort) -> Basis | None:
    if limit.among(cohort.metrics):
        return Basis(limit, "measured")
    for bound in _bounds_on(limit, cohort):
        if limit.allows(bound.value):
            return Basis(limit, "declared", bound)
    return None


def _bounds_on(limit: Limit, cohort: Cohort) -> list[DeclaredBound]:
    """Return the workload's bounds that also bound this figure, tightest first. One on p99 bounds the median too."""
    if limit.better != "lower":
        return []
    asked = _percentile(limit.statistic)
    bounds = []
    for bound in cohort.workload.slo:
        if bound.metric != limit.metric or bound.unit not in COMPARED[limit.metric].units:
            continue
        declared = _percentile(bound.statistic)
        covers = asked is not None and declared is not None and declared >= asked
        if covers or limit.statistic in (None, bound.statistic):
            bounds.append(bound)
    return sorted(bounds, key=lambda bound: bound.value)


def _percentile(statistic: str | None) -> float | None:
    """Return 99.9 for `p99_9`, 50 for `median`, and None for a statistic that is no percentile."""
    if statistic == "median":
        return 50
    match = re.fullmatch(r"p([0-9]{1,2}(?:_[0-9]{1,6})?|100)", statistic or "")
    return float(match[1].replace("_", ".")) if match else None


def _undecided(limit: Limit, cohort: Cohort) -> str:
    bounds = _bounds_on(limit, cohort)
    if not bounds:
        return f"{limit.words} is neither measured nor declared"
    return f"{limit.words} is not measured, and the workload declares only {bound_words(bounds[0])}"


def _missed_limit(figures: Mapping[Metric, float], limits: Sequence[Limit]) -> str | None:
    for limit in limits:
        metric = limit.among(list(figures))
        if metric and not limit.allows(figures[metric]):
            return f"its {limit.words} is {serving_figure(figures[metric], limit.unit)}"
    return None


def _in_order(
    runs: Sequence[ServingRun], figures: Mapping[str, Mapping[Metric, float]], ranked_by: Metric | None
) -> tuple[QualifyingRun, ...]:
    unbeaten = set(frontier(figures))
    ordered = sorted((run for run in runs if run.digest in figures), key=lambda run: run.digest not in unbeaten)
    ranks = {}
    if ranked_by:
        values = {digest: own[ranked_by] for digest, own in figures.items()}
        ordered.sort(key=lambda run: values[run.digest], reverse=ranked_by.better == "higher")
        first_places: dict[float, int] = {}
        for place, run in enumerate(ordered, 1):
            ranks[run.digest] = first_places.setdefault(values[run.digest], place)
    return tuple(
        QualifyingRun(**vars(run), rank=ranks.get(run.digest), unbeaten=run.digest in unbeaten) for run in ordered
    )


def read_limit(name: str, given: float | str, flag: str) -> Limit:
    """Read one limit of `--max` or `--min`. Raises SetupError."""
    figure = read_figure(name, flag)
    right_flag = "--max" if figure.better == "lower" else "--min"
    if flag != right_flag:
        raise wrong_argument(flag, f"A {figure.better} {figure.words} is better.", f"Limit it with {right_flag}.")
    powers = {"": 0, **_SUFFIXES.get(figure.unit, {})}
    match = _LIMIT.fullmatch(str(given))
    value = math.nan
    if match and match[2].lower() in powers:
        # Rounding keeps 1.001s from becoming 1000.9999999999999.
        value = round(float(match[1]) * 10.0 ** powers[match[2].lower()], 9)
    if not math.isfinite(value):
        hint = f"Give a plain number of 0 or more, in `{figure.unit}`."
        raise wrong_argument(flag, f"{shown(str(given))} is no limit on {figure.words}.", hint)
    return Limit(**vars(figure), value=value)


def read_figure(text: str, flag: str) -> Figure:
    """Read a metric's name, with any statistic before or after it. Raises SetupError."""
    name = re.sub(r"[\s.:·@-]+", "_", text.strip().casefold())
    statistic = None
    if stated := _STATISTIC.search(name):
        statistic = stated[1]
        name = _STATISTIC.sub("", name, count=1).strip("_")
    name = _SHORT_NAMES.get(name, name)
    if name not in COMPARED:
        raise wrong_argument(flag, f"{shown(text)} is no figure that is compared.", choose_from(name, COMPARED))
    known = COMPARED[name]
    unit = known.units[0]
    if statistic is None and unit == "ms":
        statistic = "p99"
    return Figure(name, statistic, unit, known.better)
