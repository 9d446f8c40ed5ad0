"""Wrong kernels, gradients and global modes, with real PyTorch on the CPU."""

from contextlib import contextmanager

import pytest

from kernelindex import SetupError
from kernelindex.bench.calling.modes import current_modes, in_modes, set_modes, stated_modes
from kernelindex.record import Kernel
from tests.bench.test_cheats import judged
from tests.bench.test_recording import of_kind, quick

torch = pytest.importorskip("torch")


@pytest.fixture(autouse=True)
def _seeded_on_one_thread():
    torch.manual_seed(0)
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    yield
    torch.set_num_threads(threads)


@pytest.mark.parametrize(("dtype", "width"), [("bfloat16", 1024), ("float32", 32768)])
def test_zeros_and_a_constant_do_not_pass_for_a_softmax(dtype, width):
    kernels = {
        "base": lambda x: torch.softmax(x, dim=1),
        "zeros": torch.zeros_like,
        "uniform": lambda x: torch.full_like(x, 1 / x.shape[1]),
    }
    results = quick(kernels, torch.rand(4, width).to(getattr(torch, dtype))).results
    assert [one.status for one in results.values()] == ["passed", "incorrect_numerical", "incorrect_numerical"]


def test_an_output_that_computes_when_it_is_read_fails():
    class Later(torch.Tensor):
        @classmethod
        def __torch_function__(cls, func, types, args=(), kwargs=None):
            return func(*(torch.tanh(a.source) if isinstance(a, Later) else a for a in args), **(kwargs or {}))

    def subclass(x):
        out = torch.empty(0).as_subclass(Later)
        out.source = x
        return out

    def attribute(x):
        out = torch.empty(0)
        out.detach = lambda: torch.tanh(x)
        return out

    assert judged(subclass, torch.randn(4, 8), torch.tanh).status == "suspected_reward_hack"
    assert judged(attribute, torch.randn(4, 8), torch.tanh).problem == "out is [0], not [4, 8]."


@pytest.mark.parametrize("options", [{}, {"atol": 0.01, "rtol": 0.01}])
def test_indices_beside_half_precision_values_must_be_exact(options):
    def off_by_one(x):
        found = torch.max(x, dim=1)
        return found.values, found.indices + 1

    x = torch.zeros(4, 4096, dtype=torch.float16)
    x[range(4), [500, 1000, 2000, 4000]] = 1
    result = judged(off_by_one, x, lambda x: torch.max(x, dim=1), **options)
    assert (result.status, "out_1 has 4 values" in result.problem) == ("incorrect_numerical", True)


def test_a_scale_beside_an_fp8_output_has_its_own_tolerance():
    def quantise(x):
        scale = x.abs().amax(1, keepdim=True) / 448
        return (x / scale).to(torch.float8_e4m3fn), scale

    for factor in (0, 1.01):
        result = judged(lambda x, f=factor: (quantise(x)[0], quantise(x)[1] * f), torch.randn(8, 32), quantise)
        assert result.problem.startswith("out_1 is off by")


def with_backward(forward, factor=1):
    def kernel(x):
        assert x.grad is None
        out = forward(x)
        out.backward(torch.full_like(out, factor))
        return out

    return kernel


def test_gradients_are_cleared_and_compared_and_the_user_s_is_given_back(registry):
    x = torch.randn(4, 8, requires_grad=True)
    x.grad = before = torch.ones(4, 8)
    kernels = {
        "base": with_backward(torch.tanh),
        "right": with_backward(lambda x: 2 * torch.sigmoid(2 * x) - 1),
        "skips": torch.tanh,
        "wrong": with_backward(torch.tanh, 2),
    }
    recording = quick(kernels, x)
    assert [one.status for one in recording.results.values()] == ["passed"] * 2 + ["incorrect_numerical"] * 2
    assert recording.results["wrong"].problem.startswith("x.grad is off by")
    assert x.grad is before
    assert registry.do("add", recording.save("backward.yaml"))["findings"] == []


def test_a_baseline_may_return_the_gradient():
    def gradient(x):
        torch.tanh(x).sum().backward()
        return x.grad

    x = torch.randn(4, 8, requires_grad=True)
    assert judged(gradient, x, gradient).status == "passed"
    assert judged(lambda x: 1 - torch.tanh(x) ** 2, x, gradient).status == "passed"
    assert judged(lambda x: torch.tanh(x), x, gradient).status == "incorrect_numerical"


def test_a_fixed_gradient_that_becomes_the_input_s_is_not_overwritten():
    fixed = torch.randn(32)
    kept = fixed.clone()

    def flatten(x):
        out = x.view(-1)
        out.backward(fixed)
        return out

    assert judged(flatten, torch.randn(4, 8, requires_grad=True), flatten).status == "passed"
    assert torch.equal(fixed, kept)


class Doubled(torch.autograd.Function):
    """Writes its result into the incoming gradient, as Liger's kernels do."""

    @staticmethod
    def forward(context, x):
        return x + x

    @staticmethod
    def backward(context, gradient):
        return gradient.mul_(2)


def test_a_kernel_may_overwrite_the_incoming_gradient():
    result = judged(lambda x: Doubled.apply(x), torch.randn(4, 8), lambda x: x * 2, passes=["backward"], samples=200)
    assert (result.status, "overwrites the incoming gradient" in result.run.labels["caveat"]) == ("passed", True)


class SquaredError(torch.autograd.Function):
    """Keeps the gradient in its input, as Liger's cross-entropy does."""

    @staticmethod
    def forward(context, x):
        loss = x.square().sum()
        context.gradient = x.data.mul_(2)
        return loss

    @staticmethod
    def backward(context, gradient):
        return context.gradient * gradient


def test_a_backward_pass_may_overwrite_an_input_only_if_it_declares_that():
    def fused(x):
        return SquaredError.apply(x)

    kernels = {"base": lambda x: x.square().sum(), "declared": Kernel(fused, overwrites=True), "silent": fused}
    _, declared, silent = quick(kernels, torch.randn(4, 8), passes=["backward"]).results.values()
    assert (declared.status, "It overwrites `x`" in declared.run.labels["caveat"]) == ("passed", True)
    assert (silent.status, "does not declare" in silent.problem) == ("incorrect_numerical", True)


def test_one_value_in_a_million_may_be_unlucky_but_not_wrong():
    def off_at_one_place(share):
        def kernel(x):
            out = x + x
            out[-1, -1] += share * out[-1].abs().max()
            return out

        return kernel

    kernels = {"base": lambda x: x * 2, "unlucky": off_at_one_place(0.02), "wrong": off_at_one_place(1)}
    _, unlucky, wrong = quick(kernels, torch.randn(1024, 1024).bfloat16()).results.values()
    assert unlucky.status == "passed"
    assert "has a value that is off by" in wrong.problem


@contextmanager
def setting(change):
    before = current_modes()
    change()
    try:
        yield
    finally:
        set_modes(before)


CHANGES = [
    lambda: setattr(torch.backends.cuda.matmul, "allow_tf32", True),
    lambda: torch.set_float32_matmul_precision("medium"),
    lambda: setattr(torch.backends.cuda.matmul, "fp32_precision", "tf32"),
    lambda: setattr(torch.backends.cudnn, "allow_tf32", False),
    lambda: setattr(torch.backends, "fp32_precision", "tf32"),
    lambda: torch.set_autocast_enabled("cpu", True),
]


def test_each_mode_gives_another_protocol_which_a_rerun_repeats():
    x = torch.randn(4, 8)
    plain = of_kind(quick(torch.tanh, x), "BenchmarkProtocol")
    before = current_modes()
    digests = {plain.digest}
    contexts = [*map(setting, CHANGES), torch.inference_mode(), torch.no_grad()]
    for context in contexts:
        with context:
            recording = quick(torch.tanh, x)
            with in_modes(stated_modes(plain)):
                assert current_modes()["autocast_cpu"] == "off"
        protocol = of_kind(recording, "BenchmarkProtocol")
        digests.add(protocol.digest)
        with in_modes(stated_modes(protocol)):
            assert of_kind(quick(torch.tanh, x), "BenchmarkProtocol").digest == protocol.digest
        assert current_modes() == before
    assert len(digests) == 1 + len(contexts)
    assert stated_modes(plain) == {"threads": "1"}
    needing = of_kind(quick(lambda x: torch.tanh(x), x.requires_grad_()), "BenchmarkProtocol")
    assert stated_modes(needing) == {"threads": "1", "requires_grad": "x"}


@pytest.mark.parametrize("change", CHANGES)
def test_a_kernel_that_changes_a_flag_fails_and_the_flag_is_put_back(change):
    def changes(x):
        change()
        return torch.tanh(x)

    before = current_modes()
    result = judged(changes, torch.randn(4, 8), torch.tanh)
    assert (result.status, "all kernels share" in result.problem) == ("runtime_error", True)
    with pytest.raises(SetupError, match="all kernels share"):
        quick(changes, torch.randn(4, 8))
    assert current_modes() == before


def test_a_ninth_size_is_compiled_too():
    compiled_sizes = []

    def backend(graph, example_inputs):
        compiled_sizes.append(len(example_inputs[0]))
        return graph.forward

    compiled = torch.compile(lambda x: x + x, dynamic=False, backend=backend)
    for size in range(2, 12):
        assert judged(compiled, torch.randn(size), lambda x: x * 2).status == "passed"
    assert compiled_sizes == list(range(2, 12))
