"""Charts of many groups' leaders against the hardware's limit."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from kernelindex.analysis.topics.summaries import Share
from kernelindex.format.published import paths
from kernelindex.format.wording.figures import si_prefix
from kernelindex.format.wording.text import clipped, counted
from kernelindex.site.charts import (
    STYLES,
    Line,
    Plot,
    Point,
    Scale,
    Ticks,
    evenly,
    number_ticks,
    scale_of_values,
    x_of,
    y_of,
)
from kernelindex.site.paging import Piece

MAX_CHARTS = 8

_MAX_POINTS = 48
_ROOF_STYLE = STYLES - 1


@dataclass(frozen=True)
class Dot:
    share: Share
    operation: str
    """Its title."""
    series: str


_Place = Callable[[Share], tuple[float, float]]
"""Gives a leader's x and y."""


def rooflines(dots: Sequence[Dot]) -> list[Piece]:
    """Draw a chart for each machine and peak, those with the most points first."""
    by_roof: dict[tuple[str, float, float], list[Dot]] = defaultdict(list)
    for dot in dots:
        limit = dot.share.limit
        if limit.bytes and limit.peak_gb_s:
            tflops = limit.peak_tflops if limit.flops else None
            by_roof[dot.share.machine, limit.peak_gb_s, tflops or 0].append(dot)
    pieces = []
    for (machine, gb_s, tflops), own in sorted(by_roof.items(), key=lambda item: (-len(item[1]), item[0]))[:MAX_CHARTS]:
        plot = _roofline(machine, gb_s, tflops, own) if tflops else _bandwidth_plot(machine, gb_s, own)
        pieces.append(Piece(plot.html()))
    return pieces


def share_charts(dots: Sequence[Dot]) -> list[Piece]:
    """Draw the share of the limit against size, for each GPU family."""
    by_gpu: dict[str, list[Dot]] = defaultdict(list)
    for dot in dots:
        by_gpu[dot.share.gpu].append(dot)
    most_first = sorted(by_gpu.items(), key=lambda item: (-len(item[1]), item[0]))
    return [Piece(_share_plot(gpu, own).html()) for gpu, own in most_first[:MAX_CHARTS]]


def _roofline(machine: str, gb_s: float, tflops: float, dots: Sequence[Dot]) -> Plot:
    def place(one: Share) -> tuple[float, float]:
        flops = one.limit.flops or 1
        return flops / (one.limit.bytes or 1), flops / _nanoseconds(one) / 1000

    ridge = tflops * 1000 / gb_s
    xs, ys = zip(*(place(dot.share) for dot in dots), strict=True)
    # The margins around the ridge also keep both scales logarithmic.
    x_scale = scale_of_values([*xs, ridge / 8, ridge * 2])
    y_scale = scale_of_values([*ys, tflops / 16, tflops * 1.05])
    start = max(x_scale.low, y_scale.low * 1000 / gb_s)
    roof = [(start, start * gb_s / 1000), (ridge, tflops), (x_scale.high, tflops)]
    title = f"{clipped(machine, 60)}: roofline at {tflops:,g} TFLOPS"
    lines, notes = _lines(dots, place, x_scale, y_scale, roof)
    x_ticks, y_ticks = number_ticks(x_scale, x_of), number_ticks(y_scale, y_of)
    return Plot(title, "TFLOPS reached, log scale", "FLOP per byte (log scale)", x_ticks, y_ticks, lines, notes=notes)


def _bandwidth_plot(machine: str, gb_s: float, dots: Sequence[Dot]) -> Plot:
    def place(one: Share) -> tuple[float, float]:
        size = one.limit.bytes or 1
        return size, size / _nanoseconds(one)

    xs, ys = zip(*(place(dot.share) for dot in dots), strict=True)
    x_scale = _size_scale(xs)
    y_scale = scale_of_values([max(*ys, gb_s)])
    lines, notes = _lines(dots, place, x_scale, y_scale, [(x_scale.low, gb_s), (x_scale.high, gb_s)])
    title = f"{clipped(machine, 60)}: memory roof at {gb_s:,.0f} GB/s"
    x_ticks, y_ticks = _size_ticks(x_scale, "B"), number_ticks(y_scale, y_of)
    subtitle = "GB/s reached, by kernels that do little arithmetic"
    return Plot(title, subtitle, "bytes moved (log scale)", x_ticks, y_ticks, lines, notes=notes)


def _share_plot(gpu: str, dots: Sequence[Dot]) -> Plot:
    by_arithmetic = all(dot.share.limit.flops for dot in dots)

    def place(one: Share) -> tuple[float, float]:
        size = one.limit.flops if by_arithmetic else one.limit.bytes
        return size or 1, 100 * one.share

    xs, ys = zip(*(place(dot.share) for dot in dots), strict=True)
    x_scale = _size_scale(xs)
    y_scale = scale_of_values([max(*ys, 100)])
    lines, notes = _lines(dots, place, x_scale, y_scale, [(x_scale.low, 100), (x_scale.high, 100)])
    x_title = "FLOP (log scale)" if by_arithmetic else "bytes moved (log scale)"
    x_ticks = _size_ticks(x_scale, "" if by_arithmetic else "B")
    y_ticks = tuple((y, f"{label}%") for y, label in number_ticks(y_scale, y_of))
    return Plot(clipped(gpu, 60), "share of the limit, higher is better", x_title, x_ticks, y_ticks, lines, notes=notes)


def _nanoseconds(one: Share) -> float:
    return (one.limit.floor_ns or 1) / one.share


def _lines(
    dots: Sequence[Dot], place: _Place, x_scale: Scale, y_scale: Scale, roof: Sequence[tuple[float, float]]
) -> tuple[list[Line], list[str]]:
    """Return the roof and the series of points, and a note if some points are left out."""
    corners = [Point(x_of(x_scale, x), y_of(y_scale, y), None, "the limit") for x, y in roof]
    lines = [Line("the limit", _ROOF_STYLE, corners)]
    left_out = 0
    for name, style, own in _series(dots):
        points = []
        for dot in evenly(sorted(own, key=lambda dot: (place(dot.share), dot.share.run)), _MAX_POINTS):
            x, y = place(dot.share)
            label = f"{dot.share.share:.0%}: {clipped(dot.operation, 32)} by {clipped(dot.share.label, 48)}"
            link = f"../{paths.run_page(dot.share.run)}"
            points.append(Point(x_of(x_scale, x), y_of(y_scale, y), None, label, link=link))
        left_out += len(own) - len(points)
        lines.append(Line(clipped(name, 40), style, points, joined=False))
    return lines, [f"{counted(left_out, 'point')} between these not drawn"] if left_out else []


def _series(dots: Sequence[Dot]) -> Iterator[tuple[str, int, list[Dot]]]:
    """Yield the name, style and dots of the largest series, and then all the others as one."""
    by_name: dict[str, list[Dot]] = defaultdict(list)
    for dot in dots:
        by_name[dot.series].append(dot)
    names = sorted(by_name, key=lambda name: (-len(by_name[name]), name))
    for style, name in enumerate(names[:_ROOF_STYLE]):
        yield name, style, by_name[name]
    if others := [dot for name in names[_ROOF_STYLE:] for dot in by_name[name]]:
        yield "others", STYLES, others


def _size_scale(sizes: Sequence[float]) -> Scale:
    """Return a logarithmic scale, however near together the sizes are."""
    return scale_of_values([*sizes, max(sizes) / 16])


def _size_ticks(scale: Scale, unit: str) -> Ticks:
    ticks = []
    for tick in scale.ticks:
        factor, prefix = si_prefix(tick)
        ticks.append((x_of(scale, tick), f"{tick / factor:g} {prefix}{unit}"))
    return tuple(ticks)
