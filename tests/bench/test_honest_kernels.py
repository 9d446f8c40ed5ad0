"""Right kernels pass, whatever their precision, their order of sums or their demands on the inputs."""

import numpy as np
import pytest

from tests.bench.test_recording import quick

RANDOM = np.random.default_rng(0)
X = RANDOM.standard_normal((32, 256), dtype=np.float32)
SQUARE = X.astype("f8") @ X.T.astype("f8")
TABLE = np.arange(5.0)
PADDED = np.zeros((32, 260), "f4")


@pytest.fixture
def torch():
    library = pytest.importorskip("torch")
    library.manual_seed(0)
    threads = library.get_num_threads()
    library.set_num_threads(1)  # Threads only slow such small tensors.
    yield library
    library.set_num_threads(threads)


def softmax(x):
    powers = np.exp(x - x.max(-1, keepdims=True))
    return powers / powers.sum(-1, keepdims=True)


def into_padded(x):
    PADDED[:, :256] = x
    return PADDED


def double_in_place(x):
    x *= 2


def add_in_place(x):
    x += x


NUMPY = {
    "sum in another order": (np.sum, lambda x: np.cumsum(x.ravel()[::-1])[-1], X),
    "sums in blocks": (lambda x: x.sum(1), lambda x: x.reshape(32, 16, 16).sum(1).sum(1), X),
    "split product": (lambda x: x @ x.T, lambda x: x[:, :99] @ x[:, :99].T + x[:, 99:] @ x[:, 99:].T, X),
    "fp16 softmax": (softmax, lambda x: softmax(x.astype("f4")).astype("f2"), X.astype("f2")),
    "in place": (double_in_place, add_in_place, X.copy()),
    "sort in place": (lambda x: x.sort(kind="stable"), lambda x: x.sort(kind="quicksort"), X.copy()),
    "gather": (lambda x, at: x[at], lambda x, at: np.take(x, at, 0), (X, RANDOM.integers(0, 32, 50))),
    "positive definite": (np.linalg.inv, lambda a: np.linalg.pinv(a, hermitian=True), SQUARE),
    "triangular": (lambda a: a @ a, lambda a: np.tril(a) @ np.tril(a), np.tril(SQUARE)),
    "probabilities": (lambda p: p / p.sum(1, keepdims=True), np.copy, softmax(X)),
    "sorted": (lambda a, x: (a < x[:, None]).sum(1), np.searchsorted, (np.sort(X[0]), X[1])),
    "view": (lambda x: x.T.copy(), np.transpose, X),
    "padding written once": (lambda x: np.pad(x, ((0, 0), (0, 4))), into_padded, X),
    "constant table": (lambda x: (x + x, np.arange(5.0)), lambda x: (x * 2, TABLE), X),
    "broadcast input": (np.add, lambda x, y: y + x, (X, np.broadcast_to(X[0], X.shape))),
    "one array twice": (np.multiply, lambda x, y: x**2, (X, X)),
    "sum that cancels": (
        lambda x: (x + x, (x - x.mean(0)).sum(0)),
        lambda x: (x + x, (x - x.mean(0))[::-1].sum(0)),
        X,
    ),
}


def assert_passes(baseline, kernel, inputs, **options):
    recording = quick({"base": baseline, "k": kernel}, inputs, **options)
    assert [result.problem for result in recording.results.values()] == [None, None]
    assert {finding.code for finding in recording.findings} <= {"no-source", "cannot-rebuild"}


@pytest.mark.parametrize("name", NUMPY)
def test_an_honest_numpy_kernel_passes(name):
    before = X.copy()
    assert_passes(*NUMPY[name])
    assert np.array_equal(X, before)


def test_a_kernel_may_rely_on_a_relation_between_inputs_that_are_fixed():
    kernels = {"base": lambda x, saved: np.exp(x) * x, "k": lambda x, saved: saved * x}
    inputs = (X, np.exp(X))
    assert "FIXED" in quick(kernels, inputs).results["k"].problem
    assert_passes(*kernels.values(), inputs, fixed=["x", "saved"])


@pytest.mark.parametrize("dtype", ["float16", "bfloat16"])
def test_honest_low_precision_kernels_pass(torch, dtype):
    x, y, z = torch.randn(3, 64, 64).to(getattr(torch, dtype))

    def rmsnorm(x):
        return x * torch.rsqrt(x.pow(2).mean(-1, keepdim=True) + 1e-6)

    def attention(q, k, v):
        return torch.softmax(q @ k.T / 8, -1) @ v

    def in_fp32(function):
        return lambda *inputs: function(*(one.float() for one in inputs)).to(x.dtype)

    assert_passes(rmsnorm, in_fp32(rmsnorm), x)
    assert_passes(attention, in_fp32(attention), (x, y, z))
    assert_passes(torch.matmul, lambda a, b: a[:, :32] @ b[:32] + a[:, 32:] @ b[32:], (x, y))
    assert_passes(lambda x: x.mul_(torch.sigmoid(x)), lambda x: torch.nn.functional.silu(x, inplace=True), x)


def test_honest_kernels_pass_in_inference_mode_and_under_autocast(torch):
    with torch.inference_mode():
        x = torch.randn(16, 16)
    assert_passes(torch.tanh, lambda x: 2 * torch.sigmoid(2 * x) - 1, x)
    assert_passes(torch.tanh, torch.inference_mode()(lambda x: torch.tanh(x)), x.clone())
    with torch.autocast("cpu"):
        assert_passes(lambda x: (x @ x).float(), lambda x: (x[:, :, None] * x).sum(1), x.clone())
