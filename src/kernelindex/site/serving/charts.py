"""Draws a cohort's frontier: its first figure against each other main one, or bars if it has only one."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from markupsafe import Markup

from kernelindex.analysis.serving.frontier import metric_of, unbeaten_in
from kernelindex.format.published.dossier import Measurement
from kernelindex.format.published.serving import Cohort, ServingRun
from kernelindex.format.wording.figures import unit_name
from kernelindex.format.wording.serving import run_label
from kernelindex.format.wording.text import clipped, counted
from kernelindex.site.addresses import SERVING_ROOT, serving_run_page
from kernelindex.site.charts import STYLES, Line, Plot, Point, Scale, evenly, number_ticks, scale_of_values, x_of, y_of
from kernelindex.site.rendering import macro
from kernelindex.site.serving.words import main_figures, name_of, value_of

MAX_BARS = 12
_MAX_PLOTS = 2
_LONGEST_BAR = 290


@dataclass(frozen=True)
class _Bar:
    label: str
    value: str
    length: float
    on_frontier: bool


@dataclass(frozen=True)
class _Pair:
    """A run, with the two figures that one chart shows."""

    run: ServingRun
    across: Measurement
    up: Measurement


def frontier_charts(cohort: Cohort) -> Iterator[Markup]:
    runs = [run for run in cohort.runs if not run.reasons]
    if not runs:
        return
    figures = [main_figures(run, cohort) for run in runs]
    if len(figures[0]) == 1:
        yield _bars(runs, [own[0] for own in figures])
    for position in range(1, len(figures[0]))[:_MAX_PLOTS]:
        yield _plot([_Pair(run, own[position], own[0]) for run, own in zip(runs, figures, strict=True)]).html()


def _bars(runs: Sequence[ServingRun], figures: Sequence[Measurement]) -> Markup:
    shown = list(zip(runs, figures, strict=True))[:MAX_BARS]
    largest = max(figure.value for _, figure in shown) or 1
    bars = []
    for run, figure in shown:
        length = round(_LONGEST_BAR * figure.value / largest, 1)
        bars.append(_Bar(clipped(run_label(run), 64), value_of(figure), length, run.on_frontier))
    draw = macro("serving/parts.html", "bars")
    return draw(_capital(name_of(figures[0])), _direction(figures[0]), bars, len(runs) - len(bars))


def _plot(pairs: Sequence[_Pair]) -> Plot:
    across, up = pairs[0].across, pairs[0].up
    x_scale = _scale([pair.across.value for pair in pairs])
    y_scale = _scale([pair.up.value for pair in pairs])

    on_frontier = [pair for pair in pairs if pair.run.on_frontier]
    best_here = unbeaten_in({pair.run.digest: (pair.up, pair.across) for pair in on_frontier})
    joined = sorted((pair for pair in on_frontier if pair.run.digest in best_here), key=lambda pair: pair.across.value)
    series = (
        ("Beaten", STYLES, [pair for pair in pairs if not pair.run.on_frontier]),
        ("On the frontier by another figure", 1, [pair for pair in on_frontier if pair.run.digest not in best_here]),
        ("Frontier", 0, joined),
    )
    lines = []
    for name, style, members in series:
        points = [_point(pair, x_scale, y_scale) for pair in evenly(members)]
        if points:
            lines.append(Line(name, style, points, joined=members is joined))
    not_drawn = len(pairs) - sum(len(line.points) for line in lines)
    return Plot(
        title=f"{_capital(name_of(up))} against {name_of(across)}",
        subtitle=_axis_words(up, y_scale),
        x_title=f"{name_of(across)}, {_axis_words(across, x_scale)}",
        x_ticks=number_ticks(x_scale, x_of),
        y_ticks=number_ticks(y_scale, y_of),
        lines=lines,
        notes=[f"{counted(not_drawn, 'more run')} in the table"] if not_drawn else [],
    )


def _point(pair: _Pair, x_scale: Scale, y_scale: Scale) -> Point:
    label = f"{clipped(run_label(pair.run), 40)}: {value_of(pair.up)}, {value_of(pair.across)}"
    x, y = x_of(x_scale, pair.across.value), y_of(y_scale, pair.up.value)
    return Point(x, y, None, label, link=SERVING_ROOT + serving_run_page(pair.run.digest))


def _scale(values: Sequence[float]) -> Scale:
    """Return a scale for values of 0 or more. A zero lies at its start."""
    return scale_of_values([value for value in values if value > 0] or [1])


def _axis_words(figure: Measurement, scale: Scale) -> str:
    logarithmic = ", logarithmic" if scale.logarithmic else ""
    return f"{unit_name(figure.unit)}{logarithmic}: {_direction(figure)}"


def _direction(figure: Measurement) -> str:
    return f"{metric_of(figure).better} is better"


def _capital(text: str) -> str:
    """Start with a capital, and keep those of TTFT."""
    return text[:1].upper() + text[1:]
