"""Sets `record` beside Triton's do_bench, on a kernel of about 100 µs. It needs a GPU, PyTorch and Triton.

The kernel is recorded alone and beside a slow neighbour. The same work on a side stream must gain nothing.
"""

import statistics
import sys
from collections.abc import Callable

import torch
from triton.testing import do_bench

from kernelindex.record import record

TARGET_MS = 0.1
ALLOWED = 0.05
ROUNDS = 5


def slow(x: torch.Tensor) -> torch.Tensor:
    for _ in range(21):
        x = torch.neg(x)
    return x


def on_side_stream() -> Callable[[torch.Tensor], torch.Tensor]:
    new_stream: Callable[[], torch.cuda.Stream] = torch.cuda.Stream  # PyTorch gives it no types.
    stream = new_stream()

    def kernel(x: torch.Tensor) -> torch.Tensor:
        with torch.cuda.stream(stream):
            return torch.neg(x)

    return kernel


def recorded_us(x: torch.Tensor, **others: Callable[[torch.Tensor], torch.Tensor]) -> dict[str, float]:
    """Return the median of each kernel that passes."""
    results = record("negate", {"neg": torch.neg, **others}, x, baseline="neg").results
    return {name: result.median_ns / 1e3 for name, result in results.items() if result.median_ns}


def main() -> int:
    x = torch.rand(2**24, device="cuda")
    x = torch.rand(int(len(x) * TARGET_MS / do_bench(lambda: torch.neg(x))), device="cuda")
    theirs, alone, beside = [], [], []
    for _ in range(ROUNDS):
        theirs.append(do_bench(lambda: torch.neg(x), return_mode="median") * 1e3)
        alone.append(recorded_us(x)["neg"])
        beside.append(recorded_us(x, slow=slow)["neg"])
    reference = statistics.median(theirs)
    print(f"{torch.cuda.get_device_name()}: do_bench {reference:.1f} µs")

    failed = False
    for label, figures in (("alone", alone), ("beside a slow kernel", beside)):
        recorded = statistics.median(figures)
        gap = recorded / reference - 1
        print(f"record, {label}: {recorded:.1f} µs ({gap:+.1%})")
        failed |= abs(gap) > ALLOWED

    side = recorded_us(x, side=on_side_stream()).get("side")
    if side is None:
        print("record, on a side stream: a failed run")
    else:
        print(f"record, on a side stream: {side:.1f} µs")
        failed |= side < reference * (1 - ALLOWED)
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
