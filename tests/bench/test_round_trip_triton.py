"""These need Triton or Numba, and no GPU."""

import pytest

from kernelindex.bench.source.capture import capture
from tests.bench.programs import program, reloaded

KERNELS = """
    import torch
    import triton
    import triton.language as tl

    SCALE = tl.constexpr(3)
    KIND = tl.constexpr(tl.float32)
    CONFIGS = [triton.Config({"BLOCK": size}, num_warps=2) for size in (4,)]

    @triton.jit
    def kernel(x, out, n, BLOCK: tl.constexpr):
        cells = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
        tl.store(out + cells, tl.load(x + cells, mask=cells < n).to(KIND) * SCALE, mask=cells < n)

    @triton.autotune(CONFIGS, key=["n"])
    @triton.jit
    def listed(x, out, n, BLOCK: tl.constexpr):
        kernel(x, out, n, BLOCK)

    tuned = triton.autotune([triton.Config({"BLOCK": 8}, num_stages=5)], ["n"], restore_value=["x"])(kernel)
    guessed = triton.heuristics({"BLOCK": lambda arguments: 16})(kernel)

    @triton.jit
    def rebound(x, out, n, BLOCK: tl.constexpr):
        kernel(x, out, n, BLOCK)

    rebound = triton.autotune(CONFIGS, ["n"])(rebound)

    def launcher(chosen):
        def launch(x):
            out = torch.zeros_like(x)
            chosen[lambda meta: (triton.cdiv(len(x), meta["BLOCK"]),)](x, out, len(x))
            return out
        return launch
"""
SETTINGS = {
    "listed": "CONFIGS = [triton.Config({'BLOCK': 4}, num_warps=2)]",
    "tuned": "triton.autotune(configs=[triton.Config({'BLOCK': 8}, num_stages=5)], key=['n'], restore_value=['x'])(",
    "guessed": "triton.heuristics({'BLOCK': (lambda arguments: 16)})(",
    "rebound": "key=['n'])(rebound)",
}


@pytest.mark.parametrize("interpreted", ["0", "1"])
@pytest.mark.parametrize("name", SETTINGS)
def test_triton_s_settings_and_constants_are_kept(monkeypatch, name, interpreted):
    monkeypatch.setenv("TRITON_INTERPRET", interpreted)
    pytest.importorskip("triton")
    torch = pytest.importorskip("torch")
    user = program(KERNELS)
    function = user.launcher(getattr(user, name))
    again = reloaded(function)
    for text in (capture(function).text, capture(again).text):
        assert SETTINGS[name] in text
        assert "SCALE = triton.language.constexpr(3)" in text
    if interpreted == "1":
        assert again(torch.arange(10.0)).tolist() == list(range(0, 30, 3))


def test_numba_s_options_and_signatures_are_kept():
    pytest.importorskip("numba")
    user = program("""
        import numba
        @numba.njit
        def half(x):
            return x / 2
        def third(x):
            return half(x) / 3
        fast = numba.njit(fastmath=True)(third)
        typed = numba.njit("int64(float64)")(third)
    """)
    again = reloaded(user.fast)
    assert (again(9.0), again.targetoptions["fastmath"]) == (1.5, True)
    assert reloaded(user.typed)(9.0) == 1
