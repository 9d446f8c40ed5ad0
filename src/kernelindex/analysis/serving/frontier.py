"""The Pareto frontier of a cohort's runs."""

from collections.abc import Mapping, Sequence

from kernelindex.format.published.dossier import Measurement
from kernelindex.format.published.index import Metric
from kernelindex.registry.rules.comparison import COMPARED


def best_first(runs: Mapping[str, Mapping[Metric, float]]) -> list[str]:
    """Order the runs' digests by their first figure, then by their second, and so on."""
    return sorted(runs, key=lambda digest: (_costs(runs[digest]), digest))


def frontier(runs: Mapping[str, Mapping[Metric, float]]) -> list[str]:
    """Return the digests of the runs that no other beats, best first. `runs` has each run's compared figures.

    One run beats another if it is as good in every figure, and better in one. So equal runs stand or fall together.
    """
    kept: dict[str, list[float]] = {}
    lowest: list[float] = []
    # In this order a run can only be beaten by an earlier one, and then also by one that is kept.
    for digest in best_first(runs):
        costs = _costs(runs[digest])
        # Two shortcuts: a run with the best value so far in any figure is unbeaten, and the latest kept runs are
        # tried first, since they are the likeliest to beat it.
        new_lowest = list(map(min, costs, lowest or costs))
        is_best_in_a_figure = new_lowest != lowest
        if is_best_in_a_figure or not any(_beats(other, costs) for other in reversed(kept.values())):
            kept[digest] = costs
        lowest = new_lowest
    return list(kept)


def unbeaten_in(runs: Mapping[str, Sequence[Measurement]]) -> set[str]:
    """Return the digests of the runs that are on the frontier of just these measurements."""
    figures = {digest: {metric_of(one): one.value for one in own} for digest, own in runs.items()}
    return set(frontier(figures))


def metric_of(figure: Measurement) -> Metric:
    return Metric(figure.metric, figure.statistic, figure.unit, COMPARED[figure.metric].better)


def _costs(figures: Mapping[Metric, float]) -> list[float]:
    """Return the figures with the signs that make lower better for all of them."""
    return [-value if metric.better == "higher" else value for metric, value in figures.items()]


def _beats(costs: Sequence[float], other_costs: Sequence[float]) -> bool:
    return costs != other_costs and all(ours <= theirs for ours, theirs in zip(costs, other_costs, strict=True))
