"""RMSNorm in Triton, with one program for each row."""

import torch
import triton
import triton.language as tl


@triton.jit
def normalise_row(x: tl.tensor, weight: tl.tensor, out: tl.tensor, hidden: int, block: tl.constexpr) -> None:
    columns = tl.arange(0, block)
    inside = columns < hidden
    row = tl.program_id(0) * hidden + columns
    values = tl.load(x + row, mask=inside, other=0).to(tl.float32)
    scale = tl.rsqrt(tl.sum(values * values) / hidden + 1e-6)
    weights = tl.load(weight + columns, mask=inside).to(tl.float32)
    tl.store(out + row, values * scale * weights, mask=inside)


def kernel(x: torch.Tensor, weight: torch.Tensor) -> torch.Tensor:
    tokens, hidden = x.shape
    out = torch.empty_like(x)
    normalise_row[(tokens,)](x, weight, out, hidden, triton.next_power_of_2(hidden))
    return out
