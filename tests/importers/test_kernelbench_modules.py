from pathlib import Path

import pytest

from kernelindex.format.findings import RefusedError
from kernelindex.importers.kernelbench.mapping import family_of
from kernelindex.importers.kernelbench.modules import read_module


def module(constants, inputs, init="[]"):
    body = inputs.replace("; ", "\n    ")
    return f"{constants}\ndef get_inputs():\n    {body}\ndef get_init_inputs():\n    return {init}\n".encode()


def described(signature):
    return [
        (tensor.name, [size.constant or size.value for size in tensor.shape], tensor.dtype)
        for tensor in signature.inputs
    ]


@pytest.mark.parametrize(
    ("constants", "inputs", "expected", "axes"),
    [
        ("N = 2 * 8", "return [torch.rand(N, 3, N + 1)]", [("input_1", ["N", 3, 17], "fp32")], {"n": 16}),
        ("a = b = 4; c = a", "X = torch.randn(c, b); return [X]", [("x", ["c", "b"], "fp32")], {"c": 4, "b": 4}),
        (
            "h, w = 2, 3\nh, w = w, h",
            "return [torch.rand([h, w])]",
            [("input_1", ["h", "w"], "fp32")],
            {"h": 3, "w": 2},
        ),
        ("n = 7\ns = (n, 9 // 2)", "return [torch.rand(2, *s)]", [("input_1", [2, "n", 4], "fp32")], {"n": 7}),
        ("s = (2, 3)\na, b = s", "return [torch.rand(b)]", [("input_1", ["b"], "fp32")], {"b": 3}),
        ("n: int = 2", "n = 5; return [torch.rand(n)]", [("input_1", [5], "fp32")], {}),
        (
            "n = 2",
            "x = torch.rand(n); keep = torch.randint(0, 2, x.shape).bool(); return [x, keep]",
            [("x", ["n"], "fp32"), ("keep", ["n"], "bool")],
            {"n": 2},
        ),
        (
            "",
            "k = torch.rand(()); return [(torch.rand(4) * k).softmax(dim=-1), torch.randint(0, 9, (4,)), 2.5]",
            [("input_2", [4], "fp32"), ("input_3", [4], "int64")],
            {},
        ),
        (
            "",
            "A = torch.triu(torch.rand(2, 2)); B = torch.rand(2, 2); B = (B + B.T) / 2; C = B; return [A, C]",
            [("input_1", [2, 2], "fp32"), ("b", [2, 2], "fp32")],
            {},
        ),
        (
            "",
            "return [torch.rand(1, dtype=torch.bfloat16), torch.rand(1, dtype=torch.half).double().int()]",
            [("input_1", [1], "bf16"), ("input_2", [1], "int32")],
            {},
        ),
    ],
)
def test_inputs(constants, inputs, expected, axes):
    signature = read_module(module(constants, inputs), "module.py")
    assert (described(signature), signature.axes) == (expected, axes)


def test_scalars_are_bare_number_constants_that_are_no_axis():
    constants = "n = 4; Pad = 0; low = -1.5; two = 2.0; bias = True; size = (3, 3); third = 1 / 3"
    source = module(constants, "return [torch.rand(n)]", "[n, Pad, low, two, bias, size, third, 7, (two,)]")
    assert read_module(source, "module.py").scalars == {"pad": 0, "low": -1.5, "two": 2}


@pytest.mark.parametrize(
    ("constants", "inputs"),
    [
        ("N = 1; n = 2", "return [torch.rand(N)]"),
        ("out = 2", "return [torch.rand(out)]"),
        ("n = 2\nn *= 2", "return [torch.rand(n)]"),
        ("n = 2\nn = size()", "return [torch.rand(n)]"),
        ("n = 2\nif big:\n    n = 4", "return [torch.rand(n)]"),
        ("s = [2]\ns.append(3)", "return [torch.rand(*s)]"),
        ("s = [2]\ns[0] = 3", "return [torch.rand(*s)]"),
        ("n = 2\ns = (n,)\nn = 3", "return [torch.rand(n, *s)]"),
        ("n = 2.0", "return [torch.rand(n)]"),
        ("n = True", "return [torch.rand(n)]"),
        ("n = 1 // 0", "return [torch.rand(n)]"),
        ("n = 99999999\n" + "n = n * n\n" * 60, "return [torch.rand(n)]"),
        ("s = (1, 1)\n" + "s = (*s, *s)\n" * 60, "return [torch.rand(s)]"),
        ("", "return [torch.rand(2, 3).T]"),
        ("", "return [torch.rand(2, 3).sum(0)]"),
        ("", "return [torch.ones(2)]"),
        ("", "return [torch.rand(2, dtype=torch.complex64)]"),
        ("", "return [torch.rand(2).softmax(0, dtype=torch.half)]"),
        ("", "return [torch.randint(0, 2, (2,)) * 0.5]"),
        ("", "return [torch.randint(5, (2,))]"),
        ("", "return [torch.rand(2) * torch.rand(2, 2)]"),
        ("", "a = torch.rand(2, 3); return [a + a.T]"),
        ("", "a = torch.rand(2); a = a.half(); return [a]"),
        ("", "a = torch.rand(2); a.resize_(4); return [a]"),
        ("", "a = torch.rand(2); b = torch.rand(3); return [b, a]"),
        ("", "a = torch.rand(2); return [a, a]"),
        ("", "a = torch.rand(2); b = torch.rand(3); return [a]"),
        ("", "return [torch.rand(2) for _ in range(2)]"),
        ("", "return []"),
        ("n = (", "return []"),
        ("n = " + "-" * 100_000 + "1", "return []"),
    ],
    ids=lambda text: text[:30],
)
def test_what_cannot_be_known_is_refused_not_guessed(constants, inputs):
    with pytest.raises(RefusedError) as refusal:
        read_module(module(constants, inputs), "module.py")
    assert refusal.value.findings[0].code == "unreadable-module"


def test_a_refusal_has_its_place():
    with pytest.raises(RefusedError) as refusal:
        read_module(module("n = 1", "return [torch.eye(n)]"), "module.py")
    assert str(refusal.value).startswith("module.py:3:13:")


def test_a_module_is_never_run():
    read_module(module("open('ran', 'w')", "return [torch.rand(1)]"), "module.py")
    assert not Path("ran").exists()


@pytest.mark.parametrize(
    ("level", "title", "family"),
    [
        ("level1", "Max Pooling 2D", "reduction"),
        ("level1", "Average Pooling 2D", "pooling"),
        ("level1", "LayerNorm", "layernorm"),
        ("level1", "KLDivLoss", "kl-divergence"),
        ("level2", "Conv2d Matmul", "conv"),
        ("level1", "Something", "other"),
        ("level3", "Attention", "model"),
    ],
)
def test_family(level, title, family):
    assert family_of(level, title) == family
