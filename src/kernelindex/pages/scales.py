"""A chart's axis: where a value lies on it, and where its ticks go."""

import math
from bisect import bisect_left, bisect_right
from collections.abc import Collection
from dataclasses import dataclass

_LOGARITHMIC_FROM = 12
"""The ratio of the largest value to the smallest."""
_MAX_TICKS = 6
_SMALLEST = 1e-30


@dataclass(frozen=True)
class Scale:
    low: float
    high: float
    logarithmic: bool
    ticks: tuple[float, ...]

    def share(self, value: float) -> float:
        """From 0 at `low` to 1 at `high`."""
        value = min(max(value, self.low), self.high)
        if self.logarithmic:
            return math.log(value / self.low) / math.log(self.high / self.low)
        return (value - self.low) / (self.high - self.low)


def scale_of_sizes(sizes: Collection[int]) -> Scale:
    """For two or more. A kernel's sizes are mostly powers of two, so its ticks are."""
    low, high = min(sizes), max(sizes)
    if low > 0 and high >= 4 * low:
        powers = range((low - 1).bit_length(), high.bit_length())
        return Scale(low, high, True, tuple(2**power for power in _thinned(powers)))
    step = max(1, round(_round_step(high - low)))
    return Scale(low, high, False, tuple(range(-(-low // step) * step, high + 1, step)))


def scale_of_values(values: Collection[float]) -> Scale:
    """For values above zero. A linear scale starts at zero, so that it exaggerates no gap."""
    low, high = max(min(values), _SMALLEST), max(*values, _SMALLEST)
    if high >= _LOGARITHMIC_FROM * low:
        first, last = math.floor(math.log10(low)), math.ceil(math.log10(high))
        steps = [step * 10.0**power for power in range(first, last + 1) for step in (1, 2, 5)]
        ticks = steps[bisect_right(steps, low, lo=1) - 1 : bisect_left(steps, high) + 1]
        if len(ticks) <= _MAX_TICKS + 2:
            return Scale(ticks[0], ticks[-1], True, tuple(ticks))
        return Scale(10.0**first, 10.0**last, True, tuple(10.0**power for power in _thinned(range(first, last + 1))))
    step = _round_step(high)
    ticks = [number * step for number in range(math.ceil(high / step) + 1)]
    return Scale(0, ticks[-1], False, tuple(ticks))


def _thinned(powers: range) -> range:
    return powers[:: math.ceil(len(powers) / _MAX_TICKS)]


def _round_step(span: float) -> float:
    least = span / (_MAX_TICKS - 1)
    power = 10.0 ** math.floor(math.log10(least))
    return next(step * power for step in (1, 2, 5, 10, 20) if step * power >= least)
