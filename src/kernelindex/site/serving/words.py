"""What the serving pages share: the words for a run in a table, and lists of facts."""

from collections.abc import Iterable
from dataclasses import dataclass

from kernelindex.format.published.dossier import Measurement
from kernelindex.format.published.serving import CohortSummary, ServingRun
from kernelindex.format.wording import serving
from kernelindex.format.wording.serving import origin_of
from kernelindex.format.wording.text import clipped
from kernelindex.report.serving import Row
from kernelindex.site.addresses import SERVING_ROOT, serving_run_page

# A token, such as a metric's name or a unit, can be of any length. Every one is cut, so that no page is too large.
NAME_WIDTH = 48
_LABEL_WIDTH = 240
_MAIN_FIGURES = 4
_QUALITY_POLICIES = {
    "mlperf_closed_99": "99% accuracy target",
    "mlperf_closed_99_9": "99.9% accuracy target",
    "not_asserted": "outputs not checked",
}


@dataclass(frozen=True)
class RunWords:
    link: str
    label: str
    origin: str
    place: str
    figures: dict[str, str]
    """Its main figures, by their names."""
    is_compared: bool
    on_frontier: bool
    has_caveat: bool


def run_words(run: ServingRun, cohort: CohortSummary) -> RunWords:
    return RunWords(
        link=SERVING_ROOT + serving_run_page(run.digest),
        label=clipped(serving.run_label(run), _LABEL_WIDTH),
        origin=clipped(origin_of(run), 100),
        place=serving.place_in_cohort(run.on_frontier, run.reasons),
        figures={name_of(one): value_of(one) for one in main_figures(run, cohort)},
        is_compared=not run.reasons,
        on_frontier=run.on_frontier,
        has_caveat=bool(run.caveats),
    )


def main_figures(run: ServingRun, cohort: CohortSummary) -> list[Measurement]:
    return serving.main_figures(serving.compared_measurements(run, cohort), _MAIN_FIGURES)


def name_of(figure: Measurement) -> str:
    return clipped(serving.figure_name(figure.metric, figure.statistic), NAME_WIDTH)


def value_of(figure: Measurement) -> str:
    return clipped(serving.serving_figure(figure.value, figure.unit), NAME_WIDTH)


def rules_of(cohort: CohortSummary) -> list[str]:
    """Name a cohort's harness, and the accuracy that its outputs had to reach."""
    harness = serving.harness_name(cohort.harness, NAME_WIDTH)
    policy = _QUALITY_POLICIES.get(cohort.quality_policy) or clipped(cohort.quality_policy, NAME_WIDTH)
    return [harness, policy]


def facts(rows: Iterable[Row], width: int = 500) -> list[tuple[str, str]]:
    """Return the rows that have a value, cut to `width`."""
    return [(clipped(name, 80), clipped(text, width)) for name, text in rows if text]
