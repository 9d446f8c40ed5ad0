import random

import pytest

from kernelindex.analysis.history.steps import find_steps, judge_change, judge_newest, leaves_level, noise_of


def nights(rng, step=0, start=0, odd=0.03):
    values = [100 * rng.gauss(1, 0.015) * (1.25 if rng.random() < odd else 1) for _ in range(30)]
    return [value * (1 + step if night >= start else 1) for night, value in enumerate(values)]


@pytest.mark.parametrize("step", [0.08, 0.15, 0.4])
def test_nine_steps_in_ten_are_found_on_the_very_night(step):
    rng = random.Random(0)
    starts = [rng.randint(5, 25) for _ in range(200)]
    assert sum(start in find_steps(nights(rng, step, start), "lower") for start in starts) >= 180


def test_few_healthy_series_have_a_step():
    rng = random.Random(0)
    assert sum(bool(find_steps(nights(rng), "lower")) for _ in range(300)) <= 9


def test_only_the_first_slow_night_is_news():
    rng = random.Random(0)
    for _ in range(20):
        values = nights(rng, 0.4, 17, odd=0)
        assert [night + 1 for night in range(1, 30) if judge_newest(values[:night], values[night], "lower").real] == [
            18
        ]


def test_the_return_from_an_odd_night_is_no_news_and_a_fix_is():
    assert not judge_newest([100, 101, 99, 125], 100, "lower").real
    fix = judge_newest([100, 100, 140, 140, 140], 100, "lower")
    assert (fix.real, fix.is_regression) == (True, False)


@pytest.mark.parametrize(
    ("values", "starts"),
    [
        ([], []),
        ([100], []),
        ([100] * 10 + [140], []),
        ([100] * 10 + [140] * 2, [10]),
        ([100] * 10 + [140] * 2 + [100] * 10, []),
        ([100] * 10 + [140] * 3 + [100] * 10, [10, 13]),
        ([140] + [100] * 10, []),
        ([100] * 40 + [100.8] * 40, []),
        ([100] * 10 + [103] * 10, [10]),
        ([1e-300, 1e300, 1e300, 1e-300] * 3, []),
    ],
)
def test_what_counts_as_lasting(values, starts):
    assert list(find_steps(values, "lower")) == starts


def test_a_falling_rate_is_a_slowdown():
    (step,) = find_steps([140] * 5 + [100] * 5, "higher").values()
    assert (step.change, step.slowdown, step.is_regression) == (pytest.approx(-2 / 7), pytest.approx(0.4), True)


def test_overlapping_intervals_make_any_change_noise():
    assert judge_change(100, 120, "lower", 0.05, ((99, 101), None)).real
    assert not judge_change(100, 120, "lower", 0.05, ((80, 115), (110, 130))).real


def test_a_long_level_confirms_a_change_that_one_value_cannot():
    level = [100, 101, 99, 100, 102, 98, 100, 101]
    assert leaves_level(level, judge_change(101, 108, "lower", 0.09))
    assert not leaves_level(level[:4], judge_change(101, 108, "lower", 0.09))
    assert not leaves_level(level, judge_change(96, 104, "lower", 0.09))


def test_noise_follows_the_machine_and_not_the_steps_or_a_trend():
    rng = random.Random(0)
    assert noise_of([100, 150, 70]) == 0.07
    assert noise_of([100 * rng.gauss(1, 0.001) for _ in range(50)]) < 0.02
    assert noise_of([100 * rng.gauss(1, 0.05) for _ in range(50)]) > 0.15
    assert noise_of([100] * 20 + [200] * 20) < 0.02
    assert noise_of([100 * 0.9**night for night in range(40)]) < 0.02
