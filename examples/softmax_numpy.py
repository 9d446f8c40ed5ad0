import numpy as np

from kernelindex.record import record


def plain(x: np.ndarray) -> np.ndarray:
    return np.exp(x) / np.exp(x).sum(axis=1, keepdims=True)


def one_exp(x: np.ndarray) -> np.ndarray:
    e = np.exp(x)
    return np.divide(e, e.sum(axis=1, keepdims=True), out=e)


def make(rows: int, seed: int) -> np.ndarray:
    return np.random.default_rng(seed).standard_normal((rows, 1024), dtype=np.float32)


kernels = {"plain": plain, "one exp": one_exp}
axes = {"x": ("rows", "width")}
recording = record("softmax", kernels, make, sizes={"rows": [128, 512]}, axes=axes, baseline="plain", licence="MIT")
print(recording)
recording.save("softmax.yaml")
