"""Noise and real changes in one kernel's values on one workload, oldest first. Every value is above zero.

A run's interval says how steady one measurement was. It says little about how far the next night's will lie from it,
so noise is learnt from the series itself. The work is done on logarithms, where equal ratios are equal distances.
"""

import math
import statistics
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

from kernelindex.analysis.ranking import intervals_overlap
from kernelindex.format.published.index import Better, Interval

ASSUMED_NOISE = 0.07
"""How far apart two values may lie by chance, until a series is long enough to show it."""
MIN_VALUES_FOR_NOISE = 8

_SMALLEST_CHANGE = 0.01
_LARGEST_RATIO = 1e100  # JSON has no infinity.
_RECENT_VALUES = 50
_USUAL_OF = 5
# Noise reaches this many standard deviations of the difference between two values.
_DEVIATIONS = 3.5
_MEDIAN_TO_DEVIATION = 1.4826
# A value lies about 0.75 as far from a median as from another value. A second test may also be a little less strict.
_NOISE_OF_A_LEVEL = 0.65

# `find_steps` explains a series at the least cost. A value costs its squared distance from its level, in standard
# deviations, up to the cost of an outlier. So a step pays for itself with two values, and a step and its undoing
# with three.
_OUTLIER_COST = 16
_STEP_COST = 22
_LEVELS_PER_DEVIATION = 2
_LEVELS_TRIED = 3 * _LEVELS_PER_DEVIATION


@dataclass(frozen=True)
class Change:
    before: float
    after: float
    change: float
    """`after / before - 1`."""
    slowdown: float
    """How much longer the same work takes: 0.4 is 40% slower, whether the value is a time or a rate."""
    noise: float
    """The largest change that chance explains."""
    real: bool

    @property
    def is_regression(self) -> bool:
        return self.real and self.slowdown > 0


def noise_of(values: Sequence[float], assumed: float = ASSUMED_NOISE) -> float:
    """Return how far apart two of these values may lie by chance, as a share. Steps and outliers do not count."""
    if len(values) < MIN_VALUES_FOR_NOISE:
        return assumed
    recent = values[-_RECENT_VALUES:]
    # A short series can look quiet by luck. Both allowances for that fade as it grows.
    measured = _DEVIATIONS * _deviation_of_differences(recent) * (1 + 3 / len(recent))
    least = assumed * MIN_VALUES_FOR_NOISE / len(recent)
    return max(math.expm1(min(measured, math.log(_LARGEST_RATIO))), least, _SMALLEST_CHANGE)


def judge_change(
    before: float,
    after: float,
    better: Better,
    noise: float,
    intervals: tuple[Interval | None, Interval | None] = (None, None),
) -> Change:
    """Compare two values. The change is real if it exceeds `noise`, and the two runs' intervals do not overlap."""
    rise = _relative_change(before, after)
    fall = _relative_change(after, before)
    real = max(rise, fall) > noise and not intervals_overlap(*intervals)
    slowdown = rise if better == "lower" else fall
    return Change(before, after, rise, slowdown, noise, real)


def judge_newest(
    earlier: Sequence[float],
    newest: float,
    better: Better,
    intervals: tuple[Interval | None, Interval | None] = (None, None),
) -> Change:
    """Judge the newest value against one or more earlier ones. `intervals` are the last earlier run's, and its own.

    It is compared with the last value and with the usual recent one, and the smaller change counts. So the second
    night of a slowdown is no news, and neither is the return from one odd night.
    """
    noise = noise_of(earlier)
    usual = statistics.median(earlier[-_USUAL_OF:])
    from_last = judge_change(earlier[-1], newest, better, noise, intervals)
    from_usual = judge_change(usual, newest, better, noise)
    return min(from_last, from_usual, key=lambda found: (found.real, abs(found.change)))


def leaves_level(level: Sequence[float], change: Change) -> bool:
    """Say whether a change that is within noise of one earlier value is still beyond that of their whole level.

    The median of many values is known better than any one of them, which narrows the noise.
    """
    if len(level) < MIN_VALUES_FOR_NOISE or abs(change.change) < change.noise / 2:
        return False
    usual = statistics.median(level[-_RECENT_VALUES:])
    from_usual = judge_change(usual, change.after, "lower", change.noise * _NOISE_OF_A_LEVEL)
    return from_usual.real and (from_usual.change > 0) == (change.change > 0)


def find_steps(values: Sequence[float], better: Better) -> dict[int, Change]:
    """Return each lasting change, by the position of its first value. It is from one level's median to the next's."""
    if not values:
        return {}
    starts = [0, *_level_starts(values), len(values)]
    levels = [statistics.median(values[start:end]) for start, end in pairwise(starts)]
    steps = {}
    for start, (before, after) in zip(starts[1:-1], pairwise(levels), strict=True):
        step = judge_change(before, after, better, _SMALLEST_CHANGE)
        if step.real:
            steps[start] = step
    return steps


def _level_starts(values: Sequence[float]) -> tuple[int, ...]:
    """Return where each new level starts, in the cheapest explanation of the series (Viterbi's algorithm)."""
    deviation = _deviation_of_values(values)
    # For each level that the series may now be at: the least cost of getting there, and the steps on the way.
    paths: dict[int, tuple[float, tuple[int, ...]]] = {}
    for position, value in enumerate(values):
        height = math.log(value) / deviation
        # A level is reached by a step from the cheapest path, or is the first, with only outliers before it.
        entry: tuple[float, tuple[int, ...]] = (position * _OUTLIER_COST, ())
        if paths:
            cost, starts = min(paths.values())
            entry = min(entry, (cost + _STEP_COST, (*starts, position)))
        paths = {level: path for level, path in paths.items() if path[0] < entry[0]}
        nearest = round(height * _LEVELS_PER_DEVIATION)
        for level in range(nearest - _LEVELS_TRIED, nearest + _LEVELS_TRIED + 1):
            paths.setdefault(level, entry)
        for level, (cost, starts) in paths.items():
            distance = height - level / _LEVELS_PER_DEVIATION
            paths[level] = (cost + min(distance * distance, _OUTLIER_COST), starts)
    _, starts = min(paths.values())
    return starts


def _deviation_of_values(values: Sequence[float]) -> float:
    """Return the standard deviation of the values' logarithms around their level."""
    if len(values) < MIN_VALUES_FOR_NOISE:
        of_differences = ASSUMED_NOISE / _DEVIATIONS
    else:
        of_differences = max(_deviation_of_differences(values), _SMALLEST_CHANGE / _DEVIATIONS)
    return of_differences / math.sqrt(2)


def _deviation_of_differences(values: Sequence[float]) -> float:
    """Return the standard deviation of the changes from one value to the next, without the few that stand out."""
    differences = [after - before for before, after in pairwise(map(math.log, values))]
    trend = statistics.median(differences)
    sizes = [abs(difference - trend) for difference in differences]
    rough = statistics.median(sizes) * _MEDIAN_TO_DEVIATION
    # A coarse timer repeats one figure, and then the median is zero although the figures do move.
    largest_ordinary = max(_DEVIATIONS * rough, ASSUMED_NOISE / 2)
    return math.sqrt(statistics.fmean(size * size for size in sizes if size <= largest_ordinary))


def _relative_change(before: float, after: float) -> float:
    return min((after - before) / before, _LARGEST_RATIO)
