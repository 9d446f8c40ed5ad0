"""Right and wrong kernels on NumPy arrays, as a kernel engineer would write them."""

import numpy as np
import pytest

from tests.bench.verdicts import Case


def normal(*shape, dtype="f4"):
    return np.random.standard_normal(shape).astype(dtype)


def uniform(*shape, dtype="f4"):
    return np.random.random(shape).astype(dtype)


def one_by_one(x):
    return np.cumsum(x, -1)[..., -1]


def by_lanes(x):
    return one_by_one(x.reshape(len(x), -1, 32).swapaxes(1, 2)).sum(-1)


def welford(x):
    mean = np.zeros(len(x), x.dtype)
    squares = np.zeros_like(mean)
    for count, column in enumerate(x.T, 1):
        step = column - mean
        mean += step / count
        squares += step * (column - mean)
    return squares / x.shape[1]


def log_sum_exp(x):
    top = x.max(-1)
    return top + np.log(np.exp(x - top[:, None]).sum(-1))


def online_log_sum_exp(x, rescales=True):
    top = np.full(len(x), -np.inf, x.dtype)
    total = np.zeros_like(top)
    for block in np.split(x, 8, -1):
        new_top = np.maximum(top, block.max(-1))
        if rescales:
            total *= np.exp(top - new_top)
        total += np.exp(block - new_top[:, None]).sum(-1)
        top = new_top
    return top + np.log(total)


def scan_in_blocks(x, carries=True):
    blocks = x.reshape(len(x), -1, 64).cumsum(-1)
    if carries:
        blocks[:, 1:] += blocks[:, :-1, -1:].cumsum(1)
    return blocks.reshape(x.shape)


def distances(a, b):
    return ((a[:, None] - b) ** 2).sum(-1)


def distances_by_product(a, b):
    return (a * a).sum(-1)[:, None] - 2 * a @ b.T + (b * b).sum(-1)


def integer_product(a, b, accumulator="i4"):
    return (a.astype(accumulator) @ b.astype(accumulator)).astype("i4")


def convolution_by_fft(x, taps):
    size = len(x) + len(taps) - 1
    return np.fft.irfft(np.fft.rfft(x, size) * np.fft.rfft(taps, size), size).astype(x.dtype)


CASES = {
    "row sums": Case(
        lambda x: x.sum(-1),
        lambda: uniform(32, 4096),
        {"one by one": one_by_one, "by lanes": by_lanes},
        {"drops the last value": lambda x: x[:, :-1].sum(-1), "loads fp16": lambda x: x.astype("f2").sum(-1, "f4")},
    ),
    "long sums": Case(lambda x: x.sum(-1), lambda: normal(2, 65536), {"one by one": one_by_one}),
    "total in fp64": Case(
        np.sum,
        lambda: normal(16384, dtype="f8"),
        {"one by one": one_by_one},
        {"in fp32": lambda x: x.sum(dtype="f4").astype("f8")},
    ),
    "sums in fp16": Case(
        lambda x: x.sum(-1, "f4").astype("f2"),
        lambda: normal(32, 1024, dtype="f2"),
        {"fp32 lanes": lambda x: by_lanes(x.astype("f4")).astype("f2")},
        {"fp16 accumulator": one_by_one},
    ),
    "variance": Case(
        lambda x: x.var(-1),
        lambda: normal(64, 256),
        {"Welford": welford, "one pass": lambda x: (x * x).mean(-1) - x.mean(-1) ** 2},
        {"unbiased": lambda x: x.var(-1, ddof=1), "keeps the mean": lambda x: (x * x).mean(-1)},
    ),
    "variance far from zero": Case(
        lambda x: x.var(-1),
        lambda: 100 + normal(64, 256),
        wrong={"one pass": lambda x: (x * x).mean(-1) - x.mean(-1) ** 2},
    ),
    "logsumexp": Case(
        log_sum_exp,
        lambda: normal(32, 512),
        {"online": online_log_sum_exp},
        {
            "does not rescale": lambda x: online_log_sum_exp(x, rescales=False),
            "overflows": lambda x: np.log(np.exp(x).sum(-1)),
        },
    ),
    "cumsum": Case(
        lambda x: x.cumsum(-1),
        lambda: normal(8, 1024),
        {"in blocks": scan_in_blocks},
        {"no carry": lambda x: scan_in_blocks(x, carries=False), "exclusive": lambda x: x.cumsum(-1) - x},
    ),
    "distances": Case(distances, lambda: (uniform(24, 64), uniform(40, 64)), {"by a product": distances_by_product}),
    "int8 product": Case(
        integer_product,
        lambda: tuple(np.random.randint(-128, 128, shape, "i1") for shape in ((16, 64), (64, 24))),
        {"in fp32": lambda a, b: integer_product(a, b, "f4")},
        {"int16 accumulator": lambda a, b: integer_product(a, b, "i2")},
    ),
    "argmax": Case(
        lambda x: x.argmax(-1),
        lambda: normal(256, 64, dtype="f2").round(1),
        {"the last of a tie": lambda x: x.shape[1] - 1 - x[:, ::-1].argmax(-1)},
        {"drops the last column": lambda x: x[:, :-1].argmax(-1)},
    ),
    "filter": Case(
        np.convolve,
        lambda: (normal(2048), normal(65)),
        {"by FFT": convolution_by_fft},
        {"taps reversed": lambda x, taps: np.convolve(x, taps[::-1])},
    ),
    "softplus in fp64": Case(
        lambda x: np.logaddexp(x, 0),
        lambda: 4 * normal(32, 64, dtype="f8"),
        {"by its sign": lambda x: np.maximum(x, 0) + np.log1p(np.exp(-abs(x)))},
        {"an fp32 exponential": lambda x: np.maximum(x, 0) + np.log1p(np.exp(-abs(x), dtype="f4"))},
    ),
}


@pytest.mark.parametrize("name", CASES)
def test_no_kernel_is_misjudged(name):
    assert CASES[name].misjudged() == {}
