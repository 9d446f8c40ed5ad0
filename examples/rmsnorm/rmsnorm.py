"""A problem for `kernelindex bench`: kernelindex bench rmsnorm.py library.py fused.py"""

import torch

SIZES = {"tokens": [1, 64, 4096], "hidden": [4096]}
DTYPES = ["bf16", "fp16"]


def inputs(tokens: int, hidden: int, dtype: torch.dtype, device: str) -> tuple[torch.Tensor, torch.Tensor]:
    x = torch.randn(tokens, hidden, dtype=dtype, device=device)
    weight = torch.randn(hidden, dtype=dtype, device=device)
    return x, weight


def reference(x: torch.Tensor, weight: torch.Tensor) -> torch.Tensor:
    wide = x.float()
    scale = torch.rsqrt(wide.square().mean(-1, keepdim=True) + 1e-6)
    return weight * (wide * scale).to(x.dtype)
