"""With real PyTorch on the CPU."""

import pytest

from kernelindex.bench.source.capture import capture
from kernelindex.record import record

torch = pytest.importorskip("torch")


class Model(torch.nn.Module):
    def __init__(self, approximate):
        super().__init__()
        self.linear, self.activation = torch.nn.Linear(8, 8), torch.nn.GELU(approximate)

    def forward(self, hidden):
        return self.activation(self.linear(hidden))


def test_a_module_against_kernels_of_each_kind(registry):
    model, x = Model("none"), torch.randn(4, 8, requires_grad=True)
    kernels = {"eager": model, "same": lambda x: model(x), "half": lambda x: model(x).half(), "zero": torch.zeros_like}
    recording = record("mlp", kernels, x, baseline="eager", samples=6)
    assert [one.status for one in recording.results.values()] == [
        "passed",
        "passed",
        "incorrect_dtype",
        "incorrect_numerical",
    ]
    assert registry.do("add", recording.save("mlp.yaml"))["findings"] == []


@pytest.mark.parametrize("dtype", ["bfloat16", "float8_e4m3fn", "int64", "complex64"])
def test_each_dtype_is_compared(dtype):
    x = torch.arange(8).to(getattr(torch, dtype))
    results = record("copy", {"a": torch.clone, "b": torch.ones_like}, x, baseline="a", samples=6).results
    assert (results["a"].status, results["b"].status) == ("passed", "incorrect_numerical")


def test_layers_and_compilation_are_part_of_the_code_and_a_custom_operator_is_a_gap():
    functions = (Model("none"), Model("tanh"), torch.compile(Model("none")), torch.relu, torch.compile(torch.relu))
    assert len({capture(one).text for one in functions}) == 5
    assert capture(functions[-1]).text.endswith("kernel = torch.compile(torch.relu)\n")
    assert capture(Model("none")).text == capture(Model("none")).text
    assert capture(lambda x: torch.ops.mine.fused(x)).gaps == ("torch.ops.mine.fused",)
