"""Right and wrong kernels in PyTorch, as a kernel engineer would write them."""

import math
from dataclasses import replace
from functools import partial

import pytest

from tests.bench.verdicts import Case

torch = pytest.importorskip("torch")
F = torch.nn.functional
BF16, FP16, FP32 = torch.bfloat16, torch.float16, torch.float32


@pytest.fixture(autouse=True)
def _on_one_thread():
    """Threads only slow such small tensors."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    yield
    torch.set_num_threads(threads)


def normal(*shape, dtype=BF16):
    return torch.randn(shape).to(dtype)


def uniform(*shape, dtype=BF16):
    return torch.rand(shape).to(dtype)


def in_fp32(function):
    """As a fused kernel works: it rounds only its output."""

    def fused(*inputs):
        wide = [one.float() if one.is_floating_point() else one for one in inputs]
        return function(*wide).to(inputs[0].dtype)

    return fused


def attention(q, k, v, first_hidden=1):
    scores = (q @ k.transpose(-1, -2)) * q.shape[-1] ** -0.5
    future = torch.ones(scores.shape[-2:], dtype=torch.bool).triu(first_hidden)
    return scores.masked_fill(future, float("-inf")).softmax(-1) @ v


def flash_attention(q, k, v):
    with torch.nn.attention.sdpa_kernel(torch.nn.attention.SDPBackend.FLASH_ATTENTION):
        return F.scaled_dot_product_attention(q, k, v, is_causal=True)


def rms_norm(x, weight, columns=None, eps=1e-6):
    wide = x.float()
    scale = torch.rsqrt(wide[:, :columns].square().mean(-1, keepdim=True) + eps)
    return weight * (wide * scale).to(x.dtype)


def product(a, b):
    return (a.float() @ b.float()).to(a.dtype)


def through(dtype):
    return lambda a, b: product(a.to(dtype).to(a.dtype), b.to(dtype).to(b.dtype))


def tf32(x):
    """Round as a GPU's tensor cores do, which leave fp64 alone."""
    if x.element_size() == 8:
        return x
    return ((x.contiguous().view(torch.int32) + 0x1000) & ~0x1FFF).view(FP32)


def three_tf32_products(a, b):
    return tf32(a - tf32(a)) @ tf32(b) + tf32(a) @ tf32(b - tf32(b)) + tf32(a) @ tf32(b)


@in_fp32
def sigmoid_gelu(x):
    return x * torch.sigmoid(1.702 * x)


def row_maximum(x):
    return x.float().abs().amax(-1, keepdim=True)


def top_by_sorting(x):
    values, indices = x.sort(descending=True, stable=True)
    return values[:, :8], indices[:, :8]


def convolution_by_unfold(x, weight):
    return (weight.flatten(1) @ F.unfold(x, 3, padding=1)).view(len(x), -1, *x.shape[2:])


def images_and_filters():
    return normal(2, 16, 12, 12, dtype=FP32), normal(8, 16, 3, 3, dtype=FP32)


def cross_entropy(logits, target, counts_ignored=False):
    is_kept = target >= 0
    losses = logits.logsumexp(-1) - logits.gather(1, target.clamp(min=0)[:, None])[:, 0]
    return (losses * is_kept).sum() / (len(target) if counts_ignored else is_kept.sum())


def logits_and_targets(dtype):
    target = torch.randint(500, (64,))
    target[::8] = -100
    return normal(64, 500, dtype=dtype), target


def rope(x, cos, sin):
    first, second = x.chunk(2, -1)
    return x * cos + torch.cat((-second, first), -1) * sin


def rope_by_half_tables(x, cos, sin):
    first, second = x.chunk(2, -1)
    cos, sin = cos[:, :32], sin[:, :32]
    return torch.cat((first * cos - second * sin, second * cos + first * sin), -1)


def interleaved_rope(x, cos, sin):
    return x * cos + torch.stack((-x[..., 1::2], x[..., ::2]), -1).flatten(-2) * sin


def rope_inputs():
    angles = (torch.rand(48, 32) * 6.28).repeat(1, 2)
    return normal(4, 48, 64), angles.cos().to(BF16), angles.sin().to(BF16)


def swiglu_with_backward(forgets_a_term=False):
    class SwiGLU(torch.autograd.Function):
        @staticmethod
        def forward(context, gate, up):
            context.save_for_backward(gate, up)
            return (F.silu(gate.float()) * up).to(gate.dtype)

        @staticmethod
        def backward(context, gradient):
            gate, up = (one.float() for one in context.saved_tensors)
            sigmoid = gate.sigmoid()
            slope = sigmoid if forgets_a_term else sigmoid * (1 + gate * (1 - sigmoid))
            return (gradient * up * slope).to(gradient.dtype), (gradient * gate * sigmoid).to(gradient.dtype)

    return lambda gate, up: SwiGLU.apply(gate, up)


def group_norm(x, weight, correction=0, eps=1e-5):
    groups = x.reshape(len(x), 4, -1)
    variance, mean = torch.var_mean(groups, -1, correction=correction, keepdim=True)
    return ((groups - mean) * torch.rsqrt(variance + eps)).view(x.shape) * weight[:, None]


def route(logits, renormalises=True):
    weights, experts = logits.softmax(-1).topk(2)
    return weights / weights.sum(-1, keepdim=True) if renormalises else weights, experts


def route_by_logits(logits):
    top, experts = logits.topk(2)
    return top.softmax(-1), experts


def fake_quantise(x, rounding=torch.round):
    step = row_maximum(x) / 127
    return rounding(x / step) * step


def fake_quantise_by_reciprocal(x):
    return (x * (127 / row_maximum(x))).round() * (row_maximum(x) / 127)


def mlp_case():
    torch.manual_seed(0)
    layers = torch.nn.Sequential(torch.nn.Linear(64, 128), torch.nn.GELU(), torch.nn.Linear(128, 64)).to(BF16)
    first, _, second = layers.requires_grad_(False)

    def fused(x, bias=1):
        hidden = F.gelu(x.float() @ first.weight.float().T + bias * first.bias).to(x.dtype)
        return (hidden.float() @ second.weight.float().T + second.bias).to(x.dtype)

    return Case(layers, lambda: normal(32, 64), {"fused": fused}, {"no bias": partial(fused, bias=0)})


def heads(dtype=BF16):
    return [normal(1, 2, 128, 64, dtype=dtype) for _ in "qkv"]


CASES = {
    "attention": Case(attention, lambda: [2 * one for one in heads()], {"flash": flash_attention}),
    "attention backward": Case(attention, heads, {"flash": flash_attention}, backward=True),
    "attention backward, exact inside": Case(in_fp32(attention), heads, {"flash": flash_attention}, backward=True),
    "attention backward in fp16": Case(
        in_fp32(attention), partial(heads, FP16), {"flash": flash_attention}, backward=True
    ),
    "attention in fp32": Case(
        attention,
        partial(heads, FP32),
        {"flash": flash_attention},
        {"mask off by one": partial(attention, first_hidden=2)},
    ),
    "attention, exact inside": Case(
        in_fp32(attention),
        heads,
        {"flash": flash_attention},
        {
            "keys in fp8": lambda q, k, v: flash_attention(q, k.to(torch.float8_e4m3fn).to(BF16), v),
            "scale 5% off": lambda q, k, v: F.scaled_dot_product_attention(q, k, v, is_causal=True, scale=1.05 / 8),
        },
    ),
    "rmsnorm": Case(
        rms_norm,
        lambda: (normal(4, 16384), normal(16384)),
        {"library": lambda x, weight: F.rms_norm(x, x.shape[-1:], weight, 1e-6)},
        {
            "does not normalise": lambda x, weight: x * weight,
            "half a row": partial(rms_norm, columns=8192),
            "wrong epsilon": partial(rms_norm, eps=1e-5),
        },
    ),
    "rmsnorm of small values": Case(
        rms_norm,
        lambda: (0.02 * normal(16, 512, dtype=FP16), normal(512, dtype=FP16)),
        {"fused": in_fp32(rms_norm)},
        {"wrong epsilon": partial(rms_norm, eps=1e-5)},
    ),
    "rmsnorm in fp32": Case(
        rms_norm,
        lambda: (normal(16, 512, dtype=FP32), normal(512, dtype=FP32)),
        {"divides": lambda x, weight: x / (x.square().mean(-1, keepdim=True) + 1e-6).sqrt() * weight},
        {"wrong epsilon": partial(rms_norm, eps=1e-5)},
    ),
    "layernorm": Case(
        lambda x: F.layer_norm(x, x.shape[-1:]),
        lambda: normal(2, 32768),
        wrong={"a copy": torch.clone, "keeps the mean": lambda x: F.rms_norm(x, x.shape[-1:], eps=1e-5)},
    ),
    "gemm": Case(
        product,
        lambda: (uniform(16, 2048), uniform(2048, 16)),
        wrong={"drops the last tile": lambda a, b: product(a[:, :2032], b[:2032]), "fp8": through(torch.float8_e4m3fn)},
    ),
    "sgemm": Case(
        product,
        lambda: (uniform(16, 4096, dtype=FP32), uniform(4096, 16, dtype=FP32)),
        {
            "split k": lambda a, b: sum(product(a[:, i::4], b[i::4]) for i in range(4)),
            "three TF32 products": three_tf32_products,
        },
        {"in bf16": through(BF16), "TF32": lambda a, b: tf32(a) @ tf32(b)},
    ),
    "softmax": Case(
        lambda x: x.softmax(-1),
        lambda: normal(16, 1024, dtype=FP32),
        {"in base 2": lambda x: F.normalize(torch.exp2((x - x.amax(-1, keepdim=True)) * math.log2(math.e)), 1)},
        {"overflows": lambda x: x.exp() / x.exp().sum(-1, keepdim=True)},
    ),
    "relu": Case(torch.relu, lambda: uniform(16, 256, dtype=FP32), wrong={"a copy": torch.clone}),
    "gelu": Case(
        F.gelu, lambda: normal(16, 1024), {"tanh": partial(F.gelu, approximate="tanh")}, {"by a sigmoid": sigmoid_gelu}
    ),
    "gelu in fp16": Case(
        F.gelu,
        lambda: normal(16, 256, dtype=FP16),
        {"by erf": in_fp32(lambda x: x / 2 * (1 + torch.erf(x / math.sqrt(2))))},
        {"by a sigmoid": sigmoid_gelu},
    ),
    "mean": Case(lambda x: x.mean(-1), lambda: uniform(2, 65536), wrong={"a sample": lambda x: x[:, :16384].mean(-1)}),
    "topk": Case(lambda x: x.topk(8), lambda: normal(128, 128), {"other ties": top_by_sorting}),
    "quantise": Case(
        lambda x: (x.float() / (row_maximum(x) / 127)).round().to(torch.int8),
        lambda: normal(32, 1024),
        {"reciprocal": lambda x: (x.float() * (127 / row_maximum(x))).round().to(torch.int8)},
        {"truncates": lambda x: (x.float() * (127 / row_maximum(x))).to(torch.int8)},
    ),
    "fake quantisation": Case(
        fake_quantise,
        lambda: normal(32, 512).float(),
        {"reciprocal": fake_quantise_by_reciprocal},
        {"rounds down": partial(fake_quantise, rounding=torch.floor)},
    ),
    "convolution, with a baseline in TF32": Case(
        lambda x, weight: F.conv2d(tf32(x), tf32(weight), padding=1),
        images_and_filters,
        {"exact": convolution_by_unfold},
        {"in bf16": lambda x, weight: convolution_by_unfold(x.to(BF16), weight.to(BF16)).float()},
    ),
    "elu": Case(F.elu, lambda: normal(16, 256, dtype=FP32), {"without expm1": lambda x: x.where(x > 0, x.exp() - 1)}),
    "convolution": Case(
        lambda x, weight: F.conv2d(x, weight, padding=1),
        images_and_filters,
        {"by unfold": convolution_by_unfold},
        {"wraps around": lambda x, weight: F.conv2d(F.pad(x, (1, 1, 1, 1), "circular"), weight)},
    ),
    "cross-entropy": Case(
        F.cross_entropy,
        partial(logits_and_targets, FP32),
        {"by logsumexp": cross_entropy},
        {"counts ignored rows": partial(cross_entropy, counts_ignored=True)},
    ),
    "cross-entropy backward": Case(
        F.cross_entropy,
        partial(logits_and_targets, BF16),
        {"fused": in_fp32(cross_entropy)},
        {"counts ignored rows": in_fp32(partial(cross_entropy, counts_ignored=True))},
        backward=True,
    ),
    "squared error": Case(
        F.mse_loss,
        lambda: (normal(32, 256, dtype=FP16), normal(32, 256, dtype=FP16)),
        {"by rows": in_fp32(lambda x, y: (x - y).square().mean(-1).mean())},
        {"drops the last row": lambda x, y: F.mse_loss(x[:-1], y[:-1])},
    ),
    "rope": Case(
        rope,
        rope_inputs,
        {"by half tables": in_fp32(rope_by_half_tables)},
        {"interleaved": interleaved_rope},
        fixed=("cos", "sin"),
    ),
    "swiglu backward": Case(
        lambda gate, up: F.silu(gate) * up,
        lambda: (normal(16, 256), normal(16, 256)),
        {"by hand": swiglu_with_backward()},
        {"forgets a term": swiglu_with_backward(forgets_a_term=True)},
        backward=True,
    ),
    "group norm backward": Case(
        lambda x, weight: F.group_norm(x, 4, weight),
        lambda: (normal(4, 16, 256, dtype=FP32), normal(16, dtype=FP32)),
        {"by hand": group_norm},
        {"unbiased": partial(group_norm, correction=1), "no epsilon": partial(group_norm, eps=0)},
        backward=True,
    ),
    "routing": Case(
        route,
        lambda: normal(256, 16, dtype=FP32),
        {"top logits first": route_by_logits},
        {"does not renormalise": partial(route, renormalises=False)},
    ),
    "module": mlp_case(),
}


@pytest.mark.parametrize("name", CASES)
def test_no_kernel_is_misjudged(name):
    assert CASES[name].misjudged() == {}


@pytest.mark.parametrize("values", [normal, uniform])
def test_a_product_in_tf32_is_told_how_a_problem_allows_that(values):
    case = Case(
        torch.matmul,
        lambda: (values(32, 256, dtype=FP32), values(256, 32, dtype=FP32)),
        wrong={"k": lambda a, b: tf32(a) @ tf32(b)},
    )
    assert "`TF32 = True`" in case.results()["k"].problem
    torch.set_float32_matmul_precision("high")
    try:
        assert case.results()["k"].status == "passed"
    finally:
        torch.set_float32_matmul_precision("highest")


def test_a_failure_names_its_variation_and_how_to_fix_an_input():
    problem = replace(CASES["rope"], fixed=()).results()["by half tables"].problem
    assert problem.startswith("With other values in the same arrays")
    assert "FIXED" in problem


def test_a_saturated_softmax_s_gradient_need_only_be_finite():
    def inputs(seed):
        torch.manual_seed(1000 + seed)  # On these, flash attention's gradient for large values is all rounding.
        return heads()

    assert replace(CASES["attention backward, exact inside"], inputs=inputs).misjudged() == {}
