"""Sets `record` beside Triton's do_bench, on a kernel of about 100 µs. It needs a GPU, PyTorch and Triton."""

import statistics
import sys

import torch
from triton.testing import do_bench

from kernelindex.record import record

TARGET_MS = 0.1
ALLOWED = 0.05
ROUNDS = 5


def main() -> int:
    x = torch.rand(2**24, device="cuda")
    x = torch.rand(int(len(x) * TARGET_MS / do_bench(lambda: torch.neg(x))), device="cuda")
    theirs, ours = [], []
    for _ in range(ROUNDS):
        theirs.append(do_bench(lambda: torch.neg(x), return_mode="median") * 1e3)
        ours.append((record("negate", {"neg": torch.neg}, x, baseline="neg").results["neg"].median_ns or 0) / 1e3)
    reference, recorded = statistics.median(theirs), statistics.median(ours)
    gap = recorded / reference - 1
    print(f"{torch.cuda.get_device_name()}: do_bench {reference:.1f} µs, record {recorded:.1f} µs ({gap:+.1%})")
    return int(abs(gap) > ALLOWED)


if __name__ == "__main__":
    sys.exit(main())
