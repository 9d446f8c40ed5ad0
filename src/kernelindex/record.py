"""Measures a user's kernels beside their baseline, and writes a submission. Neither NumPy nor PyTorch is required."""

from kernelindex.bench.kernels import Kernel
from kernelindex.bench.recorder import record
from kernelindex.bench.recording import Recording, Result
from kernelindex.bench.timing.own import OwnTimer

__all__ = ["Kernel", "OwnTimer", "Recording", "Result", "record"]
