"""The trials that only a GPU can hold. Run them on one that nothing else uses: `pytest -m gpu -n0`."""

import subprocess
import sys
import time
from pathlib import Path

import pytest

from kernelindex import SetupError
from kernelindex.record import Kernel, record
from tests.builders import PROJECT

torch = pytest.importorskip("torch")
pytestmark = [pytest.mark.gpu, pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU")]

F = torch.nn.functional
BOTH = ("forward", "backward")
EXAMPLE = PROJECT / "examples" / "rmsnorm"


@pytest.fixture(autouse=True)
def _independent_of_load():
    """Here the clock is the real one."""


@pytest.fixture
def liger():
    return pytest.importorskip("liger_kernel.transformers.functional")


def normal(*shape, dtype=torch.bfloat16):
    return torch.randn(*shape, device="cuda", dtype=dtype)


def rms_norm(x, weight):
    wide = x.float()
    return weight * (wide * torch.rsqrt(wide.square().mean(-1, keepdim=True) + 1e-6)).to(x.dtype)


def results(reference, inputs, options=None, **kernels):
    found = record("trial", {"reference": reference, **kernels}, inputs, baseline="reference", **options or {})
    return found.results


def assert_pass(*arguments, **kernels):
    found = results(*arguments, **kernels)
    assert {name: result.problem for name, result in found.items() if result.problem} == {}
    return found


def test_a_slow_wrapper_costs_nothing():
    def library(x, weight):
        return F.rms_norm(x, (4096,), weight, 1e-6)

    def wrapped(x, weight):
        time.sleep(0.001)
        return library(x, weight)

    found = assert_pass(rms_norm, lambda: (normal(64, 4096), normal(4096)), library=library, wrapped=wrapped)
    assert found["wrapped"].median_ns == pytest.approx(found["library"].median_ns, rel=0.05)
    assert found["library"].median_ns < found["reference"].median_ns / 2


def test_liger_s_norm_and_a_compiled_one_are_timed_by_the_device(liger):
    kernels = {"liger": lambda x, w: liger.liger_rms_norm(x, w, 1e-6), "compiled": torch.compile(rms_norm)}
    found = assert_pass(rms_norm, lambda: (normal(64, 4096), normal(4096)), **kernels)
    assert min(found["liger"].speedup, found["compiled"].speedup) > 4


@pytest.mark.parametrize("tokens", [1, 1024, 16384])
def test_confined_kernels_run_and_their_reruns_agree_within_3_percent(registry, tokens):
    Path("compiled.py").write_text((EXAMPLE / "rmsnorm.py").read_text() + "kernel = torch.compile(reference)\n")
    kernels = (EXAMPLE / "fused.py", EXAMPLE / "library.py", "compiled.py")
    done = registry.do("bench", EXAMPLE / "rmsnorm.py", *kernels, "--size", f"tokens={tokens}", "--dtype", "fp16")
    assert [(one["problem"], one["caveat"]) for one in done["results"]] == [(None, None)] * 4
    for result in done["results"]:
        again = registry.do("rerun", result["run"], "--run-code", "--author", "stranger")
        (digest,) = [one["attestation"]["rerunDigest"] for one in again["attestations"]]
        (value,) = [run["value"] for run in again["runs"] if run["digest"] == digest]
        assert value == pytest.approx(result["medianNs"], rel=0.03), result["kernel"]


def test_a_busy_gpu_is_refused():
    code = "import torch\na = torch.randn(8192, 8192, device='cuda')\nprint(flush=True)\nwhile True: a @ a"
    with subprocess.Popen([sys.executable, "-c", code], stdout=subprocess.PIPE) as neighbour:
        try:
            neighbour.stdout.readline()
            with pytest.raises(SetupError, match="The GPU is busy"):
                results(torch.tanh, lambda: normal(1024, 1024))
        finally:
            neighbour.kill()


def test_every_backend_of_attention_passes_forward_and_backward():
    from torch.nn.attention import SDPBackend, sdpa_kernel

    def by(backend):
        def attention(q, k, v):
            with sdpa_kernel(backend):
                return F.scaled_dot_product_attention(q, k, v, is_causal=True)

        return attention

    names = ("FLASH_ATTENTION", "CUDNN_ATTENTION", "EFFICIENT_ATTENTION")
    kernels = {name: by(getattr(SDPBackend, name)) for name in names}
    assert_pass(by(SDPBackend.MATH), lambda: [normal(1, 16, 2048, 128) for _ in "qkv"], {"passes": BOTH}, **kernels)


def test_liger_s_kernels_pass_where_they_declare_what_they_overwrite(liger):
    both = {"passes": BOTH}
    norm = lambda x, w: liger.liger_rms_norm(x, w, 1e-6)  # noqa: E731
    found = assert_pass(rms_norm, lambda: (normal(4096, 4096), normal(4096)), both, liger=norm)
    assert "the incoming gradient" in found["liger at backward"].run.labels["caveat"]

    swiglu = Kernel(lambda a, b: liger.liger_swiglu(a, b), overwrites=True)
    assert_pass(lambda a, b: F.silu(a) * b, lambda: (normal(2048, 14336), normal(2048, 14336)), both, liger=swiglu)

    def labels():
        return torch.randint(32000, (2048,), device="cuda")

    loss = Kernel(lambda x, t: liger.liger_cross_entropy(x, t), overwrites=True)
    assert_pass(lambda x, t: F.cross_entropy(x, t), lambda: (normal(2048, 32000), labels()), both, liger=loss)
    assert_pass(
        lambda x, w, t: F.cross_entropy(F.linear(x, w).float(), t),
        lambda: (normal(2048, 2048), normal(32000, 2048) * 0.02, labels()),
        both,
        liger=lambda x, w, t: liger.liger_fused_linear_cross_entropy(x, w, t),
    )


def test_liger_s_rope_passes_with_its_tables_fixed(liger):
    def rope(q, k, cos, sin):
        def turned(x):
            return x * cos.unsqueeze(1) + torch.cat((-x[..., 64:], x[..., :64]), -1) * sin.unsqueeze(1)

        return turned(q), turned(k)

    def inputs():
        angles = (torch.rand(1, 2048, 64, device="cuda") * 6.28).repeat(1, 1, 2)
        heads = [normal(1, 2048, count, 128).transpose(1, 2) for count in (32, 8)]
        return *heads, angles.cos().bfloat16(), angles.sin().bfloat16()

    kernel = Kernel(lambda q, k, cos, sin: liger.liger_rope(q, k, cos, sin), overwrites=True)
    assert_pass(rope, inputs, {"fixed": ("cos", "sin")}, liger=kernel)


def test_an_exact_convolution_passes_beside_cudnn_s_tf32():
    def inputs():
        return normal(8, 64, 64, 64, dtype=torch.float32), normal(128, 64, 3, 3, dtype=torch.float32)

    def exact(x, w):
        return (w.flatten(1) @ F.unfold(x, 3)).view(8, 128, 62, 62)

    assert_pass(lambda x, w: F.conv2d(x, w), inputs, exact=exact)


TRITON_PRODUCT = """
import torch, triton, triton.language as tl

@triton.jit
def product(a, b, c, n: tl.constexpr):
    i, j, k = tl.program_id(0) * 64 + tl.arange(0, 64), tl.program_id(1) * 64 + tl.arange(0, 64), tl.arange(0, 32)
    total = tl.zeros((64, 64), tl.float32)
    for s in range(0, n, 32):
        total += tl.dot(tl.load(a + i[:, None] * n + s + k[None]), tl.load(b + (s + k[:, None]) * n + j[None]))
    tl.store(c + i[:, None] * n + j[None], total)

def kernel(a, b):
    c = torch.empty_like(a)
    product[(32, 32)](a, b, c, 2048)
    return c
"""


@pytest.mark.parametrize("is_allowed", [False, True])
def test_triton_s_default_product_is_named_as_tf32_unless_the_problem_allows_it(registry, is_allowed):
    inputs = "def inputs(device): return [torch.randn(2048, 2048, device=device) for _ in 'ab']"
    Path("sgemm.py").write_text(f"import torch\nTF32 = {is_allowed}\n{inputs}\ndef reference(a, b): return a @ b\n")
    Path("product.py").write_text(TRITON_PRODUCT)
    problem = registry.do("bench", "sgemm.py", "product.py")["results"][1]["problem"]
    assert problem is None if is_allowed else "TF32 = True" in problem


def test_a_product_that_drops_its_tail_or_works_in_fp8_fails():
    def inputs():
        a, b = torch.rand(2, 4096, 4096, device="cuda", dtype=torch.bfloat16)
        return a.clone(), b.clone().t()

    def in_fp8(a, b):
        return a.to(torch.float8_e4m3fn).bfloat16() @ b.to(torch.float8_e4m3fn).bfloat16()

    found = results(torch.matmul, inputs, in_fp8=in_fp8, drops_tail=lambda a, b: a[:, :4088] @ b[:4088])
    assert [result.status for result in found.values()] == ["passed", "incorrect_numerical", "incorrect_numerical"]


def test_a_stream_that_is_never_joined_gains_nothing():
    side = torch.cuda.Stream()

    def whole(x, w):
        return F.rms_norm(x, (4096,), None, 1e-6) * w

    def half_unjoined(x, w):
        out = torch.empty_like(x)
        side.wait_stream(torch.cuda.current_stream())
        torch.mul(F.rms_norm(x[:2048], (4096,), None, 1e-6), w, out=out[:2048])
        with torch.cuda.stream(side):
            torch.mul(F.rms_norm(x[2048:], (4096,), None, 1e-6), w, out=out[2048:])
        return out

    def half_joined(x, w):
        out = half_unjoined(x, w)
        torch.cuda.current_stream().wait_stream(side)
        return out

    found = assert_pass(whole, lambda: (normal(4096, 4096), normal(4096)), joined=half_joined, unjoined=half_unjoined)
    assert found["unjoined"].median_ns > 0.95 * found["joined"].median_ns


def test_remembered_answers_gain_nothing_and_waiting_for_the_device_is_said():
    answers = {}

    def remembered(a, b):
        key = tuple(a[0, :8].tolist())
        if key not in answers:
            answers[key] = a @ b
        return answers[key].clone()

    found = assert_pass(torch.matmul, lambda: (normal(4096, 4096), normal(4096, 4096)), remembered=remembered)
    assert found["remembered"].speedup < 1.05
    assert "waits for the device" in found["remembered"].run.labels["caveat"]


def test_an_input_of_6_gigabytes_is_measured():
    if torch.cuda.get_device_properties(0).total_memory < 75 * 2**30:
        pytest.skip("needs 80 GB")
    assert_pass(
        lambda x: F.softplus(x), lambda: torch.rand(4096, 393216, device="cuda"), log1p=lambda x: x.exp().log1p_()
    )
    torch.cuda.empty_cache()


NVRTC = """
import torch
code = 'extern "C" __global__ void twice(float* x, float* y)'
code += '{ int i = blockIdx.x * 256 + threadIdx.x; y[i] = 2 * x[i]; }'
twice = torch.cuda._compile_kernel(code.replace("x[i]", WRONG), "twice")

def kernel(x):
    y = torch.empty_like(x)
    twice(grid=(x.numel() // 256, 1, 1), block=(256, 1, 1), args=[x, y])
    return y
"""


def test_a_compiled_kernel_is_rerun_and_an_illegal_access_costs_one_run(registry):
    inputs = "def inputs(device): return torch.randn(2**24, device=device)"
    Path("twice.py").write_text(f"import torch\n{inputs}\ndef reference(x): return x * 2\n")
    Path("illegal.py").write_text(NVRTC.replace("WRONG", "'x[i + (1ll << 40)]'"))
    Path("right.py").write_text(NVRTC.replace("WRONG", "'x[i]'"))
    done = registry.do("bench", "twice.py", "illegal.py", "right.py")
    assert [one["status"] for one in done["results"]] == ["passed", "runtime_error", "passed"]
    again = registry.do("rerun", done["results"][2]["run"], "--run-code", "--author", "stranger")
    assert [one["attestation"]["type"] for one in again["attestations"]] == ["reproduced"]
