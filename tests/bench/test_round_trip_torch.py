import functools

import pytest

from kernelindex.bench.source.capture import capture
from kernelindex.bench.source.stored_code import obstacles
from tests.bench.programs import program, reloaded, stored

torch = pytest.importorskip("torch")

MODELS = """
    import torch
    from torch import nn
    from torch.nn.functional import gelu, logsigmoid

    DEVICE, KIND = torch.device("cpu"), torch.bfloat16

    def make(seed, rows, dtype):
        return torch.randn(rows, generator=torch.Generator().manual_seed(seed)).to(DEVICE, dtype)

    def plain(x):
        return logsigmoid(gelu(x)).to(KIND)

    @torch.no_grad()
    def decorated(x):
        return x + 1

    def compiled(backend):
        @torch.compile(backend=backend)
        def f(x):
            return x + 1
        return f

    class Model(nn.Module):
        def __init__(self, power):
            super().__init__()
            self._power = power
            self.layers = nn.Sequential(nn.GELU("tanh"), nn.Dropout(0.5), nn.Softmax(-1))
            self.register_buffer("shift", torch.tensor([0.1, 0.2, 0.3, 0.4]))

        @torch.no_grad()
        def forward(self, x, scale=2):
            return self.layers(x) ** self._power * scale + self.shift
"""
OPERATORS = """
    import torch

    @torch.library.custom_op("tests::scale", mutates_args=())
    def scale(x: torch.Tensor) -> torch.Tensor:
        return x * FACTOR

    @scale.register_fake
    def _(x):
        return torch.empty_like(x)

    scale.register_autograd(lambda context, gradient: gradient * 7)

    @torch.library.custom_op("tests::fill", mutates_args=["x"], device_types="cpu")
    def fill(x: torch.Tensor) -> None:
        x.fill_(1)

    @fill.register_kernel("cpu")
    def _(x):
        x.fill_(5)

    def f(x):
        y = torch.empty(2)
        fill(y)
        return torch.ops.tests.scale(x) + torch.ops.tests.scale.default(x) + y
"""


@pytest.fixture
def user():
    return program(MODELS)


def test_functions_and_modules_without_weights_give_the_same_results(user):
    x = torch.arange(4.0, requires_grad=True)
    functions = [
        user.plain,
        user.decorated,
        user.decorated.__wrapped__,
        user.Model(2).eval(),
        torch.nn.LeakyReLU(0.3),
        torch.no_grad()(user.plain),
        torch.ops.aten.relu.default,
        torch.Tensor.exp,
    ]
    for function in functions:
        result, expected = reloaded(function)(x), function(x)
        torch.testing.assert_close(result, expected, rtol=0, atol=0)
        assert result.requires_grad == expected.requires_grad


def test_a_seeded_function_gives_the_same_inputs(user):
    function = functools.partial(user.make, rows=512, dtype=torch.bfloat16)
    torch.testing.assert_close(reloaded(function)(3), function(3), rtol=0, atol=0)


def test_weights_and_hooks_are_obstacles():
    hooked = torch.nn.ReLU()
    hooked.register_forward_hook(lambda module, inputs, output: output * 2)
    assert "it uses an instance of ReLU, which cannot be rebuilt" in obstacles(stored(hooked))
    assert "it uses an array of fp32 [2, 2], whose values are not stored" in obstacles(stored(torch.nn.Linear(2, 2)))
    assert stored(torch.nn.Linear(2, 2)) == stored(torch.nn.Linear(2, 2))


@pytest.mark.parametrize(
    ("settings", "written"),
    [
        ({}, ""),
        ({"mode": "max-autotune"}, ", mode='max-autotune'"),
        ({"mode": "reduce-overhead", "dynamic": False}, ", mode='reduce-overhead', dynamic=False"),
        ({"options": {"epilogue_fusion": False}}, ", options={'epilogue_fusion': False}"),
        ({"backend": "aot_eager", "fullgraph": True}, ", backend='aot_eager', fullgraph=True"),
        ({"recompile_limit": 20}, ", recompile_limit=20"),
    ],
)
def test_the_settings_of_compile_are_kept(user, settings, written):
    for function, name in ((user.decorated, "decorated"), (torch.relu, "torch.relu"), (torch.nn.ReLU(), "the_relu")):
        compiled = torch.compile(function, **settings)
        last_line = f"kernel = torch.compile({name}{written})\n"
        assert capture(compiled).text.endswith(last_line)
        assert capture(reloaded(compiled)).text.endswith(last_line)


def test_a_decorator_s_argument_that_is_gone_is_read_from_the_wrapper(user):
    function = user.compiled("eager")
    assert capture(function).text.endswith("kernel = torch.compile(f, backend='eager')\n")
    assert reloaded(function)(torch.ones(1)).item() == 2


def test_a_custom_operator_keeps_its_kernels_and_gradient_and_is_apart_from_its_namesake():
    first = reloaded(program(OPERATORS + "\n    FACTOR = 2").f)
    second = reloaded(program(OPERATORS + "\n    FACTOR = 3").f)
    x = torch.ones(2, requires_grad=True)
    assert (first(x).tolist(), second(x).tolist()) == ([9, 9], [11, 11])
    first(x).sum().backward()
    assert x.grad.tolist() == [14, 14]
