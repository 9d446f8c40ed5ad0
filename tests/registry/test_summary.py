import math
import random

import pytest

from kernelindex.analysis.leads import lead_of, top_two
from kernelindex.registry.rules.samples import latency_of, median_interval
from tests.builders import ranked_run

MEDIAN = 100_000
# Each has that median: even noise, a long tail, and a second mode such as interrupts give.
DISTRIBUTIONS = {
    "normal": lambda rng: rng.gauss(MEDIAN, 8_000),
    "log-normal": lambda rng: MEDIAN * math.exp(rng.gauss(0, 0.5)),
    "two modes": lambda rng: rng.uniform(90_000, 106_000) if rng.random() < 0.8 else rng.uniform(200_000, 900_000),
}


def drawn(rng, name, count):
    return [round(DISTRIBUTIONS[name](rng)) for _ in range(count)]


@pytest.mark.parametrize("count", [30, 100, 400])
@pytest.mark.parametrize("name", DISTRIBUTIONS)
def test_the_interval_covers_the_true_median_about_95_times_in_100(name, count):
    rng = random.Random(count)
    intervals = [median_interval(drawn(rng, name, count)) for _ in range(1000)]
    assert 935 <= sum(low <= MEDIAN <= high for low, high in intervals) <= 980


@pytest.mark.parametrize("name", DISTRIBUTIONS)
def test_equal_kernels_rarely_get_a_clear_lead_and_unequal_ones_do(name):
    rng = random.Random(1)

    def is_clear(slower):
        figures = [latency_of([round(one * scale) for one in drawn(rng, name, 100)]) for scale in (1, slower)]
        runs = [ranked_run(str(n), one["median"], one["confidence95"]) for n, one in enumerate(figures)]
        return lead_of(top_two(runs, None), 0.01) == "clear"

    assert sum(is_clear(1) for _ in range(400)) <= 8
    assert sum(is_clear(1.6) for _ in range(50)) >= 47


def test_the_ranks_are_those_of_the_binomial_tables():
    assert [median_interval(range(1, count + 1)) for count in (5, 6, 10, 20, 100)] == [
        None,
        (1, 6),
        (2, 9),
        (6, 15),
        (40, 61),
    ]
    assert latency_of(list(range(101))) | {"confidence95": None} == {
        "median": 50,
        "mean": 50,
        "p05": 5,
        "p95": 95,
        "minimum": 0,
        "maximum": 100,
        "mad": 25,
        "confidence95": None,
    }
