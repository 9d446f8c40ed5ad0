"""A Triton kernel against PyTorch in six cases. It needs a GPU. Then: kernelindex submit rmsnorm.yaml"""

import torch
import triton
import triton.language as tl

from kernelindex.record import record

EPSILON = 1e-6


def eager(x: torch.Tensor, weight: torch.Tensor) -> torch.Tensor:
    wide = x.float()
    return (wide * torch.rsqrt(wide.square().mean(-1, keepdim=True) + EPSILON) * weight).to(x.dtype)


@triton.jit
def normalise_row(
    x: tl.tensor, weight: tl.tensor, out: tl.tensor, width: tl.tensor, epsilon: tl.tensor, block: tl.constexpr
) -> None:
    columns = tl.arange(0, block)
    inside, cells = columns < width, tl.program_id(0) * width + columns
    row = tl.load(x + cells, mask=inside, other=0).to(tl.float32)
    scale = tl.rsqrt(tl.sum(row * row) / width + epsilon)
    tl.store(out + cells, row * scale * tl.load(weight + columns, mask=inside), mask=inside)


def fused(x: torch.Tensor, weight: torch.Tensor) -> torch.Tensor:
    out = torch.empty_like(x)
    rows, width = x.shape
    normalise_row[(rows,)](x, weight, out, width, EPSILON, triton.next_power_of_2(width))
    return out


def make(tokens: int, dtype: torch.dtype) -> list[torch.Tensor]:
    return [torch.randn(shape, device="cuda", dtype=dtype) for shape in ((tokens, 4096), (4096,))]


recording = record(
    "rmsnorm",
    {"PyTorch eager": eager, "torch.compile": torch.compile(eager), "Triton": fused},
    make,
    sizes={"tokens": [1024, 4096, 16384]},
    dtypes=[torch.float16, torch.bfloat16],
    baseline="PyTorch eager",
    axes={"x": ("tokens", "hidden"), "weight": ("hidden",)},
    licence="MIT",
)
print(recording)
recording.save("rmsnorm.yaml")
