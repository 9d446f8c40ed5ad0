import numpy as np

from kernelindex.record import record


def plain(x: np.ndarray) -> np.ndarray:
    return np.exp(x) / np.exp(x).sum(axis=1, keepdims=True)


def one_exp(x: np.ndarray) -> np.ndarray:
    e = np.exp(x)
    return np.divide(e, e.sum(axis=1, keepdims=True), out=e)


x = np.random.default_rng(0).standard_normal((512, 1024), dtype=np.float32)
recording = record("softmax", {"plain": plain, "one exp": one_exp}, x, baseline="plain", licence="MIT")
print(recording)
recording.save("softmax.yaml")
